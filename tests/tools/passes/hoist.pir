; The load before the exit leaves the loop, and the one behind it stays.
;; --passes hoist
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
loop ^k (%k:i32 = 0) {
  %limit:i32 = load @in 0
  %done = sle %limit, %k
  if %done { break ^k }
  %step:i32 = load @in 4
  %next = add %k, %step
  continue ^k %next
}

;= %0:i32 = const 0
;= %1:i64 = const 0
;= %2:i32 = load @0 %1
;= %3:i64 = const 4
;= loop ^0 (%4:i32 = %0) {
;=   %5:bool = sle %2, %4
;=   if ^1 %5 {
;=     break ^0
;=   }
;=   %6:i32 = load @0 %3
;=   %7:i32 = add %4, %6
;=   continue ^0 %7
;= }
