; A known shape becomes a constant, and another stays.
;; --shapes 0=100 --passes specialize
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%known = extent $in size
%unknown = extent $out size
%both = add %known, %unknown
store @out align 4 0, %both

;= %0:i64 = const 100
;= %1:i64 = extent $1 size
;= %2:i64 = add %1, %0
;= %3:i64 = const 0
;= store @1 align 4 %3, %2
