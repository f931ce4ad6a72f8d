; A stream becomes a buffer, and a capture and a shape become arguments.
;; --passes bind-arguments
parameter $n constant 4
parameter $out scatter 4
object @n host $n size 4 align 4
object @out stream $out align 4
%n:i32 = load @n 0
%size = extent $out size
store @out %size, %n

;= %0:i64 = argument 0
;= %1:i32 = trunc %0
;= %2:i64 = argument 1
;= store @2 %2, %1
