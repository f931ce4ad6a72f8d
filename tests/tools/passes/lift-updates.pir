; The branch keeps the load, and the addition moves behind it.
;; --passes simplify,lift-updates
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%total:f32 = loop ^row (%k:i64 = 0, %sum:f32 = 0) {
  %ends = sle 400, %k
  if %ends { break ^row %sum }
  %mask:i8 = load @out %k
  %wanted = ne %mask, 0
  %new:f32 = if ^pick %wanted {
    %v:f32 = load @in %k
    %more = fadd %sum, %v
    break ^pick %more
  } else {
    break ^pick %sum
  }
  %next = add nsw %k, 4
  continue ^row %next, %new
}
store @out 0, %total

;= ...
;= f32 = if ^2
;= f32 = load @0
;= break ^2
;= } else {
;= break ^2
;= }
;= f32 = fadd
;= f32 = select
;= ...
