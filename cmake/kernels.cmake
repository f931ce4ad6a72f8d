# How files with kernels are compiled. Part of both the build and the installed package.

# -fpass-plugin lowers the kernels. -fplugin makes ccache hash the plugin, and -fdepfile-entry makes the
# build tool watch it. A remark filter that matches nothing gives source locations without -g.
function(_pbricks_plugin_flags result plugin)
  set(${result} "-fpass-plugin=${plugin}" "-fplugin=${plugin}" "-Xclang=-fdepfile-entry=${plugin}"
                -Rpass=pbricks-none -DPBRICKS_PLUGIN PARENT_SCOPE)
endfunction()

# Gives `target` the compile options that its users inherit.
function(_pbricks_set_usage target plugin)
  _pbricks_plugin_flags(flags "${plugin}")
  set_property(GLOBAL PROPERTY PBRICKS_PLUGIN_FLAGS ${flags})
  _pbricks_compiler_matches(matches)
  if(NOT matches)
    set(flags "")
  endif()
  foreach(flag IN ITEMS -ffp-contract=off LISTS flags)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:CXX>:${flag}>")
  endforeach()
endfunction()

# Puts kernel-launcher in front of the target's compiler, and of any launcher that it has, such as ccache.
function(_pbricks_set_launcher target)
  get_target_property(done ${target} PBRICKS_HAS_LAUNCHER)
  if(done)
    return()
  endif()
  _pbricks_find_clang()
  get_property(previous TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER)
  list(LENGTH previous words)
  set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER
               "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernel-launcher" "${PBRICKS_CLANG}" ${words} ${previous})
  set_property(TARGET ${target} PROPERTY PBRICKS_HAS_LAUNCHER TRUE)
endfunction()

# Has the matching Clang and the plugin compile these sources of `target`, whatever its compiler is.
function(_pbricks_use_plugin target)
  _pbricks_compiler_matches(matches)
  if(matches)
    return()
  endif()
  _pbricks_set_launcher(${target})
  get_property(flags GLOBAL PROPERTY PBRICKS_PLUGIN_FLAGS)
  foreach(source IN LISTS ARGN)
    get_filename_component(source "${source}" ABSOLUTE)
    # Source properties are shared by a folder's targets, and only those that asked may get the flags.
    set_property(SOURCE "${source}" TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS
                 "$<$<STREQUAL:$<TARGET_PROPERTY:NAME>,${target}>:${flags}>")
    set_source_files_properties("${source}" TARGET_DIRECTORY ${target} PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                                SKIP_UNITY_BUILD_INCLUSION ON CXX_SCAN_FOR_MODULES OFF)
  endforeach()
endfunction()

# pbricks_add_kernels(target files...)
#
# Adds the files to the target and links it to pbricks. They are compiled by the matching Clang with the
# plugin, using the target's own options, while its other files keep the project's compiler.
function(pbricks_add_kernels target)
  if(NOT TARGET ${target} OR NOT ARGN)
    message(FATAL_ERROR "Use pbricks_add_kernels(<existing target> <source files>...)")
  endif()
  target_sources(${target} PRIVATE ${ARGN})
  # target_link_libraries would clash with a project that calls it without PRIVATE or PUBLIC.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES pbricks::pbricks)
  get_target_property(type ${target} TYPE)
  if(type MATCHES "^(STATIC|OBJECT)_LIBRARY$")
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES "$<LINK_ONLY:pbricks::pbricks>")
  endif()
  _pbricks_use_plugin(${target} ${ARGN})
endfunction()
