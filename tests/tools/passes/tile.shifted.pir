; The last tile starts at 7, and must not update that element a second time.
;; --target ptx --shapes domain=9 --schedule "workers=32 tile=2x1x1 team=32x1x1 shifted" --passes tile,simplify
parameter $out scatter 4
object @out stream $out align 4
%x = position x
%old:i8 = load @out %x
%new = add %old, 1
store @out %x, %new

;= %0:i64 = position x
;= %1:i64 = const 1
;= %2:i64 = add nsw %0, %1
;= %3:i8 = load @0 %0
;= %4:i8 = load @0 %2
;= %5:i8 = const 1
;= %6:i8 = add %3, %5
;= %7:i8 = add %4, %5
;= %8:i64 = add %0, %1
;= %9:i64 = const 2
;= %10:i64 = urem %8, %9
;= %11:bool = ult %10, %1
;= %12:bool = const true
;= %13:bool = xor %11, %12
;= if ^0 %13 {
;=   store @0 %0, %6
;= }
;= store @0 %2, %7
