#include "codegen/math/libclc.hpp"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>

#include "codegen/math/library.hpp"

#define PBRICKS_EMBED(symbol, file)                                                            \
  asm(".pushsection .rodata\n.balign 16\n.hidden " #symbol "_begin, " #symbol "_end\n" #symbol \
      "_begin:\n.incbin \"" file "\"\n" #symbol "_end:\n.popsection");                         \
  extern "C" __attribute__((visibility("hidden"))) const char symbol##_begin, symbol##_end

PBRICKS_EMBED(pbricks_libclc_ptx, PBRICKS_BITCODE_DIR "/ptx.bc");
PBRICKS_EMBED(pbricks_libclc_amdgcn, PBRICKS_BITCODE_DIR "/amdgcn.bc");

namespace pbricks::codegen {
namespace {

llvm::StringRef Between(const char* begin, const char* end) {
  return {begin, reinterpret_cast<std::uintptr_t>(end) - reinterpret_cast<std::uintptr_t>(begin)};
}

std::unique_ptr<llvm::Module> OpenLibclc(llvm::LLVMContext& context, Isa isa) {
  const llvm::StringRef bitcode = isa == Isa::kPtx
                                      ? Between(&pbricks_libclc_ptx_begin, &pbricks_libclc_ptx_end)
                                      : Between(&pbricks_libclc_amdgcn_begin, &pbricks_libclc_amdgcn_end);
  if (bitcode.empty()) {
    throw Unsupported(
        "pbricks was built without libclc, which has the GPU's math functions; "
        "set PBRICKS_LIBCLC_DIR and rebuild it");
  }
  auto library = llvm::getLazyBitcodeModule(llvm::MemoryBufferRef(bitcode, "libclc"), context);
  if (!library) throw Unsupported("libclc cannot be read: " + llvm::toString(library.takeError()));
  return std::move(*library);
}

}  // namespace

llvm::Value* CallLibclc(llvm::IRBuilderBase& builder, ir::MathFunction function, Operands operands) {
  const std::string base(ir::Info(function).name);
  const char type = operands[0]->getType()->getScalarType()->isFloatTy() ? 'f' : 'd';
  const std::string name = "_Z" + std::to_string(base.size()) + base + std::string(operands.size(), type);
  return InPieces(builder, 1, operands, [&](llvm::IRBuilderBase& outer, Operands scalars) {
    return CallPure(outer, name, scalars);
  });
}

void LinkMathLibrary(llvm::Module& module, const Target& target) {
  if (target.isa == Isa::kCpu) return;
  llvm::SmallVector<std::string, 4> needed;
  for (const llvm::Function& function : module) {
    if (function.isDeclaration() && function.getName().starts_with("_Z"))
      needed.push_back(function.getName().str());
  }
  if (needed.empty()) return;
  std::unique_ptr<llvm::Module> library = OpenLibclc(module.getContext(), target.isa);
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded)) {
    throw Unsupported("libclc cannot be linked");
  }
  for (const std::string& name : needed) {
    llvm::Function* function = module.getFunction(name);
    if (function != nullptr && !function->isDeclaration())
      function->setLinkage(llvm::GlobalValue::InternalLinkage);
  }
}

}  // namespace pbricks::codegen
