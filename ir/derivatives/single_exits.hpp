#pragma once

#include <set>
#include <span>

#include "ir/builder.hpp"

namespace pbricks::ir::derivatives {

/// Makes control leave every region at its end, so that the regions can be walked backwards. No block or
/// `fault` remains, and each side of an `if` ends in its own `break`. A loop's region ends in a `break` with
/// a Trip's values, so the kernel is no longer valid. Gives the constants that stand for a value which
/// nothing uses on that path.
std::set<Reg> MakeSingleExits(Kernel& kernel);

/// What a trip of such a loop gives.
struct Trip {
  Trip(const Instruction& loop, const Regs& values)
      : again(values[0]),
        next(values.begin() + 1, values.begin() + 1 + std::ssize(loop.parameters)),
        results(values.begin() + 1 + std::ssize(loop.parameters), values.end()) {}
  explicit Trip(const Instruction& loop) : Trip(loop, loop.regions[0].back().operands) {}

  Reg again;
  Regs next;     ///< The parameters, if there is another trip.
  Regs results;  ///< If there is none.
};

/// A region without its last `break`.
inline std::span<const Instruction> BodyOf(const Region& region) {
  return std::span(region).first(region.size() - 1);
}

}  // namespace pbricks::ir::derivatives
