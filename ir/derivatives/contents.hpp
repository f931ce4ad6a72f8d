// Where the bits of active numbers go, in registers of any type and in memory.
#pragma once

#include <array>
#include <set>

#include "ir/definitions.hpp"
#include "ir/derivatives/derivative.hpp"

namespace pbricks::ir::derivatives {

/// What 32 bits may hold.
enum class Word : std::uint8_t {
  kZero,
  kPassive,
  kSingle,  ///< An active float.
  kDoubleLow,
  kDoubleHigh,
  kMangled,  ///< Something computed from the bits of an active number.
};

/// The low and high word of a register.
using Content = std::array<Word, 2>;

constexpr bool IsActive(Word word) { return word > Word::kPassive; }
constexpr bool IsActive(Content content) { return IsActive(content[0]) || IsActive(content[1]); }

struct Contents {
  std::vector<Content> registers;
  /// By object: it holds or receives an active number.
  std::vector<bool> objects;
  /// By parameter: the active numbers of what the kernel leaves there. Empty if it only reads.
  std::vector<Numbers> results;

  bool IsActive(Reg reg) const { return reg < registers.size() && derivatives::IsActive(registers[reg]); }
};

/// The kernel's outputs must be localised. The registers in `detached` count as passive.
/// Throws NoDerivative where an active number is lost.
Contents FindContents(const Kernel& kernel, const std::vector<Role>& roles,
                      const std::set<Reg>& detached = {});

/// A word of an integer result that is a word of an operand, but for its sign bit.
struct Move {
  enum class Sign : std::uint8_t { kKept, kFlipped, kCleared, kSet };
  Reg from = kNoReg;  ///< kNoReg for zeros.
  int half = 0;
  Sign sign = Sign::kKept;
};
std::optional<Move> FindMove(const Kernel& kernel, const Definitions& definitions,
                             const std::vector<Content>& registers, const Instruction& instruction, int half);

}  // namespace pbricks::ir::derivatives
