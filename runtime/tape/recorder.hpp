#pragma once

#include <map>

#include "ir/format/stored.hpp"
#include "runtime/tape/step.hpp"

namespace pbricks::runtime::tape {

/// Turns what the program does to streams into steps.
class Recorder : public Listener {
 public:
  explicit Recorder(std::int64_t limit) : ledger_(std::make_shared<Ledger>(limit)) {}

  /// The one that this thread's launches go to, or null.
  static Recorder* Current() { return static_cast<Recorder*>(Listener::current); }

  Ledger& GetLedger() const { return *ledger_; }
  Steps& GetSteps() { return steps_; }

  std::unique_ptr<Recorded> Hear(Stages& stages) override;
  /// These two do the work as well. A detached copy is passive.
  void Fill(const Data& stream, std::span<const std::byte> pattern);
  void Copy(const Data& to, const Data& from, bool is_detached);

  /// The producer of what the next step writes, if that step can be replayed.
  int NextProducer() const { return pins_ > 0 ? -1 : static_cast<int>(steps_.size()); }
  /// While there is a pin, every new version is a root.
  void AddPins(int count) { pins_ += count; }
  /// The version of a stream that a step is about to read. Throws a GradientError if it is stale.
  VersionId VersionToRead(const Data& stream);
  /// A root with the bytes of a range, which launches share if theirs are the same.
  VersionId VersionOfRange(const Operand& range);
  /// The ranks must drop the same versions, so at its first launch with them the tape takes their least
  /// limit.
  void AgreeOnLimit(detail::Transport& transport);

  void NoteStarted(std::shared_ptr<Operation> operation);
  /// A launch without elements may have been all that would lead to an output.
  void NoteEmptyLaunch() { has_empty_launch_ = true; }
  bool HasEmptyLaunch() const { return has_empty_launch_; }
  void NoteFailure() { has_failed_ = true; }
  /// Waits for the recorded launches.
  bool HasFailed();

 private:
  std::shared_ptr<Ledger> ledger_;
  Steps steps_;
  int pins_ = 0;
  std::map<ir::Digest, VersionId> ranges_;
  bool has_agreed_ = false;
  std::vector<std::shared_ptr<Operation>> started_;
  bool has_failed_ = false;
  bool has_empty_launch_ = false;
};

}  // namespace pbricks::runtime::tape
