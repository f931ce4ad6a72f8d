set(user_cache "$ENV{XDG_CACHE_HOME}")
if(NOT user_cache)
  set(user_cache "$ENV{HOME}/.cache")
endif()
set(PBRICKS_TOOLS_DIR "${user_cache}/pbricks-tools" CACHE PATH "Where scripts/ puts what it does not install")

# The plugin must be built against the very LLVM that Clang runs on, so look there first.
_pbricks_find_clang()
file(REAL_PATH "${PBRICKS_CLANG}" clang_file)
get_filename_component(clang_prefix "${clang_file}/../.." ABSOLUTE)
find_package(LLVM 22.1 CONFIG HINTS "${clang_prefix}")
if(NOT LLVM_FOUND)
  message(FATAL_ERROR "pbricks needs the development files of LLVM 22 (llvm-22-dev). "
                      "scripts/setup installs everything that the build needs.")
endif()
if(CMAKE_CROSSCOMPILING)
  set(LLVM_TOOLS_BINARY_DIR "${clang_prefix}/bin")
  # Debian's LLVM names Z3 by the path that it has on the other machine.
  get_target_property(needs LLVMSupport INTERFACE_LINK_LIBRARIES)
  list(TRANSFORM needs PREPEND "${CMAKE_SYSROOT}" REGEX "^/usr/")
  set_property(TARGET LLVMSupport PROPERTY INTERFACE_LINK_LIBRARIES ${needs})
endif()
find_program(PBRICKS_LLD ld.lld PATHS "${LLVM_TOOLS_BINARY_DIR}" NO_DEFAULT_PATH)

find_package(TBB REQUIRED)
find_package(Threads REQUIRED)

# Static if possible: it is a few hundred bytes, and a user then needs no Boost.
find_path(PBRICKS_BOOST_INCLUDE_DIR boost/context/fiber_fcontext.hpp REQUIRED)
find_library(PBRICKS_BOOST_CONTEXT NAMES libboost_context.a boost_context REQUIRED)

find_library(PBRICKS_METIS metis REQUIRED)

add_library(pbricks_llvm_headers INTERFACE)
target_include_directories(pbricks_llvm_headers SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})

# Of xxHash and the two loaders only the headers are used: it is inlined, and they are opened at run time.
add_library(pbricks_other_headers INTERFACE)
foreach(header xxhash.h CL/cl.h metis.h)
  string(MAKE_C_IDENTIFIER "PBRICKS_${header}_DIR" folder)
  string(TOUPPER ${folder} folder)
  find_path(${folder} ${header} REQUIRED)
  target_include_directories(pbricks_other_headers SYSTEM INTERFACE "${${folder}}")
endforeach()
find_path(PBRICKS_LEVEL_ZERO_DIR level_zero/ze_api.h DOC "The folder with Level Zero's headers")
if(PBRICKS_LEVEL_ZERO_DIR)
  target_include_directories(pbricks_other_headers SYSTEM INTERFACE "${PBRICKS_LEVEL_ZERO_DIR}")
else()
  message(WARNING "Level Zero's headers were not found, so that provider will be absent. Set PBRICKS_LEVEL_ZERO_DIR "
                  "to the folder with level_zero/ze_api.h.")
endif()
find_path(PBRICKS_VULKAN_DIR vulkan/vulkan_core.h DOC "The folder with Vulkan's headers")
find_path(PBRICKS_VMA_DIR vk_mem_alloc.h HINTS "${PBRICKS_TOOLS_DIR}/vma/include" PATH_SUFFIXES vma CMAKE_FIND_ROOT_PATH_BOTH
          DOC "The folder with the Vulkan Memory Allocator")
if(PBRICKS_VULKAN_DIR AND PBRICKS_VMA_DIR)
  target_include_directories(pbricks_other_headers SYSTEM INTERFACE "${PBRICKS_VULKAN_DIR}" "${PBRICKS_VMA_DIR}")
else()
  message(WARNING "Vulkan's headers or the Vulkan Memory Allocator were not found, so that provider will be absent. Set "
                  "PBRICKS_VULKAN_DIR and PBRICKS_VMA_DIR to the folders with vulkan/vulkan_core.h and vk_mem_alloc.h.")
endif()
