; Every row makes the trips of the longest, and keeps the sums of its own.
;; --shapes domain=64x64,0=64 --passes simplify,pad-loop
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%y = position y
%total:f32 = loop ^row (%k:i64 = 0, %sum:f32 = 0) {
  %ends = slt %y, %k
  if %ends { break ^row %sum }
  %at = mul %k, 4
  %v:f32 = load @in %at
  %more = fadd %sum, %v
  %next = add nsw %k, 1
  continue ^row %next, %more
}
store @out 0, %total

;= ...
;= i64 = const 63
;= ...
;= f32 = fadd
;= ...
;= f32 = select
;= ...
