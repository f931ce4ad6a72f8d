; A pointer that walks to the end of a row of 40 bytes makes ten trips.
;; --shapes domain=8 --passes simplify,recount-loops
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%x = position x
%row = mul %x, 40
%end = add %row, 40
%total:f32 = loop ^walk (%p = %row, %sum:f32 = 0) {
  %ends = eq %p, %end
  if %ends { break ^walk %sum }
  %v:f32 = load @in %p
  %more = fadd %sum, %v
  %next = add %p, 4
  continue ^walk %next, %more
}
store @out 0, %total

;= ...
;= i32 = const 10
;= ...
;= f32 = loop ^0 (
;= ...
;= bool = sle
;= ...
;= store @1
