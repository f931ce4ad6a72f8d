#pragma once

#include "runtime/tape/recorder.hpp"
#include "runtime/tape/stream_ref.hpp"

namespace pbricks::detail {

/// What a Tape holds. Its calls are those of the public class.
class TapeState {
 public:
  struct Swept {
    runtime::Counters counters;
    SweepCounts counts;
  };

  explicit TapeState(std::uint64_t memory_limit);

  VariableId Watch(const StreamRef& stream);
  void Record(Callback body);
  Swept Backward(const StreamRef& output, const StreamRef* seed);
  Swept Forward(VariableId variable, const StreamRef& direction);
  void AddGradient(VariableId variable, const StreamRef& to);
  void AddTangent(const StreamRef& output, const StreamRef& to);

 private:
  enum class Phase : std::uint8_t { kWatching, kUnfinished, kRecorded };

  struct Watched {
    ir::Extents shape;
    const tape::Layout* floats = nullptr;
    /// These two find the stream when the recording starts.
    Handle stream;
    std::weak_ptr<Piece> piece;
    tape::VersionId version = tape::kNoVersion;
  };

  void StartVersions();
  void RequireRecording(const char* call);
  const Watched& Find(VariableId variable) const;
  tape::VersionId FindActive(const StreamRef& output, const char* call);
  /// Starts from the derivative `start` of one version. Gives those of the versions that `keeps` marks.
  std::vector<tape::Data> Differentiate(bool is_reverse, tape::VersionId from, const tape::Data& start,
                                        const std::vector<bool>& keeps, Swept& swept);
  void Export(const tape::Data& derivative, tape::VersionId version, const StreamRef& to);

  const std::uint64_t number_;
  tape::Recorder recorder_;
  tape::Ledger& ledger_;
  Phase phase_ = Phase::kWatching;
  std::vector<Watched> watched_;
  /// By version, from the last sweep of each kind.
  std::optional<std::vector<tape::Data>> gradients_;
  std::optional<std::vector<tape::Data>> tangents_;
};

}  // namespace pbricks::detail
