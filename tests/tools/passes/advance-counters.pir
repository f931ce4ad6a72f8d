; The loop starts at the value that it first uses.
;; --passes advance-counters,simplify
parameter $out scatter 4
object @out stream $out align 4
loop ^k (%before:i64 = 4) {
  %k = add nsw %before, 1
  %done = sle 100, %k
  if %done { break ^k }
  store @out %k, %k
  continue ^k %k
}

;= ...
;= %1:i64 = const 5
;= loop ^0 (%2:i64 = %1) {
;= ...
;= store @0 %2, %2
;= ...
