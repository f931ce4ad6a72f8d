#pragma once

#include <span>

#include "runtime/jit/tuner.hpp"
#include "runtime/job/outcome.hpp"

namespace pbricks::runtime {

/// Runs JIT code on the host's cores.
class CpuRunner {
 public:
  /// `memory` has byte 0 of each operand's whole shape. If `is_alone`, no other runner has the job while
  /// this runs, so its atomics may do without locks.
  CpuRunner(const Job& job, const Code& code, std::span<std::byte* const> memory, bool is_alone = false);

  void Run(const ir::Box& box, Outcome& outcome) const;

 private:
  void RunDispatch(codegen::Dispatch dispatch, Outcome& outcome) const;

  const Job& job_;
  const Code& code_;
  std::span<std::byte* const> memory_;
  bool is_alone_;
  HostBlock tables_;
};

}  // namespace pbricks::runtime
