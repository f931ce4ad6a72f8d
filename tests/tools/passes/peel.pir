; The load behind the check is made once, by the first trip.
;; --passes peel,simplify
parameter $in gather 8
parameter $out scatter 8
object @in stream $in align 8
object @out stream $out align 8
site !range flatindex $out
%n = extent $in size
%size = extent $out size
loop ^k (%k:i64 = 0) {
  %done = sle %n, %k
  if %done { break ^k }
  %inside = ult %k, %size
  check !range %inside, %k
  %row:i64 = load @in 0
  store @out %k, %row
  %next = add nsw %k, 1
  continue ^k %next
}

;= ...
;= check !0
;= load @0
;= ...
;= loop
;= ...
;= check !0
;= store @1
;= ...
