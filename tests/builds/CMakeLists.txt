# Users' builds, against the installed package. Each function test_NAME in these scripts is a test.
if(NOT PBRICKS_INSTALL)
  return()
endif()

file(CONFIGURE OUTPUT settings.sh @ONLY CONTENT [[
build='@PROJECT_BINARY_DIR@'
libdir='@CMAKE_INSTALL_LIBDIR@'
clang='@PBRICKS_CLANG@'
cmake='@CMAKE_COMMAND@'
cpack='@CMAKE_CPACK_COMMAND@'
ctest='@CMAKE_CTEST_COMMAND@'
]])

foreach(script flags.sh linking.sh packages.sh releases.sh)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(READ ${script} text)
  string(REGEX MATCHALL "\ntest_[a-z_]+" functions "${text}")
  string(REPLACE "\ntest_" "" cases "${functions}")
  foreach(case IN LISTS cases)
    pbricks_add_run(builds.${case} "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${case})
    if(NOT case STREQUAL "install")
      set_tests_properties(builds.${case} PROPERTIES FIXTURES_REQUIRED installed)
    endif()
  endforeach()
endforeach()
set_tests_properties(builds.install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(builds.fetch_content_slow PROPERTIES LABELS slow TIMEOUT 3600)
