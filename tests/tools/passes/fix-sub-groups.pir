; A warp has 32 lanes.
;; --target ptx --passes fix-sub-groups
parameter $item groupitem
parameter $out scatter 4
object @out stream $out align 4
%size = subgroupsize
%lane = lane
store @out 0, %size
store @out 4, %lane

;= %0:i32 = const 32
;= %1:i32 = lane
;= %2:i32 = const 31
;= %3:i32 = and %1, %2
;= %4:i64 = const 0
;= store @0 %4, %0
;= %5:i64 = const 4
;= store @0 %5, %3
