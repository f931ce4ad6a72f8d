// If-conversion. A `switch` or a chain of `?:` arrives as nested branches, and SIMD code would keep a mask of
// the lanes that have arrived at the end of each. Without effects, it is cheaper to compute every side:
//
//   %r = if %a { break %x } else {              %r = select %a, %x, (select %b, %y, %z)
//     if %b { break ^r %y }              =>
//     break %z }
//
// Each break is taken under a predicate, and no two that leave one construct hold together.
#include "ir/passes/selects.hpp"

#include <map>
#include <utility>

#include "ir/analysis/counters.hpp"
#include "ir/analysis/uniformity.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {
namespace {

/// Not counting constants and breaks. It admits a switch of a dozen cases.
constexpr int kMostOperations = 40;

bool IsSmallNest(const Instruction& nest) {
  int operations = 0;
  int branches = 0;
  const bool is_dear = Contains(nest, [&](const Instruction& part) {
    if (part.op == Op::kConst || part.op == Op::kBreak || part.op == Op::kBlock) return false;
    branches += part.op == Op::kIf ? 1 : 0;
    const bool is_slow = Divides(part) || part.op == Op::kFDiv || part.op == Op::kSqrt ||
                         Info(part.op).a == Immediate::kFunction;
    return ++operations > kMostOperations || is_slow ||
           (part.op != Op::kIf && Info(part.op).effect != Effect::kPure);
  });
  return !is_dear && branches > 1 && !CanLeave(nest);
}

class Flattener {
 public:
  explicit Flattener(Builder& builder) : builder_(builder) {}

  /// Gives the predicate under which control goes on after the construct.
  Reg Construct(const Instruction& construct, Reg predicate) {
    for (std::size_t side = 0; side < construct.regions.size(); ++side) {
      Reg enters = predicate;
      // Unlike `and`, a select does not look at the condition where the source would not have.
      if (construct.op == Op::kIf) {
        const Reg condition = side == 0 ? construct.operands[0] : builder_.Not(construct.operands[0]);
        enters = builder_.Select(predicate, condition, builder_.Bool(false));
      }
      Emit(construct.regions[side], enters);
    }
    const std::vector<Exit>& exits = exits_[construct.a];
    for (std::size_t i = 0; i < construct.results.size(); ++i) {
      Reg value =
          exits.empty() ? builder_.Const(builder_.TypeOf(construct.results[i]), 0) : exits.front().values[i];
      for (const Exit& exit : exits) value = builder_.Select(exit.predicate, exit.values[i], value);
      // This keeps the name of the result, and Simplify drops it.
      builder_.Append(Instruction{
          .op = Op::kSelect, .results = {construct.results[i]}, .operands = {predicate, value, value}});
    }
    Reg arrives = builder_.Bool(false);
    for (const Exit& exit : exits) arrives = builder_.Binary(Op::kOr, exit.predicate, arrives);
    return arrives;
  }

 private:
  struct Exit {
    Reg predicate;
    Regs values;
  };

  void Emit(const Region& region, Reg predicate) {
    for (Instruction part : region) {
      part.no_signed_wrap = false;
      if (part.op == Op::kBreak) {
        exits_[part.a].push_back({predicate, part.operands});
      } else if (part.regions.empty()) {
        builder_.Append(std::move(part));
      } else {
        predicate = Construct(part, predicate);
      }
    }
  }

  Builder& builder_;
  std::map<Label, std::vector<Exit>> exits_;
};

bool Flatten(Kernel& kernel, Region& region, const Uniformity& lanes) {
  bool changed = false;
  Builder builder(kernel, region);
  for (Instruction& instruction : std::exchange(region, {})) {
    // Where all lanes go one way, a branch skips the other sides.
    if (IsSmallNest(instruction) && lanes.splits[instruction.a]) {
      Flattener(builder).Construct(instruction, builder.Bool(true));
      changed = true;
      continue;
    }
    for (Region& inner : instruction.regions) changed |= Flatten(kernel, inner, lanes);
    builder.Append(std::move(instruction));
  }
  return changed;
}

}  // namespace

void FormSelects(Kernel& kernel) {
  if (Contains(kernel.body, IsSmallNest) && Flatten(kernel, kernel.body, FindUniformityAlong(kernel, 0)))
    Simplify(kernel);
}

}  // namespace pbricks::ir
