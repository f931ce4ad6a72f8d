// The library's side of WithDerivative.
#pragma once

#include "pbricks/gradients/interface.hpp"

namespace pbricks::runtime::tape {

void RunCustom(const detail::CustomDerivative& custom);

}  // namespace pbricks::runtime::tape
