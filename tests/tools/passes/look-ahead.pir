; Four trips are checked at once and load together. The loop itself follows.
;; --passes hoist,look-ahead,simplify
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
site !range flatindex $in
%size = extent $in size
%total:f32 = loop ^k (%k:i64 = 0, %sum:f32 = 0) {
  %k_ends = sle 64, %k
  if %k_ends { break ^k %sum }
  %ok = ult %k, %size
  check !range %ok, %k
  %v:f32 = load @in %k
  %more = fadd %sum, %v
  %k_next = add nsw %k, 1
  continue ^k %k_next, %more
}
store @out 0, %total

;= ...
;= loop
;= ...
;= load @0
;= load @0
;= load @0
;= load @0
;= fadd
;= fadd
;= fadd
;= fadd
;= ...
;= loop
;= ...
;= check
;= ...
