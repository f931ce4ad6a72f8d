// An everyday case is one function, which is compiled once for each back end: pbricks, OpenMP and plain
// CUDA. It makes its data and then offers the harness a way to run it. The harness sets up the next back end
// from inside that call, so that all of them are alive at once and can be timed in turns.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "benchmarks/comparison.hpp"

namespace everyday {

/// How a run departs from the sizes that a case states.
struct Sizing {
  double scale = 1;   ///< Multiplies the number of elements.
  int nudge = 0;      ///< Is added to each length.
  double aspect = 1;  ///< Multiplies a plane's height and divides its width.
};

/// The least that one run must do.
struct Work {
  double bytes = 0;
  double operations = 0;
};

struct Offer {
  Work work;
  /// Does the work and waits for it. Every run leaves the same result.
  std::function<void()> run;
  std::function<std::span<const std::byte>()> result;
  benchmark::Comparison compare;
  double (*magnitude)(std::span<const std::byte>);
  double tolerance;
};

/// The mean absolute value.
template <class Number>
double Magnitude(std::span<const std::byte> bytes) {
  const std::span numbers(reinterpret_cast<const Number*>(bytes.data()), bytes.size() / sizeof(Number));
  double total = 0;
  for (const double number : numbers) total += std::abs(number);
  return total / numbers.size();
}

class Setup {
 public:
  /// A length for one of `axes` axes that share the scale.
  int Length(int length, int axes = 1) const {
    return Stretched(length, std::pow(sizing_.scale, 1.0 / axes));
  }
  int Height(int length, int axes = 2) { return Length(length, axes, sizing_.aspect); }
  int Width(int length, int axes = 2) { return Length(length, axes, 1 / sizing_.aspect); }

  /// `make(i)` for each i below `count`. The first back end computes these, and the others get the same.
  template <class T, class Make>
  std::span<const T> Input(std::size_t count, const Make& make) {
    const void* values = Share(count, sizeof(T), [&](void* to, int begin, int end) {
      for (int i = begin; i < end; ++i) static_cast<T*>(to)[i] = make(i);
    });
    return {static_cast<const T*>(values), count};
  }

  /// The elements of the stream `result` consist of `Number`s. Returns when the harness has finished.
  template <class Number, class Stream>
  void Time(Work work, std::function<void()> run, Stream& result, double tolerance = 1e-4) {
    Accept({work, std::move(run), [&] { return std::as_bytes(result.Read()); }, benchmark::Mismatches<Number>,
            Magnitude<Number>, tolerance});
  }

  /// Whether the case has a plane for `Sizing::aspect` to change.
  bool HasPlane() const { return has_plane_; }

 protected:
  using Fill = std::function<void(void* values, int begin, int end)>;

  explicit Setup(const Sizing& sizing) : sizing_(sizing) {}
  ~Setup() = default;
  virtual const void* Share(std::size_t count, std::size_t size, const Fill& fill) = 0;
  virtual void Accept(const Offer& offer) = 0;

 private:
  int Length(int length, int axes, double aspect) {
    has_plane_ = true;
    return Stretched(length, aspect * std::pow(sizing_.scale, 1.0 / axes));
  }
  int Stretched(int length, double factor) const {
    const int round = 16 * std::max(1, static_cast<int>(std::lround(length * factor / 16)));
    return (factor == 1 ? length : round) + sizing_.nudge;
  }

  Sizing sizing_;
  bool has_plane_ = false;
};

struct Case {
  /// "matvec:double" is the row "matvec" with another type or spelling, and only the sweep runs it.
  const char* name;
  void (*run)(Setup&);
};

}  // namespace everyday

/// What a peer's module exports: it runs its own build of the case.
extern "C" void Everyday(const char* name, everyday::Setup& setup);
