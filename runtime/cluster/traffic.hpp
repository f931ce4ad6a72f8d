#pragma once

#include <optional>
#include <vector>

#include "runtime/cluster/agreement.hpp"
#include "runtime/cluster/merger.hpp"
#include "runtime/cluster/piece.hpp"
#include "runtime/job/footprints.hpp"

namespace pbricks::runtime {

/// What moves between the ranks for one operand of one kernel. A rank works in its piece where it can.
/// Otherwise it borrows the bytes that it reaches into a window of its own, and returns what it wrote.
/// Data that every rank holds whole has owners too, who collect the writes and pass them on to all.
struct Traffic {
  /// Allocates the memory that the kernel will use.
  void Allocate(Counters& counters);
  const Window& Memory() const { return borrows ? borrowed : piece->window; }
  /// True if some of `needed` comes from another rank.
  bool IsRemote(ByteRange needed) const { return !merger && !is_replicated && !Covers(piece->Own(), needed); }

  /// Once `reaches` is known: whether any rank has anything to return.
  bool HasReturns() const;

  void StartFetch(Agreement& agreement, Counters& counters) const;
  /// After the transport's Wait.
  void EndFetch() const;

  /// Does all that may fail on one rank alone. After the ranks have met, Return moves the bytes.
  void PrepareReturn(Counters& counters);
  void Return();

  int parameter = 0;
  detail::Piece* piece = nullptr;
  bool is_replicated = false;
  std::optional<Merger> merger;
  Reach reach;
  Reaches reaches;  ///< By rank.

  bool borrows = false;
  Window borrowed;
  std::vector<HostBlock> returned;  ///< By rank.

 private:
  bool Returns(const Reach& of, int rank) const;
  ByteRange ReturnedBy(int from, int to) const;
  ByteRange WrittenByAny() const;
};

}  // namespace pbricks::runtime
