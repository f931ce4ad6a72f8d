find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)

add_library(pbricks_example_support STATIC support/arguments.cpp support/image.cpp)
pbricks_configure(pbricks_example_support)
pbricks_optimize(pbricks_example_support -O1)
target_link_libraries(pbricks_example_support PUBLIC PNG::PNG JPEG::JPEG)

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
