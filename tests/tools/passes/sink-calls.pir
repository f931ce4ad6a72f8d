; Each call goes behind the conditions that lead to it. The sine, which both sides need, stays.
;; --passes sink-calls
parameter $in gather 8
parameter $out scatter 8
object @in stream $in align 8
object @out stream $out align 8
%x:f64 = load @in 0
%wave = math1 sin %x
%power = math2 pow %x, %wave
%root = math1 cbrt %x
%large = flt 1.0, %x
%huge = flt 9.0, %x
%inner = select %huge, %x, %root
%sum = fadd %power, %inner
%chosen = select %large, %sum, %wave
store @out 0, %chosen

;= ...
;= math1 sin
;= ...
;= f64 = if ^0
;= math2 pow
;= ...
;= f64 = if ^1
;= ...
;= } else {
;= math1 cbrt
;= ...
;= f64 = fadd
;= ...
;= } else {
;= ...
;= f64 = select
;= ...
