#pragma once

#include "runtime/captures/bind.hpp"
#include "runtime/graph/stage.hpp"

namespace pbricks::runtime {

/// BindCaptures for any job, also one over a mesh.
void BindJobCaptures(Job& job, const Circumstances& launch, Counters& counters);

void BindAllCaptures(Stages& stages, Counters& counters);

}  // namespace pbricks::runtime
