#include "ir/passes/lookahead.hpp"

#include <algorithm>
#include <unordered_map>

#include "ir/analysis/counters.hpp"
#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::ir {
namespace {

constexpr std::size_t kLargestTrip = 150;

/// What a register's value follows from.
enum Origin : std::uint8_t { kCounter = 1, kLoaded = 2, kCarried = 4 };

/// A loop of the form `for (k = first; k < limit; k += step)` whose trips only load and check.
class Forerunner {
 public:
  Forerunner(Kernel& kernel, const Definitions& definitions, const Instruction& loop)
      : kernel_(kernel), definitions_(definitions), loop_(loop), body_(loop.regions[0]) {}

  bool Applies() {
    if (body_.size() > kLargestTrip || !EndsWithContinue(loop_) || !Uses(body_, Op::kCheck)) return false;
    const auto exit = std::ranges::find_if(
        body_, [](const Instruction& instruction) { return Info(instruction.op).effect != Effect::kPure; });
    return exit->op == Op::kIf && FindCounter(*exit) && FindPhases(*exit);
  }

  /// Gives the parameters with which the original loop goes on.
  Regs Emit(Builder& builder, int trips) const {
    std::vector<Type> types;
    for (const Reg parameter : loop_.parameters) types.push_back(kernel_.TypeOf(parameter));
    return builder.Loop(loop_.operands, types, [&](Label label, const Regs& parameters) {
      const auto require = [&](Reg condition) {
        builder.When(builder.Not(condition), [&] { builder.Break(label, parameters); });
      };
      const Reg counter = parameters[counter_];
      const Reg room = builder.With(Op::kULe, builder.Sub(limit_, counter), (trips - 1) * step_);
      require(builder.And(builder.Binary(compare_, counter, limit_), builder.Not(room)));
      std::vector<Regs> renamed(trips, Regs(kernel_.registers.size(), kNoReg));
      for (int trip = 0; trip < trips; ++trip) {
        const Reg stepped = kernel_.NewRegister(types[counter_]);
        const Reg offset = builder.Const(types[counter_], trip * step_);
        builder.Append(Instruction{.op = Op::kAdd,
                                   .no_signed_wrap = compare_ == Op::kSLt,
                                   .results = {stepped},
                                   .operands = {counter, offset}});
        renamed[trip][loop_.parameters[counter_]] = stepped;
      }
      const auto run = [&](const Instruction& instruction, std::span<Regs> copies) {
        Reg passed = builder.Bool(true);
        for (Regs& names : copies) {
          Region copy = Clone(kernel_, {&instruction, 1}, names);
          if (instruction.op == Op::kCheck) {
            passed = builder.And(passed, copy[0].operands[0]);
          } else {
            builder.Append(std::move(copy));
          }
        }
        if (instruction.op == Op::kCheck) require(passed);
      };
      for (int phase = 0; phase < 2; ++phase) {
        for (const Instruction* instruction : phases_[phase]) run(*instruction, renamed);
      }
      Regs carried = parameters;
      for (Regs& names : renamed) {
        for (std::size_t i = 0; i < carried.size(); ++i) {
          if (i != counter_) names[loop_.parameters[i]] = carried[i];
        }
        for (const Instruction* instruction : phases_[2]) run(*instruction, {&names, 1});
        carried = Clone(kernel_, {&body_.back(), 1}, names)[0].operands;
      }
      builder.Continue(label, carried);
    });
  }

 private:
  bool FindCounter(const Instruction& exit) {
    const auto stays = [&](const Region& side) {
      return side.size() == 1 && side[0].op == Op::kBreak && side[0].a == exit.a;
    };
    const Definition test = definitions_[exit.operands[0]];
    const bool while_below = stays(exit.regions[0]) && (test.op == Op::kSLt || test.op == Op::kULt);
    const bool until_reached = stays(exit.regions[1]) && (test.op == Op::kSLe || test.op == Op::kULe);
    if (!exit.results.empty() || (!while_below && !until_reached)) return false;
    compare_ = test.op == Op::kSLt || test.op == Op::kSLe ? Op::kSLt : Op::kULt;
    const Reg counter = test.operands[while_below ? 0 : 1];
    limit_ = test.operands[while_below ? 1 : 0];
    counter_ = std::ranges::find(loop_.parameters, counter) - loop_.parameters.begin();
    if (counter_ == loop_.parameters.size() || BitWidth(kernel_.TypeOf(counter)) < 32) return false;
    const Definition next = definitions_[body_.back().operands[counter_]];
    step_ = definitions_.Constant(next.operands[1]).value_or(0);
    return next.op == Op::kAdd && next.operands[0] == counter && step_ > 0 && step_ < (1 << 20) &&
           definitions_[limit_].order < definitions_[counter].order;
  }

  /// The phases are what follows from the counter alone, from loads, and from earlier trips.
  bool FindPhases(const Instruction& exit) {
    std::unordered_map<Reg, int> origins;
    for (const Reg parameter : loop_.parameters) origins[parameter] = kCarried;
    origins[loop_.parameters[counter_]] = kCounter;
    bool carried_check = false;
    for (const Instruction& instruction : std::span(body_).first(body_.size() - 1)) {
      if (&instruction == &exit) continue;
      int origin = 0;
      for (const Reg operand : instruction.operands) origin |= origins[operand];
      if (instruction.op == Op::kLoad) {
        origin = (origin & kCarried) | kLoaded | (carried_check ? kCarried : 0);
      } else if (instruction.op == Op::kCheck) {
        // Other checks may have been dropped because this one bounds the next trip's counter.
        if ((origin & kCounter) != 0 && origin != kCounter) return false;
        carried_check |= (origin & kCarried) != 0;
      } else if (Info(instruction.op).effect != Effect::kPure || Divides(instruction)) {
        return false;
      }
      for (const Reg result : instruction.results) origins[result] = origin;
      phases_[(origin & kCarried) != 0 ? 2 : (origin & kLoaded) != 0 ? 1 : 0].push_back(&instruction);
    }
    return !phases_[1].empty();
  }

  Kernel& kernel_;
  const Definitions& definitions_;
  const Instruction& loop_;
  const Region& body_;
  std::size_t counter_ = 0;
  Reg limit_ = kNoReg;
  Op compare_ = Op::kSLt;
  std::int64_t step_ = 0;
  std::array<std::vector<const Instruction*>, 3> phases_;
};

}  // namespace

void AddLookahead(Kernel& kernel, int trips) {
  const Definitions definitions(kernel);
  Expand(kernel, [&](Builder& builder, const Instruction& loop, Reg&) {
    if (loop.op != Op::kLoop) return false;
    Forerunner forerunner(kernel, definitions, loop);
    if (!forerunner.Applies()) return false;
    Instruction rest = loop;
    rest.operands = forerunner.Emit(builder, trips);
    builder.Append(std::move(rest));
    return true;
  });
}

}  // namespace pbricks::ir
