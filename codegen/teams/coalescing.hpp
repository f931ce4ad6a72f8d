#pragma once

#include <map>
#include <vector>

#include "codegen/lower/seats.hpp"

namespace pbricks::codegen {

/// A store of one member of a struct by neighbouring threads fills a small part of each sector that it
/// touches. So each element writes its struct to group memory, and the team copies them out together.
class CoalescedStores {
 public:
  /// Redirects the stores to the parameters `outputs`, whose slots every element writes whole and never
  /// reads. The team must be one row of single elements, with a worker for each.
  CoalescedStores(Program& program, const std::vector<int>& outputs);

  bool Any() const { return !copies_.empty(); }
  /// The team must have met since its last store.
  void CopyOut(ir::Builder& builder) const;

 private:
  Program& program_;
  std::map<std::int64_t, int> copies_;  ///< By the stream's object.
};

}  // namespace pbricks::codegen
