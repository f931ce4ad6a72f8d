; A switch of three cases.
;; --passes form-selects
parameter $s scatter 1
object @s stream $s
%own = position x
%x:i8 = load @s %own
%is_a = eq %x, 65
%y:i8 = if ^all %is_a {
  break ^all 84
} else {
  %is_t = eq %x, 84
  if %is_t { break ^all 65 }
  break ^all 78
}
store @s %own, %y

;= ...
;= i8 = select
;= i8 = select
;= store @0
