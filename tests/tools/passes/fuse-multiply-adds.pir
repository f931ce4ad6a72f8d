; A difference negates its product.
;; --passes fuse-multiply-adds
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%a:f32 = load @in 0
%b:f32 = load @in 4
%product = fmul %a, %b
%less = fsub %a, %product
store @out 0, %less

;= %0:i64 = const 0
;= %1:f32 = load @0 %0
;= %2:i64 = const 4
;= %3:f32 = load @0 %2
;= %4:f32 = fmul %1, %3
;= %5:f32 = fneg %1
;= %6:f32 = fma %5, %3, %1
;= %7:i64 = const 0
;= store @1 %7, %6
