#pragma once

#include <oneapi/tbb/enumerable_thread_specific.h>

#include <span>
#include <thread>
#include <vector>

#include "codegen/program.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// Gives each thread of a dispatch its own copy of the streams that the kernel only updates with one atomic,
/// so that no update takes a lock. The thread that makes this uses the streams themselves, unless the
/// program's other threads may be updating one.
class ThreadTables {
 public:
  /// The tallies whose updates by so many elements outweigh a copy for each thread.
  static std::vector<codegen::Tally> Choose(const Job& job, const codegen::Program& program,
                                            std::int64_t elements, int threads);

  /// `arguments` are the program's, with the streams themselves.
  ThreadTables(const Job& job, const codegen::Program& program, std::vector<codegen::Tally> tallies,
               std::span<const std::uint64_t> arguments);

  /// The arguments for the calling thread.
  const std::uint64_t* Arguments();

  /// Joins the copies into the streams, on all cores. `memory` has byte 0 of each operand.
  void Merge(std::span<std::byte* const> memory);

 private:
  struct Copies {
    std::vector<HostBlock> tables;
    std::vector<std::uint64_t> arguments;
  };

  const Job& job_;
  const codegen::Program& program_;
  std::vector<codegen::Tally> tallies_;
  std::span<const std::uint64_t> arguments_;
  std::thread::id owner_ = std::this_thread::get_id();
  tbb::enumerable_thread_specific<Copies> copies_;
};

}  // namespace pbricks::runtime
