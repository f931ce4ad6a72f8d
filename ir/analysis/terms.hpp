#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "ir/analysis/affine.hpp"
#include "ir/analysis/counters.hpp"

namespace pbricks::ir {

/// A counted loop in two parts: its terms, which the trips can compute in any order, and the rest, which
/// takes them in order. Both hold copies of the loop's instructions, under their own names.
struct LoopTerms {
  /// An access of the terms to a stream.
  struct Access {
    Reg offset = kNoReg;
    int width = 0;
    std::int64_t stride = 0;  ///< Bytes from one trip to the next; 0 unless that is a constant.
    std::int64_t pace = 0;    ///< The same, but for the leaps from one long row to the next.
    bool aligned = false;     ///< The first trip's offset is a multiple of 16.
  };

  /// How a carried parameter takes in its terms.
  struct Join {
    enum class Kind : std::uint8_t {
      kCombined,   ///< By `combiner`. A floating kMin or kMax is then fmin or fmax.
      kSelected,   ///< It takes a term that passes `test` against it, and so keeps the first of equal ones.
      kCompanion,  ///< It takes a term of its own whenever the parameter at the place `leader` does.
    };
    Kind kind = Kind::kCombined;
    Combiner combiner = Combiner::kAdd;
    Reg test = kNoReg;
    std::size_t leader = 0;
  };

  Counter counter;
  std::vector<Induction> inductions;  ///< The counter is one.
  std::vector<std::size_t> carried;   ///< The other parameters.
  Region terms;                       ///< With all the loop's checks, those that need no load first.
  Region rest;
  /// The results of the terms that the rest needs, but for those that it computes again.
  Regs staged;
  std::vector<Access> accesses;
  /// By place in `carried`, if the rest does nothing else than to join one term to each.
  std::optional<std::vector<Join>> joins;
};

/// Nothing unless the loop is regular, has terms worth computing apart, and faults only in them.
/// An instruction that `may_be_term` refuses goes to the rest. No two streams may share memory.
std::optional<LoopTerms> FindTerms(const Kernel& kernel, const Instruction& loop, AffineForms& forms,
                                   const std::function<bool(const Instruction&)>& may_be_term);

/// The registers that are operands in the code, at any depth.
std::set<Reg> FindUsed(std::span<const Instruction> code);

/// The registers that the code uses but does not define.
std::set<Reg> FindInputs(std::span<const Instruction> code);

/// The instructions of `code` that it takes to compute `wanted`.
Region Slice(const Region& code, std::set<Reg> wanted);

}  // namespace pbricks::ir
