// Runs what EmitMath writes directly, in shapes that one machine's kernels would never take. The
// code for PTX is plain LLVM IR but for the hardware's exponential, so it runs here too.
#include "codegen/math/library.hpp"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/TargetSelect.h>

#include "codegen/math/reciprocal.hpp"
#include "codegen/math/sleef.hpp"
#include "tests/math/bounds.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {
namespace {

using codegen::Isa;
using codegen::MathMode;
using codegen::Target;

std::string Name(MathFunction function) { return "test_" + std::string(ir::Info(function).name); }

/// Functions `void(const T* x, const T* y, T* results)` of `lanes` lanes.
template <class T>
class Compiled {
 public:
  /// One for each of math.def.
  Compiled(const Target& target, unsigned lanes, MathMode mode = MathMode::kExact) : lanes_(lanes) {
    Build(target, [&](llvm::Module& module) {
      for (const MathFunction function : AllFunctions()) {
        Define(module, Name(function), [&](llvm::IRBuilderBase& builder, codegen::Operands operands) {
          return codegen::EmitMath(builder, target, mode, function,
                                   operands.take_front(ir::Info(function).operands));
        });
      }
    });
  }
  Compiled(const Target& target, unsigned lanes, const std::string& name, codegen::MathEmitter emit)
      : lanes_(lanes) {
    Build(target, [&](llvm::Module& module) { Define(module, name, emit); });
  }

  auto* Entry(const std::string& name) {
    return llvm::cantFail(jit_->lookup(name)).template toPtr<void(const T*, const T*, T*)>();
  }

  std::vector<T> Run(MathFunction function, const std::vector<Sample<T>>& samples) {
    auto* entry = Entry(Name(function));
    std::vector<T> x;
    std::vector<T> y;
    for (const Sample<T>& sample : samples) {
      x.push_back(sample.x);
      y.push_back(sample.y);
    }
    std::vector<T> results(samples.size());
    for (std::size_t first = 0; first < samples.size(); first += lanes_)
      entry(&x[first], &y[first], &results[first]);
    return results;
  }

 private:
  void Build(const Target& target, llvm::function_ref<void(llvm::Module&)> define) {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    auto machine = llvm::cantFail(llvm::orc::JITTargetMachineBuilder::detectHost());
    machine.setCodeGenOptLevel(llvm::CodeGenOptLevel::Less);
    jit_ = llvm::cantFail(llvm::orc::LLJITBuilder().setJITTargetMachineBuilder(machine).create());
    auto context = std::make_unique<llvm::LLVMContext>();
    auto module = std::make_unique<llvm::Module>("math", *context);
    module->setTargetTriple(jit_->getTargetTriple());
    module->setDataLayout(jit_->getDataLayout());
    define(*module);
    codegen::LinkMathLibrary(*module, target);
    if (llvm::Function* hardware = module->getFunction("llvm.nvvm.ex2.approx.ftz.f32"))
      hardware->setName("exp2f");
    REQUIRE_FALSE(llvm::verifyModule(*module, &llvm::errs()));

    llvm::orc::SymbolMap symbols;
    for (const llvm::Function& function : *module) {
      if (!function.isDeclaration() || function.isIntrinsic()) continue;
      void* address = codegen::FindMathSymbol(function.getName());
      if (address == nullptr) FAIL("nothing defines " << function.getName().str());
      symbols[jit_->mangleAndIntern(function.getName())] = {llvm::orc::ExecutorAddr::fromPtr(address), {}};
    }
    llvm::cantFail(jit_->getMainJITDylib().define(llvm::orc::absoluteSymbols(std::move(symbols))));
    llvm::cantFail(jit_->addIRModule({std::move(module), std::move(context)}));
  }

  void Define(llvm::Module& module, const std::string& name, codegen::MathEmitter emit) const {
    llvm::IRBuilder<> builder(module.getContext());
    llvm::Type* type = sizeof(T) == 4 ? builder.getFloatTy() : builder.getDoubleTy();
    if (lanes_ > 1) type = llvm::FixedVectorType::get(type, lanes_);
    const std::vector<llvm::Type*> pointers(3, builder.getPtrTy());
    auto* entry = llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), pointers, false),
                                         llvm::GlobalValue::ExternalLinkage, name, module);
    builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", entry));
    std::vector<llvm::Value*> operands;
    for (int index = 0; index < 2; ++index) {
      operands.push_back(builder.CreateAlignedLoad(type, entry->getArg(index), llvm::Align(sizeof(T))));
    }
    builder.CreateAlignedStore(emit(builder, operands), entry->getArg(2), llvm::Align(sizeof(T)));
    builder.CreateRetVoid();
  }

  unsigned lanes_;

  std::unique_ptr<llvm::orc::LLJIT> jit_;
};

template <class T>
void CheckBounds(const Target& target, unsigned lanes, Library library, MathMode mode = MathMode::kExact) {
  Compiled<T> compiled(target, lanes, mode);
  const auto samples = Samples<T>();
  for (const MathFunction function : AllFunctions()) {
    CheckBound(library, function, samples, compiled.Run(function, samples).data());
  }
}

template <class T>
bool SameBits(T a, T b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

}  // namespace

