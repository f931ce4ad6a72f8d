; With x below 10, the remainder of 10 * y + x is x, and taking that away leaves 10 * y.
;; --shapes domain=10x5 --passes fold-by-sums,simplify,fold-by-sums,simplify
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%x = position x
%y = position y
%row = mul %y, 10
%i = add %row, %x
%column = urem %i, 10
%start = sub %i, %column
store @out %column, %start

;= %0:i64 = position x
;= %1:i64 = position y
;= %2:i64 = const 10
;= %3:i64 = mul %1, %2
;= ...
;= store @1 %0,
