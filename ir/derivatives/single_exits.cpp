// Jumps become data. Each piece of code gives its exits: for every label that it may jump to, a flag that
// says whether it did, and the values. What follows a construct runs under the flag of that construct's own
// exit, or inside the one side of an `if` that gets there.
//
//   if %done { break ^loop %x }        %again, %next, %last = if %done { break false, _, %x }
//   %y = fmul %x, %x              ->   else { %y = fmul %x, %x;  break true, %y, _ }
//   continue ^loop %y                  break %again, %next, %last
#include "ir/derivatives/single_exits.hpp"

#include <array>
#include <map>
#include <numeric>
#include <utility>

#include "ir/definitions.hpp"

namespace pbricks::ir::derivatives {
namespace {

class Structurer {
 public:
  explicit Structurer(Kernel& kernel) : kernel_(kernel), renamed_(kernel.registers.size()) {
    std::iota(renamed_.begin(), renamed_.end(), 0);
  }

  std::set<Reg> Run() && {
    kernel_.body = EmitApart(std::exchange(kernel_.body, {})).region;
    return std::move(unused_);
  }

 private:
  using Code = std::span<const Instruction>;
  using Target = std::pair<Label, Op>;
  struct Exit {
    Reg taken = kNoReg;  ///< Only where there are several exits.
    Regs values;
  };
  using Exits = std::map<Target, Exit>;
  struct Side {
    Region region;
    Exits exits;
  };

  static constexpr Target kEnd{-1, Op::kBreak};

  Regs Renamed(Regs regs) const {
    for (Reg& reg : regs) reg = renamed_[reg];
    return regs;
  }

  Reg Unused(Builder& builder, Reg like) {
    return *unused_.insert(builder.Const(kernel_.TypeOf(like), 0)).first;
  }

  Side EmitApart(Code code) {
    Side side;
    Builder builder(kernel_, side.region);
    side.exits = Emit(builder, code);
    return side;
  }

  Exits Emit(Builder& builder, Code code) {
    for (; !code.empty(); code = code.subspan(1)) {
      const Instruction& instruction = code.front();
      const Regs operands = Renamed(instruction.operands);
      if (IsBranch(instruction)) return {{{instruction.a, instruction.op}, {kNoReg, operands}}};
      if (instruction.op == Op::kFault) {
        builder.Do(Op::kCheck, {builder.Bool(false), operands[0]}, instruction.a);
        return {};
      }
      if (instruction.regions.empty()) {
        Instruction copy = instruction;
        copy.operands = operands;
        builder.Append(std::move(copy));
        continue;
      }
      const Target own{instruction.a, Op::kBreak};
      Exits exits;
      if (instruction.op == Op::kIf) {
        std::array sides{EmitApart(instruction.regions[0]), EmitApart(instruction.regions[1])};
        if (sides[0].exits.contains(own) != sides[1].exits.contains(own)) {
          Side& going = sides[sides[0].exits.contains(own) ? 0 : 1];
          Builder inner(kernel_, going.region);
          going.exits = Resume(inner, std::move(going.exits), code);
          return Merge(builder, operands[0], std::move(sides));
        }
        exits = Merge(builder, operands[0], std::move(sides));
      } else {
        exits = instruction.op == Op::kLoop ? EmitLoop(builder, instruction)
                                            : Emit(builder, instruction.regions[0]);
      }
      if (exits.size() != 1 || !exits.contains(own)) return Resume(builder, std::move(exits), code);
      Receive(instruction, exits[own]);
    }
    return {{kEnd, {}}};
  }

  void Receive(const Instruction& construct, const Exit& exit) {
    for (std::size_t i = 0; i < exit.values.size(); ++i) renamed_[construct.results[i]] = exit.values[i];
  }

