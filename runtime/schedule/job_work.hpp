#pragma once

#include "runtime/order/work.hpp"
#include "runtime/schedule/route.hpp"

namespace pbricks::runtime {

/// A job as the work of an Operation. It can be queued when its streams and targets all lie on its one device
/// and nothing is left for the host to do but look at the status.
std::unique_ptr<Work> MakeJobWork(Job job, Route route);

}  // namespace pbricks::runtime
