; The row that each trip of the outer loop reads again is copied first.
;; --schedule workers=4 --passes stage-gathers
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%x = position x
%row = mul %x, 32
%all:f32 = loop ^j (%j:i64 = 0, %outer:f32 = 0) {
  %j_ends = sle 100, %j
  if %j_ends { break ^j %outer }
  %total:f32 = loop ^k (%k:i64 = 0, %sum = %outer) {
    %k_ends = sle 8, %k
    if %k_ends { break ^k %sum }
    %step = mul %k, 4
    %at = add %row, %step
    %v:f32 = load @in %at
    %more = fadd %sum, %v
    %k_next = add nsw %k, 1
    continue ^k %k_next, %more
  }
  %j_next = add nsw %j, 1
  continue ^j %j_next, %total
}
store @out 0, %all

;= ...
;= object @2 private size 32
;= ...
;= load @0
;= ...
;= store @2
;= ...
;= loop
;= ...
;= load @2
;= ...
