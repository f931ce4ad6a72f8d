#pragma once

#include "runtime/tape/recorder.hpp"

namespace pbricks::runtime::tape {

/// Adds a step for each stage, or throws a GradientError and changes nothing.
std::unique_ptr<Recorded> RecordLaunch(Recorder& recorder, Stages& stages);

}  // namespace pbricks::runtime::tape
