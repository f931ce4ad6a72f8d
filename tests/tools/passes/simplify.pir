; Constants fold, and a decided branch goes.
;; --passes simplify
parameter $out scatter 4
object @out stream $out align 4
%six:i32 = mul 2, 3
%small = slt %six, 10
if %small { store @out 0, %six } else { store @out 4, %six }

;= %0:i32 = const 6
;= %1:i64 = const 0
;= store @0 %1, %0
