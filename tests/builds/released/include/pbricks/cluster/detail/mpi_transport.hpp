// Every call of MPI.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <vector>

#include "pbricks/cluster/detail/interface.hpp"
#include "pbricks/cluster/file_error.hpp"

namespace pbricks::detail {

template <class E = DeviceError>
void CheckMpi(int code, const std::string& problem = "MPI failed") {
  if (code == MPI_SUCCESS) return;
  std::string text(MPI_MAX_ERROR_STRING, '\0');
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw E(problem + ": " + text.substr(0, static_cast<std::size_t>(length)));
}

inline bool IsMpiRunning() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

/// Calls `action(offset, count)` for stretches that MPI's `int` can count.
template <class Action>
void InMpiStretches(std::int64_t bytes, const Action& action) {
  constexpr std::int64_t kMost = 1 << 30;
  for (std::int64_t at = 0; at < bytes; at += kMost)
    action(at, static_cast<int>(std::min(kMost, bytes - at)));
}

class MpiFile : public RankFile {
 public:
  /// Each rank opens the file by itself, so that one that cannot leaves no other waiting.
  MpiFile(const std::string& path, const std::string& name, bool writes)
      : problem_((writes ? "cannot write '" : "cannot read '") + name + "'") {
    Check(MPI_File_open(MPI_COMM_SELF, path.c_str(), writes ? MPI_MODE_WRONLY : MPI_MODE_RDONLY,
                        MPI_INFO_NULL, &file_));
    MPI_File_set_errhandler(file_, MPI_ERRORS_RETURN);
  }
  MpiFile(const MpiFile&) = delete;
  MpiFile& operator=(const MpiFile&) = delete;
  ~MpiFile() override { MPI_File_close(&file_); }

  std::int64_t Size() override {
    MPI_Offset size = 0;
    Check(MPI_File_get_size(file_, &size));
    return size;
  }
  void Read(std::int64_t offset, void* to, std::int64_t bytes) override {
    Transfer(MPI_File_read_at, offset, static_cast<char*>(to), bytes);
  }
  void Write(std::int64_t offset, const void* from, std::int64_t bytes) override {
    Transfer(MPI_File_write_at, offset, static_cast<const char*>(from), bytes);
  }
  void Sync() override { Check(MPI_File_sync(file_)); }

 private:
  void Check(int code) const { CheckMpi<FileError>(code, problem_); }

  template <class Function, class Byte>
  void Transfer(Function function, std::int64_t offset, Byte* data, std::int64_t bytes) {
    InMpiStretches(bytes, [&](std::int64_t at, int count) {
      MPI_Status status{};
      Check(function(file_, offset + at, data + at, count, MPI_BYTE, &status));
      int done = 0;
      MPI_Get_count(&status, MPI_BYTE, &done);
      if (done != count) throw FileError(problem_ + ": only part of the data was transferred");
    });
  }

  std::string problem_;
  MPI_File file_ = MPI_FILE_NULL;
};

/// Works on a duplicate of the communicator, so that no message of the application's meets one of ours.
class MpiTransport : public Transport {
 public:
  /// Collective at the first call for a communicator, which then keeps the transport as an attribute.
  static std::shared_ptr<Transport> Of(MPI_Comm communicator) {
    if (!IsMpiRunning())
      throw ArgumentError("MPI is not running; call MPI_Init first, and MPI_Finalize last");
    if (communicator == MPI_COMM_NULL) throw ArgumentError("the communicator is MPI_COMM_NULL");
    static const int kKey = CreateKey();
    void* kept = nullptr;
    int found = 0;
    CheckMpi(MPI_Comm_get_attr(communicator, kKey, &kept, &found));
    if (found == 0) {
      kept = new Shared(std::make_shared<MpiTransport>(communicator));
      CheckMpi(MPI_Comm_set_attr(communicator, kKey, kept));
    }
    return *static_cast<Shared*>(kept);
  }

  explicit MpiTransport(MPI_Comm communicator) {
    int joins_two_groups = 0;
    CheckMpi(MPI_Comm_test_inter(communicator, &joins_two_groups));
    if (joins_two_groups != 0)
      throw ArgumentError("an intercommunicator cannot hold a stream; merge it first");
    CheckMpi(MPI_Comm_dup(communicator, &own_));
    MPI_Comm_set_errhandler(own_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(own_, &rank_);
    MPI_Comm_size(own_, &size_);
    MPI_Comm node = MPI_COMM_NULL;
    CheckMpi(MPI_Comm_split_type(own_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    MPI_Comm_rank(node, &node_rank_);
    MPI_Comm_free(&node);
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  /// A stream in `main` outlives MPI_Finalize.
  ~MpiTransport() override {
    if (IsMpiRunning()) MPI_Comm_free(&own_);
  }

  int Rank() const override { return rank_; }
  int Size() const override { return size_; }
  int NodeRank() const override { return node_rank_; }
  bool HasSameRanks(const Transport& other) const override {
    if (&other == this) return true;
    RequireRunning();
    int result = MPI_UNEQUAL;
    MPI_Comm_compare(own_, static_cast<const MpiTransport&>(other).own_, &result);
    return result == MPI_IDENT || result == MPI_CONGRUENT;
  }

  void Send(int to, const void* data, std::int64_t bytes) override {
    Start(MPI_Isend, to, static_cast<const char*>(data), bytes);
  }
  void Receive(int from, void* data, std::int64_t bytes) override {
    Start(MPI_Irecv, from, static_cast<char*>(data), bytes);
  }
  void Poll() override {
    if (requests_.empty()) return;
    int done = 0;
    CheckMpi(MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE));
  }
  void Wait() override {
    if (requests_.empty()) return;
    const int code = MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
    requests_.clear();
    CheckMpi(code);
  }

  std::unique_ptr<RankFile> Open(const std::string& path, const std::string& name, bool writes) override {
    RequireRunning();
    return std::make_unique<MpiFile>(path, name, writes);
  }

 private:
  using Shared = std::shared_ptr<Transport>;

  static int CreateKey() {
    const auto release = [](MPI_Comm /*communicator*/, int /*key*/, void* kept, void* /*extra*/) -> int {
      delete static_cast<Shared*>(kept);
      return MPI_SUCCESS;
    };
    int key = MPI_KEYVAL_INVALID;
    CheckMpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, release, &key, nullptr));
    return key;
  }

  static void RequireRunning() {
    if (!IsMpiRunning()) throw ArgumentError("the ranks cannot work together after MPI_Finalize");
  }

  template <class Function, class Byte>
  void Start(Function function, int peer, Byte* data, std::int64_t bytes) {
    InMpiStretches(bytes, [&](std::int64_t at, int count) {
      if (requests_.empty()) RequireRunning();
      CheckMpi(
          function(data + at, count, MPI_BYTE, peer, 0, own_, &requests_.emplace_back(MPI_REQUEST_NULL)));
    });
  }

  MPI_Comm own_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  int node_rank_ = 0;
  std::vector<MPI_Request> requests_;
};

}  // namespace pbricks::detail
