#pragma once

#include "runtime/job/footprints.hpp"
#include "runtime/schedule/route.hpp"

namespace pbricks::runtime {

/// While it lives, a job works on copies of the captured memory that a device could not be given as it is.
class Staging {
 public:
  Staging(Job& job, const ir::Box& box, const Route& route);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  /// Writes to the program's memory the bytes that the job has changed, and no others.
  void Deliver() const;

 private:
  struct Entry {
    int parameter;
    Operand original;
    /// The parts of `copy` that may be written.
    std::vector<Segment> written;
    HostBlock copy;
    /// What `copy` held at first, unless the job replaces all of it.
    HostBlock before;
  };

  void Stage(int parameter, const Reach& reach);
  void Restore();

  Job& job_;
  std::vector<Entry> entries_;
};

}  // namespace pbricks::runtime
