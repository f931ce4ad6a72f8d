// The library's side of the calls on a DistributedStream that a tape records.
#include "runtime/order/handles.hpp"
#include "runtime/support/shapes.hpp"
#include "runtime/tape/recorder.hpp"

namespace pbricks::detail {

using runtime::AtBoundary;
using runtime::tape::Data;
using runtime::tape::Recorder;

void FillPiece(Piece* piece, const void* value) {
  if (piece == nullptr || piece->All().Empty()) return;
  AtBoundary([&] {
    Recorder* recorder = Recorder::Current();
    if (recorder == nullptr) return piece->Fill(value);
    recorder->Fill(Data::Borrowing(piece),
                   {static_cast<const std::byte*>(value), static_cast<std::size_t>(piece->type.size)});
  });
}

void CopyPiece(Piece* to, const Piece* from) {
  if (Piece::Of(to).extents != Piece::Of(from).extents || !to->transport.HasSameRanks(from->transport)) {
    throw ArgumentError("cannot copy a stream of shape " + runtime::Spell(from->extents) +
                        " to one of shape " + runtime::Spell(to->extents) +
                        (to->extents == from->extents ? " on other ranks" : ""));
  }
  if (to == from || to->All().Empty()) return;
  AtBoundary([&] {
    Recorder* recorder = Recorder::Current();
    if (recorder == nullptr) return to->CopyFrom(Piece::Of(from));
    recorder->Copy(Data::Borrowing(to), Data::Borrowing(&Piece::Of(from)), false);
  });
}

}  // namespace pbricks::detail
