#pragma once

#include <string>
#include <vector>

#include "ir/builder.hpp"

namespace pbricks::ir {

/// In place of an arity: each row has its own length.
inline constexpr int kRagged = -1;

/// What the kernel's accesses to a row mean.
enum class RowUse : std::uint8_t {
  kRead,       ///< They read the targets.
  kIncrement,  ///< They work on slots, which are then added to the targets.
  // These two are for derivatives. Their slots are dropped.
  kScratch,
  kCopy,  ///< The slots start as the targets' values.
};

/// A parameter that reaches its data through a map. Its offsets count from the start of the element's row, as
/// if the row's targets lay side by side, and its size is the length of that row.
struct RowParameter {
  int parameter = 0;
  int map = 0;
  std::int64_t alignment = 1;
  RowUse use = RowUse::kRead;
  /// The bytes that each slot starts with, if there are slots.
  std::string zero;

  auto operator<=>(const RowParameter&) const = default;
};

/// The row parameters of a kernel, and the parameters that ExpandRows appends for them.
struct Rows {
  /// Each map's arrays of 32-bit integers: its entries' indices into the data, where its rows start if it is
  /// ragged, and what `target` gives for each entry.
  enum Array : std::uint8_t { kIndices, kStarts, kNames, kArrays };

  std::vector<int> arities;  ///< By map.
  std::vector<RowParameter> parameters;

  /// These two count from the first appended parameter. Slots are by the place in `parameters`.
  static int ArrayOf(int map, Array array) { return map * kArrays + array; }
  int SlotsOf(int place) const { return static_cast<int>(arities.size()) * kArrays + place; }

  auto operator<=>(const Rows&) const = default;
};

/// The element's first entry, and how many it has.
struct RowExtent {
  Reg begin;
  Reg length;
};

/// `starts` is the object of that array.
RowExtent FindRow(Builder& builder, int arity, int starts);

/// Makes the length of a row a constant where its map has one arity. ExpandRows does that too.
void FixArities(Kernel& kernel, const Rows& rows);

/// Makes an ordinary kernel of one with row parameters. A read becomes a gather through the indices. An
/// increment leaves its own parameter alone, and writes one slot for each entry of the map.
/// If `slots_by_row`, the offsets of slots still count from the element's row, for a pass that goes on from
/// here.
void ExpandRows(Kernel& kernel, const Rows& rows, bool slots_by_row = false);

}  // namespace pbricks::ir
