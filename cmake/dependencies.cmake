find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)

add_library(pbricks_llvm_headers INTERFACE)
target_include_directories(pbricks_llvm_headers SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
