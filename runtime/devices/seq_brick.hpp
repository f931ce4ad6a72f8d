#pragma once

#include "runtime/devices/selection.hpp"

namespace pbricks::runtime {

/// Where a SeqBrick runs. Its address tells it from the provider "seq", which a brick of compiled code may
/// ask for.
inline const Selection& SeqBrickSelection() {
  static const auto* const kSelection = new Selection("seq");
  return *kSelection;
}

}  // namespace pbricks::runtime
