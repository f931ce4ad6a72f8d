#pragma once

#include "runtime/tape/derived.hpp"
#include "runtime/tape/step.hpp"

namespace pbricks::runtime::tape {

/// The versions behind one parameter.
struct Versions {
  VersionId read = kNoVersion;  ///< Of written data too, unless none of its old bytes matter.
  VersionId written = kNoVersion;
};

/// The stage is detached and has no memory. `casts` holds what the versions tell.
std::unique_ptr<Step> MakeLaunchStep(Stage stage, std::vector<Versions> versions, Casts casts);

}  // namespace pbricks::runtime::tape
