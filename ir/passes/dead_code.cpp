#include "ir/passes/dead_code.hpp"

#include <algorithm>

#include "ir/definitions.hpp"

namespace pbricks::ir {
namespace {

/// A graph of "needs": its nodes are the registers, then the labels.
class Sweeper {
 public:
  explicit Sweeper(Kernel& kernel)
      : kernel_(kernel),
        needs_(kernel.registers.size() + kernel.labels),
        live_(needs_.size()),
        constructs_(kernel.labels) {}

  void Run() {
    Connect(kernel_.body);
    while (!pending_.empty()) {
      const Node node = pending_.back();
      pending_.pop_back();
      if (live_[node]) continue;
      live_[node] = true;
      pending_.insert(pending_.end(), needs_[node].begin(), needs_[node].end());
    }
    Sweep(kernel_.body);
  }

 private:
  using Node = std::uint32_t;
  struct Interface {
    std::vector<Reg> results;
    std::vector<Reg> parameters;
  };

  Node NodeOf(Label label) const { return static_cast<Node>(kernel_.registers.size() + label); }
  const std::vector<Reg>& Receivers(const Instruction& branch) const {
    return branch.op == Op::kBreak ? constructs_[branch.a].results : constructs_[branch.a].parameters;
  }
  static bool MustRun(const Instruction& instruction) {
    const Effect effect = Info(instruction.op).effect;
    return effect != Effect::kPure && effect != Effect::kRead;
  }

  void Connect(const Region& region) {
    for (const Instruction& instruction : region) {
      if (!instruction.regions.empty()) {
        ConnectConstruct(instruction);
      } else if (IsBranch(instruction)) {
        Pass(instruction.operands, Receivers(instruction));
        // If the target stays, so do the constructs that decide whether this branch is taken.
        if (open_.back() != instruction.a) needs_[NodeOf(instruction.a)].push_back(NodeOf(open_.back()));
      } else if (MustRun(instruction)) {
        pending_.insert(pending_.end(), instruction.operands.begin(), instruction.operands.end());
        if (!open_.empty()) pending_.push_back(NodeOf(open_.back()));
      } else {
        needs_[instruction.Result()] = instruction.operands;
      }
    }
  }

  void ConnectConstruct(const Instruction& construct) {
    const Node node = NodeOf(construct.a);
    constructs_[construct.a] = {construct.results, construct.parameters};
    for (const Reg result : construct.results) needs_[result].push_back(node);
    if (!open_.empty()) needs_[node].push_back(NodeOf(open_.back()));
    if (construct.op == Op::kIf) needs_[node].push_back(construct.operands[0]);
    if (construct.op == Op::kLoop) {
      pending_.push_back(node);
      Pass(construct.operands, construct.parameters);
    }
    open_.push_back(construct.a);
    for (const Region& inner : construct.regions) Connect(inner);
    open_.pop_back();
  }

  void Pass(const std::vector<Reg>& values, const std::vector<Reg>& receivers) {
    for (std::size_t i = 0; i < values.size(); ++i) needs_[receivers[i]].push_back(values[i]);
  }

  void KeepLive(std::vector<Reg>& values, const std::vector<Reg>& receivers) const {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (live_[receivers[i]]) values[kept++] = values[i];
    }
    values.resize(kept);
  }

  void Sweep(Region& region) const {
    std::erase_if(region, [this](const Instruction& instruction) {
      if (!instruction.regions.empty()) return !live_[NodeOf(instruction.a)];
      return !MustRun(instruction) && !live_[instruction.Result()];
    });
    for (Instruction& instruction : region) {
      if (IsBranch(instruction)) KeepLive(instruction.operands, Receivers(instruction));
      if (instruction.regions.empty()) continue;
      const Interface& original = constructs_[instruction.a];
      KeepLive(instruction.results, original.results);
      KeepLive(instruction.parameters, original.parameters);
      if (instruction.op == Op::kLoop) KeepLive(instruction.operands, original.parameters);
      for (Region& inner : instruction.regions) Sweep(inner);
    }
  }

  Kernel& kernel_;
  std::vector<std::vector<Node>> needs_;
  std::vector<bool> live_;
  std::vector<Interface> constructs_;
  std::vector<Node> pending_;
  std::vector<Label> open_;
};

}  // namespace

void RemoveDeadCode(Kernel& kernel) { Sweeper(kernel).Run(); }

}  // namespace pbricks::ir
