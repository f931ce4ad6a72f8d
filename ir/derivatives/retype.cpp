// Each integer register that holds active numbers gets a float beside it for each of them, which every
// instruction that only moves words is made to keep up. Stores and casts then take the floats:
//
//   %both:i64 = load @in %at           %high:f32 = load @in %at+4
//   %top = lshr %both, 32         ->   store @out %to, %high
//   %word:i32 = trunc %top
//   store @out %to, %word
#include "ir/derivatives/retype.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/builder.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir::derivatives {
namespace {

class Retyper {
 public:
  Retyper(Kernel& kernel, const Contents& contents)
      : kernel_(kernel), contents_(contents), definitions_(kernel), interfaces_(kernel.labels) {}

  void Rebuild(Region& region) {
    Builder builder(kernel_, region);
    for (Instruction& instruction : std::exchange(region, {})) {
      if (!instruction.regions.empty()) {
        RebuildConstruct(builder, instruction);
      } else if (IsBranch(instruction)) {
        const Interface& target = interfaces_[instruction.a];
        AddOperands(builder, instruction, instruction.op == Op::kBreak ? target.results : target.parameters);
      } else if (instruction.op == Op::kStore && !Carried(instruction.operands[1]).empty()) {
        Store(builder, instruction);
        continue;
      } else if (instruction.op == Op::kBitcast && !Carried(instruction.operands[0]).empty()) {
        const Reg number = Part(builder, instruction.operands[0], {0, kernel_.TypeOf(instruction.Result())});
        instruction = {.op = Op::kSelect,
                       .results = instruction.results,
                       .operands = {builder.Bool(true), number, number}};
      } else if (!instruction.results.empty()) {
        for (const Number& number : Carried(instruction.Result()))
          parts_[{instruction.Result(), number}] = Follow(builder, instruction, number);
      }
      builder.Append(std::move(instruction));
    }
  }

 private:
  struct Interface {
    Regs results;
    Regs parameters;
  };

  /// The active numbers in an integer register, by their offset in it.
  Numbers Carried(Reg reg) const {
    if (IsFloat(kernel_.TypeOf(reg))) return {};
    const Content content = contents_.registers[reg];
    if (content == Content{Word::kDoubleLow, Word::kDoubleHigh}) return {{0, Type::kF64}};
    Numbers numbers;
    if (content[0] == Word::kSingle) numbers.push_back({0, Type::kF32});
    if (content[1] == Word::kSingle) numbers.push_back({4, Type::kF32});
    return numbers;
  }

  static Reg BitsAt(Builder& builder, Reg reg, const Number& number) {
    const Reg shifted = builder.With(Op::kLShr, builder.ToWord(reg), 8 * number.offset);
    return builder.FromWord(shifted, number.type);
  }

  /// The float with those bits of a register, active or not.
  Reg Part(Builder& builder, Reg reg, const Number& number) const {
    if (kernel_.TypeOf(reg) == number.type) return reg;
    const auto found = parts_.find({reg, number});
    return found != parts_.end() ? found->second : BitsAt(builder, reg, number);
  }

  Reg Follow(Builder& builder, const Instruction& instruction, const Number& number) const {
    const Regs& operands = instruction.operands;
    const auto part = [&](Reg reg) { return Part(builder, reg, number); };
    switch (instruction.op) {
      case Op::kLoad:
        return builder.Emit(Op::kLoad, number.type, {builder.With(Op::kAdd, operands[0], number.offset)},
                            instruction.a, std::min<std::int64_t>(instruction.b, ByteWidth(number.type)));
      case Op::kSelect: {
        const Reg yes = part(operands[1]);
        return builder.Select(operands[0], yes, part(operands[2]));
      }
      case Op::kBitcast: return part(operands[0]);
      case Op::kBroadcast:
      case Op::kShuffle: return builder.Emit(instruction.op, number.type, {part(operands[0]), operands[1]});
      default: return FollowMove(builder, instruction, number);
    }
  }

  Reg FollowMove(Builder& builder, const Instruction& instruction, const Number& number) const {
    using enum Move::Sign;
    const bool is_double = number.type == Type::kF64;
    const int signed_half = is_double || number.offset > 0 ? 1 : 0;
    const Move move =
        FindMove(kernel_, definitions_, contents_.registers, instruction, signed_half).value_or(Move{});
    Reg value = Part(builder, move.from, {is_double ? 0 : 4 * move.half, number.type});
    if (move.sign == kCleared || move.sign == kSet) value = builder.Emit(Op::kFAbs, number.type, {value});
    if (move.sign == kFlipped || move.sign == kSet) value = builder.Emit(Op::kFNeg, number.type, {value});
    return value;
  }

  void Store(Builder& builder, const Instruction& store) const {
    const Reg value = store.operands[1];
    Numbers pieces = Carried(value);
    if (ByteWidth(kernel_.TypeOf(value)) > ByteWidth(pieces[0].type) * std::ssize(pieces))
      pieces.push_back({4 - pieces[0].offset, Type::kI32});
    for (const Number& piece : pieces) {
      const Reg offset = builder.With(Op::kAdd, store.operands[0], piece.offset);
      builder.Do(Op::kStore, {offset, Part(builder, value, piece)}, store.a,
                 std::min<std::int64_t>(store.b, ByteWidth(piece.type)));
    }
  }

  void AddOperands(Builder& builder, Instruction& instruction, const Regs& receivers) const {
    for (std::size_t i = 0; i < receivers.size(); ++i) {
      for (const Number& number : Carried(receivers[i]))
        instruction.operands.push_back(Part(builder, instruction.operands[i], number));
    }
  }

  void AddReceivers(Regs& receivers) {
    for (const Reg reg : Regs(receivers)) {
      for (const Number& number : Carried(reg))
        parts_[{reg, number}] = receivers.emplace_back(kernel_.NewRegister(number.type));
    }
  }

  void RebuildConstruct(Builder& builder, Instruction& construct) {
    interfaces_[construct.a] = {construct.results, construct.parameters};
    AddOperands(builder, construct, construct.parameters);
    AddReceivers(construct.parameters);
    AddReceivers(construct.results);
    for (Region& inner : construct.regions) Rebuild(inner);
  }

  Kernel& kernel_;
  const Contents& contents_;
  const Definitions definitions_;
  std::vector<Interface> interfaces_;  ///< By label, as they were.
  std::map<std::pair<Reg, Number>, Reg> parts_;
};

}  // namespace

void Retype(Kernel& kernel, const Contents& contents) {
  Retyper(kernel, contents).Rebuild(kernel.body);
  Simplify(kernel);
}

}  // namespace pbricks::ir::derivatives
