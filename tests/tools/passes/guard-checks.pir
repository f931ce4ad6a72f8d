; The check becomes one test around the code.
;; --passes guard-checks
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
site !range flatindex $in
%x = position x
%size = extent $in size
%ok = ult %x, %size
check !range %ok, %x
%v:i8 = load @in %x
store @out %x, %v

;= %0:i64 = position x
;= %1:i64 = const 1152921504606846976
;= %2:i64 = add %0, %1
;= %3:i64 = const 2305843009213693952
;= %4:bool = ule %2, %3
;= %5:bool = and %4, %4
;= %6:i64 = extent $0 size
;= %7:i64 = add %6, %1
;= %8:bool = ule %7, %3
;= %9:bool = and %8, %8
;= %10:bool = and %5, %9
;= %11:bool = slt %0, %6
;= %12:bool = and %10, %11
;= %13:i64 = const 0
;= %14:bool = sle %13, %0
;= %15:bool = and %12, %14
;= if ^0 %15 {
;=   %16:i8 = load @0 %0
;=   store @1 %0, %16
;= }
