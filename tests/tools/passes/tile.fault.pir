; A fault that all rows share is raised once.
;; --schedule "workers=4 tile=1x2x1" --passes tile,simplify
site !thrown throw
%x = position x
%bad = eq %x, 13
if %bad { fault !thrown %x }

;= ...
;= if
;= fault !0
;= }
