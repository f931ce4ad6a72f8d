#pragma once

#include <functional>
#include <optional>

#include "codegen/lower/reductions.hpp"
#include "codegen/program.hpp"
#include "codegen/schedule/positions.hpp"

namespace pbricks::codegen {

/// Runs passes, which work on a kernel's body, on another region of that kernel.
void OnRegion(ir::Kernel& kernel, ir::Region& region, const std::function<void()>& passes);

/// Makes each check that fails, and each fault, do what `leave` emits, which ends in a terminator.
void ReplaceFaults(ir::Kernel& kernel, ir::Region& region, const std::function<void(ir::Builder&)>& leave);

/// What a walk knows of the place where it puts a version.
struct Placement {
  /// Emits the element's flat index.
  std::function<ir::Reg(ir::Builder&)> index;
  /// As an ir::Expander, for the instructions that only the walk can lower. A break to the label gives
  /// the element up.
  std::function<bool(ir::Builder&, const ir::Instruction&, ir::Reg& replacement, ir::Label)> lower;
  /// Emits what an element does as soon as it faults, if anything.
  std::function<void(ir::Builder&)> on_fault;
  /// Where an element that is given up goes, if not simply past its code.
  std::optional<ir::Label> abandon;
  /// The values of the registers that the version uses but does not define, as ir::Clone takes them.
  ir::Regs renamed;
};

/// Places versions of an element's code in the code that walks the domain.
class Elements {
 public:
  /// Lays out the reductions of the program's kernel, whose body must still be the element's.
  explicit Elements(Program& program) : program_(program), reductions_(program) {}

  /// Emits a copy of `version` with its checks, reductions and prints lowered.
  void Place(ir::Builder& builder, const ir::Region& version, Placement placement);
  /// The same for a version that takes its place from `position` or `groupposition`.
  void Place(ir::Builder& builder, const ir::Region& version, const Position& position);

  /// The domain's length on an axis of the walk.
  ir::Reg Length(ir::Builder& builder, int axis) const;
  /// False for a padded schedule, unless the dispatch covers the whole domain.
  ir::Reg SuitsInterior(ir::Builder& builder) const;
  ir::Reg FlatIndex(ir::Builder& builder, const Position& position) const;

  const Reductions& GetReductions() const { return reductions_; }

 private:
  Program& program_;
  Reductions reductions_;
};

}  // namespace pbricks::codegen
