// The pass that Clang loads: it replaces each call of the marker with the kernel's stored form.
#include <llvm/ADT/StringExtras.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Transforms/Utils/Local.h>

#include <cstdlib>

#include "frontend/atomic_notes.hpp"
#include "frontend/source.hpp"
#include "frontend/translate.hpp"
#include "ir/format/stored.hpp"
#include "ir/format/text.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

Constant* AddConstant(Module& module, Constant* value, StringRef name) {
  return new GlobalVariable(module, value->getType(), true, GlobalValue::PrivateLinkage, value, name);
}

/// Makes a detail::StoredKernel.
Constant* Embed(Module& module, const std::string& bytes, ArrayRef<GlobalVariable*> globals) {
  LLVMContext& context = module.getContext();
  const SmallVector<Constant*> addresses(globals);
  Constant* table =
      ConstantArray::get(ArrayType::get(PointerType::getUnqual(context), addresses.size()), addresses);
  return AddConstant(
      module,
      ConstantStruct::getAnon(
          {AddConstant(module, ConstantDataArray::getString(context, bytes, false), "pbricks.bytes"),
           ConstantInt::get(Type::getInt64Ty(context), bytes.size()),
           AddConstant(module, table, "pbricks.globals")}),
      "pbricks.kernel");
}

void Dump(StringRef folder, const Translation& translation, const std::string& bytes) {
  const ir::Location& location = translation.kernel.location;
  const std::string stem = (folder + "/" + sys::path::stem(location.file) + "_" + Twine(location.line) + "_" +
                            utohexstr(ir::StoredDigest(bytes)[0], true, 16))
                               .str();
  const auto write = [&](const char* suffix, const std::string& text) {
    std::error_code error = sys::fs::create_directories(folder);
    raw_fd_ostream file(stem + suffix, error);
    if (!error) {
      file << text;
      file.close();
    }
    if (error || file.has_error()) errs() << "pbricks: cannot write " << stem << suffix << '\n';
    file.clear_error();
  };
  write(".frontend.ll", translation.llvm_text);
  write(".frontend.pir", ir::Print(translation.kernel));
}

std::vector<CallBase*> FindMarkers(Module& module) {
  std::vector<CallBase*> markers;
  for (Function& function : module) {
    if (PrimitiveName(&function) != "Describe") continue;
    for (User* user : function.users()) {
      auto* call = dyn_cast<CallBase>(user);
      if (call != nullptr && call->getCalledOperand() == &function && isa<Function>(call->getArgOperand(0)))
        markers.push_back(call);
    }
  }
  return markers;
}

struct KernelPass : PassInfoMixin<KernelPass> {
  static bool isRequired() { return true; }

  static PreservedAnalyses run(Module& module, ModuleAnalysisManager& /*analyses*/) {
    const std::vector<CallBase*> markers = FindMarkers(module);
    if (markers.empty()) return AddAtomicNotes(module) ? PreservedAnalyses::none() : PreservedAnalyses::all();
    const StringRef dump = std::getenv("PBRICKS_DUMP");
    const ReferenceFields fields = FindReferenceFields(module);
    DenseMap<Function*, Constant*> stored;
    for (CallBase* marker : markers) {
      auto* entry = cast<Function>(marker->getArgOperand(0));
      if (entry->isDeclaration()) continue;
      if (!stored.contains(entry)) {
        const Translation translation = Translate(*entry, fields, !dump.empty());
        const std::string bytes = ir::Store(translation.kernel);
        if (!dump.empty()) Dump(dump, translation, bytes);
        stored[entry] = Embed(module, bytes, translation.globals);
      }
      if (auto* invoke = dyn_cast<InvokeInst>(marker)) marker = changeToCall(invoke);
      marker->replaceAllUsesWith(stored[entry]);
      marker->eraseFromParent();
    }
    AddAtomicNotes(module);
    return PreservedAnalyses::none();
  }
};

void AddKernelPass(PassBuilder& builder) {
  builder.registerPipelineStartEPCallback(
      [](ModulePassManager& passes, OptimizationLevel) { passes.addPass(KernelPass()); });
}

}  // namespace
}  // namespace pbricks::frontend

extern "C" __attribute__((visibility("default"))) llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "pbricks", "1", pbricks::frontend::AddKernelPass};
}
