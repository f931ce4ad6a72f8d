#pragma once

#include <string_view>

#include "runtime/cluster/traffic.hpp"
#include "runtime/graph/stage.hpp"
#include "runtime/job/outcome.hpp"

namespace pbricks::runtime {

/// The selection for one rank. Where the name leaves a choice of GPUs, the ranks of a node take them in turn.
const Selection& SelectionOfRank(const std::string& provider, int node_rank);

/// One rank's part of one kernel of a launch. Its functions are called in the order declared.
class Step {
 public:
  /// The stage has its operands' sizes, and `traffic` their pieces.
  Step(Stage& stage, std::vector<Traffic> traffic, detail::Transport& transport);

  const Job& GetJob() const { return stage_.job; }
  std::vector<Traffic>& GetTraffic() { return traffic_; }
  /// True if each element touches only its own slot of the parameter.
  bool KeepsToOwnSlot(int parameter) const;

  /// What else, besides shapes, the ranks must have in common to exchange the same messages.
  std::string DescribeMethod() const;

  /// Once the traffic has its memory: gives it to the job, and compiles.
  void Prepare(Counters& counters);

  /// These tell the ranks each other's reaches. Check throws the same ArgumentError on all if they collide.
  void PutReaches(std::string& bytes) const;
  void TakeReaches(std::string_view& bytes);
  void Check() const;

  /// Runs the interior while the halos travel, and then the edges. Gives the outcome of all ranks.
  Outcome Run(Agreement& agreement, Counters& counters);

 private:
  Reaches FindReaches(const ir::Box& box) const;
  void CheckSize(const Traffic& traffic) const;
  ir::Box FindInterior() const;
  Outcome RunBox(const ir::Box& box, Agreement& agreement, Counters& counters);
  [[noreturn]] void Refuse(const Traffic& traffic, const std::string& reason) const;

  Stage& stage_;
  std::vector<Traffic> traffic_;
  detail::Transport& transport_;
  const Selection& selection_;
  const bool has_ir_;
  const int axis_;
  const std::int64_t group_rows_;
  ir::Box box_;
  ir::Box interior_;
};

}  // namespace pbricks::runtime
