; A block with seven exits becomes a loop that is left at its end, and one with a single exit stays.
;; --target vulkan --passes keep-blocks-flat
parameter $s scatter 8
object @s stream $s align 8
%x:i32 = load @s 0
%leaves = eq %x, 9
block ^many {
  if %leaves { break ^many }
  if %leaves { break ^many }
  if %leaves { break ^many }
  if %leaves { break ^many }
  if %leaves { break ^many }
  if %leaves { break ^many }
  if %leaves { break ^many }
  store @s 8, %x
}
block ^few {
  if %leaves { break ^few }
  store @s 16, %x
}

;= ...
;= loop ^0
;= ...
;= store @0
;= ...
;= team x
;= ...
;= break ^0
;= ...
;= continue ^0
;= }
;= block
;= ...
