// What the algorithms tell a tape. A linear one is a single step, whose derivatives call the algorithm again.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "pbricks/gradients/interface.hpp"

namespace pbricks::detail {
inline namespace abi2 {

struct LinearAlgorithm {
  enum class Kind : std::uint8_t {
    kScan,   ///< Its streams are the input and the output.
    kSolve,  ///< Its streams are the three diagonals and the values.
  };
  Kind kind;
  std::int32_t axis;
  const StreamRef* streams;
  const PlainOptions* options;
  Callback run;
  /// A function object for later runs, on the streams of a loan. A derivative adds no initial value.
  const void* again;
  void* (*keep)(const void* again);
  void (*call)(void* kept, Loan* loan, bool is_derivative);
  void (*destroy)(void* kept);
};

/// True if this thread's launches go to a tape.
PBRICKS_API bool IsRecorded();
/// Runs the algorithm.
PBRICKS_API void RecordLinear(const LinearAlgorithm& algorithm);
/// Throws a GradientError if the stream is active.
PBRICKS_API void RequirePassive(const char* algorithm, Counted* stream, Piece* piece);

}  // namespace abi2

template <class... Streams>
void RequirePassiveStreams(const char* algorithm, const Streams&... streams) {
  if (IsRecorded()) (RequirePassive(algorithm, RefTo(streams).stream, RefTo(streams).piece), ...);
}

/// `run` takes options, whether it computes a derivative, and the streams, of which it writes the last.
template <class Run, class... Streams>
Report RunLinear(LinearAlgorithm::Kind kind, int axis, const Options& options, const Run& run,
                 Streams&... streams) {
  if (!IsRecorded()) return run(options, false, streams...);
  Report report;
  auto now = [&] { report = run(options, false, streams...); };
  Options later = options;
  later.progress = nullptr;
  const auto again = [run, later, likes = std::tuple(Like<Streams>(streams)...)](Loan* loan,
                                                                                 bool is_derivative) {
    auto lent = std::apply([](const auto&... like) { return std::make_tuple(like()...); }, likes);
    std::int32_t index = 0;
    std::apply([&](const auto&... stream) { (Lend(loan, index++, RefTo(stream)), ...); }, lent);
    std::apply([&](auto&... stream) { run(later, is_derivative, stream...); }, lent);
    TakeBack(loan, 0, RefTo(std::get<sizeof...(Streams) - 1>(lent)));
  };
  using Again = std::remove_const_t<decltype(again)>;
  const std::array references{RefTo(streams)...};
  const PlainOptions plain = ToPlain(later);
  RecordLinear(
      {kind, axis, references.data(), &plain, CallbackOf(now), &again,
       [](const void* function) -> void* { return new Again(*static_cast<const Again*>(function)); },
       [](void* kept, Loan* loan, bool is_derivative) { (*static_cast<Again*>(kept))(loan, is_derivative); },
       [](void* kept) { delete static_cast<Again*>(kept); }});
  return report;
}

template <class T>
inline constexpr bool kHasDerivatives = std::is_same_v<T, float> || std::is_same_v<T, double>;

/// `solve` takes options and the four streams.
template <class T, class Solve, class Diagonal, class Values>
Report SolveOnTape(const Solve& solve, int axis, const Options& options, const Diagonal& lower,
                   const Diagonal& diagonal, const Diagonal& upper, Values& values) {
  if constexpr (kHasDerivatives<T>) {
    const auto run = [solve](const Options& own, bool /*is_derivative*/, auto&... streams) {
      return solve(own, streams...);
    };
    return RunLinear(LinearAlgorithm::Kind::kSolve, axis, options, run, lower, diagonal, upper, values);
  } else {
    RequirePassiveStreams("SolveTridiagonal of other numbers than float and double", lower, diagonal, upper,
                          values);
    return solve(options, lower, diagonal, upper, values);
  }
}

}  // namespace pbricks::detail
