// The library's side of ClusterBrick.
#pragma once

#include <functional>

#include "pbricks/cluster/detail/interface.hpp"
#include "runtime/graph/brick.hpp"
#include "runtime/graph/stage.hpp"
#include "runtime/support/counters.hpp"

namespace pbricks::runtime {

/// Collective. An error on any rank, one from `describe` too, is thrown on all.
Counters RunAcrossRanks(detail::Transport& transport, const std::function<Brick()>& describe,
                        const detail::Argument* arguments);

/// The same for a stage that is bound, and has its ranks.
Counters RunAcrossRanks(Stage stage);

/// Runs a kernel brick on this rank's pieces, as data of their own.
Counters RunOnPieces(detail::Transport& transport, const Brick& brick, const detail::Argument* arguments);

}  // namespace pbricks::runtime
