; The narrowest access decides the word of an array, and a misaligned access moves pieces.
;; --target vulkan --passes type-memory
parameter $s scatter 8
object @s stream $s align 8
object @own private size 8 align 8
%x:i32 = load @s align 2 2
store @own 0, %x
store @own 4, %x
%both:f64 = load @own 0
store @s 8, %both

;= ...
;= i16 = load @0
;= ...
;= i16 = load @0
;= ...
;= i32 = load @1
;= ...
;= i32 = load @1
;= ...
;= f64 = bitcast
;= ...
;= store @0
;= ...
