// Meshes across ranks.
#pragma once

#include "pbricks/meshes/via.hpp"
#include "runtime/cluster/agreement.hpp"
#include "runtime/cluster/piece.hpp"
#include "runtime/graph/stage.hpp"
#include "runtime/mesh/handle.hpp"

namespace pbricks::runtime {

/// What one rank of a DistributedMap has in common with the others. An entry is *shared* unless this rank
/// owns its target and no other rank names that. A kernel works on local data: the rank's own targets, and
/// then one value for each shared entry, by rising target and so by owner.
struct Halos {
  std::shared_ptr<detail::Transport> transport;
  /// The same on all ranks, and most likely not for another map.
  std::uint64_t fingerprint = 0;
  std::int64_t own_targets = 0;
  /// By rank, and one more: where the shared entries whose targets it owns begin.
  std::vector<std::int64_t> entries_of;
  /// By rank: the own target of each of its shared entries that names one.
  std::vector<std::vector<int>> named_by;
};

/// Collective. A bad index is an ArgumentError on all ranks.
std::unique_ptr<MapHandle> DistributeMap(const detail::Piece& indices, std::int64_t targets);

/// What moves for one operand that goes through a DistributedMap to a DistributedStream.
class HaloExchange {
 public:
  /// Gives the operand its local data, as it is now. It does all that may fail on one rank alone.
  HaloExchange(Stage& stage, int parameter, const Halos& halos, detail::Piece& piece, Counters& counters);

  bool Increments() const { return stage.job.operands[parameter].IsWritable(); }
  std::string Describe() const { return stage.job.Describe(parameter); }

  /// Both are collective. Fetch brings the values of the shared entries, for data that is read.
  void Fetch();
  /// For an increment: sends the shared slots to their owners, and updates the piece.
  void Return(Agreement& agreement, Counters& counters);

  const Stage& stage;
  const int parameter;
  detail::Piece& piece;

 private:
  /// The local data of the shared entries whose targets `rank` owns.
  std::span<std::byte> SharedWith(int rank) const;

  const Halos& halos_;
  std::shared_ptr<Storage> local_;
  std::byte* values_ = nullptr;
  std::vector<HostBlock> theirs_;  ///< By rank: a value for each of Halos::named_by.
};

}  // namespace pbricks::runtime
