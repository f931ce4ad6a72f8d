// A branch that leaves several constructs at once becomes a chain of branches that each leave one.
//
// Each block or loop that such a branch passes gets one more result: the number of the branch's goal, or 0
// after an exit of its own. The code behind the construct tests it and takes the next step. The branch's
// operands wait in private memory, which the driver turns back into registers.
//
//   %r = block ^outer {                 %r = block ^outer {
//     loop ^inner {                       %goal = loop ^inner {
//       ... break ^outer %x       ->        ... store @slot 0, %x; break ^inner 1
//       ... break ^inner                    ... break ^inner 0
//     }                                   }
//     ...                                 if %goal == 1 { %x = load @slot 0; break ^outer %x }
//
// An `if` that is left from deeper inside is first wrapped in a block.
#include "codegen/shader/exits.hpp"

#include <map>
#include <set>
#include <utility>

#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::Instruction;
using ir::Label;
using ir::Op;
using ir::Type;

constexpr Label kNone = -1;

/// Where a branch leads. It is odd for `break` and even for `continue`, and never 0.
using Goal = std::int64_t;
Goal GoalOf(const Instruction& branch) { return 2 * branch.a + (branch.op == Op::kBreak ? 1 : 2); }
Label LabelOf(Goal goal) { return (goal - 1) / 2; }
bool IsBreak(Goal goal) { return goal % 2 == 1; }

/// The innermost constructs around some code.
struct Context {
  Label any = kNone;
  Label breakable = kNone;  ///< A block or loop.
  Label loop = kNone;

  Context Inside(const Instruction& construct) const {
    return {construct.a, construct.op == Op::kIf ? breakable : construct.a,
            construct.op == Op::kLoop ? construct.a : loop};
  }
  bool Allows(Goal goal) const {
    const Label label = LabelOf(goal);
    return IsBreak(goal) ? label == any || label == breakable : label == loop;
  }
};

class Rewriter {
 public:
  explicit Rewriter(ir::Kernel& kernel) : kernel_(kernel) {}

  void Run() {
    WrapIfs(kernel_.body, kNone);
    FindPassing(kernel_.body, {});
    Rewrite(kernel_.body, {});
  }

 private:
  std::vector<Type> TypesOf(const ir::Regs& regs) const {
    std::vector<Type> types;
    for (const ir::Reg reg : regs) types.push_back(kernel_.TypeOf(reg));
    return types;
  }

  static ir::Regs Zeros(ir::Builder& builder, const std::vector<Type>& types) {
    ir::Regs zeros;
    for (const Type type : types) zeros.push_back(builder.Const(type, 0));
    return zeros;
  }

  void WrapIfs(ir::Region& region, Label parent) {
    for (Instruction& instruction : region) {
      if (ir::IsBranch(instruction) && instruction.a != parent) left_from_inside_.insert(instruction.a);
      for (ir::Region& inner : instruction.regions) WrapIfs(inner, instruction.a);
      if (instruction.op != Op::kIf || !left_from_inside_.contains(instruction.a)) continue;
      Instruction block{.op = Op::kBlock,
                        .a = std::exchange(instruction.a, kernel_.NewLabel()),
                        .results = std::exchange(instruction.results, {}),
                        .regions = {{}}};
      ir::Builder builder(kernel_, block.regions[0]);
      builder.Append(std::move(instruction));
      builder.Break(block.a, Zeros(builder, TypesOf(block.results)));  // Never reached.
      instruction = std::move(block);
    }
  }

  void FindPassing(const ir::Region& region, const Context& context) {
    const auto note = [&](Goal goal, const Context& from) {
      if (!from.Allows(goal)) passing_[from.breakable].insert(goal);
    };
    for (const Instruction& instruction : region) {
      if (ir::IsBranch(instruction)) note(GoalOf(instruction), context);
      if (instruction.regions.empty()) continue;
      types_[2 * instruction.a + 1] = TypesOf(instruction.results);
      types_[2 * instruction.a + 2] = TypesOf(instruction.parameters);
      for (const ir::Region& inner : instruction.regions) FindPassing(inner, context.Inside(instruction));
      for (const Goal goal : passing_[instruction.a]) note(goal, {kNone, context.breakable, context.loop});
    }
  }

