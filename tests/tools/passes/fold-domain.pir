; A line of 600 that is cut into rows of 100 becomes a plane, and the divisions go.
;; --shapes domain=600 --passes fold-domain,fold-by-sums,fold-by-ranges
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%i = position x
%row = udiv %i, 100
%column = urem %i, 100
store @out %column, %row

;= %0:i64 = position y
;= %1:i64 = position x
;= store @1 %1, %0
