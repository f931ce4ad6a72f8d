#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "pbricks/gradients/gradient_error.hpp"
#include "pbricks/gradients/interface.hpp"

namespace pbricks {

template <class T>
class DistributedStream;

struct TapeOptions {
  /// The most bytes of overwritten or dropped values that the tape keeps. 0: half of what is free.
  std::size_t memory_limit = 0;
};

struct TapeReport : Report {
  /// The most bytes that have counted against the tape's limit at once.
  std::int64_t peak_bytes = 0;
  /// The recorded launches that were run again.
  std::int64_t replays = 0;
};

/// Stands for the values that a watched stream has when its tape starts to record.
template <class T>
class Variable {
 public:
  Variable() = default;

 private:
  friend class Tape;

  detail::VariableId id_;
  Shape shape_;
};

/// The variable of a DistributedStream, whose gradient is distributed too.
template <class T>
class DistributedVariable : public Variable<T> {
  friend class Tape;

  detail::Like<DistributedStream<T>> like_;
};

/// Records a chain of launches once, and gives its derivatives. One thread uses a tape at a time.
class Tape {
 public:
  explicit Tape(TapeOptions options = {}) : state_(detail::CreateTape(options.memory_limit)) {}

  /// Call it before Record.
  template <class T>
  Variable<T> Watch(const Stream<T>& stream) {
    return Watched<Variable<T>>(stream);
  }
  template <class T>
  DistributedVariable<T> Watch(const DistributedStream<T>& stream) {
    auto variable = Watched<DistributedVariable<T>>(stream);
    variable.like_ = detail::Like<DistributedStream<T>>(stream);
    return variable;
  }

  /// Calls `body`, and records what it does to streams on this thread.
  template <class Body>
  void Record(Body&& body) {
    auto call = [&] { std::forward<Body>(body)(); };
    detail::RecordOnTape(state_.get(), detail::CallbackOf(call));
  }

  /// Reverse mode, from the last recorded value of a stream of one number.
  template <detail::AnyStream S>
  TapeReport Backward(const S& loss) {
    return Sweep(detail::SweepBackward, detail::RefTo(loss), nullptr);
  }
  /// The same for the sum of the numbers of `output`, each weighted by that of `seed`.
  template <detail::AnyStream S>
  TapeReport Backward(const S& output, const S& seed) {
    const detail::StreamRef weights = detail::RefTo(seed);
    return Sweep(detail::SweepBackward, detail::RefTo(output), &weights);
  }

  /// From the last Backward. It has derivatives in its floats and doubles, and zeros in all other bytes.
  template <class T>
  Stream<T> Gradient(const Variable<T>& variable) const {
    return WithGradient(variable, Stream<T>(variable.shape_));
  }
  template <class T>
  DistributedStream<T> Gradient(const DistributedVariable<T>& variable) const {
    return WithGradient(variable, variable.like_());
  }

  /// Forward mode: how everything changes as the variable moves in a direction.
  template <detail::AnyStream S>
  TapeReport Forward(const Variable<typename detail::StreamKind<S>::Element>& variable, const S& direction) {
    return Sweep(detail::SweepForward, variable.id_, detail::RefTo(direction));
  }

  /// From the last Forward, for the last recorded values of `output`.
  template <detail::AnyStream S>
  S Tangent(const S& output) const {
    S tangent = detail::Like<S>(output)();
    detail::AddTangent(state_.get(), detail::RefTo(output), detail::RefTo(tangent));
    return tangent;
  }

 private:
  struct Destroy {
    void operator()(detail::TapeState* state) const { detail::DestroyTape(state); }
  };

  template <class V, class S>
  V Watched(const S& stream) {
    V variable;
    variable.id_ = detail::WatchStream(state_.get(), detail::RefTo(stream));
    variable.shape_ = stream.GetShape();
    return variable;
  }

  template <class T, class S>
  S WithGradient(const Variable<T>& variable, S zeros) const {
    detail::AddGradient(state_.get(), variable.id_, detail::RefTo(zeros));
    return zeros;
  }

  template <class Entry, class... Arguments>
  TapeReport Sweep(Entry entry, const Arguments&... arguments) {
    TapeReport report;
    const detail::SweepCounts counts = entry(state_.get(), arguments..., detail::ReportSink(report).Get());
    report.peak_bytes = counts.peak_bytes;
    report.replays = counts.replays;
    return report;
  }

  std::unique_ptr<detail::TapeState, Destroy> state_;
};

}  // namespace pbricks
