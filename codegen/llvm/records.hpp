#pragma once

#include <map>
#include <vector>

#include "codegen/llvm/lanes.hpp"

namespace pbricks::codegen {

/// Loads, or stores, of one width at constant distances from each other: the members of a struct, the
/// components of `q[4 * i + k]`, or several trips along a row.
struct Record {
  int width = 0;
  /// By their distance from the lowest, in units of `width`. Only loads may leave gaps.
  std::map<int, const ir::Instruction*> fields;
  /// Where all can be made at once: the first load, or the last store.
  const ir::Instruction* leader = nullptr;

  int Length() const { return fields.rbegin()->first + 1; }
};

/// The records among the accesses that would otherwise each be a gather or a scatter.
std::vector<Record> FindRecords(const Lanes& lanes);

}  // namespace pbricks::codegen
