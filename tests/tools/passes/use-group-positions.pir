; A position from the group's and the item's.
;; --shapes 0=32 --passes use-group-positions
parameter $item groupitem
parameter $out scatter 4
object @out stream $out align 4
%x = position x
store @out 0, %x

;= %0:i64 = groupposition x
;= %1:i64 = const 32
;= %2:i64 = mul %0, %1
;= %3:i64 = localposition x
;= %4:i64 = add %2, %3
;= %5:i64 = const 0
;= store @0 %5, %4
