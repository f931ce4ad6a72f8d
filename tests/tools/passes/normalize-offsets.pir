; The constant goes last, and the alignment shows.
;; --target ptx --shapes domain=100 --passes normalize-offsets
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%x = position x
%right = add %x, 1
%at = mul %right, 16
%v:f32 = load @in %at
store @out 4, %v

;= %0:i64 = position x
;= %1:i64 = const 16
;= %2:i64 = mul %0, %1
;= %3:i64 = add %2, %1
;= %4:f32 = load @0 align 16 %3
;= %5:i64 = const 4
;= store @1 %5, %4
