; The two elements of a tile read one slot, and nothing divides.
;; --shapes domain=100 --schedule "workers=4 tile=2x1x1" --passes tile,number-tiles,simplify
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%x = position x
%half = udiv %x, 2
%v:i8 = load @in %half
store @out %x, %v

;= %0:i64 = position x
;= ...
;= = load @0 %0
;= store @1
;= store @1
