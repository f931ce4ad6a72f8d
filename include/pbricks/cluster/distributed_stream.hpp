#pragma once

#include <complex>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "pbricks/cluster/detail/mpi_transport.hpp"
#include "pbricks/detail/arguments.hpp"
#include "pbricks/gradients/interface.hpp"

namespace pbricks {
namespace detail {

template <class T>
constexpr char NumpyKind() {
  if constexpr (std::is_enum_v<T>) {
    return NumpyKind<std::underlying_type_t<T>>();
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    return std::is_same_v<T, bool> ? 'b' : std::is_signed_v<T> ? 'i' : 'u';
  } else {
    return BuiltInReal<T> ? 'f' : kIsA<T, std::complex> ? 'c' : 'V';
  }
}

template <class T>
inline constexpr ElementType kElementTypeOf{sizeof(T), alignof(T), NumpyKind<T>()};

/// `shape` with another length on its slowest axis.
constexpr Shape WithRows(const Shape& shape, std::int64_t rows) {
  if (shape.Rank() == 1) return Shape{rows};
  return shape.Rank() == 2 ? Shape{rows, shape[1]} : Shape{rows, shape[1], shape[2]};
}

struct PieceAccess;

}  // namespace detail

/// Data with a global shape, cut along its slowest axis into one piece for each rank of a communicator.
/// A piece stays on its device between launches. What is marked collective, every rank calls, in the
/// same order and from one thread at a time; its errors are thrown on every rank.
template <class T>
class DistributedStream {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
                "pbricks: a DistributedStream's elements must be trivially copyable and not const");

 public:
  /// It belongs to no communicator, and is only good for assigning to.
  DistributedStream() = default;
  /// Collective. All bytes are zero.
  explicit DistributedStream(const Shape& shape, MPI_Comm communicator = MPI_COMM_WORLD)
      : DistributedStream(detail::MpiTransport::Of(communicator), shape) {}

  /// Collective. A stream with the shape and values of a .npy file.
  static DistributedStream FromFile(const std::string& path, MPI_Comm communicator = MPI_COMM_WORLD) {
    DistributedStream stream(
        detail::ReadFileShape(*detail::MpiTransport::Of(communicator), path, detail::kElementTypeOf<T>),
        communicator);
    stream.Load(path);
    return stream;
  }

  DistributedStream(const DistributedStream&) = delete;
  DistributedStream& operator=(const DistributedStream&) = delete;
  DistributedStream(DistributedStream&& other) noexcept { *this = std::move(other); }
  DistributedStream& operator=(DistributedStream&& other) noexcept {
    transport_ = std::exchange(other.transport_, nullptr);
    piece_ = std::exchange(other.piece_, nullptr);
    shape_ = std::exchange(other.shape_, Shape());
    return *this;
  }
  ~DistributedStream() = default;

  const Shape& GetShape() const { return shape_; }
  std::int64_t Size() const { return shape_.Size(); }

  /// This rank's piece: where it starts on the slowest axis, and its shape, which may be empty.
  std::int64_t FirstRow() const { return OwnRows().begin; }
  Shape LocalShape() const { return detail::WithRows(shape_, OwnRows().Count()); }
  /// Brings this rank's piece to the host. The span is valid until the next launch that uses the stream, or
  /// Load.
  std::span<const T> ReadLocal() const { return Local(false); }
  /// The same, and the copy on a device becomes stale.
  std::span<T> EditLocal() { return Local(true); }

  /// These two change this rank's piece, on the device that holds it.
  void Fill(const T& value) { detail::FillPiece(piece_.get(), __builtin_addressof(value)); }
  void CopyFrom(const DistributedStream& other) { detail::CopyPiece(piece_.get(), other.piece_.get()); }

  /// Collective. All elements on `root`, and none on the other ranks.
  std::vector<T> Gather(int root = 0) const {
    if constexpr (std::is_default_constructible_v<T> && !std::is_same_v<T, bool>) {
      std::vector<T> all;
      detail::GatherPieces(piece_.get(), root,
                           [&] { return all.resize(static_cast<std::size_t>(Size())), all.data(); });
      return all;
    } else {
      Stream<T> all;
      detail::GatherPieces(piece_.get(), root, [&] { return (all = Stream<T>(shape_)).Edit().data(); });
      return all.ToVector();
    }
  }
  /// Collective. Only the values on `root` are looked at.
  void Scatter(std::span<const T> values, int root = 0) {
    detail::ScatterPieces(piece_.get(), root, values.data(), values.size());
  }

  /// Collective. Writes a .npy file, which appears under its name only when it is whole.
  void Save(const std::string& path) const { detail::SavePieces(piece_.get(), path); }
  /// Collective. Reads a .npy file of this type and shape, however many ranks wrote it.
  void Load(const std::string& path) { detail::LoadPieces(piece_.get(), path); }

 private:
  friend detail::PieceAccess;
  friend detail::StreamKind<DistributedStream>;

  DistributedStream(std::shared_ptr<detail::Transport> transport, const Shape& shape)
      : transport_(std::move(transport)),
        piece_(detail::CreatePiece(transport_, shape, detail::kElementTypeOf<T>)),
        shape_(shape) {}

  detail::Rows OwnRows() const {
    return transport_ ? detail::RowsOfRank(shape_[0], transport_->Rank(), transport_->Size())
                      : detail::Rows();
  }
  std::span<T> Local(bool writes) const {
    return {static_cast<T*>(detail::AccessPiece(piece_.get(), writes)),
            static_cast<std::size_t>(LocalShape().Size())};
  }

  std::shared_ptr<detail::Transport> transport_;
  std::shared_ptr<detail::Piece> piece_;
  Shape shape_;
};

struct detail::PieceAccess {
  template <class T>
  static Piece* Of(const DistributedStream<T>& stream) {
    return stream.piece_.get();
  }
};

template <class T>
struct detail::StreamKind<DistributedStream<T>> {
  using Element = T;

  static StreamRef Ref(const DistributedStream<T>& stream) {
    return {nullptr, stream.piece_.get(), stream.shape_, sizeof(T), &DescribeMembersOf<T>};
  }

  class Like {
   public:
    Like() = default;
    explicit Like(const DistributedStream<T>& stream)
        : transport_(stream.transport_), shape_(stream.shape_) {}
    DistributedStream<T> operator()() const {
      return transport_ ? DistributedStream<T>(transport_, shape_) : DistributedStream<T>();
    }

   private:
    std::shared_ptr<Transport> transport_;
    Shape shape_;
  };
};

}  // namespace pbricks
