; Two rows share one load.
;; --schedule "workers=4 tile=1x2x1" --passes tile,simplify
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
%x = position x
%y = position y
%v:i8 = load @in %x
store @out %y, %v

;= %0:i64 = position x
;= %1:i64 = position y
;= %2:i64 = const 1
;= %3:i64 = add nsw %1, %2
;= %4:i8 = load @0 %0
;= store @1 %1, %4
;= store @1 %3, %4
