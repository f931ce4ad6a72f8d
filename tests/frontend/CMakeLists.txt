function(add_samples function_name)
  set(target frontend_${function_name})
  add_library(${target} OBJECT samples.cpp)
  pbricks_configure(${target})
  target_link_libraries(${target} PRIVATE pbricks_usage)
  _pbricks_use_plugin(${target} samples.cpp)
  target_compile_definitions(${target} PRIVATE PBRICKS_SAMPLES=${function_name})
  target_compile_options(${target} PRIVATE ${ARGN})
endfunction()

add_samples(DebugSamples -O0 -g)
add_samples(OptimizedSamples -O3 -g0)
pbricks_add_test(frontend_test SOURCES frontend_test.cpp
                 LINK frontend_DebugSamples frontend_OptimizedSamples pbricks pbricks_ir)
target_compile_definitions(frontend_test PRIVATE "PBRICKS_SAMPLES_SOURCE=\"${CMAKE_CURRENT_SOURCE_DIR}/samples.cpp\"")

if(TARGET pbricks_command AND NOT CMAKE_CROSSCOMPILING)
  _pbricks_find_clang()
  _pbricks_plugin_flags(plugin_flags "${PBRICKS_PLUGIN_FILE}")
  pbricks_add_run(frontend.aarch64 "${CMAKE_CURRENT_SOURCE_DIR}/aarch64.sh" "${PBRICKS_TOOLS_DIR}/aarch64"
                  $<TARGET_FILE:pbricks_command> "${PBRICKS_CLANG}" ${plugin_flags} "-I${PROJECT_SOURCE_DIR}/include")
endif()