  void Rewrite(ir::Region& region, const Context& context) {
    ir::Region old = std::exchange(region, {});
    ir::Builder builder(kernel_, region);
    for (Instruction& instruction : old) {
      for (ir::Region& inner : instruction.regions) Rewrite(inner, context.Inside(instruction));
      if (ir::IsBranch(instruction)) {
        RewriteBranch(builder, GoalOf(instruction), instruction.operands, context);
      } else if (instruction.regions.empty() || passing_[instruction.a].empty()) {
        builder.Append(std::move(instruction));
      } else {
        const std::set<Goal>& goals = passing_[instruction.a];
        const ir::Reg taken = instruction.results.emplace_back(kernel_.NewRegister(Type::kI32));
        builder.Append(std::move(instruction));
        GoOn(builder, taken, goals, {kNone, context.breakable, context.loop});
      }
    }
  }

  void RewriteBranch(ir::Builder& builder, Goal goal, const ir::Regs& values, const Context& context) {
    if (context.Allows(goal)) return Arrive(builder, goal, values);
    for (std::size_t i = 0; i < values.size(); ++i)
      builder.Store(Slot(goal, i), builder.I64(0), ToWord(builder, values[i]));
    Pass(builder, builder.I32(goal), context);
  }

  void GoOn(ir::Builder& builder, ir::Reg taken, const std::set<Goal>& goals, const Context& context) {
    bool some_go_further = false;
    for (const Goal goal : goals) {
      some_go_further = some_go_further || !context.Allows(goal);
      if (!context.Allows(goal)) continue;
      builder.When(builder.With(Op::kEq, taken, goal), [&] {
        ir::Regs values;
        for (const Type type : types_[goal])
          values.push_back(
              builder.FromWord(builder.Load(Type::kI64, Slot(goal, values.size()), builder.I64(0)), type));
        Arrive(builder, goal, values);
      });
    }
    if (some_go_further)
      builder.When(builder.With(Op::kNe, taken, 0), [&] { Pass(builder, taken, context); });
  }

  void Arrive(ir::Builder& builder, Goal goal, ir::Regs values) {
    if (IsBreak(goal) && !passing_[LabelOf(goal)].empty()) values.push_back(builder.I32(0));
    builder.Do(IsBreak(goal) ? Op::kBreak : Op::kContinue, std::move(values), LabelOf(goal));
  }

  void Pass(ir::Builder& builder, ir::Reg goal, const Context& context) {
    ir::Regs values = Zeros(builder, types_[2 * context.breakable + 1]);
    values.push_back(goal);
    builder.Break(context.breakable, std::move(values));
  }

  /// SPIR-V extends no bool, and this pass runs after those are gone.
  static ir::Reg ToWord(ir::Builder& builder, ir::Reg value) {
    if (builder.TypeOf(value) != Type::kBool) return builder.ToWord(value);
    return builder.Select(value, builder.I64(1), builder.I64(0));
  }

  int Slot(Goal goal, std::size_t operand) {
    const auto [slot, is_new] = slots_.try_emplace({goal, operand});
    if (is_new) slot->second = kernel_.AddObject({.size = 8, .alignment = 8});
    return slot->second;
  }

  ir::Kernel& kernel_;
  std::set<Label> left_from_inside_;
  std::map<Label, std::set<Goal>> passing_;  ///< By block or loop: the goals that lie beyond it.
  std::map<Goal, std::vector<Type>> types_;  ///< Of the operands that a branch had at first.
  std::map<std::pair<Goal, std::size_t>, int> slots_;
};

}  // namespace

void MakeExitsSingleLevel(ir::Kernel& kernel) { Rewriter(kernel).Run(); }

}  // namespace pbricks::codegen::shader
