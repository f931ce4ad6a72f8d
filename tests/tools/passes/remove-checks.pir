; Only bounds checks go.
;; --passes remove-checks
parameter $in gather 4
object @in stream $in align 4
site !range flatindex $in
site !assert assert
%i = index
%ok = ult %i, 5
check !range %ok, %i
check !assert %ok, %i

;= %0:i64 = index
;= %1:i64 = const 5
;= %2:bool = ult %0, %1
;= check !1 %2, %0
