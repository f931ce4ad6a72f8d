; Both loops become one instruction. The second tests its number after the step.
;; --passes simplify,count-bits
parameter $s scatter 4
object @s stream $s align 4
%x:i32 = load @s 0
%ones:i32 = loop ^ones (%v = %x, %c:i32 = 0) {
  %ends = eq %v, 0
  if %ends { break ^ones %c }
  %less = add %v, -1
  %cleared = and %v, %less
  %more = add %c, 1
  continue ^ones %cleared, %more
}
%log:i32 = loop ^log (%w = %x, %d = %ones) {
  %half = lshr %w, 1
  %goes = ne %half, 0
  if %goes {} else { break ^log %d }
  %longer = add %d, 1
  continue ^log %half, %longer
}
store @s 0, %log

;= ...
;= popcount
;= ...
;= lshr
;= clz
;= ...
