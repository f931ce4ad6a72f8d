# Each peer is built by its own compiler into NAME.VARIANT.so, if what it needs is present.

set(PBRICKS_BENCHMARK_MARCH native CACHE STRING "The -march of each OpenMP peer; the fastest that can run is used")
set(PBRICKS_BENCHMARK_CUDA_ARCH native CACHE STRING "The -arch of the CUDA peers")
set(PBRICKS_BENCHMARK_ISPC_TARGETS avx2-i32x8 avx2-i32x16 avx2-i16x16 avx512skx-i32x16 avx512skx-i16x32
    CACHE STRING "The targets of the ISPC peer; the fastest that can run is used")

option(PBRICKS_BENCHMARK_ALL_PEERS "Also build the everyday rows for CUDA and for OpenMP with -ffast-math" OFF)

file(GLOB llvm_folders /usr/lib/llvm-*)
find_library(PBRICKS_LIBOMP omp HINTS "${LLVM_LIBRARY_DIR}" ${llvm_folders} PATH_SUFFIXES lib)
find_library(PBRICKS_OPENBLAS openblas)
find_path(PBRICKS_CBLAS_DIR cblas.h PATH_SUFFIXES openblas)
find_program(PBRICKS_ISPC ispc HINTS "${PBRICKS_TOOLS_DIR}/ispc/bin")
find_program(PBRICKS_NVCC nvcc PATHS /usr/local/cuda/bin)

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
set(modules "")
file(GLOB_RECURSE everyday_headers CONFIGURE_DEPENDS "${here}/../everyday/*.hpp")

# add_peer(module SOURCES files... COMMAND compiler options... [LINK options...])
function(add_peer module)
  cmake_parse_arguments(PARSE_ARGV 1 peer "" "" "SOURCES;COMMAND;LINK")
  list(TRANSFORM peer_SOURCES PREPEND "${here}/" REGEX "^[^/]")
  set(headers peers.hpp formulas.hpp edge_flux.hpp)
  if(peer_SOURCES MATCHES everyday)
    list(APPEND headers ${everyday_headers})
  endif()
  add_custom_command(OUTPUT ${module}.so DEPENDS ${peer_SOURCES} ${headers} VERBATIM
                     COMMAND ${peer_COMMAND} -std=c++20 -O3 -shared "-I${PROJECT_SOURCE_DIR}" ${peer_SOURCES}
                             -o ${module}.so ${peer_LINK})
  set(modules ${modules} ${module}.so PARENT_SCOPE)
endfunction()

function(link_options result library)
  get_filename_component(folder "${library}" DIRECTORY)
  set(${result} "${library}" "-Wl,-rpath,${folder}" PARENT_SCOPE)
endfunction()

if(PBRICKS_LIBOMP)
  # Through -Xclang, so that the driver does not insist on the libomp of its own version.
  set(openmp "${PBRICKS_CLANG}" -fPIC -Xclang -fopenmp -fno-math-errno -Wno-pass-failed -Wl,--no-undefined)
  link_options(libomp "${PBRICKS_LIBOMP}")
  foreach(march IN LISTS PBRICKS_BENCHMARK_MARCH)
    add_peer(openmp.${march} SOURCES openmp.cpp everyday.cpp cpu_support.cpp
             COMMAND ${openmp} -march=${march} -ffp-contract=fast LINK ${libomp})
    foreach(method serial atomics colors)
      string(TOUPPER ${method} macro)
      add_peer(${method}.${march} SOURCES edge_flux.cpp cpu_support.cpp COMMAND ${openmp} -march=${march} -D${macro}
               LINK ${libomp})
    endforeach()
    if(PBRICKS_BENCHMARK_ALL_PEERS AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
      add_peer(fast-openmp.${march} SOURCES everyday.cpp cpu_support.cpp
               COMMAND ${openmp} -march=${march} -ffast-math -mno-daz-ftz -fveclib=libmvec -mprefer-vector-width=512
                       LINK ${libomp} -lmvec)
    endif()
  endforeach()
endif()

if(PBRICKS_LIBOMP AND PBRICKS_ISPC AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  foreach(target IN LISTS PBRICKS_BENCHMARK_ISPC_TARGETS)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}.o")
    add_custom_command(OUTPUT "${object}" DEPENDS kernels.ispc VERBATIM
                       COMMAND "${PBRICKS_ISPC}" -O3 --pic --wno-perf --target=${target} "${here}/kernels.ispc" -o "${object}")
    string(REGEX REPLACE "^avx512.*" "avx512f" feature "${target}")
    string(REGEX REPLACE "-.*" "" feature "${feature}")
    add_peer(ispc.${target} SOURCES "${object}" ispc_tasks.cpp cpu_support.cpp COMMAND ${openmp} -m${feature}
             LINK ${libomp})
  endforeach()
endif()

if(PBRICKS_OPENBLAS AND PBRICKS_CBLAS_DIR)
  link_options(openblas "${PBRICKS_OPENBLAS}")
  add_peer(openblas.sgemm SOURCES openblas.cpp COMMAND "${PBRICKS_CLANG}" -fPIC -idirafter "${PBRICKS_CBLAS_DIR}"
           LINK ${openblas})
endif()

if(PBRICKS_NVCC)
  set(nvcc "${PBRICKS_NVCC}" -Xcompiler=-fPIC --extended-lambda -arch=${PBRICKS_BENCHMARK_CUDA_ARCH})
  if(PBRICKS_BENCHMARK_ALL_PEERS)
    set(everyday everyday.cpp)
  endif()
  add_peer(cuda.plain SOURCES cuda.cu ${everyday} COMMAND ${nvcc} -x cu --expt-relaxed-constexpr)
  add_peer(cuda-atomics.plain SOURCES edge_flux.cu COMMAND ${nvcc})
  add_peer(cub.device SOURCES cub.cu COMMAND ${nvcc})
  add_peer(cublas.sgemm SOURCES cublas.cu COMMAND ${nvcc} LINK -lcublas)
  add_peer(memcpy.device SOURCES memcpy.cu COMMAND ${nvcc})
  add_peer(driver.launch SOURCES driver.cu COMMAND ${nvcc} LINK -lcuda)
endif()

add_custom_target(pbricks_benchmark_peers DEPENDS ${modules})
