; A check goes before the store, up to the one that may depend on it.
;; --passes checks-first
parameter $in gather 8
parameter $out scatter 8
object @in stream $in align 8
object @out stream $out align 8
site !range flatindex $in
%x = position x
store @out %x, %x
%index:i64 = load @in %x
%inside = ult %index, %x
check !range %inside, %index
%written:i64 = load @out %index
%small = ult %written, %x
check !range %small, %written
%last = ult %x, %index
check !range %last, %x

;= %0:i64 = position x
;= %1:i64 = load @0 %0
;= %2:bool = ult %1, %0
;= check !0 %2, %1
;= store @1 %0, %0
;= %3:i64 = load @1 %1
;= %4:bool = ult %3, %0
;= check !0 %4, %3
;= %5:bool = ult %0, %1
;= check !0 %5, %0
