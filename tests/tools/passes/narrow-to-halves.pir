; The sum of two bytes fits 16 bits.
;; --passes narrow-to-halves
parameter $bytes input 1
parameter $out scatter 4
object @bytes stream $bytes
object @out stream $out align 4
%a:i8 = load @bytes 0
%b:i8 = load @bytes 1
%wide_a:i32 = zext %a
%wide_b:i32 = zext %b
%sum = add %wide_a, %wide_b
store @out 0, %sum

;= %0:i64 = const 0
;= %1:i8 = load @0 %0
;= %2:i64 = const 1
;= %3:i8 = load @0 %2
;= %4:i32 = zext %1
;= %5:i32 = zext %3
;= %6:i16 = trunc %4
;= %7:i16 = trunc %5
;= %8:i16 = add %6, %7
;= %9:i32 = zext %8
;= store @1 %0, %9
