; The sum is loaded once before the loop and stored once after it.
;; --passes simplify,hold-slots,fold-by-ranges
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%x = position x
%slot = mul %x, 4
loop ^terms (%k:i64 = 0) {
  %ends = sle 100, %k
  if %ends { break ^terms }
  %at = mul %k, 4
  %term:i32 = load @in %at
  %old:i32 = load @out %slot
  %new = add %old, %term
  store @out %slot, %new
  %next = add nsw %k, 1
  continue ^terms %next
}

;= ...
;= load @1
;= ...
;= loop
;= ...
;= }
;= store @1
