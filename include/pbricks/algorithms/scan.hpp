// Prefix sums, with any associative operator. Streams of several axes are taken in row-major order.
#pragma once

#include <concepts>
#include <functional>
#include <type_traits>

#include "pbricks/algorithms/detail/look_back.hpp"

namespace pbricks {
namespace detail {

template <class Op, class T>
concept JoinOf = std::is_invocable_r_v<T, const Op&, const T&, const T&>;

template <class T, class Op>
concept IsSum = BuiltInNumber<T> && (std::same_as<Op, std::plus<>> || std::same_as<Op, std::plus<T>>);

template <class T, class Op>
inline constexpr Code kScanCode = IsSum<T, Op> ? Code::kOurs : Code::kUsers;

template <class T>
struct ConvertTo {
  template <class From>
  T operator()(const From& value) const {
    return static_cast<T>(value);
  }
};

/// Each group joins the totals before its chunk itself, which costs less than a launch for them. It joins
/// values of type `Sum`.
template <bool Serial, class T, class Sum, class Op, bool Exclusive>
struct ScanChunks {
  Op op;
  Sum initial;

  void operator()(GroupItem item, GroupArray<Sum> parts, GatherStream<T> in, std::int64_t length,
                  GatherStream<Sum> totals, ScatterStream<T> out) const {
    const Stretch earlier{0, item.GroupIndex()}, chunk = ChunkOf(item, length, in.Size());
    const Partial<Sum> start{initial, Exclusive};
    const auto write = [&](std::int64_t index, const T&, const Sum& before, const Sum& after) {
      out[index] = static_cast<T>(Exclusive ? before : after);
    };
    if constexpr (kMayRound<Sum>) {
      if (item.LocalIndex() == 0)
        parts[0] = ScanInOrder(totals, earlier, start, std::identity{}, op, kEmitNothing).value;
      item.Barrier();
      const Partial<Sum> carry{parts[0], Exclusive || earlier.end > 0};
      item.Barrier();
      ScanStretch<Serial>(item, parts, in, chunk, Partial<Sum>{}, ConvertTo<Sum>{}, op,
                          Behind(carry, chunk.begin, op, write));
    } else {
      const Partial<Sum> carry =
          ScanStretch<Serial>(item, parts, totals, earlier, start, std::identity{}, op, kEmitNothing);
      ScanStretch<Serial>(item, parts, in, chunk, carry, std::identity{}, op, write);
    }
  }
};

template <bool Exclusive, class T, class Sum, class Op>
void ScanInTwoPasses(Passes& passes, const Stream<T>& in, Stream<T>& out, const Sum& initial, const Op& op) {
  InChunks<T, Sum, Op>(passes, in.Size(), [&]<bool Serial>(std::bool_constant<Serial>, const Chunks& chunks) {
    const Shape parts = chunks.groups.size;
    // Nothing follows the last chunk, so its total is not needed.
    Stream<Sum> totals(Shape{chunks.Count() - 1});
    passes.Run(TotalChunks<Serial, T, Sum, ConvertTo<Sum>, Op>{{}, op}, Groups{totals.GetShape(), parts},
               parts, in, chunks.length, totals);
    passes.Run(ScanChunks<Serial, T, Sum, Op, Exclusive>{op, initial}, chunks.groups, parts, in,
               chunks.length, totals, out);
  });
}

template <class Kernel, class T>
void ScanInOnePass(Passes& passes, const Kernel& kernel, const Stream<T>& in, Stream<T>& out) {
  Stream<std::uint64_t> board(Shape{DivideUp(in.Size(), Kernel::OwnTile::kSize)});
  passes.Run(kernel, Groups{board.GetShape(), Shape{kGroup}}, Shape{kGroup + 1}, in, board, out);
}

template <bool Exclusive, class T, class Op>
Report Scan(Passes passes, const Stream<T>& in, Stream<T>& out, const T& initial, const Op& op) {
  static_assert(std::is_default_constructible_v<T>, "pbricks: a scan's elements need a default constructor");
  RequireShape(Exclusive ? "ExclusiveScan" : "InclusiveScan", "the output", out.GetShape(), in.GetShape());
  if (in.Size() == 0) return passes.GetReport();
  if constexpr (kMayLookBack<T>) {
    if (!passes.OnHost()) {
      ScanInOnePass(passes, LookBackScan<T, Op, Exclusive>{op, initial}, in, out);
      return passes.GetReport();
    }
  }
  if constexpr (IsSum<T, Op> && BuiltInReal<T> && sizeof(T) < sizeof(float)) {
    ScanInTwoPasses<Exclusive>(passes, in, out, static_cast<float>(initial), std::plus<>{});
  } else {
    ScanInTwoPasses<Exclusive>(passes, in, out, initial, op);
  }
  return passes.GetReport();
}

template <bool Exclusive, class T, class Op>
PBRICKS_BUILD_TAG Report ScanOnTape(const Stream<T>& in, Stream<T>& out, const T& initial, const Op& op,
                                    const Options& options) {
  if constexpr (IsSum<T, Op> && kHasDerivatives<T>) {
    const auto run = [initial, op](const Options& own, bool is_derivative, const Stream<T>& from,
                                   Stream<T>& to) {
      return Scan<Exclusive>({own, Code::kOurs}, from, to, is_derivative ? T{} : initial, op);
    };
    return RunLinear(LinearAlgorithm::Kind::kScan, 0, options, run, in, out);
  } else {
    RequirePassiveStreams("a scan other than a sum of floats or doubles", in);
    return Scan<Exclusive>({options, kScanCode<T, Op>}, in, out, initial, op);
  }
}

template <class From, class To>
concept WidensTo = BuiltInNumber<From> && BuiltInNumber<To> && sizeof(From) < sizeof(To) &&
                   (BuiltInReal<To> || !BuiltInReal<From>);

template <bool Exclusive, class From, class T>
PBRICKS_BUILD_TAG Report ScanWidened(const Stream<From>& in, Stream<T>& out, const T& initial,
                                     const Options& options) {
  RequireShape(Exclusive ? "ExclusiveScan" : "InclusiveScan", "the output", out.GetShape(), in.GetShape());
  Stream<T> wide(in.GetShape());
  const auto widen = [](InputStream<From> from, OutputStream<T> to) {
    to.Write(static_cast<T>(from.Current()));
  };
  Report report = GpuBrick(widen, options).GetResults(in, wide);
  AddReport(report, ScanOnTape<Exclusive>(wide, out, initial, std::plus<>{}, options));
  return report;
}

}  // namespace detail

/// out[i] = in[0] op ... op in[i]. `op` is associative, and need not be commutative. `out` has the
/// shape of `in`, and may be the same stream.
template <class T, detail::JoinOf<T> Op>
PBRICKS_BUILD_TAG Report InclusiveScan(const Stream<T>& in, Stream<T>& out, Op op,
                                       const Options& options = {}) {
  return detail::ScanOnTape<false>(in, out, T{}, op, options);
}

template <class T>
PBRICKS_BUILD_TAG Report InclusiveScan(const Stream<T>& in, Stream<T>& out, const Options& options = {}) {
  return InclusiveScan(in, out, std::plus<>{}, options);
}

/// out[i] = initial op in[0] op ... op in[i - 1].
template <class T, detail::JoinOf<T> Op>
PBRICKS_BUILD_TAG Report ExclusiveScan(const Stream<T>& in, Stream<T>& out, std::type_identity_t<T> initial,
                                       Op op, const Options& options = {}) {
  return detail::ScanOnTape<true>(in, out, initial, op, options);
}

template <class T>
PBRICKS_BUILD_TAG Report ExclusiveScan(const Stream<T>& in, Stream<T>& out,
                                       std::type_identity_t<T> initial = {}, const Options& options = {}) {
  return ExclusiveScan(in, out, initial, std::plus<>{}, options);
}

/// Sums in the wider type of `out`, such as 64-bit offsets from counts of type int.
template <class T, detail::WidensTo<T> From>
PBRICKS_BUILD_TAG Report InclusiveScan(const Stream<From>& in, Stream<T>& out, const Options& options = {}) {
  return detail::ScanWidened<false>(in, out, T{}, options);
}

template <class T, detail::WidensTo<T> From>
PBRICKS_BUILD_TAG Report ExclusiveScan(const Stream<From>& in, Stream<T>& out,
                                       std::type_identity_t<T> initial = {}, const Options& options = {}) {
  return detail::ScanWidened<true>(in, out, initial, options);
}

}  // namespace pbricks
