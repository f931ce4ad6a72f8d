#include "frontend/library_calls.hpp"

#include <dlfcn.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/IntrinsicInst.h>

#include <cstring>
#include <limits>

#include "frontend/builtins.hpp"
#include "frontend/prints.hpp"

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
  if (IsLongDouble(type)) name.consume_back("l");
  return name;
}

/// Calls the function of the C library that the plugin runs with.
template <class Real>
Value* Evaluate(const std::string& name, const ConstantFP& operand) {
  auto* function = reinterpret_cast<Real (*)(Real)>(dlsym(RTLD_DEFAULT, name.c_str()));
  if (function == nullptr) return nullptr;
  const APInt bits = operand.getValue().bitcastToAPInt();
  Real value = 0;
  std::memcpy(&value, bits.getRawData(), bits.getBitWidth() / 8);
  value = function(value);
  std::array<std::uint64_t, 2> words{};
  std::memcpy(words.data(), &value, bits.getBitWidth() / 8);
  return ConstantFP::get(operand.getContext(),
                         APFloat(operand.getValue().getSemantics(), APInt(bits.getBitWidth(), words)));
}

/// The standard library derives some of its constants in long double.
Value* FoldLongDouble(StringRef name, const CallInst& call) {
  constexpr std::array<StringRef, 11> kFolded = {"log", "log2", "log10", "exp",   "sqrt", "sin",
                                                 "cos", "atan", "acos",  "floor", "ceil"};
  const auto* constant = dyn_cast<ConstantFP>(call.getArgOperand(0));
  if (constant == nullptr || !is_contained(kFolded, name)) return nullptr;
  const unsigned digits = APFloat::semanticsPrecision(constant->getValue().getSemantics());
  if (digits == std::numeric_limits<long double>::digits)
    return Evaluate<long double>(name.str() + "l", *constant);
#ifdef __SIZEOF_FLOAT128__
  if (constant->getType()->isFP128Ty()) return Evaluate<__float128>(name.str() + "f128", *constant);
#endif
  return nullptr;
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

/// Each target passes a complex number or a small struct in its own way. So a support function takes the
/// members one by one, and stores such a result through a last argument.
Value* CallSupport(Builder& builder, Importer& importer, const std::string& name, CallInst& call) {
  Function* function = importer.Support(name);
  if (function == nullptr) return nullptr;
  SmallVector<Value*> arguments;
  for (Value* argument : call.args()) {
    Type* type = argument->getType();
    const bool is_pair = type->isVectorTy() || (type->isArrayTy() && type->getArrayNumElements() == 2);
    if (!is_pair) arguments.push_back(argument);
    for (unsigned index = 0; is_pair && index < 2; ++index)
      arguments.push_back(type->isVectorTy() ? builder.CreateExtractElement(argument, index)
                                             : builder.CreateExtractValue(argument, index));
  }
  const bool stores = function->getReturnType()->isVoidTy() && !call.getType()->isVoidTy();
  if (stores) arguments.push_back(CreateLocal(*call.getFunction(), call.getType(), Align(8)));
  const auto types = map_range(arguments, [](const Value* argument) { return argument->getType(); });
  if (!equal(types, function->getFunctionType()->params()) ||
      (!stores && function->getReturnType() != call.getType()))
    return nullptr;
  Value* result = builder.CreateCall(function, arguments);
  return stores ? builder.CreateAlignedLoad(call.getType(), arguments.back(), Align(8)) : result;
}

Value* LowerMath(Builder& builder, Importer& importer, StringRef symbol, CallInst& call) {
  const SmallVector<Value*> operands(call.args());
  Type* type = operands[0]->getType();
  const StringRef name = GenericName(symbol, type);
  if (IsLongDouble(type)) return FoldLongDouble(name, call);
  if (!type->isHalfTy() && !type->isFloatTy() && !type->isDoubleTy()) return nullptr;
  const bool is_intrinsic = isa<IntrinsicInst>(call);
  if (name == "fmuladd") return builder.CreateFAdd(builder.CreateFMul(operands[0], operands[1]), operands[2]);
  if (name == "lrint" || name == "llrint" || name == "lround" || name == "llround") {
    const Intrinsic::ID rounding = name.ends_with("rint") ? Intrinsic::roundeven : Intrinsic::round;
    return builder.CreateFPToSI(builder.CreateUnaryIntrinsic(rounding, operands[0]), call.getType());
  }
  if (const Intrinsic::ID exact = ExactIntrinsic(name); exact != Intrinsic::not_intrinsic) {
    const bool fits = Intrinsic::getType(call.getContext(), exact, {type}) == call.getFunctionType();
    return exact == call.getIntrinsicID() || !fits ? nullptr
                                                   : builder.CreateIntrinsic(exact, {type}, operands);
  }
  if (Value* result = CreateMath(builder, name, operands)) return result;
  if (is_intrinsic && call.getType()->isStructTy()) return LowerPair(builder, importer, name, call);
  if (is_intrinsic && name != "ldexp" && name != "powi") return nullptr;
  return CallSupport(builder, importer,
                     is_intrinsic ? name.str() + (type->isFloatTy() ? "f" : "") : symbol.str(), call);
}

Value* LowerOther(Builder& builder, Importer& importer, StringRef name, CallInst& call) {
  const auto argument = [&](unsigned index) { return call.getArgOperand(index); };
  if (Value* print = LowerPrint(name, call)) return print;
  if ((name == "abs" || name == "labs" || name == "llabs" || name == "imaxabs") &&
      call.getType() == argument(0)->getType()) {
    return builder.CreateBinaryIntrinsic(Intrinsic::abs, argument(0), builder.getFalse());
  }
  if ((name == "nan" || name == "nanf") && TextOf(argument(0)) == "")
    return ConstantFP::getQNaN(call.getType());
  if (name.starts_with("__mem") && name.consume_back("_chk")) name = name.drop_front(2);
  if (call.arg_size() >= 3 && (name == "memcpy" || name == "memmove")) {
    builder.CreateMemMove(argument(0), Align(), argument(1), Align(), argument(2));
    return argument(0);
  }
  if (call.arg_size() >= 3 && name == "memset") {
    builder.CreateMemSet(argument(0), builder.CreateTrunc(argument(1), builder.getInt8Ty()), argument(2),
                         Align());
    return argument(0);
  }
  return CallSupport(builder, importer, name == "_ZSt11_Hash_bytesPKvmm" ? "hash_bytes" : name.str(), call);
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

/// The support function for a function of libstdc++ whose shortcuts would give a wrong derivative, or null.
const char* StandInFor(StringRef symbol) {
  return StringSwitch<const char*>(symbol)
      .Case("_ZSt6__lerpIfET_S0_S0_S0_", "lerpf")
      .Case("_ZSt6__lerpIdET_S0_S0_S0_", "lerp")
      .Case("_ZSt3powIfESt7complexIT_ERKS2_RKS1_", "real_cpowf")
      .Case("_ZSt3powIdESt7complexIT_ERKS2_RKS1_", "real_cpow")
      .Default(nullptr);
}

Value* LowerCall(Importer& importer, CallInst& call) {
  const Function* callee = call.getCalledFunction();
  if (callee == nullptr || call.arg_empty()) return nullptr;
  Builder builder(&call);
  if (BuiltinOf(&call) != Builtin::kNone) return SimplifyPower(builder, call);
  const Function* original = importer.Original(*callee);
  const StringRef name = (original != nullptr ? original : callee)->getName();
  if (const char* stand_in = StandInFor(name)) return CallSupport(builder, importer, stand_in, call);
  if (importer.IsVisible(*callee)) return nullptr;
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
