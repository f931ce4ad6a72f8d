; One version loads the factor before its loop, and the other in every trip.
;; --passes simplify,hold-loads
parameter $s scatter 4
object @s stream $s align 4
%n = extent $s width
%own = position x
%first:f32 = load @s %own
store @s 0, %first
loop ^k (%k:i64 = 0) {
  %done = sle %n, %k
  if %done { break ^k }
  %factor:f32 = load @s %own
  %at = mul nsw %k, 4
  %twice = fadd %factor, %factor
  store @s %at, %twice
  %next = add nsw %k, 1
  continue ^k %next
}

;= ...
;= ule
;= and
;= if
;= load @0
;= loop
;= ...
;= } else {
;= loop
;= ...
;= load @0
;= ...
