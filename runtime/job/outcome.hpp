#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "codegen/dispatch.hpp"
#include "runtime/job/job.hpp"
#include "runtime/job/prints.hpp"

namespace pbricks::runtime {

/// What running part of a domain gives besides its outputs: a fault, the values of reductions, and
/// printed text. Parts are merged in the order of their elements, so the result repeats exactly.
class Outcome {
 public:
  static constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

  bool HasFault() const { return fault_index_ != kNever; }
  /// The lowest element's is kept.
  void AddFault(std::int64_t index, std::string message);

  /// Joins a value of a reduction.
  void AddValue(const Job& job, int parameter, ir::Combiner combiner, const void* value);
  /// For a reduction that might see several operators: the first element to use this one, or kNever.
  void AddUse(int parameter, ir::Combiner combiner, std::int64_t index);

  /// These three take what one dispatch of JIT code left. AddPartials overwrites `records`.
  void AddStatus(const Job& job, const codegen::Status& status, const codegen::Dispatch& dispatch);
  void AddPartials(const Job& job, const codegen::Program& program, std::byte* records, std::int64_t teams);
  void AddPrints(const Job& job, const std::uint64_t* words);

  void Merge(const Job& job, const Outcome& later);

  /// For another process: the fault and the reductions, without the printed text.
  std::string Encode() const;
  static Outcome Decode(std::string_view bytes);

  /// Prints, then throws the KernelError if there is one.
  void Check(const Job& job);
  /// Joins in what the reductions' targets held, but leaves them as they are. An operator may throw.
  void JoinTargets(const Job& job, Counters& counters);
  /// Check and JoinTargets, then updates the targets.
  void Conclude(const Job& job, Counters& counters);

 private:
  struct Running {
    int parameter;
    ir::Combiner combiner;
    std::optional<std::int64_t> first_use;
    /// Values are joined in a balanced tree, as a binary counter carries, so that a floating sum never adds a
    /// small term to a large total. This has one subtotal for each set bit of `count`, the earliest first.
    std::string value;
    std::int64_t count = 0;

    void JoinLastTwo(const Job& job);
    void JoinAll(const Job& job);
  };

  Running& Find(int parameter, ir::Combiner combiner);
  void FindMixedOperators(const Job& job);

  std::int64_t fault_index_ = kNever;
  std::string fault_;
  std::vector<Running> reductions_;
  bool joined_ = false;
  Prints printed_;
};

}  // namespace pbricks::runtime
