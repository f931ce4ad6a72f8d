# Writes to OUTPUT the functions of FUNCTIONS (ir/math.def) from libclc's INPUT. That is a fiftieth of
# the library, which matters because each compilation that needs one of them opens it.

get_filename_component(folder "${OUTPUT}" DIRECTORY)
file(MAKE_DIRECTORY "${folder}")
if(NOT INPUT)
  file(WRITE "${OUTPUT}" "")
  return()
endif()

file(STRINGS "${FUNCTIONS}" rows REGEX "^PBRICKS_MATH")
set(symbols "")
foreach(row IN LISTS rows)
  string(REGEX MATCH ", ([a-z0-9]+), ([12])" match "${row}")
  set(name "${CMAKE_MATCH_1}")
  set(operands "${CMAKE_MATCH_2}")
  string(LENGTH "${name}" length)
  foreach(type f d)
    string(REPEAT "${type}" ${operands} types)
    list(APPEND symbols "_Z${length}${name}${types}")
  endforeach()
endforeach()
list(JOIN symbols "," symbols)

execute_process(COMMAND "${OPT}" -S -passes=internalize,globaldce "-internalize-public-api-list=${symbols}" "${INPUT}"
                OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
if(NOT text MATCHES "define [^\n]*@_Z3sinf\\(")
  message(FATAL_ERROR "${INPUT} does not define the math functions. Set PBRICKS_LIBCLC_DIR to libclc 22's folder.")
endif()
# Constant memory serves one address at a time, and each thread looks up a different entry of a table.
string(REPLACE "addrspace(4)" "addrspace(1)" text "${text}")
# The kernel's processor and floating-point modes must apply to these functions too.
string(REGEX REPLACE " \"[a-z0-9-]+\"=\"[^\"]*\"| \"amdgpu-no-[a-z0-9-]+\"" "" text "${text}")
string(REGEX REPLACE "\n!(llvm.module.flags|llvm.ident|opencl.ocl.version) = [^\n]*" "" text "${text}")
file(WRITE "${OUTPUT}.ll" "${text}")
execute_process(COMMAND "${OPT}" "${OUTPUT}.ll" -o "${OUTPUT}" COMMAND_ERROR_IS_FATAL ANY)
