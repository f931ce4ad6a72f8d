; The sums of each record come together, and none passes the maximum.
;; --passes group-atomics
parameter $out scatter 8
object @out stream $out align 8
%x = position x
%y = position y
%x8 = add %x, 8
%y8 = add %y, 8
%a = atomic @out add %x, %x
%b = atomic @out add %y, %x
%c = atomic @out add %x8, %x
%d = atomic @out max %x, %y
%e = atomic @out add %y8, %x

;= ...
;= atomic @0 add %0, %0
;= atomic @0 add %3, %0
;= atomic @0 add %1, %0
;= atomic @0 max %0, %1
;= atomic @0 add