  /// Emits what follows the construct that `code` starts with, for the paths that reach its end.
  Exits Resume(Builder& builder, Exits exits, Code code) {
    const auto own = exits.extract({code.front().a, Op::kBreak});
    if (own.empty()) return exits;
    Receive(code.front(), own.mapped());
    if (exits.empty()) return Emit(builder, code.subspan(1));
    return Merge(builder, own.mapped().taken, {EmitApart(code.subspan(1)), Side{{}, std::move(exits)}});
  }

  Exits Merge(Builder& builder, Reg condition, std::array<Side, 2> sides) {
    Exits merged = sides[0].exits;
    merged.insert(sides[1].exits.begin(), sides[1].exits.end());
    Instruction branch{.op = Op::kIf, .a = kernel_.NewLabel(), .operands = {condition}};
    // A bare test, as at the end of a do-while loop, keeps its integers in sight of the analyses.
    const bool is_bare = merged.size() == 2 && sides[0].exits.size() == 1 && sides[1].exits.size() == 1 &&
                         sides[0].region.empty() && sides[1].region.empty();
    std::array<Regs, 2> given;
    const auto join = [&](const Target& target, const auto& present, const auto& absent) {
      for (const int side : {0, 1}) {
        Builder inner(kernel_, sides[side].region);
        const auto exit = sides[side].exits.find(target);
        given[side].push_back(exit != sides[side].exits.end() ? present(inner, sides[side], exit->second)
                                                              : absent(inner));
      }
      return branch.results.emplace_back(kernel_.NewRegister(kernel_.TypeOf(given[0].back())));
    };
    for (auto& [target, exit] : merged) {
      if (is_bare) {
        exit.taken = sides[0].exits.contains(target) ? condition : builder.Not(condition);
      } else if (merged.size() > 1) {
        exit.taken = join(
            target,
            [](Builder& inner, const Side& side, const Exit& own) {
              return side.exits.size() == 1 ? inner.Bool(true) : own.taken;
            },
            [](Builder& inner) { return inner.Bool(false); });
      }
      for (std::size_t i = 0; i < exit.values.size(); ++i) {
        const Reg like = exit.values[i];
        if (is_bare && !IsFloat(kernel_.TypeOf(like))) continue;
        exit.values[i] = join(
            target, [i](Builder&, const Side&, const Exit& own) { return own.values[i]; },
            [&](Builder& inner) { return Unused(inner, like); });
      }
    }
    for (const int side : {0, 1}) {
      Builder(kernel_, sides[side].region).Break(branch.a, given[side]);
      branch.regions.push_back(std::move(sides[side].region));
    }
    builder.Append(std::move(branch));
    return merged;
  }

  Exits EmitLoop(Builder& builder, const Instruction& original) {
    Instruction loop{.op = Op::kLoop,
                     .a = original.a,
                     .operands = Renamed(original.operands),
                     .parameters = original.parameters};
    Side trip = EmitApart(original.regions[0]);
    Builder inner(kernel_, trip.region);
    const auto next = trip.exits.extract({loop.a, Op::kContinue});
    Regs given{next.empty() || trip.exits.empty() ? inner.Bool(!next.empty()) : next.mapped().taken};
    for (std::size_t i = 0; i < loop.parameters.size(); ++i)
      given.push_back(next.empty() ? Unused(inner, loop.parameters[i]) : next.mapped().values[i]);
    const auto give = [&](Reg& value) {
      given.push_back(value);
      value = loop.results.emplace_back(kernel_.NewRegister(kernel_.TypeOf(value)));
    };
    for (auto& [target, exit] : trip.exits) {
      if (trip.exits.size() > 1) give(exit.taken);
      for (Reg& value : exit.values) give(value);
    }
    inner.Break(loop.a, given);
    loop.regions.push_back(std::move(trip.region));
    builder.Append(std::move(loop));
    return std::move(trip.exits);
  }

  Kernel& kernel_;
  Regs renamed_;
  std::set<Reg> unused_;
};

}  // namespace

std::set<Reg> MakeSingleExits(Kernel& kernel) { return Structurer(kernel).Run(); }

}  // namespace pbricks::ir::derivatives
