#pragma once

#include "pbricks/detail/handle.hpp"
#include "runtime/support/counters.hpp"

namespace pbricks::runtime {

/// An Event's object for work that is already done.
detail::Counted* DoneEvent(Counters counters);

}  // namespace pbricks::runtime
