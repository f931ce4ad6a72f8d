#include "codegen/math/sleef.hpp"

#include <dlfcn.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <algorithm>

#include "codegen/math/library.hpp"

// sleef.h declares thousands of functions, and only one is needed to find the library.
extern "C" double Sleef_sin_u10(double);  // NOLINT(readability-identifier-naming)

namespace pbricks::codegen {
namespace {

using ir::MathFunction;

#if defined(__x86_64__)
constexpr bool kIsX86 = true;
#else
constexpr bool kIsX86 = false;
#endif

/// One of SLEEF's builds. The `finz` builds all give the same bits, whatever the other lanes hold.
struct Build {
  const char* family;
  const char* isa;
  unsigned bytes;
};

Build ChooseBuild(const Target& target, unsigned wanted_bytes) {
  if (!kIsX86) return {"finz", "advsimd", 16};
  if (!HasFma(target)) return {"cinz", "sse2", 16};
  const unsigned bytes = std::min(wanted_bytes, static_cast<unsigned>(target.vector_bytes));
  if (bytes >= 64 && HasFeature(target, "avx512f")) return {"finz", "avx512f", 64};
  return bytes >= 32 ? Build{"finz", "avx2", 32} : Build{"finz", "avx2128", 16};
}

/// The part of a name that gives the error bound in tenths of an ULP.
const char* Accuracy(MathFunction function, MathMode mode) {
  const bool fast = mode == MathMode::kFast;
  switch (function) {
    case MathFunction::kFmod:
    case MathFunction::kRemainder: return "";
    case MathFunction::kErfc: return "u15";
    case MathFunction::kHypot: return fast ? "u35" : "u05";
    case MathFunction::kSin:
    case MathFunction::kCos:
    case MathFunction::kTan:
    case MathFunction::kAsin:
    case MathFunction::kAcos:
    case MathFunction::kAtan:
    case MathFunction::kAtan2:
    case MathFunction::kSinh:
    case MathFunction::kCosh:
    case MathFunction::kTanh:
    case MathFunction::kLog:
    case MathFunction::kLog2:
    case MathFunction::kCbrt: return fast ? "u35" : "u10";
    default: return "u10";
  }
}

/// The lanes for which SLEEF is not accurate, or null if there can be none.
llvm::Value* OutsideDomain(llvm::IRBuilderBase& builder, MathFunction function, Operands operands) {
  llvm::Type* type = operands[0]->getType();
  const bool is_float = type->getScalarType()->isFloatTy();
  const auto magnitude = [&](std::size_t index) {
    return builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, operands[index]);
  };
  const auto constant = [&](double for_float, double for_double) {
    return llvm::ConstantFP::get(type, is_float ? for_float : for_double);
  };
  switch (function) {
    case MathFunction::kSinh:
    case MathFunction::kCosh: return builder.CreateFCmpOGT(magnitude(0), constant(88, 709));
    case MathFunction::kAsinh:
    case MathFunction::kAcosh: return builder.CreateFCmpOGT(magnitude(0), constant(0x1p60, 0x1p500));
    // It drops the sign of an underflow.
    case MathFunction::kTgamma: return builder.CreateFCmpOLT(operands[0], constant(-30, -160));
    case MathFunction::kLgamma:
    case MathFunction::kLog1p: return builder.CreateFCmpOGT(operands[0], constant(0x1p120, 0x1p1000));
    case MathFunction::kFmod:
    case MathFunction::kRemainder:
      return builder.CreateFCmpOGT(magnitude(0),
                                   builder.CreateFMul(magnitude(1), constant(0x1p100, 0x1p900)));
    default: return nullptr;
  }
}

bool HasLimitedDomain(MathFunction function) {
  return llvm::is_contained({MathFunction::kSinh, MathFunction::kCosh, MathFunction::kAsinh,
                             MathFunction::kAcosh, MathFunction::kLog1p, MathFunction::kLgamma,
                             MathFunction::kTgamma, MathFunction::kFmod, MathFunction::kRemainder},
                            function);
}

/// Replaces the lanes of `result` that are set in `outside` by the C library's values.
llvm::Value* RedoLanes(llvm::IRBuilderBase& builder, MathFunction function, Operands operands,
                       llvm::Value* result, llvm::Value* outside) {
  llvm::BasicBlock* entry = builder.GetInsertBlock();
  auto* loop = llvm::BasicBlock::Create(builder.getContext(), "redo", entry->getParent());
  auto* done = llvm::BasicBlock::Create(builder.getContext(), "done", entry->getParent());
  llvm::Value* first_lanes = builder.CreateZExt(
      builder.CreateBitCast(outside, builder.getIntNTy(LaneCount(outside))), builder.getInt32Ty());
  builder.CreateCondBr(builder.CreateIsNull(first_lanes), done, loop);

  builder.SetInsertPoint(loop);
  llvm::PHINode* lanes = builder.CreatePHI(builder.getInt32Ty(), 2);
  llvm::PHINode* partial = builder.CreatePHI(result->getType(), 2);
  llvm::Value* lane = builder.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, lanes, builder.getTrue());
  llvm::SmallVector<llvm::Value*, 2> scalars;
  for (llvm::Value* operand : operands) scalars.push_back(builder.CreateExtractElement(operand, lane));
  const std::string name =
      std::string(ir::Info(function).name) + (scalars[0]->getType()->isFloatTy() ? "f" : "");
  llvm::Value* mended = builder.CreateInsertElement(partial, CallPure(builder, name, scalars), lane);
  llvm::Value* rest = builder.CreateAnd(lanes, builder.CreateSub(lanes, builder.getInt32(1)));
  builder.CreateCondBr(builder.CreateIsNull(rest), done, loop);
  lanes->addIncoming(first_lanes, entry);
  lanes->addIncoming(rest, loop);
  partial->addIncoming(result, entry);
  partial->addIncoming(mended, loop);

