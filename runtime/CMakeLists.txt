pbricks_add_layer(pbricks_runtime OBJECT)
target_link_libraries(pbricks_runtime PUBLIC pbricks_codegen pbricks_other_headers TBB::tbb Threads::Threads ${CMAKE_DL_LIBS}
                      "${PBRICKS_BOOST_CONTEXT}" "${PBRICKS_METIS}")

function(leave_out_provider folder)
  get_target_property(sources pbricks_runtime SOURCES)
  list(FILTER sources EXCLUDE REGEX "/providers/${folder}/[^/]*$")
  set_property(TARGET pbricks_runtime PROPERTY SOURCES ${sources})
  string(TOUPPER ${folder} name)
  set_property(SOURCE providers/providers.cpp APPEND PROPERTY COMPILE_DEFINITIONS PBRICKS_WITHOUT_${name})
endfunction()
if(NOT PBRICKS_LEVEL_ZERO_DIR)
  leave_out_provider(level_zero)
endif()
if(NOT PBRICKS_VULKAN_DIR OR NOT PBRICKS_VMA_DIR)
  leave_out_provider(vulkan)
endif()

add_library(pbricks SHARED)
add_library(pbricks::pbricks ALIAS pbricks)
pbricks_configure(pbricks)
target_link_libraries(pbricks PRIVATE pbricks_runtime INTERFACE $<BUILD_INTERFACE:pbricks_usage>)
set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
target_link_options(pbricks PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections "LINKER:--version-script=${exports}")
# LLVM names libraries, such as Z3, that no part of it in here calls.
target_link_options(pbricks PRIVATE LINKER:--as-needed)
# Its threads and compiled kernels outlive any library that loads it.
target_link_options(pbricks PRIVATE LINKER:-z,nodelete)
# A sanitizer's symbols come from the program.
if(NOT PBRICKS_SANITIZER AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_options(pbricks PRIVATE LINKER:--no-undefined)
endif()
# Every release runs the programs of all earlier ones, so the soname never changes.
set_target_properties(pbricks PROPERTIES LINK_DEPENDS "${exports}" INSTALL_RPATH_USE_LINK_PATH ON
                      VERSION ${PROJECT_VERSION} SOVERSION 0.1)

# The same code with its internals visible, for tests.
add_library(pbricks_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(pbricks_internal PUBLIC pbricks_runtime)
