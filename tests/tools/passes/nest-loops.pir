; Eighty trips that are cut into rows of forty become a nest without divisions.
;; --passes simplify,nest-loops,fold-by-ranges,fold-by-sums,fold-by-ranges
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
loop ^taps (%k:i64 = 0) {
  %ends = sle 80, %k
  if %ends { break ^taps }
  %row = udiv %k, 40
  %column = urem %k, 40
  store @out %column, %row
  %next = add nsw %k, 1
  continue ^taps %next
}

;= ...
;= i32 = const 2
;= loop ^0 (
;= ...
;= i32 = const 40
;= loop ^2 (
;= sle
;= if
;= break
;= }
;= sext
;= sext
;= store @1
;= ...
