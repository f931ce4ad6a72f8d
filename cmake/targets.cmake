# The language level, warnings and include paths of the project's own code.
function(pbricks_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                                           $<$<BOOL:${PBRICKS_WERROR}>:-Werror>)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                             VISIBILITY_INLINES_HIDDEN ON)
  # Clang could not load an instrumented plugin, and LLVM's headers must match its libraries.
  if(PBRICKS_SANITIZER AND NOT target MATCHES "^pbricks_(plugin|ir|codegen)$")
    target_compile_options(${target} PRIVATE -fsanitize=${PBRICKS_SANITIZER} -gline-tables-only)
    target_link_options(${target} PRIVATE -fsanitize=${PBRICKS_SANITIZER})
  endif()
  # lld links the static LLVM in a second. It cannot read GCC's link-time optimisation.
  if(PBRICKS_LLD AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    target_link_options(${target} PRIVATE "--ld-path=${PBRICKS_LLD}")
  elseif(PBRICKS_LLD AND NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION AND NOT CMAKE_CXX_FLAGS MATCHES "-flto")
    target_link_options(${target} PRIVATE -fuse-ld=lld "-B${LLVM_TOOLS_BINARY_DIR}")
  endif()
endfunction()

# Sets the optimisation level of a release build, and of a parent project that chose no build type.
function(pbricks_optimize target level)
  target_compile_options(${target} PRIVATE "$<$<OR:$<CONFIG:Release>,$<CONFIG:>>:${level}>")
endfunction()

# A target made of every source file in and below the current folder.
function(pbricks_add_layer target kind)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${target} ${kind} ${sources})
  pbricks_configure(${target})
  # Time in these two goes to LLVM's own code, so optimising them harder only slows the build.
  if(target MATCHES "^pbricks_(plugin|codegen)$")
    pbricks_optimize(${target} -O1)
  else()
    pbricks_optimize(${target} -O2)
  endif()
endfunction()
