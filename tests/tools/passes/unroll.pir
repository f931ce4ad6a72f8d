; Four trips have one test.
;; --passes unroll,simplify,fold-by-ranges
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%total:f32 = loop ^k (%k:i64 = 0, %sum:f32 = 0) {
  %k_ends = sle 64, %k
  if %k_ends { break ^k %sum }
  %v:f32 = load @in %k
  %more = fadd %sum, %v
  %k_next = add nsw %k, 1
  continue ^k %k_next, %more
}
store @out 0, %total

;= %0:i64 = const 0
;= %1:f32 = const 0
;= %2:f32 = loop ^0 (%3:i64 = %0, %4:f32 = %1) {
;=   %5:i64 = const 64
;=   %6:bool = sle %5, %3
;=   if ^1 %6 {
;=     break ^0 %4
;=   }
;=   %7:f32 = load @0 %3
;=   %8:f32 = fadd %4, %7
;=   %9:i64 = const 1
;=   %10:i64 = add nsw %3, %9
;=   %11:f32 = load @0 %10
;=   %12:f32 = fadd %8, %11
;=   %13:i64 = const 2
;=   %14:i64 = add nsw %3, %13
;=   %15:f32 = load @0 %14
;=   %16:f32 = fadd %12, %15
;=   %17:i64 = const 3
;=   %18:i64 = add nsw %3, %17
;=   %19:f32 = load @0 %18
;=   %20:f32 = fadd %16, %19
;=   %21:i64 = const 4
;=   %22:i64 = add nsw %3, %21
;=   continue ^0 %22, %20
;= }
;= store @1 %0, %2
