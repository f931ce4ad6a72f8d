// A launch as a graph. Its nodes are stages: a kernel brick is one, and a pipe or concurrent brick is
// several. Its edges are links: the streams that pipes keep to themselves.
#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "runtime/schedule/route.hpp"

namespace pbricks::detail {
class Piece;
class Transport;
}  // namespace pbricks::detail

namespace pbricks::runtime {

/// One end of a stream between two stages. Its operand has a shape, and memory only while it is in use.
struct Port {
  int parameter = 0;
  int link = 0;  ///< The same number at both ends.
  bool is_output = false;
  /// The stream's memory, if a tape provides it.
  std::shared_ptr<Storage> kept;
};

/// How a stage runs across the ranks of a cluster.
struct Ranks {
  detail::Transport* transport = nullptr;  ///< Null if it does not.
  std::vector<detail::Piece*> pieces;      ///< By parameter, for distributed data.
  int scratch = -1;                        ///< A parameter that each rank writes for itself alone.
};

struct Stage {
  Job job;
  /// The part of the domain to run.
  ir::Box box;
  const Selection* selection = nullptr;
  /// The stage of an AutoBrick, whose route is chosen when its turn comes.
  bool is_auto = false;
  std::vector<Port> ports;
  Route route;
  Ranks ranks;

  /// Of a fused stage: those that it was made of.
  std::vector<Stage> parts;
  /// Of a fused stage: after a fault, the parts must run again to tell whose error comes first.
  bool replays = false;
};

/// Producers come before their consumers.
using Stages = std::vector<Stage>;

/// The stage's end of a link, or null.
inline const Port* FindPort(const Stage& stage, int link) {
  const auto found = std::ranges::find(stage.ports, link, &Port::link);
  return found != stage.ports.end() ? &*found : nullptr;
}

/// By link: the stage that writes it.
inline std::unordered_map<int, std::size_t> FindProducers(const Stages& stages) {
  std::unordered_map<int, std::size_t> producers;
  for (std::size_t index = 0; index < stages.size(); ++index) {
    for (const Port& port : stages[index].ports) {
      if (port.is_output) producers[port.link] = index;
    }
  }
  return producers;
}

}  // namespace pbricks::runtime
