; The second address lies above the first, so the comparison is true.
;; --passes fold-by-sums,simplify
parameter $s scatter 8
object @s stream $s align 8
%from:i64 = load @s 0
%to = add nsw %from, 4
%backwards = slt %from, %to
%first = select %backwards, 7:i64, 9:i64
store @s 8, %first

;= ...
;= i64 = const 7
;= ...
