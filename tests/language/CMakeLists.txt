set(sources addresses_test.cpp atomics_test.cpp complex_test.cpp control_test.cpp faults_test.cpp memory_test.cpp
            numbers_test.cpp overflow_test.cpp print_test.cpp references_test.cpp standard_library_test.cpp
            variable_arrays_test.cpp)
set(libraries pbricks)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  list(APPEND sources neon_test.cpp)
else()
  list(APPEND sources sse_test.cpp)
endif()

find_package(Eigen3 QUIET NO_MODULE)
find_package(glm QUIET NO_MODULE)
find_path(PBRICKS_STB_DIR stb/stb_perlin.h)
if(Eigen3_FOUND AND glm_FOUND AND PBRICKS_STB_DIR)
  list(APPEND sources header_libraries_test.cpp)
  list(APPEND libraries Eigen3::Eigen glm::glm)
else()
  pbricks_add_skip(header_libraries_test "it needs Eigen, GLM and stb")
endif()

set(PBRICKS_RANDOM_KERNELS "136;16" CACHE STRING "The first seed and the number of random C++ kernels to test")
add_executable(generate_kernels random/generate_kernels.cpp)
pbricks_configure(generate_kernels)
pbricks_optimize(generate_kernels -O0)
set(random_kernels "${CMAKE_CURRENT_BINARY_DIR}/random_kernels.cpp")
add_custom_command(OUTPUT "${random_kernels}" COMMAND generate_kernels "${random_kernels}" ${PBRICKS_RANDOM_KERNELS}
                   DEPENDS generate_kernels VERBATIM)
set_property(SOURCE "${random_kernels}" PROPERTY COMPILE_OPTIONS -w)
list(APPEND sources "${random_kernels}")

pbricks_add_test(language_test SOURCES ${sources} LINK ${libraries} KERNELS PER_PROVIDER SLOW_ON level-zero vulkan)
