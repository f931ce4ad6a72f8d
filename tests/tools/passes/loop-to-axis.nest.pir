; The row is the inner loop, so the outer one stays and adds to one slot.
;; --shapes domain=8 --passes simplify,loop-to-axis,fold-by-ranges
parameter $out scatter 8
object @out stream $out align 8
%row = position x
%start = mul %row, 800
loop ^terms (%k:i64 = 0) {
  %done = sle 50, %k
  if %done { break ^terms }
  loop ^columns (%j:i64 = 0) {
    %ends = sle 100, %j
    if %ends { break ^columns }
    %along = mul %j, 8
    %at = add %start, %along
    %old:i64 = load @out %at
    %new = add %old, %k
    store @out %at, %new
    %right = add nsw %j, 1
    continue ^columns %right
  }
  %next = add nsw %k, 1
  continue ^terms %next
}

;= position y
;= ...
;= loop
;= ...
;= position x
;= ...
