# Clang supplies LLVM's symbols when it loads the plugin.
pbricks_add_layer(pbricks_plugin MODULE)
target_link_libraries(pbricks_plugin PRIVATE pbricks_ir pbricks_llvm_headers)
