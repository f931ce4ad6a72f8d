#pragma once

#include "pbricks/gradients/interface.hpp"

namespace pbricks::runtime::tape {

/// The library's side of CheckGradient. See detail::MoveAlongProbe.
double Probe(const detail::StreamRef& to, const detail::StreamRef& origin, const detail::StreamRef& gradient,
             int number, int steps);

}  // namespace pbricks::runtime::tape
