; A first loop takes 16 bytes of the row at a time.
;; --schedule "workers=4 run=16" --passes hoist,run-along-rows,simplify
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%x = position x
%row = mul %x, 256
%total:f32 = loop ^k (%k:i64 = 0, %sum:f32 = 0) {
  %k_ends = sle 64, %k
  if %k_ends { break ^k %sum }
  %step = mul %k, 4
  %at = add %row, %step
  %v:f32 = load @in %at
  %more = fadd %sum, %v
  %k_next = add nsw %k, 1
  continue ^k %k_next, %more
}
%slot = mul %x, 4
store @out %slot, %total

;= ...
;= loop
;= ...
;= load @0
;= ...
;= load @0
;= ...
;= load @0
;= ...
;= load @0
;= ...
;= fadd
;= ...
;= fadd
;= ...
;= fadd
;= ...
;= fadd
;= ...
;= loop
;= ...
