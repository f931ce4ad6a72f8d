; Ten rows of eight floats are 80 floats in a row.
;; --passes simplify,collapse-loops
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%all:f32 = loop ^j (%j:i64 = 0, %outer:f32 = 0) {
  %j_ends = sle 10, %j
  if %j_ends { break ^j %outer }
  %row = mul %j, 32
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

;= %0:i64 = const 0
;= %1:f32 = const 0
;= %2:f32 = loop ^0 (%3:i64 = %0, %4:f32 = %1) {
;=   %5:i64 = const 80
;=   %6:bool = sle %5, %3
;=   if ^1 %6 {
;=     break ^0 %4
;=   }
;=   %7:i64 = const 4
;=   %8:i64 = mul %3, %7
;=   %9:f32 = load @0 %8
;=   %10:f32 = fadd %4, %9
;=   %11:i64 = const 1
;=   %12:i64 = add nsw %3, %11
;=   continue ^0 %12, %10
;= }
;= store @1 %0, %2
