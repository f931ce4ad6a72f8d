; Rows of two become one line, in which the offset is linear.
;; --shapes domain=2x50 --passes merge-short-rows,simplify,normalize-offsets
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%x = position x
%y = position y
%row = mul %y, 2
%at = add %row, %x
%v:i8 = load @in %at
store @out %at, %v

;= %0:i64 = position x
;= %1:i8 = load @0 %0
;= store @1 %0, %1
