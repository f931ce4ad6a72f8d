// A brick of any kind as a list of jobs, joined by the streams that pipes keep to themselves.
#pragma once

#include <vector>

#include "runtime/route.hpp"

namespace pbricks::runtime {

/// One end of a stream between two stages. Its operand has a shape, and memory only while it is in use.
struct Port {
  int parameter = 0;
  int link = 0;  ///< The same number at both ends.
  bool is_output = false;
};

struct Stage {
  Job job;
  const Selection* selection = nullptr;
  /// The stage of an AutoBrick, whose route is chosen when its turn comes.
  bool is_auto = false;
  std::vector<Port> ports;
  Route route;

  /// Of a fused stage: those that it was made of.
  std::vector<Stage> parts;
  /// Of a fused stage: after a fault, the parts must run again to tell whose error comes first.
  bool replays = false;
};

/// Producers come before their consumers.
using Stages = std::vector<Stage>;

/// Where a kernel brick asks to run.
const Selection& SelectionOf(const detail::BrickInfo& brick);

/// One stage for each kernel brick, in the order written. Throws ArgumentError, and touches no data.
Stages BindStages(const detail::BrickInfo& brick, const detail::Argument* arguments);

/// The stage's end of a link, or null.
const Port* FindPort(const Stage& stage, int link);

/// True if `reader` shares bytes with data that the job writes.
bool Overwrites(const Job& job, const Operand& reader);

}  // namespace pbricks::runtime