  builder.SetInsertPoint(done);
  llvm::PHINode* whole = builder.CreatePHI(result->getType(), 2);
  whole->addIncoming(result, entry);
  whole->addIncoming(mended, loop);
  return whole;
}

void* OpenSleef() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&Sleef_sin_u10), &library) == 0) return nullptr;
  return dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

}  // namespace

llvm::Value* CallSleef(llvm::IRBuilderBase& builder, const Target& target, MathMode mode,
                       MathFunction function, Operands operands) {
  const unsigned element_bytes = operands[0]->getType()->getScalarSizeInBits() / 8;
  const Build build = ChooseBuild(target, LaneCount(operands[0]) * element_bytes);
  const unsigned lanes = build.bytes / element_bytes;
  const std::string base(ir::Info(function).name);
  const std::string name = std::string("Sleef_") + build.family + "_" + base +
                           (element_bytes == 4 ? "f" : "d") + std::to_string(lanes) + "_" +
                           Accuracy(function, mode) + build.isa;
  const auto call_scalar = [&](llvm::IRBuilderBase& inner, Operands scalars) {
    const std::string accuracy = Accuracy(function, mode);
    return CallPure(
        inner, "Sleef_" + base + (element_bytes == 4 ? "f" : "") + (accuracy.empty() ? "" : "_") + accuracy,
        scalars);
  };
  // SLEEF 4 has no vector functions for a processor without FMA.
  const auto call = [&](llvm::IRBuilderBase& inner, Operands piece) {
    return FindMathSymbol(name) != nullptr ? CallPure(inner, name, piece)
                                           : InPieces(inner, 1, piece, call_scalar);
  };
  const auto checked = [&](llvm::IRBuilderBase& inner, Operands piece) {
    llvm::Value* result = call(inner, piece);
    return RedoLanes(inner, function, piece, result, OutsideDomain(inner, function, piece));
  };
  return InPieces(builder, lanes, operands, [&](llvm::IRBuilderBase& outer, Operands piece) {
    return HasLimitedDomain(function) ? CallHelper(outer, base, piece, checked) : call(outer, piece);
  });
}

void* FindMathSymbol(std::string_view name) {
  static void* const sleef = OpenSleef();
  if (name.starts_with("Sleef_")) return dlsym(sleef, std::string(name).c_str());
  for (const ir::MathInfo& function : ir::kMathFunctions) {
    if (name == function.name || name == std::string(function.name) + "f") {
      return dlsym(RTLD_DEFAULT, std::string(name).c_str());
    }
  }
  return nullptr;
}

}  // namespace pbricks::codegen
