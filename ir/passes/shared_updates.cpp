// The commonest mistake in a parallel loop is a forgotten reduction, and it can be seen without running the
// loop: the address is the same for all elements, either all of them reach the store or none does, and the
// value comes from what was at that address. A store that only some elements reach may be that of a single
// one, and a value that ignores the old one may be a flag, so both pass.
#include "ir/passes/shared_updates.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "ir/analysis/uniformity.hpp"
#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::ir {
namespace {

class UpdateFinder {
 public:
  explicit UpdateFinder(const Kernel& kernel)
      : kernel_(kernel),
        definitions_(kernel),
        uniformity_(FindUniformity(kernel,
                                   [](const Instruction& source) {
                                     return source.op == Op::kPosition || source.op == Op::kIndex ? kVarying
                                                                                                  : kUniform;
                                   })),
        sources_(kernel.registers.size()) {
    std::map<Label, const Instruction*> constructs;
    Walk(kernel.body, [&](const Instruction& instruction) {
      if (!instruction.regions.empty()) constructs[instruction.a] = &instruction;
      const Instruction& target = IsBranch(instruction) ? *constructs[instruction.a] : instruction;
      const Regs& receivers = instruction.op == Op::kBreak ? target.results : target.parameters;
      for (std::size_t i = 0; i < receivers.size(); ++i)
        sources_[receivers[i]].push_back(instruction.operands[i]);
      if (Info(instruction.op).effect == Effect::kPure) sources_[instruction.Result()] = instruction.operands;
    });
  }

  std::set<const Instruction*> Run() && {
    Visit(kernel_.body, false);
    return std::move(updates_);
  }

 private:
  /// `is_partial`: only some elements may be here.
  void Visit(const Region& region, bool is_partial) {
    for (const Instruction& instruction : region) {
      is_partial = is_partial || !bypassed_.empty();
      if (IsBranch(instruction) && is_partial) bypassed_.insert(instruction.a);
      if (instruction.op == Op::kStore && !is_partial && IsUpdate(instruction)) updates_.insert(&instruction);
      if (instruction.regions.empty()) continue;
      const bool splits = instruction.op != Op::kBlock && uniformity_.splits[instruction.a];
      for (const Region& inner : instruction.regions) Visit(inner, is_partial || splits);
      bypassed_.erase(instruction.a);
    }
  }

  bool IsUpdate(const Instruction& store) const {
    const Reg offset = store.operands[0];
    if (kernel_.objects[store.a].kind != ObjectKind::kStream || !uniformity_.IsUniform(offset)) return false;
    // Setting the same bits each time is how a bit field becomes a flag.
    const Definition stored = definitions_[store.operands[1]];
    if ((stored.op == Op::kOr || stored.op == Op::kAnd) && uniformity_.IsUniform(store.operands[1]))
      return false;
    std::set<Reg> seen;
    for (Regs pending{store.operands[1]}; !pending.empty();) {
      const Reg value = pending.back();
      pending.pop_back();
      if (!seen.insert(value).second) continue;
      const Definition load = definitions_[value];
      if (load.op == Op::kLoad && load.a == store.a && AreEqual(load.operands[0], offset)) return true;
      pending.insert(pending.end(), sources_[value].begin(), sources_[value].end());
    }
    return false;
  }

  bool AreEqual(Reg a, Reg b) const {
    return a == b || (definitions_.Constant(a) && definitions_.Constant(a) == definitions_.Constant(b));
  }

  const Kernel& kernel_;
  Definitions definitions_;
  Uniformity uniformity_;
  /// By register: those that its value is made from.
  std::vector<Regs> sources_;
  /// The open constructs whose rest some elements skip.
  std::set<Label> bypassed_;
  std::set<const Instruction*> updates_;
};

}  // namespace

void GuardSharedUpdates(Kernel& kernel) {
  const std::set<const Instruction*> updates = UpdateFinder(kernel).Run();
  std::vector<bool> is_update;
  Walk(kernel.body, [&](const Instruction& store) {
    if (store.op == Op::kStore) is_update.push_back(updates.contains(&store));
  });
  std::size_t stores = 0;
  Expand(kernel, [&](Builder& builder, const Instruction& store, Reg& /*replacement*/) {
    if (store.op != Op::kStore || !is_update[stores++]) return false;
    const auto capture =
        std::ranges::find(kernel.captures, kernel.objects[store.a].parameter, &Capture::parameter);
    kernel.sites.push_back(
        {.kind = SiteKind::kMisuse,
         .text = "updated a variable that every other element updates too: a race; declare it in the body, "
                 "give the loop a Reduce for it, or use std::atomic_ref",
         .location = capture != kernel.captures.end() ? capture->location : kernel.location});
    const Reg count = builder.Extent(kDomain, Measure::kSize);
    builder.Do(Op::kCheck, {builder.With(Op::kEq, count, 1), count}, std::ssize(kernel.sites) - 1);
    return false;
  });
}

}  // namespace pbricks::ir
