pbricks_add_layer(pbricks_codegen STATIC)

llvm_map_components_to_libnames(llvm_libraries OrcJIT Passes Linker BitReader ${LLVM_NATIVE_ARCH}CodeGen
  ${LLVM_NATIVE_ARCH}AsmParser NVPTXCodeGen AMDGPUCodeGen)
target_link_libraries(pbricks_codegen PUBLIC pbricks_ir ${llvm_libraries})
# LLVM's folder may also hold libc++'s <cxxabi.h>, which the runtime must not find.
target_link_libraries(pbricks_codegen PRIVATE pbricks_llvm_headers)
target_include_directories(pbricks_codegen SYSTEM PUBLIC "${PBRICKS_BOOST_INCLUDE_DIR}")

include(math/libraries.cmake)

find_package(SPIRV-Tools-opt REQUIRED)
find_path(PBRICKS_SPIRV_HEADERS spirv/unified1/spirv.hpp11 REQUIRED)
target_include_directories(pbricks_codegen SYSTEM PRIVATE "${PBRICKS_SPIRV_HEADERS}")
target_link_libraries(pbricks_codegen PRIVATE SPIRV-Tools-opt)
