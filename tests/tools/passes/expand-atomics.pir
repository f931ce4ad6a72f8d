; No GPU multiplies atomically.
;; --target ptx --passes expand-atomics
parameter $out scatter 4
object @out stream $out align 4
%old:i32 = atomic @out mul 0, 3

;= %0:i64 = const 0
;= %1:i32 = const 3
;= %2:i32 = const 0
;= %3:i32 = mul %2, %1
;= %4:i32 = loop ^0 (%5:i32 = %2, %6:i32 = %3) {
;=   %7:i32 = cmpxchg @0 %0, %5, %6
;=   %8:i32 = mul %7, %1
;=   %9:bool = eq %7, %5
;=   %10:bool = eq %7, %8
;=   %11:bool = or %9, %10
;=   if ^1 %11 {
;=     break ^0 %7
;=   }
;=   continue ^0 %7, %8
;= }
