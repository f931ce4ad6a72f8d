#include "codegen/math/libclc.hpp"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>

#include <limits>

#include "codegen/math/expression.hpp"
#include "codegen/math/library.hpp"

#define PBRICKS_EMBED(symbol, file)                                                            \
  asm(".pushsection .rodata\n.balign 16\n.hidden " #symbol "_begin, " #symbol "_end\n" #symbol \
      "_begin:\n.incbin \"" file "\"\n" #symbol "_end:\n.popsection");                         \
  extern "C" __attribute__((visibility("hidden"))) const char symbol##_begin, symbol##_end

PBRICKS_EMBED(pbricks_libclc_ptx, PBRICKS_BITCODE_DIR "/ptx.bc");
PBRICKS_EMBED(pbricks_libclc_amdgcn, PBRICKS_BITCODE_DIR "/amdgcn.bc");

namespace pbricks::codegen {
namespace {

using ir::MathFunction;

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

/// libclc indexes tables by converted floats. A NaN converts to anything, and may fault the GPU.
void SaturateConversions(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!llvm::isa<llvm::FPToSIInst>(instruction)) continue;
    llvm::IRBuilder<> builder(&instruction);
    instruction.replaceAllUsesWith(builder.CreateIntrinsic(instruction.getType(), llvm::Intrinsic::fptosi_sat,
                                                           {instruction.getOperand(0)}));
    instruction.eraseFromParent();
  }
}

llvm::Value* CallByName(llvm::IRBuilderBase& builder, MathFunction function, Operands scalars) {
  const std::string base(ir::Info(function).name);
  const char type = scalars[0]->getType()->isFloatTy() ? 'f' : 'd';
  return CallPure(builder, "_Z" + std::to_string(base.size()) + base + std::string(scalars.size(), type),
                  scalars);
}

/// libclc takes exp(lgamma(x)), which loses ten bits and misses the factorials. That is accurate
/// on [1, 2], so this steps there by Gamma(z + 1) = z Gamma(z).
llvm::Value* Gamma(llvm::IRBuilderBase& builder, Operands operands) {
  const Expression x(builder, operands[0]);
  // Beyond these limits the result is infinite or zero, and the fraction only decides its sign.
  const Expression pairs = (x * 0.5).Apply(llvm::Intrinsic::floor);
  const Expression start = Select(x < -200, Fma(pairs, -2, x) - 200, AtMost(x, 200));
  const Expression scale = Select(Abs(x) > 100, 0x1p-300, x.Like(1));  // Keeps the product finite.
  llvm::BasicBlock* entry = builder.GetInsertBlock();
  auto* loop = llvm::BasicBlock::Create(builder.getContext(), "step", entry->getParent());
  auto* done = llvm::BasicBlock::Create(builder.getContext(), "done", entry->getParent());
  builder.CreateBr(loop);

  builder.SetInsertPoint(loop);
  llvm::PHINode* z_phi = builder.CreatePHI(x.Get()->getType(), 2);
  llvm::PHINode* product_phi = builder.CreatePHI(x.Get()->getType(), 2);
  const Expression z = x.With(z_phi);
  const Expression product = x.With(product_phi);
  z_phi->addIncoming(start.Get(), entry);
  z_phi->addIncoming(Select(z < 1, z + 1, z - 1).Get(), loop);
  product_phi->addIncoming(scale.Get(), entry);
  product_phi->addIncoming((product * Select(z < 1, z, z - 1)).Get(), loop);
  builder.CreateCondBr(builder.CreateOr((z < 1).Get(), (z > 2).Get()), loop, done);

  builder.SetInsertPoint(done);
  const Expression core =
      x.With(CallByName(builder, MathFunction::kExp, {CallByName(builder, MathFunction::kLgamma, {z_phi})}));
  const Expression at_pole = Select(x < 0, std::numeric_limits<double>::quiet_NaN(), x.Like(1) / x);
  return Select(product.Equals(0), at_pole, Select(x < 1, core / product * scale, core * product / scale))
      .Get();
}

/// Calls libclc, and makes up for where it falls short of C's promises.
llvm::Value* CallScalar(llvm::IRBuilderBase& builder, MathFunction function, Operands scalars) {
  const auto is_one_of = [&](std::initializer_list<MathFunction> list) {
    return llvm::is_contained(list, function);
  };
  const Expression x(builder, scalars[0]);
  // Its float versions of these flush subnormals or lose several bits.
  if (scalars[0]->getType()->isFloatTy() && is_one_of({MathFunction::kFmod, MathFunction::kRemainder,
                                                       MathFunction::kLgamma, MathFunction::kTgamma})) {
    llvm::SmallVector<llvm::Value*, 2> doubles;
    for (llvm::Value* scalar : scalars) doubles.push_back(builder.CreateFPExt(scalar, builder.getDoubleTy()));
    return builder.CreateFPTrunc(CallScalar(builder, function, doubles), builder.getFloatTy());
  }
  if (function == MathFunction::kTgamma) return CallHelper(builder, "gamma", scalars, Gamma);
  if (function == MathFunction::kPow && scalars[0]->getType()->isDoubleTy()) {
    // A larger exponent gives 0, 1 or infinity as this one does, and libclc confuses them.
    return CallByName(builder, function,
                      {x.Get(), AtMost(AtLeast(x.With(scalars[1]), -0x1p64), 0x1p64).Get()});
  }
  const Expression result = x.With(CallByName(builder, function, scalars));
  if (function == MathFunction::kLgamma) {
    // Gamma(x) is 1 / x here, where libclc's reflection cancels.
    return Select(Abs(x) < 0x1p-54, -x.With(CallByName(builder, MathFunction::kLog, {Abs(x).Get()})), result)
        .Get();
  }
  if (is_one_of({MathFunction::kFmod, MathFunction::kRemainder})) {
    return Select(result.Equals(0), CopySign(result, x), result).Get();
  }
  // It drops the sign of a zero.
  if (is_one_of({MathFunction::kSin, MathFunction::kTan, MathFunction::kAsin, MathFunction::kAtan,
                 MathFunction::kSinh, MathFunction::kTanh, MathFunction::kAsinh, MathFunction::kAtanh,
                 MathFunction::kExpm1, MathFunction::kLog1p, MathFunction::kErf})) {
    return Select(x.Equals(0), x, result).Get();
  }
  return result.Get();
}

}  // namespace

llvm::Value* CallLibclc(llvm::IRBuilderBase& builder, MathFunction function, Operands operands) {
  return InPieces(builder, 1, operands, [&](llvm::IRBuilderBase& at, Operands scalars) {
    return CallScalar(at, function, scalars);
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
    if (function == nullptr || function->isDeclaration()) continue;
    function->setLinkage(llvm::GlobalValue::InternalLinkage);
    SaturateConversions(*function);
  }
}

}  // namespace pbricks::codegen
