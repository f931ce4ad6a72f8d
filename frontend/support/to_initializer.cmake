# cmake -DINPUT=file -DOUTPUT=file -P to_initializer.cmake writes a file's bytes as a string literal.
# Compiler caches see an included file change, which they would miss behind .incbin.
file(READ "${INPUT}" digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
file(WRITE "${OUTPUT}" "\"${escaped}\"\n")
