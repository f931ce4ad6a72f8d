#pragma once

#include "pbricks/detail/launch.hpp"

namespace pbricks {

/// A launch that may still be running. It may be copied or dropped.
class Event {
 public:
  /// An event that is done and reports nothing.
  Event() = default;
  explicit Event(detail::Handle launch) : launch_(std::move(launch)) {}

  /// Blocks until the launch is done. Throws its error, or that of an earlier launch whose results
  /// it used and which nobody waited for.
  Report Wait() const {
    Report report;
    if (launch_.Get() != nullptr) detail::WaitForEvent(launch_.Get(), detail::kAbiVersion, report);
    return report;
  }

  /// True once Wait would not block.
  bool IsDone() const { return launch_.Get() == nullptr || detail::IsEventDone(launch_.Get()); }

 private:
  detail::Handle launch_;
};

}  // namespace pbricks
