#include "runtime/cluster/traffic.hpp"

namespace pbricks::runtime {

bool Traffic::Returns(const Reach& of, int rank) const {
  return !of.written.Empty() && (is_replicated || !Covers(piece->OwnedBy(rank), of.held));
}

bool Traffic::HasReturns() const {
  for (int rank = 0; rank < std::ssize(reaches); ++rank) {
    if (Returns(reaches[rank], rank)) return true;
  }
  return false;
}

ByteRange Traffic::ReturnedBy(int from, int to) const {
  return Returns(reaches[from], from) ? Intersection(reaches[from].written, piece->OwnedBy(to)) : ByteRange{};
}

ByteRange Traffic::WrittenByAny() const {
  ByteRange written;
  for (const Reach& other : reaches) written = Hull(written, other.written);
  return written;
}

void Traffic::Allocate(Counters& counters) {
  const ByteRange own = piece->Own();
  // A piece keeps room for halos, but not for what would more than double it.
  const bool is_near = Length(Hull(own, reach.held)) <= 2 * Length(own);
  borrows = !reach.held.Empty() && (Returns(reach, piece->transport.Rank()) || (!is_replicated && !is_near));
  if (!is_replicated) piece->Hold(borrows ? own : reach.held, counters);
  if (!borrows) return;
  borrowed = Window(reach.held, piece->type.alignment);
  if (merger) merger->Prepare(borrowed, reach.held);
}

void Traffic::StartFetch(Agreement& agreement, Counters& counters) const {
  if (merger) return;
  const ByteRange at_hand = is_replicated ? reach.needed : Intersection(reach.needed, piece->Own());
  if (borrows) agreement.Try([&] { borrowed.CopyFrom(piece->window, at_hand, counters); });
  detail::Transport& transport = piece->transport;
  for (int rank = 0; rank < transport.Size() && !is_replicated; ++rank) {
    if (rank == transport.Rank()) continue;
    const ByteRange in = Intersection(reach.needed, piece->OwnedBy(rank));
    transport.Receive(rank, Memory().Claim(in), Length(in));
    const ByteRange out = Intersection(reaches[rank].needed, piece->Own());
    if (out.Empty()) continue;
    agreement.Try([&] { piece->window.Fetch(out, counters); });
    transport.Send(rank, piece->window.At(out.begin), Length(out));
  }
}

void Traffic::EndFetch() const {
  if (!IsRemote(reach.needed)) return;
  const ByteRange own = piece->Own();
  Memory().Claim(Intersection(reach.needed, {0, own.begin}));
  Memory().Claim(Intersection(reach.needed, {own.end, piece->All().end}));
}

void Traffic::PrepareReturn(Counters& counters) {
  const int own = piece->transport.Rank();
  if (Returns(reach, own)) borrowed.Fetch(reach.written, counters);
  if (is_replicated) piece->window.Fetch(Intersection(WrittenByAny(), piece->Own()), counters);
  for (int rank = 0; rank < std::ssize(reaches); ++rank) {
    const ByteRange range = ReturnedBy(rank, own);
    returned.emplace_back(Length(range));
    if (merger) piece->window.Fetch(range, counters);
  }
}

void Traffic::Return() {
  detail::Transport& transport = piece->transport;
  const int own = transport.Rank();
  for (int rank = 0; rank < transport.Size(); ++rank) {
    transport.Receive(rank, returned[rank].Data(), Length(ReturnedBy(rank, own)));
    const ByteRange out = ReturnedBy(own, rank);
    if (!out.Empty()) transport.Send(rank, borrowed.At(out.begin), Length(out));
  }
  transport.Wait();
  for (int rank = 0; rank < transport.Size(); ++rank) {
    const ByteRange range = ReturnedBy(rank, own);
    std::byte* target = piece->window.Claim(range);
    merger ? merger->Join(target, returned[rank].Data(), Length(range))
           : CopyBytes(target, returned[rank].Data(), Length(range));
  }
  if (!is_replicated) return;
  const ByteRange written = WrittenByAny();
  const ByteRange out = Intersection(written, piece->Own());
  for (int rank = 0; rank < transport.Size(); ++rank) {
    if (rank == own) continue;
    const ByteRange in = Intersection(written, piece->OwnedBy(rank));
    transport.Receive(rank, piece->window.Claim(in), Length(in));
    if (!out.Empty()) transport.Send(rank, piece->window.At(out.begin), Length(out));
  }
  transport.Wait();
}

}  // namespace pbricks::runtime
