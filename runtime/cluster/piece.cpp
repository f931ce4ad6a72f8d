#include "runtime/cluster/piece.hpp"

#include <utility>

#include "runtime/cluster/agreement.hpp"
#include "runtime/order/handles.hpp"
#include "runtime/support/shapes.hpp"

namespace pbricks::detail {

using ir::ByteRange;
using runtime::Agreement;
using runtime::AtBoundary;

namespace {

void RequireRoot(const Transport& transport, int root) {
  if (root >= 0 && root < transport.Size()) return;
  throw ArgumentError("the root is rank " + std::to_string(root) + ", but the ranks are 0 to " +
                      std::to_string(transport.Size() - 1));
}

}  // namespace

Piece::Piece(Transport& transport, const ir::Extents& extents, const ElementType& type)
    : transport(transport),
      extents(extents),
      type(type),
      rows_(extents.lengths[extents.rank - 1]),
      row_bytes_(rows_ > 0 ? runtime::BytesOf(extents, type.size) / rows_ : 0) {}

Piece& Piece::Of(const Piece* piece) {
  if (piece == nullptr) throw ArgumentError("the DistributedStream was moved from, or made without a shape");
  return const_cast<Piece&>(*piece);
}

ByteRange Piece::OwnedBy(int rank) const {
  const Rows rows = RowsOfRank(rows_, rank, transport.Size());
  return {rows.begin * row_bytes_, rows.end * row_bytes_};
}

std::string Piece::Describe() const {
  return runtime::Spell(extents) + " of " + std::to_string(type.size) + "-byte elements";
}

runtime::Window Piece::NewWindow() const {
  const ByteRange own = Own();
  const std::int64_t margin =
      std::min(runtime::Length(own) / 64, std::max<std::int64_t>(row_bytes_, 1024)) * 4;
  return {{own.begin - std::min(margin, own.begin), own.end + std::min(margin, All().end - own.end)},
          type.alignment};
}

void Piece::Hold(ByteRange range, runtime::Counters& counters) {
  range = runtime::Hull(range, Own());
  if (runtime::Covers(window.Range(), range)) return;
  runtime::Window wider(runtime::Hull(range, window.Range()), type.alignment);
  if (!window.Range().Empty()) wider.CopyFrom(window, Own(), counters);
  window = std::move(wider);
}

void Piece::Fill(const void* value) {
  guards.TellUse(true);
  window.Fill(value, type.size, Own());
}

void Piece::CopyFrom(Piece& from) {
  from.guards.TellUse(false);
  guards.TellUse(true);
  runtime::Counters ignored;
  window.CopyFrom(from.window, Own(), ignored);
}

std::shared_ptr<Piece> CreatePiece(std::shared_ptr<Transport> transport, const Shape& shape,
                                   const ElementType& type) {
  std::shared_ptr<Piece> piece;
  Agreement agreement(*transport);
  agreement.Try([&] {
    piece = std::make_shared<Piece>(*transport, runtime::ExtentsOf(shape), type);
    piece->window = piece->NewWindow();
  });
  agreement.Meet(piece ? "makes a stream " + piece->Describe() : "");
  piece->keeper = std::move(transport);
  return piece;
}

void GatherPieces(Piece* piece, int root, const std::function<void*()>& allocate) {
  Transport& transport = TransportOf(piece);
  std::byte* all = nullptr;
  const std::byte* own = nullptr;
  Agreement agreement(transport);
  agreement.Try([&] {
    RequireRoot(transport, root);
    own = static_cast<const std::byte*>(AccessPiece(piece, false));
    if (transport.Rank() == root) all = static_cast<std::byte*>(allocate());
  });
  agreement.Meet("gathers " + piece->Describe() + " on rank " + std::to_string(root));
  for (int rank = 0; transport.Rank() == root && rank < transport.Size(); ++rank) {
    transport.Receive(rank, all + piece->OwnedBy(rank).begin, runtime::Length(piece->OwnedBy(rank)));
  }
  transport.Send(root, own, runtime::Length(piece->Own()));
  transport.Wait();
}

void ScatterPieces(Piece* piece, int root, const void* values, std::size_t count) {
  Transport& transport = TransportOf(piece);
  Agreement agreement(transport);
  agreement.Try([&] {
    RequireRoot(transport, root);
    piece->guards.TellUse(true);
    if (transport.Rank() != root || std::cmp_equal(count, piece->extents.Size())) return;
    throw ArgumentError("cannot scatter " + std::to_string(count) + " values over the shape " +
                        runtime::Spell(piece->extents));
  });
  agreement.Meet("scatters " + piece->Describe() + " from rank " + std::to_string(root));
  transport.Receive(root, piece->window.Claim(piece->Own()), runtime::Length(piece->Own()));
  for (int rank = 0; transport.Rank() == root && rank < transport.Size(); ++rank) {
    const ByteRange range = piece->OwnedBy(rank);
    transport.Send(rank, static_cast<const std::byte*>(values) + range.begin, runtime::Length(range));
  }
  transport.Wait();
}

Transport& TransportOf(const Piece* piece) { return Piece::Of(piece).transport; }

void* AccessPiece(Piece* piece, bool writes) {
  if (piece == nullptr) return nullptr;
  return AtBoundary([&] {
    piece->guards.TellUse(writes);
    runtime::Counters ignored;
    std::byte* own = piece->window.Fetch(piece->Own(), ignored);
    return writes ? piece->window.Claim(piece->Own()) : own;
  });
}

}  // namespace pbricks::detail
