#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <unordered_map>

#include "runtime/graph/listener.hpp"
#include "runtime/tape/workshop.hpp"

namespace pbricks::runtime::tape {

using VersionId = int;
using VersionIds = codegen::SmallVector<VersionId, 6>;
inline constexpr VersionId kNoVersion = -1;

/// What a stream holds between two writes.
struct Version {
  Form form;
  const Layout* active = nullptr;  ///< Null if it is passive.
  /// The step that can make it again. A version without one is a root.
  int producer = -1;
  bool is_read = false;    ///< By a step that may be replayed.
  bool is_needed = false;  ///< By a derivative.
  /// It is active, and comes from a step that was forgotten.
  bool is_stale = false;

  /// The program's own memory, unless it is held. Null if it is gone.
  Data data;
  bool is_held = false;
  bool is_saved = false;  ///< It counts towards the roots' or the wished bytes, held or not.

  bool IsRoot() const { return producer < 0; }
};

/// The versions of the streams that a tape has seen, and the memory that it holds for them. As their guard it
/// saves a version that is about to be lost, and refuses the uses of active streams that are not recorded.
class Ledger : public Guard, public std::enable_shared_from_this<Ledger> {
 public:
  explicit Ledger(std::int64_t limit) : limit_(limit) {}

  /// While it lives, this thread's uses of streams are the tape's own: neither recorded nor noticed.
  class Quiet {
   public:
    /// Null is for the program's code: its uses are not recorded, but every tape notices them.
    explicit Quiet(const Ledger* ledger);
    Quiet(const Quiet&) = delete;
    Quiet& operator=(const Quiet&) = delete;
    ~Quiet();

   private:
    friend Ledger;
    const Ledger* ledger_;
    const Quiet* outer_;
    const Unheard unheard_;
  };

  /// That of the Tape::Record which this thread is in, or null.
  static constinit inline thread_local const Ledger* recording = nullptr;

  /// All other calls need it, since any thread may use a stream.
  std::unique_lock<std::recursive_mutex> Lock() { return std::unique_lock(mutex_); }
  Workshop& GetWorkshop() { return workshop_; }

  Version& operator[](VersionId id) { return versions_[id]; }
  VersionId Count() const { return static_cast<VersionId>(versions_.size()); }
  VersionId Add(Form form, const Layout* active, int producer);

  /// What a stream holds now or, once the recording has ended, held last.
  std::optional<VersionId> Find(const Data& stream) const;
  /// The same, with a new passive root for a stream that is not known.
  VersionId Current(const Data& stream);
  /// True if a range's bytes are those of a stream that is active now.
  bool LiesInActiveStream(const Operand& range) const;
  /// By version: Find would give it.
  std::vector<bool> FindCurrent() const;

  /// Saves what the stream holds, if that is wanted, and makes `next` its version. With `may_exchange`, none
  /// of the old bytes need stay, and the stream may get other memory. Gives the memory that it then has.
  Data Overwrite(const Data& stream, VersionId next, bool may_exchange);
  /// The memory that a stream had when the launch was bound.
  Data BeforeExchange(const Data& stream) const;
  /// The launch that is being recorded may use the stream, from any thread.
  void Entrust(const Data& stream) { entrusted_.push_back(&stream.GetGuards()); }
  /// If it failed, the streams get back the memory that Overwrite exchanged.
  void EndLaunch(bool has_failed);

  /// From now on the tape holds the version in that memory of its own.
  void Hold(VersionId id, Data data);
  void Release(VersionId id);
  /// Holds it if there is room, or if room can be made.
  void Save(VersionId id, const std::function<Data()>& make);
  /// The held versions that are no roots, oldest first.
  const std::set<VersionId>& Spare() const { return spare_; }
  /// Makes the versions from `first` on roots that nothing reads.
  void Forget(VersionId first);

  std::int64_t Room() const { return limit_ - held_bytes_; }
  std::int64_t Limit() const { return limit_; }
  void LowerLimit(std::int64_t limit) { limit_ = std::min(limit_, limit); }
  std::int64_t PeakBytes() const { return peak_bytes_; }
  /// What the roots need, and what the other saved versions would if all were held.
  std::int64_t RootBytes() const { return root_bytes_; }
  std::int64_t MostRootBytes() const { return most_root_bytes_; }
  std::int64_t WishedBytes() const { return wished_bytes_; }
  /// A root did not fit, so no derivative can be had.
  bool HasOverflowed() const { return has_overflowed_; }

  void SetRecording(bool is_recording);
  /// The active streams that unrecorded code may use.
  struct Permits {
    std::set<const Guards*> reads;
    std::set<const Guards*> writes;
  };
  void Permit(const Permits* permits);

  void Notice(const Guards& stream, Event event) override;

 private:
  struct Exchange {
    Data now;
    Data before;
  };

  bool IsWanted(VersionId id) const;
  bool MayExchange(const Data& stream) const;
  /// Swaps the memory of a stream and of the tape's data. Gives the stream, and the tape's data, as they are
  /// then.
  std::pair<Data, Data> Swap(const Data& stream, const Data& own);
  void Track(const Data& stream, VersionId id);
  void RefuseUnrecorded(const Guards& stream, Event event) const;
  /// The program is about to lose a version.
  void Lose(VersionId id, const std::function<Data()>& rescue);

  std::recursive_mutex mutex_;
  Workshop workshop_;
  std::vector<Version> versions_;
  std::unordered_map<const Guards*, VersionId> current_;
  std::set<VersionId> spare_;
  std::vector<Exchange> exchanges_;
  std::vector<const Guards*> entrusted_;

  std::int64_t limit_;
  std::int64_t held_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;
  std::int64_t root_bytes_ = 0;
  std::int64_t most_root_bytes_ = 0;
  std::int64_t wished_bytes_ = 0;
  bool has_overflowed_ = false;

  std::atomic<bool> is_recording_ = false;
  const Permits* permits_ = nullptr;
};

}  // namespace pbricks::runtime::tape
