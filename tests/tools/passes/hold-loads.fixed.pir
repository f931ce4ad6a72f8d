; A store that stays in one place is tested as one slot.
;; --passes simplify,hold-loads
parameter $s scatter 4
object @s stream $s align 4
%n = extent $s width
%x = position x
%own = mul nsw %x, 4
%other = add nsw %own, %n
%first:f32 = load @s %own
store @s 0, %first
loop ^k (%k:i64 = 0) {
  %done = sle %n, %k
  if %done { break ^k }
  %factor:f32 = load @s %own
  %twice = fadd %factor, %factor
  store @s %other, %twice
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
