#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>

#include "codegen/groups/group_faults.hpp"
#include "codegen/lower/seats.hpp"

namespace pbricks::codegen {

/// Lets any worker of a team compute for any seat. It holds what the ways of sharing a loop have in common.
class Crew {
 public:
  /// A worker's part in the trips of a loop: for `seat`, those numbered `lane` modulo `lanes`.
  struct Duty {
    Position seat{};
    ir::Reg lane = ir::kNoReg;
    std::int64_t lanes = 1;
    ir::Reg has_one = ir::kNoReg;  ///< False for a worker that is left over.
  };

  /// After a fault the whole team breaks to `alarm`.
  Crew(Program& program, const Sharing& sharing, ir::Label alarm);

  Program& GetProgram() const { return program_; }
  const Sharing& GetSharing() const { return sharing_; }
  const Seats& GetSeats() const { return seats_; }

  /// Emits the recipes for the worker's own seat. It comes first.
  void Start(ir::Builder& builder, bool can_fault);
  const Position& OwnSeat() const { return own_; }

  /// Runs `code` where `condition` holds, and gives whether it reached its end. `outputs` are registers of
  /// the code that stay visible after it, as zeros if it did not. A fault raises the alarm.
  ir::Reg Attempt(ir::Builder& builder, ir::Reg condition, const ir::Region& code,
                  const ir::Regs& outputs) const;
  /// Those of `wanted` that `code` defines outside its constructs.
  static ir::Regs Outputs(const ir::Region& code, const std::set<ir::Reg>& wanted);
  /// A barrier. With `polls`, the team leaves if the alarm was raised before it.
  void Meet(ir::Builder& builder, bool polls) const;

  /// The owners store the values that the loop's terms take from them. The team must meet before NamesAt.
  void Lend(ir::Builder& builder, const SharedLoop& shared) const;
  /// With `along_trips` neighbouring workers get neighbouring trips, and else neighbouring seats.
  Duty Assign(ir::Builder& builder, Axes axes, bool along_trips, std::int64_t most_lanes) const;
  /// The names under which a copy of the loop's terms computes for `seat`.
  ir::Regs NamesAt(ir::Builder& builder, const SharedLoop& shared, const Position& seat) const;
  /// Adds the names of the inductions in the trip numbered `first * factor + offset`, from an i32 `first`.
  ir::Regs NamesInTrip(ir::Builder& builder, const SharedLoop& shared, ir::Regs names, ir::Reg first,
                       std::int64_t factor, std::int64_t offset) const;
  /// How many of its own element's trips the team can take, as an i32 of at most `most`.
  ir::Reg CountTrips(ir::Builder& builder, const SharedLoop& shared, std::int64_t most) const;

  /// Emits a copy of `code` for each set of names, in lockstep, so that their loads are in flight together.
  static void RunTogether(ir::Builder& builder, std::span<const ir::Instruction> code,
                          std::span<ir::Regs> copies);

  /// Emits the rest of one trip. `carried` starts with the values of the carried parameters, and is updated.
  static void RunRest(ir::Builder& builder, const SharedLoop& shared, ir::Regs& names, ir::Regs& carried);

  /// Group memory that each loop may use while it runs, and how much of it there can be.
  int Workspace(std::int64_t bytes) const;
  std::int64_t MostWorkspace() const { return most_workspace_; }

 private:
  std::set<ir::Reg> InputsOf(const SharedLoop& shared) const;
  void Name(ir::Builder& builder, ir::Reg reg, const Position& seat, ir::Regs& names) const;

  Program& program_;
  ir::Kernel& kernel_;
  const Sharing& sharing_;
  ir::Definitions definitions_;
  Seats seats_;
  GroupLayout layout_;
  ir::Label alarm_;
  std::optional<FaultFlag> flag_;
  Position own_{};
  std::map<ir::Reg, const ir::Instruction*> recipes_;
  std::map<ir::Reg, int> tables_;  ///< For each value that is lent, an object with a slot for each seat.
  int workspace_;
  std::int64_t most_workspace_;
};

/// What `reg` is called under `names`, which are as ir::Clone takes them.
inline ir::Reg Lookup(const ir::Regs& names, ir::Reg reg) {
  return reg < names.size() && names[reg] != ir::kNoReg ? names[reg] : reg;
}

/// Accesses to group memory at an i32 offset plus a constant. They take bools too.
struct GroupSlot {
  int object = 0;
  ir::Reg offset = ir::kNoReg;
  std::int64_t constant = 0;
  std::int64_t alignment = 1;  ///< Of `offset`.

  ir::Reg Load(ir::Builder& builder, ir::Type type) const;
  void Store(ir::Builder& builder, ir::Reg value) const;
};

}  // namespace pbricks::codegen
