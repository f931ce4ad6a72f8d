#include "codegen/groups/continuations.hpp"

#include <span>
#include <utility>

#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Region;
using Code = std::span<const Instruction>;

bool Branches(const Region& region, Op op, ir::Label label) {
  return ir::Contains(region,
                      [&](const Instruction& branch) { return branch.op == op && branch.a == label; });
}

class ContinuationFinder {
 public:
  explicit ContinuationFinder(ir::Kernel& kernel)
      : kernel_(kernel), exit_(kernel.NewLabel()), body_(kernel.body) {
    int count = 1;
    ir::Walk(body_, [&](Instruction& barrier) {
      if (barrier.op == Op::kBarrier) barrier = {.op = Op::kNextPhase, .a = count++};
    });
    if (body_.empty() || !ir::IsTerminator(body_.back())) body_.push_back({.op = Op::kNextPhase, .a = count});
    end_ = count;
  }

  std::vector<Region> Run() && {
    Add(UpToBarriers(body_));
    Visit(body_);
    return std::move(found_);
  }

 private:
  /// A construct that is open at a barrier, and the code after it.
  struct Open {
    const Instruction* construct;
    Code rest;
  };

  void Add(Region code) { found_.push_back({{.op = Op::kBlock, .a = exit_, .regions = {std::move(code)}}}); }

  void Visit(const Region& region) {
    for (std::size_t i = 0; i < region.size(); ++i) {
      const Code rest = Code(region).subspan(i + 1);
      if (region[i].op == Op::kNextPhase && region[i].a != end_) Add(Resume(rest));
      open_.push_back({&region[i], rest});
      for (const Region& inner : region[i].regions) Visit(inner);
      open_.pop_back();
    }
  }

  /// Appends a construct, and a terminator if control never passes it. True if it may.
  bool AppendConstruct(Instruction construct, Region& out) const {
    bool passes = false;
    for (const Region& inner : construct.regions) passes = passes || Branches(inner, Op::kBreak, construct.a);
    out.push_back(std::move(construct));
    if (!passes) out.push_back({.op = Op::kBreak, .a = exit_});
    return passes;
  }

  /// A copy without what lies behind a barrier.
  Region UpToBarriers(Code code, Region out = {}) const {
    for (const Instruction& instruction : code) {
      if (instruction.regions.empty()) {
        out.push_back(instruction);
        if (instruction.op != Op::kNextPhase) continue;
        out.push_back({.op = Op::kBreak, .a = exit_});
        break;
      }
      Instruction construct{.op = instruction.op,
                            .a = instruction.a,
                            .results = instruction.results,
                            .operands = instruction.operands,
                            .parameters = instruction.parameters};
      for (const Region& inner : instruction.regions) construct.regions.push_back(UpToBarriers(inner));
      if (!AppendConstruct(std::move(construct), out)) break;
    }
    return out;
  }

  /// Makes the rest of a trip lead into a fresh copy of the loop.
  Region WithLaterTrips(Region trip, const Instruction& loop) {
    if (!Branches(trip, Op::kContinue, loop.a)) return trip;
    const ir::Label next = kernel_.NewLabel();
    ir::Walk(trip, [&](Instruction& branch) {
      if (branch.op != Op::kContinue || branch.a != loop.a) return;
      branch.op = Op::kBreak;
      branch.a = next;
    });
    Instruction block{.op = Op::kBlock, .a = next, .regions = {std::move(trip)}};
    for (const ir::Reg parameter : loop.parameters)
      block.results.push_back(kernel_.NewRegister(kernel_.TypeOf(parameter)));
    ir::Regs renamed;
    Region later = ir::Clone(kernel_, UpToBarriers({&loop, 1}), renamed);
    later[0].operands = block.results;
    if (later.size() == 1) later.push_back({.op = Op::kBreak, .a = loop.a, .operands = later[0].results});
    later.insert(later.begin(), std::move(block));
    return later;
  }

  /// Each open construct becomes a block around what is left of it.
  Region Resume(Code rest) {
    Region code = UpToBarriers(rest);
    for (auto open = open_.rbegin(); open != open_.rend(); ++open) {
      const Instruction& construct = *open->construct;
      if (construct.op == Op::kLoop) code = WithLaterTrips(std::move(code), construct);
      if (!Branches(code, Op::kBreak, construct.a)) continue;
      Region outer;
      outer.push_back(
          {.op = Op::kBlock, .a = construct.a, .results = construct.results, .regions = {std::move(code)}});
      code = UpToBarriers(open->rest, std::move(outer));
    }
    return code;
  }

  ir::Kernel& kernel_;
  ir::Label exit_;
  Region body_;
  int end_ = 0;
  std::vector<Open> open_;
  std::vector<Region> found_;
};

}  // namespace

std::vector<Region> FindContinuations(ir::Kernel& kernel) { return ContinuationFinder(kernel).Run(); }

}  // namespace pbricks::codegen
