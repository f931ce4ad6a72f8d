; The way out of two loops passes the end of the inner one.
;; --target vulkan --passes single-level-exits
parameter $s scatter 8
object @s stream $s align 8
%found:i32 = loop ^outer {
  loop ^inner {
    %x:i32 = atomic @s add 0, 1
    %done = eq %x, 9
    if %done {
      break ^outer %x
    }
    break ^inner
  }
  continue ^outer
}
store @s 8, %found

;= ...
;= i32 = loop ^0
;= ...
;= i32 = loop ^1
;= ...
;= store @1
;= ...
;= break ^1
;= ...
;= break ^1
;= ...
;= load @1
;= ...
;= break ^0
;= ...
;= continue ^0
;= ...
