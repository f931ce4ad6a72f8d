; The index in terms of positions.
;; --passes use-positions
parameter $out scatter 4
object @out stream $out align 4
%i = index
store @out 0, %i

;= %0:i64 = position x
;= %1:i64 = position y
;= %2:i64 = position z
;= %3:i64 = extent domain height
;= %4:i64 = mul %2, %3
;= %5:i64 = add %4, %1
;= %6:i64 = extent domain width
;= %7:i64 = mul %5, %6
;= %8:i64 = add %7, %0
;= %9:i64 = const 0
;= store @0 %9, %8
