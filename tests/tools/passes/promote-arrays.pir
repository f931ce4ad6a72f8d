; The loop over a local array of three is unrolled, and the element that is read afterwards is a constant.
;; --shapes domain=8 --passes simplify,promote-arrays
parameter $out scatter 8
object @out stream $out align 8
object @few private size 24 align 8
loop ^slots (%k:i64 = 0) {
  %ends = sle 3, %k
  if %ends { break ^slots }
  %at = mul %k, 8
  %value = add %k, 40
  store @few %at, %value
  %next = add nsw %k, 1
  continue ^slots %next
}
%last:i64 = load @few 16
store @out 0, %last

;= const 0
;= const 42
;= store @0
