#include "frontend/library_calls.hpp"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/IntrinsicInst.h>

#include <cmath>
#include <cstring>
#include <limits>

#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

Intrinsic::ID ExactIntrinsic(StringRef name) {
  return StringSwitch<Intrinsic::ID>(name)
      .Case("sqrt", Intrinsic::sqrt)
      .Case("fabs", Intrinsic::fabs)
      .Case("floor", Intrinsic::floor)
      .Case("ceil", Intrinsic::ceil)
      .Case("trunc", Intrinsic::trunc)
      .Case("round", Intrinsic::round)
      .Cases({"rint", "nearbyint", "roundeven"}, Intrinsic::roundeven)
      .Case("copysign", Intrinsic::copysign)
      .Case("fmin", Intrinsic::minnum)
      .Case("fmax", Intrinsic::maxnum)
      .Case("fma", Intrinsic::fma)
      .Default(Intrinsic::not_intrinsic);
}

/// The name of the function on doubles, given that its first argument has this type.
StringRef GenericName(StringRef name, const Type* type) {
  if (name.consume_front("llvm.")) return name.split('.').first;
  if (name.consume_back("_finite")) name.consume_front("__");
  if (type->isFloatTy()) name.consume_back("f");
  if (type->isX86_FP80Ty()) name.consume_back("l");
  return name;
}

/// The standard library derives some of its constants in long double.
Value* FoldLongDouble(StringRef name, const CallInst& call) {
  using Function1 = long double (*)(long double);
  const Function1 function = StringSwitch<Function1>(name)
                                 .Case("log", ::logl)
                                 .Case("log2", ::log2l)
                                 .Case("log10", ::log10l)
                                 .Case("exp", ::expl)
                                 .Case("sqrt", ::sqrtl)
                                 .Case("sin", ::sinl)
                                 .Case("cos", ::cosl)
                                 .Case("atan", ::atanl)
                                 .Case("acos", ::acosl)
                                 .Case("floor", ::floorl)
                                 .Case("ceil", ::ceill)
                                 .Default(nullptr);
  const auto* constant = dyn_cast<ConstantFP>(call.getArgOperand(0));
  if (function == nullptr || constant == nullptr || std::numeric_limits<long double>::digits != 64)
    return nullptr;
  constexpr std::size_t kBytes = 10;
  long double value = 0;
  std::memcpy(&value, constant->getValue().bitcastToAPInt().getRawData(), kBytes);
  value = function(value);
  std::array<std::uint64_t, 2> words{};
  std::memcpy(words.data(), &value, kBytes);
  return ConstantFP::get(call.getContext(), APFloat(APFloat::x87DoubleExtended(), APInt(80, words)));
}

Value* CreateMath(Builder& builder, StringRef name, ArrayRef<Value*> operands) {
  Type* type = operands[0]->getType();
  if (any_of(operands, [&](const Value* operand) { return operand->getType() != type; })) return nullptr;
  for (const auto& [index, info] : enumerate(ir::kMathFunctions)) {
    if (StringRef(info.name) != name || info.operands != static_cast<int>(operands.size())) continue;
    SmallVector<Value*> wide;
    for (Value* operand : operands)
      wide.push_back(type->isHalfTy() ? builder.CreateFPExt(operand, builder.getFloatTy()) : operand);
    const ir::Op op = operands.size() == 1 ? ir::Op::kMath1 : ir::Op::kMath2;
    return builder.CreateFPTrunc(CreateOp(builder, op, wide[0]->getType(), wide, builder.getInt32(index)),
                                 type);
  }
  return nullptr;
}

/// Intrinsics give in a pair what the C functions store through pointers.
Value* LowerPair(Builder& builder, Importer& importer, StringRef name, CallInst& call) {
  Value* x = call.getArgOperand(0);
  Value* first = nullptr;
  Value* second = nullptr;
  if (name == "sincos") {
    first = CreateMath(builder, "sin", x);
    second = CreateMath(builder, "cos", x);
  } else if ((name == "frexp" || name == "modf") && !x->getType()->isHalfTy()) {
    Type* type = call.getType()->getStructElementType(1);
    AllocaInst* out = CreateLocal(*call.getFunction(), type, Align(8));
    first =
        builder.CreateCall(importer.Support(name.str() + (x->getType()->isFloatTy() ? "f" : "")), {x, out});
    second = builder.CreateLoad(type, out);
  } else {
    return nullptr;
  }
  return builder.CreateInsertValue(builder.CreateInsertValue(PoisonValue::get(call.getType()), first, 0),
                                   second, 1);
}

Value* CallSupport(Builder& builder, Importer& importer, const std::string& name, CallInst& call) {
  Function* function = importer.Support(name);
  if (function == nullptr || function->getFunctionType() != call.getFunctionType()) return nullptr;
  return builder.CreateCall(function, SmallVector<Value*>(call.args()));
}

