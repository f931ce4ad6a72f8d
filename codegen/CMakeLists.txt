pbricks_add_layer(pbricks_codegen STATIC)

llvm_map_components_to_libnames(llvm_libraries OrcJIT Passes Linker BitReader ${LLVM_NATIVE_ARCH}CodeGen
  ${LLVM_NATIVE_ARCH}AsmParser NVPTXCodeGen AMDGPUCodeGen)
target_link_libraries(pbricks_codegen PUBLIC pbricks_ir pbricks_llvm_headers ${llvm_libraries})

include(math/libraries.cmake)
