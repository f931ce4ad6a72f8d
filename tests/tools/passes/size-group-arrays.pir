; Ten ints take 48 bytes of plain group memory.
;; --shapes 1=10 --passes size-group-arrays
parameter $item groupitem
parameter $tile grouparray 4
object @tile group $tile align 4
store @tile 0, 1:i32

;= ...
;= object @0 group size 48 align 16
;= ...
