// GetResults and Launch of an AutoBrick, PipeBrick or ConcurrentBrick.
#pragma once

#include "pbricks/detail/launch.hpp"
#include "runtime/order/operation.hpp"

namespace pbricks::runtime {

void RunComposed(const detail::BrickInfo& brick, const detail::Argument* arguments, Report& report);

std::shared_ptr<Operation> LaunchComposed(const detail::BrickInfo& brick, const detail::Argument* arguments);

}  // namespace pbricks::runtime
