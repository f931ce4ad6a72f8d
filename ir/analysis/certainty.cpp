// Reads the body from the top, entering blocks and the first trips of loops, and passing over branches, until
// something may take an element past what follows: an early exit, or a fault that the program itself asked
// for. A failed bounds check does not count, since no program relies on one to guard a pointer. The exception
// is a constant index, beyond which the launch would find no pointer at all.
#include "ir/analysis/certainty.hpp"

#include <set>

#include "ir/definitions.hpp"

namespace pbricks::ir {
namespace {

class CertaintyFinder {
 public:
  explicit CertaintyFinder(const Kernel& kernel) : kernel_(kernel), definitions_(kernel) {}

  std::vector<const Instruction*> Run() && {
    Visit(kernel_.body);
    return std::move(certain_);
  }

 private:
  void Visit(const Region& region) {
    for (const Instruction& instruction : region) {
      if (instruction.op == Op::kBlock || instruction.op == Op::kLoop) {
        Visit(instruction.regions[0]);
        bypassed_.erase(instruction.a);
      } else {
        if (bypassed_.empty() && !may_have_stopped_) certain_.push_back(&instruction);
        Pass(instruction);
      }
    }
  }

  /// Notes where control may go from an instruction other than to the next.
  void Pass(const Instruction& instruction) {
    if (IsBranch(instruction)) bypassed_.insert(instruction.a);
    if (CanFault(instruction)) {
      const SiteKind kind = kernel_.sites[instruction.a].kind;
      const bool is_stray_index = IsBoundsCheck(kind) || kind == SiteKind::kIntOverflow ||
                                  kind == SiteKind::kRank || kind == SiteKind::kMisuse;
      may_have_stopped_ |= !is_stray_index || (kind == SiteKind::kContainer &&
                                               definitions_.Constant(instruction.operands.back()));
    }
    if (instruction.regions.empty()) return;
    for (const Region& inner : instruction.regions) {
      for (const Instruction& nested : inner) Pass(nested);
    }
    bypassed_.erase(instruction.a);
  }

  const Kernel& kernel_;
  Definitions definitions_;
  std::vector<const Instruction*> certain_;
  /// The open constructs whose rest some element may skip.
  std::set<Label> bypassed_;
  bool may_have_stopped_ = false;
};

}  // namespace

std::vector<const Instruction*> FindCertainInstructions(const Kernel& kernel) {
  return CertaintyFinder(kernel).Run();
}

}  // namespace pbricks::ir
