; The column that all rows read is copied first.
;; --schedule "workers=4 tile=1x2x1" --passes stage-columns
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%x = position x
%column = mul %x, 4
%total:f32 = loop ^k (%k:i64 = 0, %sum:f32 = 0) {
  %k_ends = sle 64, %k
  if %k_ends { break ^k %sum }
  %row = mul %k, 4096
  %at = add %row, %column
  %v:f32 = load @in %at
  %more = fadd %sum, %v
  %k_next = add nsw %k, 1
  continue ^k %k_next, %more
}
store @out 0, %total

;= ...
;= object @2 private size 256
;= ...
;= load @0
;= ...
;= store @2
;= ...
;= loop
;= ...
;= load @2
;= ...
