; A whole vector lies in one half of the group, so the half needs no lane.
;; --shapes 0=64 --arch x86-64-v3 --passes separate-lanes
parameter $item groupitem
parameter $out scatter 4
object @out stream $out align 4
%local = localposition x
%half = udiv %local, 32
%at = mul %local, 8
store @out %at, %half

;= %0:i64 = localposition x
;= %1:i64 = const 16
;= %2:i64 = udiv %0, %1
;= %3:i64 = mul %2, %1
;= %4:i32 = lane
;= %5:i64 = sext %4
;= %6:i64 = add nsw %3, %5
;= %7:i64 = const 32
;= %8:i64 = udiv %3, %7
;= %9:i64 = const 8
;= %10:i64 = mul %6, %9
;= store @0 %10, %8
