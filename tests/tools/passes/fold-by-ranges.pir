; Only the check that can fail stays.
;; --shapes domain=100 --passes fold-by-ranges
parameter $in gather 4
object @in stream $in align 4
site !range flatindex $in
%x = position x
%inside = ult %x, 100
check !range %inside, %x
%right = add %x, 1
%still = ult %right, 100
check !range %still, %right

;= %0:i64 = position x
;= %1:i64 = const 100
;= %2:i64 = const 1
;= %3:i64 = add nsw %0, %2
;= %4:bool = ult %3, %1
;= check !0 %4, %3
