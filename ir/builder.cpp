#include "ir/builder.hpp"

#include <iterator>
#include <unordered_map>
#include <utility>

namespace pbricks::ir {
namespace {

Reg Renamed(const Regs& renamed, Reg reg) {
  return reg < renamed.size() && renamed[reg] != kNoReg ? renamed[reg] : reg;
}

void Rename(Regs& renamed, Reg from, Reg to) {
  if (from >= renamed.size()) renamed.resize(from + 1, kNoReg);
  renamed[from] = to;
}

void ExpandRegion(Kernel& kernel, Region& region, const Expander& expand, Regs& renamed) {
  Region old = std::exchange(region, {});
  region.reserve(old.size());
  Builder builder(kernel, region);
  for (Instruction& instruction : old) {
    for (Reg& operand : instruction.operands) operand = Renamed(renamed, operand);
    for (Region& inner : instruction.regions) ExpandRegion(kernel, inner, expand, renamed);
    Reg replacement = kNoReg;
    if (!expand(builder, instruction, replacement)) {
      builder.Append(std::move(instruction));
    } else if (replacement != kNoReg) {
      Rename(renamed, instruction.Result(), replacement);
    }
  }
}

}  // namespace

void Builder::Append(Region instructions) {
  region_->insert(region_->end(), std::make_move_iterator(instructions.begin()),
                  std::make_move_iterator(instructions.end()));
}

Reg Builder::Emit(Op op, Type type, Regs operands, std::int64_t a, std::int64_t b) {
  const Reg result = kernel_->NewRegister(type);
  Do(op, std::move(operands), a, b);
  region_->back().results = {result};
  return result;
}

void Builder::Do(Op op, Regs operands, std::int64_t a, std::int64_t b) {
  Instruction& instruction = region_->emplace_back();
  instruction.op = op;
  instruction.a = a;
  instruction.b = b;
  instruction.operands = std::move(operands);
}

Reg Builder::Const(Type type, std::int64_t bits) {
  return Emit(Op::kConst, type, {}, static_cast<std::int64_t>(Truncate(bits, type)));
}

Reg Builder::Binary(Op op, Reg left, Reg right) {
  return Emit(op, Info(op).signature.front() == 'b' ? Type::kBool : TypeOf(left), {left, right});
}

Reg Builder::Exactly(Op op, Reg left, Reg right) {
  const Reg result = Binary(op, left, right);
  region_->back().no_signed_wrap = true;
  return result;
}

Reg Builder::Resize(Reg value, Type type, bool is_signed) {
  if (TypeOf(value) == type) return value;
  if (BitWidth(type) < BitWidth(TypeOf(value))) return Emit(Op::kTrunc, type, {value});
  return Emit(is_signed ? Op::kSExt : Op::kZExt, type, {value});
}

Reg Builder::ToWord(Reg value) {
  const Type type = TypeOf(value);
  if (IsFloat(type)) value = Emit(Op::kBitcast, IntegerOfBytes(ByteWidth(type)), {value});
  return Resize(value, Type::kI64, false);
}

Reg Builder::FromWord(Reg word, Type type) {
  if (type == Type::kBool) return With(Op::kNe, word, 0);
  const Reg bits = Resize(word, IntegerOfBytes(ByteWidth(type)), false);
  return IsFloat(type) ? Emit(Op::kBitcast, type, {bits}) : bits;
}

Reg Builder::Extent(int parameter, Measure measure) {
  return Emit(Op::kExtent, Type::kI64, {}, parameter, static_cast<std::int64_t>(measure));
}

Reg Builder::Combine(Combiner combiner, Reg left, Reg right) {
  const Type type = TypeOf(left);
  const bool is_float = IsFloat(type);
  const auto on_bits = [&](Op op) {
    if (!is_float) return Binary(op, left, right);
    const Type bits = IntegerOfBytes(ByteWidth(type));
    const Reg left_bits = Emit(Op::kBitcast, bits, {left});
    const Reg right_bits = Emit(Op::kBitcast, bits, {right});
    return Emit(Op::kBitcast, type, {Binary(op, left_bits, right_bits)});
  };
  const auto extreme = [&](Reg low, Reg high, Op tie) {
    const Reg beats = Binary(Op::kFLt, low, high);
    const Reg take_right = Binary(Op::kOr, beats, Binary(Op::kFNe, right, right));
    const Reg chosen = Select(take_right, right, left);
    // Equal values differ at most in the sign of zero.
    const Reg equal = Binary(Op::kFEq, left, right);
    return Select(equal, on_bits(tie), chosen);
  };
  switch (combiner) {
    case Combiner::kAdd: return Binary(is_float ? Op::kFAdd : Op::kAdd, left, right);
    case Combiner::kMul: return Binary(is_float ? Op::kFMul : Op::kMul, left, right);
    case Combiner::kMin: return is_float ? extreme(right, left, Op::kOr) : Binary(Op::kSMin, left, right);
    case Combiner::kMax: return is_float ? extreme(left, right, Op::kAnd) : Binary(Op::kSMax, left, right);
    case Combiner::kUMin: return Binary(Op::kUMin, left, right);
    case Combiner::kUMax: return Binary(Op::kUMax, left, right);
    case Combiner::kAnd: return on_bits(Op::kAnd);
    case Combiner::kOr: return on_bits(Op::kOr);
    case Combiner::kXor: return on_bits(Op::kXor);
    case Combiner::kExchange: break;
  }
  return right;
}

Reg Builder::Atomic(Combiner combiner, int object, Reg offset, Reg value) {
  return Emit(Op::kAtomic, TypeOf(value), {offset, value}, object, static_cast<std::int64_t>(combiner));
}

Instruction Builder::StartConstruct(Op op, Regs operands, const std::vector<Type>& results) {
  Instruction construct;
  construct.op = op;
  construct.a = kernel_->NewLabel();
  construct.operands = std::move(operands);
  for (const Type type : results) construct.results.push_back(kernel_->NewRegister(type));
  return construct;
}

void Builder::AddRegion(Instruction& construct, const Fill& fill) {
  Region* const outer = std::exchange(region_, &construct.regions.emplace_back());
  fill(construct.a);
  region_ = outer;
}

Regs Builder::Finish(Instruction construct) {
  Append(std::move(construct));
  return region_->back().results;
}

void Builder::BreakUnlessEnded(Label label) {
  if (region_->empty() || Info(region_->back().op).effect != Effect::kTerminator) Break(label);
}

Regs Builder::Block(const std::vector<Type>& results, const Fill& body) {
  Instruction construct = StartConstruct(Op::kBlock, {}, results);
  AddRegion(construct, body);
  return Finish(std::move(construct));
}

Regs Builder::If(Reg condition, const std::vector<Type>& results, const Fill& then, const Fill& otherwise) {
  Instruction construct = StartConstruct(Op::kIf, {condition}, results);
  AddRegion(construct, then);
  AddRegion(construct, otherwise);
  return Finish(std::move(construct));
}

Regs Builder::Loop(Regs initial, const std::vector<Type>& results,
                   const std::function<void(Label, const Regs&)>& body) {
  Instruction construct = StartConstruct(Op::kLoop, std::move(initial), results);
  for (const Reg value : construct.operands)
    construct.parameters.push_back(kernel_->NewRegister(TypeOf(value)));
  AddRegion(construct, [&](Label label) { body(label, construct.parameters); });
  return Finish(std::move(construct));
}

void Builder::When(Reg condition, const std::function<void()>& body) {
  Either(condition, body, [] {});
}

void Builder::Either(Reg condition, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
  const auto ended = [this](const std::function<void()>& body) {
    return [this, &body](Label label) {
      body();
      BreakUnlessEnded(label);
    };
  };
  If(condition, {}, ended(then), ended(otherwise));
}

void Builder::For(Reg begin, Reg end, Reg step, const std::function<void(Reg)>& body) {
  Loop({begin}, {}, [&](Label label, const Regs& counter) {
    When(Binary(Op::kSLe, end, counter[0]), [&] { Break(label); });
    body(counter[0]);
    const Reg next = Add(counter[0], step);
    region_->back().no_signed_wrap = true;
    Continue(label, {next});
  });
}

Bits Identity(Combiner combiner, Type type) {
  const Bits all = Truncate(~Bits{0}, type);
  const Bits sign = Bits{1} << (BitWidth(type) - 1);
  const int fraction_bits = type == Type::kF64 ? 52 : type == Type::kF32 ? 23 : 10;
  const Bits infinity = (sign - 1) >> fraction_bits << fraction_bits;
  const Bits one = (infinity >> 1) & infinity;
  const bool is_float = IsFloat(type);
  switch (combiner) {
    case Combiner::kAdd: return is_float ? sign : 0;  // Adding +0 would turn -0 into +0.
    case Combiner::kMul: return is_float ? one : 1;
    case Combiner::kMin: return is_float ? infinity : sign - 1;
    case Combiner::kMax: return is_float ? infinity | sign : sign;
    case Combiner::kUMin:
    case Combiner::kAnd: return all;
    default: return 0;
  }
}

void Expand(Kernel& kernel, const Expander& expand) {
  Regs renamed;
  ExpandRegion(kernel, kernel.body, expand, renamed);
}

Region Clone(Kernel& kernel, std::span<const Instruction> region, Regs& renamed) {
  Region copy(region.begin(), region.end());
  std::unordered_map<Label, Label> labels;
  const auto define = [&](Regs& regs) {
    for (Reg& reg : regs) {
      const Reg fresh = kernel.NewRegister(kernel.TypeOf(reg));
      Rename(renamed, std::exchange(reg, fresh), fresh);
    }
  };
  Walk(copy, [&](Instruction& instruction) {
    for (Reg& operand : instruction.operands) operand = Renamed(renamed, operand);
    define(instruction.results);
    define(instruction.parameters);
    if (Info(instruction.op).effect == Effect::kConstruct) labels[instruction.a] = kernel.NewLabel();
    if (Info(instruction.op).a != Immediate::kLabel) return;
    if (const auto found = labels.find(instruction.a); found != labels.end()) instruction.a = found->second;
  });
  return copy;
}

}  // namespace pbricks::ir
