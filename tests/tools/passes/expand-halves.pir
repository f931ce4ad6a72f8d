; A shader has no halves, so even their conversions are written out.
;; --target vulkan --passes expand-halves
parameter $s scatter 8
object @s stream $s align 8
%x:f16 = load @s 0
%y:f32 = ftof %x
store @s 8, %y

;= ...
;= i16 = bitcast
;= ...
;= i32 = shl
;= ...
;= f32 = bitcast
;= ...
;= store
;= ...
