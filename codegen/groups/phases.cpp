#include "codegen/groups/phases.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "codegen/groups/continuations.hpp"
#include "ir/analysis/terms.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Reg;
using ir::Region;
using ir::Type;

/// More vector operations than these cost more than a store and a load.
constexpr int kMostRecomputed = 6;
constexpr int kDeepestRecomputed = 64;

std::set<int> FindSuccessors(const Region& code) {
  std::set<int> successors;
  ir::Walk(code, [&](const Instruction& exit) {
    if (exit.op == Op::kNextPhase) successors.insert(static_cast<int>(exit.a));
  });
  return successors;
}

class Splitter {
 public:
  Splitter(ir::Kernel& kernel, const GroupLayout& layout)
      : kernel_(kernel),
        layout_(layout),
        turns_(layout.on_cpu ? layout.SubGroups() : 1),
        in_group_(FindGroupUniformity(kernel)) {
    const ir::Uniformity in_vector = ir::FindUniformity(kernel, [&](const Instruction& source) -> ir::Stride {
      if (source.op == Op::kLocalPosition && !layout.KeepsRows()) return ir::kVarying;
      return source.op == Op::kLane ? 1 : 0;
    });
    ir::Walk(kernel.body, [&](const Instruction& instruction) { NoteIfCheap(instruction, in_vector); });
    turn_ = kernel.NewRegister(Type::kI64);
  }

  Phases Run() && {
    const std::vector<Region> first_draft = FindContinuations(kernel_);
    for (const Region& code : first_draft) {
      for (const Reg input : ir::FindInputs(code)) Keep(input);
    }
    if (turns_ > 1) SeparatePrivateObjects(first_draft);
    AddStores(kernel_.body);
    Phases phases{.turn = turn_};
    for (const Region& code : FindContinuations(kernel_)) {
      Phase& phase = phases.list.emplace_back();
      ir::Regs renamed(kernel_.registers.size(), ir::kNoReg);
      for (const Reg input : ir::FindInputs(code)) {
        if (input != turn_) Restore(input, phase, renamed);
      }
      ir::Builder(kernel_, phase.items).Append(ir::Clone(kernel_, code, renamed));
      phase.successors = FindSuccessors(code);
    }
    kernel_.body.clear();
    return phases;
  }

 private:
  struct Recipe {
    Instruction instruction;
    int cost = 0;
    int depth = 0;
  };

  /// An index must be computed again rather than loaded, or it would no longer be seen to be linear.
  void NoteIfCheap(const Instruction& instruction, const ir::Uniformity& in_vector) {
    if (ir::Info(instruction.op).effect != ir::Effect::kPure) return;
    const Reg result = instruction.Result();
    if (!instruction.operands.empty() && (in_group_.IsUniform(result) || ir::IsFloat(kernel_.TypeOf(result))))
      return;
    const bool divides = ir::Divides(instruction);
    Recipe recipe{instruction};
    if (in_vector.IsVarying(result) && !instruction.operands.empty())
      recipe.cost = divides ? kMostRecomputed : 1;
    for (const Reg operand : instruction.operands) {
      if (in_group_.IsUniform(operand)) continue;
      const auto part = recipes_.find(operand);
      if (part == recipes_.end()) return;
      recipe.cost += part->second.cost;
      recipe.depth = std::max(recipe.depth, part->second.depth + 1);
    }
    if (recipe.cost <= kMostRecomputed && recipe.depth < kDeepestRecomputed)
      recipes_.emplace(result, std::move(recipe));
  }

  Type SlotType(Reg reg) const {
    return kernel_.TypeOf(reg) == Type::kBool ? Type::kI32 : kernel_.TypeOf(reg);
  }
  bool IsShared(Reg reg) const { return layout_.on_cpu && in_group_.IsUniform(reg); }
  Reg SlotOffset(ir::Builder& builder, Reg reg) const {
    return IsShared(reg) ? builder.I64(0) : builder.With(Op::kMul, turn_, ir::ByteWidth(SlotType(reg)));
  }

