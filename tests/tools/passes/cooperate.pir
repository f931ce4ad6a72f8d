; Each worker loads 16 bytes of a row. An owner adds a chunk from group memory before the next is stored there.
;; --target ptx --shapes domain=64 --schedule "workers=64 team=4x1x1 chunk=64" --passes hoist,normalize-offsets,cooperate,simplify,normalize-offsets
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
;= groupposition x
;= ...
;= load @0 align 16
;= ...
;= load @2 align 16
;= ...
;= fadd
;= ...
;= store @2 align 16
;= ...
;= barrier
;= ...
;= store @1
;= ...
