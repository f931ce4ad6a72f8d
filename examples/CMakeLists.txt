find_path(PBRICKS_STB_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)

add_library(pbricks_example_support STATIC support/image.cpp)
pbricks_configure(pbricks_example_support)
pbricks_optimize(pbricks_example_support -O1)
target_include_directories(pbricks_example_support SYSTEM PRIVATE "${PBRICKS_STB_DIR}")

# Each file here is a program of the same name.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(example_${name})
  pbricks_add_kernels(example_${name} "${source}")
  pbricks_configure(example_${name})
  pbricks_optimize(example_${name} -O2)
  target_link_libraries(example_${name} PRIVATE pbricks_example_support)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
endforeach()
