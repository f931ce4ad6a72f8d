; The inner loop skips zeros, and the outer one stores the rest.
;; --passes merge-loops
parameter $in gather 4
parameter $out scatter 4
object @in stream $in align 4
object @out stream $out align 4
loop ^outer (%first:i64 = 0) {
  %found:i64 = loop ^inner (%k = %first) {
    %done = sle 256, %k
    if %done { break ^outer }
    %v:i32 = load @in %k
    %wanted = ne %v, 0
    if %wanted { break ^inner %k }
    %next = add %k, 4
    continue ^inner %next
  }
  store @out %found, 1:i32
  %after = add %found, 4
  continue ^outer %after
}

;= %0:i64 = const 0
;= loop ^0 (%1:i64 = %0) {
;=   %2:i64 = block ^1 {
;=     %3:i64 = const 256
;=     %4:bool = sle %3, %1
;=     if ^2 %4 {
;=       break ^0
;=     }
;=     %5:i32 = load @0 %1
;=     %6:i32 = const 0
;=     %7:bool = ne %5, %6
;=     %8:i64 = block ^3 {
;=       if ^4 %7 {
;=         break ^3 %1
;=       }
;=       %9:i64 = const 4
;=       %10:i64 = add %1, %9
;=       break ^1 %10
;=     }
;=     %11:i32 = const 1
;=     store @1 %8, %11
;=     %12:i64 = const 4
;=     %13:i64 = add %8, %12
;=     break ^1 %13
;=   }
;=   continue ^0 %2
;= }
