#pragma once

#include <memory>
#include <span>

#include "runtime/host/races.hpp"
#include "runtime/job/outcome.hpp"

namespace pbricks::runtime {

/// One thread's view of a job's arguments, with running values of its own for the reductions.
class NativeFrame {
 public:
  /// `memory` has byte 0 of each operand's whole shape.
  NativeFrame(const Job& job, std::span<std::byte* const> memory);

  /// For detail::Context::bindings.
  detail::Binding* Bindings() { return bindings_.data() - detail::kDomain; }

  /// Moves the reductions' values to `outcome`, and starts them afresh.
  void Drain(Outcome& outcome);

 private:
  void Reset();

  const Job& job_;
  std::vector<detail::Binding> bindings_;
  std::vector<HostBlock> accumulators_;
};

/// Runs the host compiler's code: in order on this thread, or on all cores.
class NativeRunner {
 public:
  enum class Order : std::uint8_t {
    kAny,
    kSequential,
    kChecked,  ///< Sequential, and looking for races if the options say so.
  };

  NativeRunner(const Job& job, std::span<std::byte* const> memory, Order order);

  void Run(const ir::Box& box, Outcome& outcome) const;

 private:
  /// What one thread needs.
  struct Worker;

  /// A unit is a group, or an element if there are none. `begin` and `end` count within `units`.
  /// It gives up soon after `is_moot` says so.
  template <class IsMoot>
  void RunBlock(Worker& worker, const ir::Box& units, std::int64_t begin, std::int64_t end, Outcome& outcome,
                const IsMoot& is_moot) const;
  void RunUnits(Worker& worker, const ir::Box& units, std::int64_t begin, std::int64_t end,
                Outcome& outcome) const;
  void RunRange(NativeFrame& frame, std::int64_t begin, std::int64_t end, Outcome& outcome) const;
  void RunOnAllCores(const ir::Box& units, Outcome& outcome) const;

  const Job& job_;
  std::span<std::byte* const> memory_;
  bool in_order_;
  std::unique_ptr<detail::RaceDetector> races_;
};

}  // namespace pbricks::runtime
