#include <llvm/Plugins/PassPlugin.h>

extern "C" __attribute__((visibility("default"))) llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "pbricks", "1", [](llvm::PassBuilder&) {}};
}
