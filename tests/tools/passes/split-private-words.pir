; A store of 8 bytes to an array of ints becomes two of 4.
;; --passes split-private-words
parameter $out scatter 4
object @out stream $out align 4
object @local private size 16 align 8
%x = position x
store @local 0, %x
%at = and %x, 4
%half:i32 = load @local %at
store @out 0, %half

;= %0:i64 = position x
;= %1:i64 = const 0
;= %2:i64 = const 4
;= %3:i64 = add %1, %2
;= %4:i32 = trunc %0
;= store @1 %1, %4
;= %5:i64 = const 32
;= %6:i64 = lshr %0, %5
;= %7:i32 = trunc %6
;= store @1 %3, %7
;= %8:i64 = const 4
;= %9:i64 = and %0, %8
;= %10:i32 = load @1 %9
;= %11:i64 = const 0
;= store @0 %11, %10