Value* LowerMath(Builder& builder, Importer& importer, StringRef symbol, CallInst& call) {
  const SmallVector<Value*> operands(call.args());
  Type* type = operands[0]->getType();
  const StringRef name = GenericName(symbol, type);
  if (type->isX86_FP80Ty()) return FoldLongDouble(name, call);
  if (!type->isHalfTy() && !type->isFloatTy() && !type->isDoubleTy()) return nullptr;
  const bool is_intrinsic = isa<IntrinsicInst>(call);
  if (name == "fmuladd") return builder.CreateFAdd(builder.CreateFMul(operands[0], operands[1]), operands[2]);
  if (name == "lrint" || name == "llrint" || name == "lround" || name == "llround") {
    const Intrinsic::ID rounding = name.ends_with("rint") ? Intrinsic::roundeven : Intrinsic::round;
    return builder.CreateFPToSI(builder.CreateUnaryIntrinsic(rounding, operands[0]), call.getType());
  }
  if (const Intrinsic::ID exact = ExactIntrinsic(name); exact != Intrinsic::not_intrinsic) {
    return exact == call.getIntrinsicID() ? nullptr : builder.CreateIntrinsic(exact, {type}, operands);
  }
  if (Value* result = CreateMath(builder, name, operands)) return result;
  if (is_intrinsic && call.getType()->isStructTy()) return LowerPair(builder, importer, name, call);
  if (is_intrinsic && name != "ldexp" && name != "powi") return nullptr;
  return CallSupport(builder, importer,
                     is_intrinsic ? name.str() + (type->isFloatTy() ? "f" : "") : symbol.str(), call);
}

Value* LowerPrint(Builder& builder, StringRef name, CallInst& call) {
  SmallVector<Value*> operands(call.args());
  if (name == "__printf_chk") operands.erase(operands.begin());
  if (name == "puts" || name == "putchar")
    operands.insert(operands.begin(), CreateText(builder, name == "puts" ? "%s\n" : "%c"));
  // Whoever asks how much was printed has to run on the host.
  return CreateOp(builder, ir::Op::kPrint, call.getType(), operands);
}

Value* LowerOther(Builder& builder, Importer& importer, StringRef name, CallInst& call) {
  const auto argument = [&](unsigned index) { return call.getArgOperand(index); };
  if (name == "printf" || name == "__printf_chk" || name == "puts" || name == "putchar")
    return LowerPrint(builder, name, call);
  if (name == "abs" || name == "labs" || name == "llabs") {
    return builder.CreateBinaryIntrinsic(Intrinsic::abs, argument(0), builder.getFalse());
  }
  if (name == "nan" || name == "nanf") return ConstantFP::getQNaN(call.getType());
  if (name.starts_with("__mem") && name.consume_back("_chk")) name = name.drop_front(2);
  if (name == "memcpy" || name == "memmove") {
    builder.CreateMemMove(argument(0), Align(), argument(1), Align(), argument(2));
    return argument(0);
  }
  if (name == "memset") {
    builder.CreateMemSet(argument(0), builder.CreateTrunc(argument(1), builder.getInt8Ty()), argument(2),
                         Align());
    return argument(0);
  }
  return name.starts_with("_Z") ? nullptr : CallSupport(builder, importer, name.str(), call);
}

/// The exponents for which a multiplication or less is the correctly rounded power.
Value* SimplifyPower(Builder& builder, CallInst& call) {
  if (OpOf(&call) != ir::Op::kMath2 ||
      ConstantOf(call.getArgOperand(kOpA)) != static_cast<int>(ir::MathFunction::kPow))
    return nullptr;
  Value* base = call.getArgOperand(kOpFirst);
  const auto* exponent = dyn_cast<ConstantFP>(call.getArgOperand(kOpFirst + 1));
  if (exponent == nullptr) return nullptr;
  if (exponent->isExactlyValue(2)) return builder.CreateFMul(base, base);
  return exponent->isExactlyValue(1) ? base : nullptr;
}

Value* LowerCall(Importer& importer, CallInst& call) {
  const Function* callee = call.getCalledFunction();
  if (callee == nullptr || call.arg_empty()) return nullptr;
  Builder builder(&call);
  if (BuiltinOf(&call) != Builtin::kNone) return SimplifyPower(builder, call);
  const Function* original = importer.Original(*callee);
  if (importer.IsVisible(*callee)) return nullptr;
  const StringRef name = (original != nullptr ? original : callee)->getName();
  if (call.getArgOperand(0)->getType()->isFloatingPointTy()) return LowerMath(builder, importer, name, call);
  return callee->isIntrinsic() ? nullptr : LowerOther(builder, importer, name, call);
}

}  // namespace

bool LowerLibraryCalls(Importer& importer, Function& function) {
  bool changed = false;
  for (Instruction* instruction : All(function)) {
    Value* result = nullptr;
    if (auto* call = dyn_cast<CallInst>(instruction)) {
      result = LowerCall(importer, *call);
    } else if (instruction->getOpcode() == Instruction::FRem && instruction->getType()->isIEEELikeFPTy()) {
      Builder builder(instruction);
      result = CreateMath(builder, "fmod", {instruction->getOperand(0), instruction->getOperand(1)});
    }
    if (result == nullptr) continue;
    Replace(*instruction, result);
    changed = true;
  }
  return changed;
}

}  // namespace pbricks::frontend
