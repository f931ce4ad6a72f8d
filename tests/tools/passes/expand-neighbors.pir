; The halo keeps the left neighbour inside, but not the right.
;; --shapes domain=100 --schedule "workers=4 low=1x0x0" --passes expand-neighbors
parameter $out scatter 4
object @out stream $out align 4
%left = neighbor x -1
%right = neighbor x 1
store @out %left, %right

;= %0:i64 = const -1
;= %1:i64 = position x
;= %2:i64 = add %1, %0
;= %3:i64 = const 1
;= %4:i64 = add %1, %3
;= %5:i64 = const 99
;= %6:i64 = smin %4, %5
;= store @0 %2, %6
