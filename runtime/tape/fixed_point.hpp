#pragma once

#include "pbricks/gradients/interface.hpp"

namespace pbricks::runtime::tape {

/// The library's side of FixedPoint. See detail::IterateToFixedPoint.
int Iterate(const detail::StreamRef* iterates, detail::Callback advance, double tolerance, int most);

}  // namespace pbricks::runtime::tape
