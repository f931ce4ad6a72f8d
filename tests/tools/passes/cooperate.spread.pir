; An integer sum needs no order, so each worker adds its own terms before any barrier.
;; --target ptx --shapes domain=64 --schedule "workers=64 team=4x1x1 chunk=64" --passes hoist,normalize-offsets,cooperate,simplify
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%x = position x
%row = mul %x, 256
%total:i32 = loop ^k (%k:i64 = 0, %sum:i32 = 0) {
  %k_ends = sle 64, %k
  if %k_ends { break ^k %sum }
  %step = mul %k, 4
  %at = add %row, %step
  %v:i32 = load @in %at
  %more = add %sum, %v
  %k_next = add nsw %k, 1
  continue ^k %k_next, %more
}
%slot = mul %x, 4
store @out %slot, %total

;= ...
;= load @0
;= ...
;= :i32 = add
;= ...
;= continue
;= ...
;= store @2
;= ...
;= barrier
;= ...
;= load @2
;= ...
;= store @1
;= ...
