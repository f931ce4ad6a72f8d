#pragma once

#include "pbricks/cluster/detail/interface.hpp"
#include "runtime/cluster/window.hpp"

namespace pbricks::detail {

/// One rank's rows of data that is cut along its slowest axis, and room for the halos around them.
class Piece : public std::enable_shared_from_this<Piece> {
 public:
  /// It has no memory until Hold.
  Piece(Transport& transport, const ir::Extents& extents, const ElementType& type);
  Piece(const Piece&) = delete;
  Piece& operator=(const Piece&) = delete;
  ~Piece() { guards.Tell(runtime::Guard::Event::kDrop); }
  /// Throws an ArgumentError for null.
  static Piece& Of(const Piece* piece);

  ir::ByteRange All() const { return {0, rows_ * row_bytes_}; }
  ir::ByteRange OwnedBy(int rank) const;
  ir::ByteRange Own() const { return OwnedBy(transport.Rank()); }
  /// As in "{4, 3} of 8-byte elements".
  std::string Describe() const;

  /// A window of zeros for the own rows, with room for the usual halos.
  runtime::Window NewWindow() const;
  /// Makes the window cover the own rows and `range`.
  void Hold(ir::ByteRange range, runtime::Counters& counters);

  /// These two change the own rows.
  void Fill(const void* value);
  void CopyFrom(Piece& from);

  Transport& transport;
  const ir::Extents extents;
  const ElementType type;
  runtime::Window window;
  runtime::Guards guards;
  /// Of a DistributedStream: keeps `transport` alive.
  std::shared_ptr<Transport> keeper;

 private:
  std::int64_t rows_;
  std::int64_t row_bytes_;
};

}  // namespace pbricks::detail
