; A branch chooses between a consecutive load and a fixed one.
;; --shapes domain=100 --passes split-clamped-loads
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%x = position x
%left = add nsw %x, -1
%clamped = smax %left, 0
%at = mul nsw %clamped, 4
%v:f32 = load @in %at
store @out 0, %v

;= %0:i64 = position x
;= %1:i64 = const -1
;= %2:i64 = add nsw %0, %1
;= %3:i64 = const 0
;= %4:i64 = smax %2, %3
;= %5:i64 = const 4
;= %6:i64 = mul nsw %4, %5
;= %7:bool = sle %3, %2
;= %8:f32 = if ^0 %7 {
;=   %9:i64 = const 0
;=   %10:i64 = const 4
;=   %11:i64 = mul %0, %10
;=   %12:i64 = add %9, %11
;=   %13:i64 = const -4
;=   %14:i64 = add %12, %13
;=   %15:f32 = load @0 %14
;=   break ^0 %15
;= } else {
;=   %16:i64 = const 0
;=   %17:i64 = const 0
;=   %18:i64 = add %16, %17
;=   %19:f32 = load @0 %18
;=   break ^0 %19
;= }
;= %20:i64 = const 0
;= store @1 %20, %8
