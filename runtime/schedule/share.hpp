#pragma once

#include <memory>

#include "runtime/devices/selection.hpp"
#include "runtime/host/native.hpp"
#include "runtime/jit/variants.hpp"
#include "runtime/job/footprints.hpp"
#include "runtime/job/outcome.hpp"
#include "runtime/job/pieces.hpp"
#include "runtime/job/progress.hpp"
#include "runtime/schedule/route.hpp"

namespace pbricks::runtime {

/// The part of a job that one place runs. Making one brings its data there and changes no value, so
/// the job can still go elsewhere. When all shares are made, all are committed, and then run.
class Share {
 public:
  Share() = default;
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;
  virtual ~Share() = default;

  /// True if it updates the reductions' targets itself, and leaves no values in the outcome.
  virtual bool Joins() const { return false; }
  /// Notes in each storage where its written bytes will be.
  virtual void Commit() = 0;
  virtual void Run(Progress& progress, Outcome& outcome, Counters& counters) = 0;
};

/// A box of a job and the bytes that it uses.
struct Portion {
  ir::Box box;
  Reaches reaches;
  /// False if the reaches are only the bounds of WholeReaches.
  bool is_tight = false;
  /// It is all of a launch, and a device should join its reductions into their targets if it can.
  bool joins = false;
};

/// On the host. `choice` is for Tier::kJit only.
std::unique_ptr<Share> MakeHostShare(const Job& job, const Portion& portion, const Route& route,
                                     const Choice& choice, Counters& counters);

/// Throws DriverError, which is OutOfMemory if the data cannot be cut to fit.
std::unique_ptr<Share> MakeDeviceShare(const Job& job, const Portion& portion, Accelerator& device,
                                       const Choice& choice, Counters& counters);

/// The first two steps of a share on the host. The first gives byte 0 of each operand's whole shape.
std::vector<std::byte*> FetchToHost(const Job& job, const Reaches& reaches, Counters& counters);
void MarkWrittenOnHost(const Job& job, const Reaches& reaches);

/// For a route of native code.
NativeRunner::Order OrderOf(const Route& route);

}  // namespace pbricks::runtime