  void Keep(Reg reg) {
    if (!kept_.insert(reg).second) return;
    if (const auto recipe = recipes_.find(reg); recipe != recipes_.end()) {
      for (const Reg operand : recipe->second.instruction.operands) Keep(operand);
      return;
    }
    const std::int64_t bytes = ir::ByteWidth(SlotType(reg));
    slots_[reg] =
        kernel_.AddObject({.kind = IsShared(reg) ? ir::ObjectKind::kGroup : ir::ObjectKind::kPrivate,
                           .size = IsShared(reg) ? bytes : bytes * turns_,
                           .alignment = bytes});
  }

  /// An object that only one phase uses, once, may serve all the items of a worker in turn.
  void SeparatePrivateObjects(const std::vector<Region>& phases) {
    std::map<std::int64_t, int> users;
    int last_repeated = -1;
    for (int phase = 0; phase < std::ssize(phases); ++phase) {
      const std::set<int> successors = FindSuccessors(phases[phase]);
      if (!successors.empty() && *successors.begin() <= phase) last_repeated = phase;
    }
    for (int phase = 0; phase < std::ssize(phases); ++phase) {
      std::set<std::int64_t> used;
      ir::Walk(phases[phase], [&](const Instruction& access) {
        if (ir::IsAccess(access) && kernel_.objects[access.a].kind == ir::ObjectKind::kPrivate)
          used.insert(access.a);
      });
      for (const std::int64_t object : used) users[object] += phase > 0 && phase <= last_repeated ? 2 : 1;
    }
    for (const auto& [object, count] : users) {
      if (count == 1) continue;
      item_bytes_[object] = (kernel_.objects[object].size + 15) / 16 * 16;
      kernel_.objects[object].size = item_bytes_[object] * turns_;
    }
  }

  void Save(ir::Builder& builder, const ir::Regs& defined) const {
    for (const Reg reg : defined) {
      const auto slot = slots_.find(reg);
      if (slot == slots_.end()) continue;
      const Reg value = builder.Resize(reg, SlotType(reg), false);
      builder.Store(slot->second, SlotOffset(builder, reg), value);
    }
  }

  /// Saves each value where it is defined.
  void AddStores(Region& region, const ir::Regs& parameters = {}) {
    Region old = std::exchange(region, {});
    ir::Builder builder(kernel_, region);
    Save(builder, parameters);
    for (Instruction& instruction : old) {
      for (Region& inner : instruction.regions) AddStores(inner, instruction.parameters);
      if (ir::IsAccess(instruction) && item_bytes_.contains(instruction.a)) {
        const Reg start = builder.With(Op::kMul, turn_, item_bytes_.at(instruction.a));
        instruction.operands[0] = builder.Add(start, instruction.operands[0]);
      }
      const ir::Regs results = instruction.results;
      builder.Append(std::move(instruction));
      Save(builder, results);
    }
  }

  /// A shared value is loaded before any item runs, since the first may overwrite it.
  void Restore(Reg reg, Phase& phase, ir::Regs& renamed) {
    if (renamed[reg] != ir::kNoReg) return;
    if (const auto recipe = recipes_.find(reg); recipe != recipes_.end()) {
      const Instruction& instruction = recipe->second.instruction;
      for (const Reg operand : instruction.operands) Restore(operand, phase, renamed);
      ir::Builder(kernel_, phase.items).Append(ir::Clone(kernel_, {&instruction, 1}, renamed));
      return;
    }
    ir::Builder builder(kernel_, IsShared(reg) ? phase.prologue : phase.items);
    const Reg value = builder.Load(SlotType(reg), slots_.at(reg), SlotOffset(builder, reg));
    renamed[reg] = kernel_.TypeOf(reg) == Type::kBool ? builder.With(Op::kNe, value, 0) : value;
  }

  ir::Kernel& kernel_;
  const GroupLayout& layout_;
  std::int64_t turns_;
  ir::Uniformity in_group_;
  Reg turn_ = ir::kNoReg;
  std::map<Reg, Recipe> recipes_;
  std::set<Reg> kept_;
  std::map<Reg, int> slots_;
  std::map<std::int64_t, std::int64_t> item_bytes_;  ///< By private object.
};

}  // namespace

Phases SplitAtBarriers(ir::Kernel& kernel, const GroupLayout& layout) {
  return Splitter(kernel, layout).Run();
}

}  // namespace pbricks::codegen
