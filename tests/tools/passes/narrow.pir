; The division fits 32 bits.
;; --shapes domain=100 --passes narrow
parameter $out scatter 4
object @out stream $out align 4
%x = position x
%third = udiv %x, 3
store @out 0, %third

;= %0:i64 = position x
;= %1:i32 = trunc %0
;= %2:i32 = const 3
;= %3:i32 = udiv %1, %2
;= %4:i64 = sext %3
;= %5:i64 = const 0
;= store @0 %5, %4
