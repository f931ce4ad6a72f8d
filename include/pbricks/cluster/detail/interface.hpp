// The library's side of the cluster. It knows no MPI, whose implementations differ in their ABI:
// the user's project compiles a Transport against its own.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "pbricks/detail/launch.hpp"
#include "pbricks/detail/plain_map.hpp"

// Transport and the entries for files carry std::string.
#if defined(_GLIBCXX_USE_CXX11_ABI) && !_GLIBCXX_USE_CXX11_ABI
#error "pbricks: <pbricks/cluster.hpp> needs the library's std::string; remove -D_GLIBCXX_USE_CXX11_ABI=0"
#endif

namespace pbricks::detail {

/// A file that one rank has opened. It throws a FileError.
class RankFile {
 public:
  virtual ~RankFile() = default;

  virtual std::int64_t Size() = 0;
  virtual void Read(std::int64_t offset, void* to, std::int64_t bytes) = 0;
  virtual void Write(std::int64_t offset, const void* from, std::int64_t bytes) = 0;
  /// Returns once what was written is on the disk.
  virtual void Sync() = 0;
};

/// Messages between the ranks of a communicator. Those from one rank to another arrive in order, and
/// one without bytes is not sent. A released table of virtual functions only ever grows at its end.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int Rank() const = 0;
  virtual int Size() const = 0;
  /// The rank among those on this machine.
  virtual int NodeRank() const = 0;
  virtual bool HasSameRanks(const Transport& other) const = 0;

  /// These two start a transfer, whose memory is in use until Wait returns.
  virtual void Send(int to, const void* data, std::int64_t bytes) = 0;
  virtual void Receive(int from, void* data, std::int64_t bytes) = 0;
  /// Moves the transfers on as far as it can without blocking.
  virtual void Poll() = 0;
  virtual void Wait() = 0;

  /// The file exists. `name` is what errors call it.
  virtual std::unique_ptr<RankFile> Open(const std::string& path, const std::string& name, bool writes) = 0;
};

struct Rows {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t Count() const { return end - begin; }
};

/// A rank's share of `count` rows. The first ranks take one more, so any without rows come last.
constexpr Rows RowsOfRank(std::int64_t count, int rank, int ranks) {
  const auto begin = [&](std::int64_t of) {
    return of * (count / ranks) + (of < count % ranks ? of : count % ranks);
  };
  return {begin(rank), begin(rank + 1)};
}

struct ElementType {
  std::int64_t size = 1;
  std::int64_t alignment = 1;
  char kind = 'V';  ///< NumPy's letter.
};

/// One rank's part of a DistributedStream. The functions below refuse a null one.
class Piece;

/// These are collective. An error on any rank is thrown on all.
PBRICKS_API std::shared_ptr<Piece> CreatePiece(std::shared_ptr<Transport> transport, const Shape& shape,
                                               const ElementType& type);
/// `allocate` is called on the root, and gives room for all elements.
PBRICKS_API void GatherPieces(Piece* piece, int root, const std::function<void*()>& allocate);
PBRICKS_API void ScatterPieces(Piece* piece, int root, const void* values, std::size_t count);
PBRICKS_API void SavePieces(Piece* piece, const std::string& path);
PBRICKS_API void LoadPieces(Piece* piece, const std::string& path);
PBRICKS_API Shape ReadFileShape(Transport& transport, const std::string& path, const ElementType& type);
/// Runs `action`, which sends nothing. Ranks that differ in `operation` get an ArgumentError.
PBRICKS_API void RunAndAgree(Transport& transport, const std::string& operation,
                             const std::function<void()>& action);

/// These involve no other rank.
PBRICKS_API Transport& TransportOf(const Piece* piece);
PBRICKS_API void* AccessPiece(Piece* piece, bool writes);
PBRICKS_API void FillPiece(Piece* piece, const void* value);
PBRICKS_API void CopyPiece(Piece* to, const Piece* from);

inline namespace abi2 {

/// Collective. The piece holds rows of `int`.
PBRICKS_API const PlainMap* CreateDistributedMap(const Piece* indices, std::int64_t targets);

/// Collective. A DistributedStream is an Argument of Kind::kShape whose `data` is its Piece.
PBRICKS_API void RunAcrossRanks(Transport& transport, const BrickInfo& brick, const Argument* arguments,
                                PlainReport* report);
/// Runs a kernel brick that sees each piece as data of its own, of the Argument's shape.
PBRICKS_API void RunOnPieces(Transport& transport, const BrickInfo& brick, const Argument* arguments,
                             PlainReport* report);
/// The same as RunAcrossRanks, but the report is in an event that is done.
PBRICKS_API Counted* LaunchAcrossRanks(Transport& transport, const BrickInfo& brick,
                                       const Argument* arguments);

}  // namespace abi2
}  // namespace pbricks::detail
