; The launch says whether the update needs its lock.
;; --passes unlock-atomics
parameter $out scatter 4
object @out stream $out align 4
%old:i32 = atomic @out add 0, 3

;= %0:i64 = argument 0
;= %1:i64 = const 0
;= %2:i32 = const 3
;= %3:i64 = const 1
;= %4:i64 = and %0, %3
;= %5:i64 = const 0
;= %6:bool = ne %4, %5
;= %7:i32 = if ^0 %6 {
;=   %8:i32 = atomic @2 add %1, %2
;=   break ^0 %8
;= } else {
;=   %9:i32 = atomic @0 add %1, %2
;=   break ^0 %9
;= }
