// <cmath> for shaders, whose own functions are rough and have no double.
//
// Each function is built in LLVM IR as it would be for PTX, translated to our IR once in a process, and
// inlined. So it has cuda's bits. Correcting each of its steps for a device that flushes subnormals would
// make it ten times as long. Instead, tiny operands and results are dealt with around the function.
#include "codegen/shader/math_functions.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <numbers>
#include <tuple>

#include "codegen/llvm/machine.hpp"
#include "codegen/math/library.hpp"
#include "codegen/shader/exact_floats.hpp"
#include "codegen/shader/from_llvm.hpp"
#include "codegen/shader/number.hpp"
#include "codegen/spirv_features.hpp"
#include "ir/splice.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::MathFunction;
using ir::Op;
using ir::Type;
using Numbers = std::vector<Number>;

Routine Build(MathFunction function, Type type, MathMode math) {
  const Target ptx{.isa = Isa::kPtx, .architecture = "sm_90"};
  // libclc is optimised already, and the passes for a huge kernel do little more than inline it.
  const Machine machine(ptx, INT64_MAX);
  llvm::LLVMContext context;
  llvm::Module module("math", context);
  machine.Configure(module);
  llvm::IRBuilder<> builder(context);
  llvm::Type* real = type == Type::kF32 ? builder.getFloatTy() : builder.getDoubleTy();
  auto* entry = llvm::Function::Create(
      llvm::FunctionType::get(real, std::vector(ir::Info(function).operands, real), false),
      llvm::Function::ExternalLinkage, "entry", module);
  builder.SetInsertPoint(llvm::BasicBlock::Create(context, "", entry));
  const llvm::SmallVector<llvm::Value*, 2> operands(llvm::make_pointer_range(entry->args()));
  builder.CreateRet(EmitMath(builder, ptx, math, function, operands));
  LinkMathLibrary(module, ptx);
  for (llvm::Function& callee : module) {
    callee.removeFnAttr(llvm::Attribute::NoInline);
    if (!callee.isDeclaration()) callee.addFnAttr(llvm::Attribute::AlwaysInline);
  }
  machine.Optimize(module, {});
  return FromLlvm(*entry);
}

Routine Built(MathFunction function, Type type, MathMode math) {
  static std::mutex mutex;
  // Not destroyed, because a launch may come from the destructor of a static.
  static auto* const known = new std::map<std::tuple<MathFunction, Type, MathMode>, Routine>;
  const std::scoped_lock lock(mutex);
  const std::tuple key(function, type, math);
  if (!known->contains(key)) known->emplace(key, Build(function, type, math));
  return known->at(key);
}

bool IsOneOf(MathFunction function, std::initializer_list<MathFunction> list) {
  return std::ranges::count(list, function) > 0;
}

/// Whether a subnormal may arise in a few steps from x.
Number IsTiny(Number x) { return Magnitude(x) < Format(x.Type()).Power(-Format(x.Type()).bias * 4 / 5); }

class Inliner {
 public:
  Inliner(ir::Kernel& kernel, const Target& target, MathMode math)
      : kernel_(kernel), target_(target), math_(math) {}

  Number Call(MathFunction function, const Numbers& operands) {
    using enum MathFunction;
    const Number x = operands[0];
    const Number result = Inline(function, operands);
    const bool flushes = HasFeature(target_, spirv::OfType(spirv::kFlushes, x.Type()));
    if (math_ == MathMode::kFast ||
        (!flushes && !HasFeature(target_, spirv::OfType(spirv::kFlushingFma, x.Type()))))
      return result;
    if (IsOneOf(function, {kSin, kTan, kAsin, kAtan, kSinh, kTanh, kAsinh, kAtanh, kExpm1, kLog1p}))
      return Select(IsTiny(x), x, result);
    if (IsOneOf(function, {kCos, kCosh, kAcos, kAcosh})) return result;
    // These meet subnormals in plain products alone.
    if (!flushes && IsOneOf(function, {kExp, kExp2, kLog, kErfc})) return result;
    if (!flushes && function == kErf) return Select(IsTiny(x), x * (2 * std::numbers::inv_sqrtpi), result);
    return x.Type() == Type::kF32 && target_.has_double ? WithTinyAsDoubles(function, operands, result)
                                                        : result;
  }

 private:
  /// A subnormal float is an ordinary double.
  Number WithTinyAsDoubles(MathFunction function, const Numbers& operands, Number result) {
    Number is_tiny = IsTiny(result);
    for (const Number x : operands) is_tiny = is_tiny | IsTiny(x);
    const auto as_doubles = [&] {
      Numbers doubles;
      for (const Number x : operands) doubles.push_back(Convert(x, Type::kF64));
      return Convert(Inline(function, doubles), Type::kF32);
    };
    return Branch(is_tiny, Type::kF32, as_doubles, [&] { return result; });
  }

  Number Convert(Number x, Type type) {
    Routine conversion;
    conversion.parameters = {conversion.kernel.NewRegister(x.Type())};
    conversion.result = ir::Builder(conversion.kernel, conversion.kernel.body)
                            .Emit(Op::kFloatToFloat, type, conversion.parameters);
    return Splice(std::move(conversion), {x}, Subnormals::kKept);
  }

  Number Inline(MathFunction function, const Numbers& operands) {
    return Splice(Built(function, operands[0].Type(), math_), operands, Subnormals::kMayFlush);
  }

  /// Writes the routine's code, corrected for the device, with the kernel's own registers, labels and
  /// objects.
  Number Splice(Routine routine, const Numbers& operands, Subnormals subnormals) {
    ir::Kernel& own = routine.kernel;
    const Type type = own.TypeOf(routine.result);
    const ir::Label end = own.NewLabel();
    ir::Builder(own, own.body).Break(end, {routine.result});
    CorrectFloats(own, target_, math_, subnormals);
    const auto first_register = static_cast<ir::Reg>(kernel_.registers.size());
    ir::Instruction block{.op = Op::kBlock, .a = kernel_.labels + end, .regions = {ir::Adopt(kernel_, own)}};
    ir::Walk(block.regions[0], [&](ir::Instruction& instruction) {
      for (std::size_t i = 0; i < operands.size(); ++i)
        std::ranges::replace(instruction.operands, first_register + routine.parameters[i], operands[i].Get());
    });
    const Number result = operands[0].With(block.results.emplace_back(kernel_.NewRegister(type)));
    result.Builder().Append(std::move(block));
    return result;
  }

  ir::Kernel& kernel_;
  const Target& target_;
  MathMode math_;
};

}  // namespace

void ExpandMathFunctions(ir::Kernel& kernel, const Target& target, MathMode math) {
  Inliner inliner(kernel, target, math);
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& call, ir::Reg& replacement) {
    if (call.op != Op::kMath1 && call.op != Op::kMath2) return false;
    Numbers operands;
    for (const ir::Reg reg : call.operands) operands.emplace_back(builder, reg);
    replacement = inliner.Call(static_cast<MathFunction>(call.a), operands).Get();
    return true;
  });
}

}  // namespace pbricks::codegen::shader
