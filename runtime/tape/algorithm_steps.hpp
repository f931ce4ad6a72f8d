#pragma once

#include "pbricks/algorithms/detail/on_tape.hpp"
#include "runtime/tape/recorder.hpp"

namespace pbricks::runtime::tape {

/// Runs a scan or a solve, and records it as a whole. Its helper kernels get `settings` and `selection`.
void RecordAlgorithm(Recorder& recorder, const detail::LinearAlgorithm& algorithm, const Settings& settings,
                     const Selection& selection);

}  // namespace pbricks::runtime::tape