TEMPLATE_TEST_CASE("The CPU's functions keep their bounds without FMA", "[plain]", float, double) {
  Target target;
  target.architecture = "x86-64-v2";
  CheckBounds<TestType>(target, 8, Library::kCpu);
}

TEMPLATE_TEST_CASE("The GPU's functions keep their bounds", "[gpu]", float, double) {
  Target target;
  target.isa = Isa::kPtx;
  CheckBounds<TestType>(target, 1, Library::kGpu);
}

TEMPLATE_TEST_CASE("A result depends neither on the number of lanes nor on the other lanes", "[lanes]", float,
                   double) {
  const auto samples = Samples<TestType>();
  Compiled<TestType> scalar(codegen::HostTarget(), 1);
  Compiled<TestType> vector(codegen::HostTarget(), GENERATE(2U, 8U, 64U));
  for (const MathFunction function : AllFunctions()) {
    CAPTURE(ir::Info(function).name);
    CHECK(
        std::ranges::equal(scalar.Run(function, samples), vector.Run(function, samples), SameBits<TestType>));
  }
}

TEMPLATE_TEST_CASE("The host's functions keep their bounds", "[host]", float, double) {
  CheckBounds<TestType>(codegen::HostTarget(), 16, Library::kCpu);
}

TEMPLATE_TEST_CASE("The GPU's small whole results are exact", "[whole]", float, double) {
  Compiled<TestType> compiled({.isa = Isa::kPtx}, 1);
  const auto at = [&](MathFunction function, double x, double y = 0) {
    return compiled.Run(function, {{static_cast<TestType>(x), static_cast<TestType>(y)}})[0];
  };
  double ten = 1;
  double factorial = 1;
  for (int n = 0; n < 11; ++n, ten *= 10, factorial *= n) {
    CAPTURE(n);
    CHECK(at(MathFunction::kExp2, n) == 1 << n);
    CHECK(at(MathFunction::kLog2, 1 << n) == n);
    CHECK(at(MathFunction::kPow, 2, n) == 1 << n);
    CHECK(at(MathFunction::kPow, n, 3) == n * n * n);
    CHECK(at(MathFunction::kPow, 10, n) == ten);
    CHECK(at(MathFunction::kLog10, ten) == n);
    CHECK(at(MathFunction::kCbrt, n * n * n) == n);
    CHECK(at(MathFunction::kTgamma, n + 1) == factorial);
  }
}

TEST_CASE("The GPU's fused functions keep their bounds, with exp2f for the hardware", "[fused]") {
  CheckBounds<float>({.isa = Isa::kPtx}, 1, Library::kGpu, MathMode::kFused);
}

TEST_CASE("The inline functions give a GPU the CPU's bits") {
  if (!codegen::HasFma(codegen::HostTarget())) {
    WARN("skipped: this processor has no FMA");
    return;
  }
  auto samples = Samples<float>();
  std::erase_if(samples, [](Sample<float> sample) { return std::abs(sample.x) > 0x1p17F; });
  Compiled<float> cpu(codegen::HostTarget(), 1);
  Compiled<float> gpu({.isa = Isa::kPtx}, 1);
  using enum MathFunction;
  for (const MathFunction function : {kExp, kExp2, kLog, kSin, kCos, kErf, kErfc}) {
    CAPTURE(ir::Info(function).name);
    CHECK(std::ranges::equal(cpu.Run(function, samples), gpu.Run(function, samples), SameBits<float>));
  }
}

TEST_CASE("A reciprocal without the divider is correctly rounded for every mantissa") {
  Target target = codegen::HostTarget();
  if (target.vector_bytes != 64) {
    WARN("skipped: this processor has no AVX-512");
    return;
  }
  target.architecture = "skylake-avx512";
  Compiled<float> compiled(target, 16, "reciprocal",
                           [&](llvm::IRBuilderBase& builder, codegen::Operands roots) {
                             return codegen::EmitReciprocalOfRoot(builder, target, roots[0]);
                           });
  using Limits = std::numeric_limits<float>;
  std::vector<float> roots = {0.0F,
                              -0.0F,
                              Limits::infinity(),
                              Limits::quiet_NaN(),
                              std::sqrt(Limits::max()),
                              std::sqrt(Limits::denorm_min())};
  roots.resize(16, 1);
  for (int mantissa = 0; mantissa < 1 << 23; ++mantissa)
    roots.push_back(1 + 0x1p-23F * static_cast<float>(mantissa));
  auto* entry = compiled.Entry("reciprocal");
  std::vector<float> results(roots.size());
  for (std::size_t first = 0; first < roots.size(); first += 16)
    entry(&roots[first], &roots[first], &results[first]);
  CHECK(std::ranges::equal(roots, results,
                           [](float root, float result) { return SameBits(1 / root, result); }));
}

TEST_CASE("Only math functions are found for the loader") {
  CHECK(codegen::FindMathSymbol("fmodf") != nullptr);
  CHECK(codegen::FindMathSymbol("Sleef_no_such_function") == nullptr);
  CHECK(codegen::FindMathSymbol("system") == nullptr);
}

}  // namespace pbricks::test
