# The installed package: headers, library, plugin, and files for find_package and pkg-config.
include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/pbricks")
set(plugin_folder "${CMAKE_INSTALL_LIBDIR}/pbricks")
set(generated "${PROJECT_BINARY_DIR}/package")
get_filename_component(clang_folder "${PBRICKS_CLANG}" DIRECTORY)

install(DIRECTORY include/pbricks TYPE INCLUDE)
install(TARGETS pbricks EXPORT pbricksTargets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES "${PBRICKS_PLUGIN_FILE}" DESTINATION "${plugin_folder}")

install(EXPORT pbricksTargets NAMESPACE pbricks:: DESTINATION "${package_folder}")
configure_package_config_file(cmake/pbricksConfig.cmake.in "${generated}/pbricksConfig.cmake"
                              INSTALL_DESTINATION "${package_folder}" PATH_VARS plugin_folder)
write_basic_package_version_file("${generated}/pbricksConfigVersion.cmake" COMPATIBILITY AnyNewerVersion)
install(FILES cmake/clang.cmake cmake/kernels.cmake "${generated}/pbricksConfig.cmake"
              "${generated}/pbricksConfigVersion.cmake" DESTINATION "${package_folder}")
install(PROGRAMS cmake/kernel-launcher DESTINATION "${package_folder}")

# Every path is relative to the .pc file, so that the prefix can move.
file(RELATIVE_PATH pc_libdir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH pc_includedir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
string(REGEX REPLACE "[^/]+" ".." pc_to_prefix "${pc_libdir}/pkgconfig")
_pbricks_plugin_flags(pc_plugin_flags [[${plugin}]])
list(JOIN pc_plugin_flags " " pc_plugin_flags)
configure_file(cmake/pbricks.pc.in "${generated}/pbricks.pc" @ONLY)
install(FILES "${generated}/pbricks.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

# The licences of the code that the binaries contain, as the distribution that supplied it gives them.
install(FILES THIRD_PARTY.md DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/pbricks")
file(GLOB boost RELATIVE /usr/share/doc /usr/share/doc/libboost-context[0-9]*-dev)
foreach(package llvm-22-dev libclc-22 spirv-tools spirv-headers libxxhash-dev libcli11-dev opencl-c-headers libze-dev
                libvulkan-dev libvulkan-memory-allocator-dev ${boost})
  foreach(root "" "${PBRICKS_TOOLS_DIR}/libclc")
    if(EXISTS "${root}/usr/share/doc/${package}/copyright")
      install(FILES "${root}/usr/share/doc/${package}/copyright" RENAME ${package}.txt
              DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/pbricks/licences")
    endif()
  endforeach()
endforeach()
