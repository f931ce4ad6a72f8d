// Reverse if-conversion. LLVM takes a function such as pow for cheap, and turns the branch around it into a
// select. A case that is rare in the source, or never arises, then costs every element the call.
//
//   %p = math2 pow %x, %y                  %p = if %c { break (math2 pow %x, %y) } else { break 0 }
//   %r = select %c, %p, %x         =>      %r = select %c, %p, %x
//
// A pure instruction is *needed on a side* if each use is that side of a select on one condition, or another
// instruction that is needed there. So nothing sees the zeros that stand for its result elsewhere.
#include "ir/passes/sinking.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::ir {
namespace {

/// When a value is needed. The default is always.
struct Side {
  Reg condition = kNoReg;
  bool holds = false;

  auto operator<=>(const Side&) const = default;
};

bool IsCall(const Instruction& instruction) { return Info(instruction.op).a == Immediate::kFunction; }

class Sinker {
 public:
  Sinker(Kernel& kernel, Region& region) : kernel_(kernel), region_(region) {}

  void Run() && {
    const std::vector<Side> sides = FindSides();
    std::map<Side, Region> waiting;
    for (std::size_t i = 0; i < sides.size(); ++i) {
      if (IsCall(region_[i]) && sides[i] != Side{}) waiting[sides[i]];
    }
    if (waiting.empty()) return;
    Builder builder(kernel_, region_);
    Region code = std::exchange(region_, {});
    for (std::size_t i = 0; i < code.size(); ++i) {
      if (const auto found = waiting.find(sides[i]); found != waiting.end()) {
        found->second.push_back(std::move(code[i]));
        continue;
      }
      for (const bool holds : {true, false}) {
        const auto found =
            code[i].op == Op::kSelect ? waiting.find({code[i].operands[0], holds}) : waiting.end();
        if (found != waiting.end()) Emit(builder, found->first, std::exchange(found->second, {}));
      }
      builder.Append(std::move(code[i]));
    }
  }

 private:
  /// By instruction of the region.
  std::vector<Side> FindSides() {
    std::map<Reg, Side> needs;
    const auto note = [&](Reg reg, Side side) {
      ++uses_[reg];
      if (Side& known = needs.try_emplace(reg, side).first->second; known != side) known = {};
    };
    std::vector<Side> sides(region_.size());
    for (std::size_t i = sides.size(); i-- > 0;) {
      const Instruction& user = region_[i];
      if (Info(user.op).effect == Effect::kPure && !Divides(user)) sides[i] = needs[user.Result()];
      const bool chooses = user.op == Op::kSelect && sides[i] == Side{};
      for (std::size_t place = 0; place < user.operands.size(); ++place)
        note(user.operands[place], chooses && place > 0 ? Side{user.operands[0], place == 1} : sides[i]);
      for (const Region& inner : user.regions) {
        Walk(inner, [&](const Instruction& part) {
          for (const Reg operand : part.operands) note(operand, {});
        });
      }
    }
    return sides;
  }

  void Emit(Builder& builder, Side side, Region code) {
    if (!Contains(code, IsCall)) return builder.Append(std::move(code));
    Instruction branch{
        .op = Op::kIf, .a = kernel_.NewLabel(), .operands = {side.condition}, .regions = {{}, {}}};
    for (const Instruction& part : code) {
      for (const Reg operand : part.operands) --uses_[operand];
    }
    Regs names, values, zeros;
    Builder taken(kernel_, branch.regions[side.holds ? 0 : 1]),
        other(kernel_, branch.regions[side.holds ? 1 : 0]);
    taken.Append(Clone(kernel_, code, names));
    for (const Instruction& part : code) {
      if (uses_[part.Result()] == 0) continue;
      branch.results.push_back(part.Result());
      values.push_back(names[part.Result()]);
      zeros.push_back(other.Const(kernel_.TypeOf(part.Result()), 0));
    }
    taken.Break(branch.a, values);
    other.Break(branch.a, zeros);
    builder.Append(std::move(branch));
  }

  Kernel& kernel_;
  Region& region_;
  std::map<Reg, int> uses_;  ///< Outside the branches that have been made.
};

void Sink(Kernel& kernel, Region& region) {
  if (std::ranges::any_of(region, IsCall)) Sinker(kernel, region).Run();
  for (Instruction& construct : region) {
    for (Region& inner : construct.regions) Sink(kernel, inner);
  }
}

}  // namespace

void SinkCalls(Kernel& kernel) { Sink(kernel, kernel.body); }

}  // namespace pbricks::ir
