; Each of 8 elements fills a row of 100, so the row becomes axis x and the loop goes.
;; --shapes domain=8 --passes simplify,loop-to-axis,fold-by-ranges
parameter $out scatter 8
object @out stream $out align 8
%row = position x
%start = mul %row, 800
loop ^columns (%k:i64 = 0) {
  %ends = sle 100, %k
  if %ends { break ^columns }
  %along = mul %k, 8
  %at = add %start, %along
  store @out %at, %k
  %next = add nsw %k, 1
  continue ^columns %next
}

;= position y
;= ...
;= position x
;= ...
;= store @0
