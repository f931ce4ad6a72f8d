// Which element's slot an access to an input or output stream lies in.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "ir/analysis/affine.hpp"

namespace pbricks::ir {

/// A neighbour: the register that holds its position on each axis, or kNoReg where that is 0.
using Place = std::array<Reg, 3>;
inline constexpr Place kOwnPlace{kNoReg, kNoReg, kNoReg};

struct Slot {
  Place place = kOwnPlace;
  std::int64_t offset = 0;  ///< Within the element.
  /// How many neighbours one element may mean by `place`: more than one in a loop.
  double positions = 1;
};

/// It holds copies, so it survives a rebuilding of the body.
class SlotFinder {
 public:
  /// With `domain`, the kernel may have its lengths as constants.
  explicit SlotFinder(const Kernel& kernel, const std::optional<Extents>& domain = std::nullopt);

  /// Nothing unless the access is at a constant offset in the element's own slot or a neighbour's.
  std::optional<Slot> Find(const Instruction& access);

 private:
  void NoteNeighbors(const Region& region, const Ranges& ranges, bool in_loop);
  bool Match(const Affine& flat, std::int64_t factor, int axis, Slot& slot);
  bool MatchStrides(const Affine& flat, std::int64_t size, Slot& slot);

  const Kernel& kernel_;
  const std::optional<Extents> domain_;
  AffineForms forms_;
  std::map<Reg, std::int64_t> lengths_;  ///< The axis of each length of the domain.
  std::map<Reg, double> positions_;      ///< By `neighbor`.
};

/// What an `index`, `position` or `neighbor` would give the element at `place`; kNoReg for any other.
Reg SeenFrom(Builder& builder, const Place& place, const Instruction& instruction);

}  // namespace pbricks::ir
