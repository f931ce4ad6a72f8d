; An int may wrap, but a loop's step keeps its promise.
;; --passes forget-overflow
parameter $n constant 4
parameter $out scatter 4
object @n host $n size 4 align 4
object @out stream $out align 4
%n:i32 = load @n 0
%twice = mul nsw %n, 2
loop ^k (%k = %twice) {
  store @out 0, %k
  %next = add nsw %k, 1
  continue ^k %next
}

;= %0:i64 = const 0
;= %1:i32 = load @0 %0
;= %2:i32 = const 2
;= %3:i32 = mul %1, %2
;= loop ^0 (%4:i32 = %3) {
;=   %5:i64 = const 0
;=   store @1 %5, %4
;=   %6:i32 = const 1
;=   %7:i32 = add nsw %4, %6
;=   continue ^0 %7
;= }
