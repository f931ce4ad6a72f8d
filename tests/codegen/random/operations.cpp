#include <cmath>
#include <cstring>

#include "ir/evaluate.hpp"
#include "ir/format/verify.hpp"
#include "ir/names.hpp"
#include "ir/signature.hpp"
#include "tests/codegen/random/values.hpp"

namespace pbricks::test {
namespace {

using ir::Builder;
using ir::Op;
using ir::Reg;
using ir::Type;

constexpr std::int64_t kElements = 701;
constexpr int kOperands = 3;

/// Besides the usual values, any bits, and ties for the roundings to narrower floats.
ir::Bits HardBits(Random& random, Type type) {
  if (random.Percent(40)) return RandomBits(random, type);
  if (!IsFloat(type))
    return Truncate((random.Next() >> random.Below(64) << random.Below(64)) + random.Between(-1, 1), type);
  const double any = ToDouble(type, Truncate(random.Next(), type));
  const double tie = std::ldexp(static_cast<double>(random.Between(-4096, 4096)), random.Below(36) - 30);
  const double near_tie = tie * (1 + random.Pick({0.0, 0x1p-23, -0x1p-23, 0x1p-40, -0x1p-40}));
  return FromDouble(type, random.Percent(50) && !std::isnan(any) ? any : near_tie);
}

bool SuitsWidths(Op op, Type from, Type to) {
  switch (op) {
    case Op::kTrunc: return BitWidth(to) < BitWidth(from);
    case Op::kZExt:
    case Op::kSExt: return BitWidth(to) > BitWidth(from);
    case Op::kFloatToFloat: return to != from;
    case Op::kInverseRoot:  // An estimate.
    case Op::kBitcast: return false;
    default: return true;
  }
}

bool Accepts(Op op, Type from, Type to) {
  const ir::OpInfo& info = Info(op);
  ir::Signature signature(op);
  if (info.effect != ir::Effect::kPure || info.a != ir::Immediate::kNone || signature.Operands().empty())
    return false;
  for (const char letter : signature.Operands()) {
    if (!signature.Bind(letter, from)) return false;
  }
  return signature.Bind(signature.Results()[0], to) && SuitsWidths(op, from, to);
}

/// Applies the operation to operands for which it has one right answer.
Reg Apply(Builder& builder, Op op, Type to, ir::Regs operands) {
  const Type from = builder.TypeOf(operands[0]);
  const auto constant = [&](double value) {
    return builder.Const(from, static_cast<std::int64_t>(FromDouble(from, value)));
  };
  if (op == Op::kShl || op == Op::kLShr || op == Op::kAShr)
    operands[1] = builder.With(Op::kAnd, operands[1], BitWidth(from) - 1);
  if (op == Op::kSDiv || op == Op::kUDiv || op == Op::kSRem || op == Op::kURem) {
    const Reg may_trap = builder.With(Op::kULe, builder.With(Op::kAdd, operands[1], 1), 1);
    operands[1] = builder.Select(may_trap, builder.Const(from, 3), operands[1]);
  }
  if (op == Op::kFloatToSigned || op == Op::kFloatToUnsigned) {
    const Reg magnitude = builder.Emit(Op::kFAbs, from, {operands[0]});
    const bool is_signed = op == Op::kFloatToSigned;
    const Reg fits =
        builder.Binary(Op::kFLt, magnitude, constant(std::ldexp(is_signed ? 0.5 : 1, BitWidth(to))));
    operands[0] = builder.Select(fits, is_signed ? operands[0] : magnitude, constant(1));
  }
  operands.resize(ir::Signature(op).Operands().size());
  const Reg result = builder.Emit(op, to, operands);
  return op == Op::kFMin || op == Op::kFMax ? builder.Binary(Op::kFAdd, result, constant(0)) : result;
}

int AddStream(Trial& trial, ir::ParameterKind kind, Type type, std::int64_t fields) {
  const auto parameter = static_cast<int>(trial.kernel.parameters.size());
  trial.kernel.parameters.push_back({kind, fields * ByteWidth(type)});
  trial.types.push_back(type);
  trial.memory.emplace_back(kElements * fields * ByteWidth(type));
  return trial.kernel.AddObject(
      {.kind = ir::ObjectKind::kStream, .parameter = parameter, .alignment = ByteWidth(type)});
}

}  // namespace

Trial OperationsTrial(Type type) {
  Trial trial;
  trial.kernel.name = "every operation on " + std::string(Name(type));
  trial.facts.shapes[ir::kDomain] = {{kElements, 1, 1}, 1};
  Builder builder(trial.kernel, trial.kernel.body);
  const auto offset = [&](int object, std::int64_t field) {
    const Reg slot = builder.With(Op::kMul, builder.Emit(Op::kIndex, Type::kI64),
                                  trial.kernel.parameters[object].element_size);
    return builder.With(Op::kAdd, slot, field * ByteWidth(trial.types[object]));
  };
  const int input = AddStream(trial, ir::ParameterKind::kInput, type, kOperands);
  Random random(static_cast<std::uint64_t>(type));
  for (std::size_t at = 0; at < trial.memory[input].size(); at += ByteWidth(type)) {
    const ir::Bits bits = HardBits(random, type);
    std::memcpy(&trial.memory[input][at], &bits, ByteWidth(type));
  }
  ir::Regs operands;
  for (int field = 0; field < kOperands; ++field)
    operands.push_back(builder.Load(type, input, offset(input, field)));
  for (int number = 0; ir::IsEnumerator<Type>(number); ++number) {
    const auto to = static_cast<Type>(number);
    ir::Regs results;
    for (int op = 0; ir::IsEnumerator<Op>(op); ++op) {
      if (Accepts(static_cast<Op>(op), type, to))
        results.push_back(Apply(builder, static_cast<Op>(op), to, operands));
    }
    if (results.empty()) continue;
    const int output =
        AddStream(trial, ir::ParameterKind::kOutput, to == Type::kBool ? Type::kI8 : to, std::ssize(results));
    for (std::int64_t field = 0; field < std::ssize(results); ++field) {
      const Reg value = to == Type::kBool ? builder.Resize(results[field], Type::kI8, true) : results[field];
      builder.Store(output, offset(output, field), value);
    }
  }
  ir::Verify(trial.kernel);
  return trial;
}

}  // namespace pbricks::test
