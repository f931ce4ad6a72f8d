find_package(CLI11 REQUIRED)

add_executable(pbricks_command main.cpp commands.cpp)
pbricks_configure(pbricks_command)
# Its time goes to the library, and CLI11 is slow to optimise.
pbricks_optimize(pbricks_command -O0)
target_compile_definitions(pbricks_command PRIVATE PBRICKS_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(pbricks_command PRIVATE pbricks CLI11::CLI11)

file(RELATIVE_PATH library_folder "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(pbricks_command PROPERTIES OUTPUT_NAME pbricks INSTALL_RPATH "$ORIGIN/${library_folder}"
                                                 INSTALL_RPATH_USE_LINK_PATH ON)
if(PBRICKS_INSTALL)
  install(TARGETS pbricks_command)
endif()
