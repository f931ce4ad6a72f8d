#pragma once

#include "runtime/graph/brick.hpp"
#include "runtime/graph/stage.hpp"

namespace pbricks::runtime {

/// One stage for each kernel brick, in the order written. Throws ArgumentError, and touches no data.
Stages Bind(const Brick& brick, const detail::Argument* arguments);

/// The stage of a job over its whole domain. With `is_auto` it may also run on the host, as an AutoBrick's.
Stage MakeStage(Job job, const Selection& selection, bool is_auto = false);

}  // namespace pbricks::runtime
