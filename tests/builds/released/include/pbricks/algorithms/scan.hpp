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
inline constexpr Code kScanCode =
    std::is_arithmetic_v<T> && (std::same_as<Op, std::plus<>> || std::same_as<Op, std::plus<T>>)
        ? Code::kOurs
        : Code::kUsers;

/// Each group joins the totals before its chunk itself, which costs less than a launch for them.
template <bool Serial, class T, class Op, bool Exclusive>
struct ScanChunks {
  Op op;
  T initial;

  void operator()(GroupItem item, GroupArray<T> parts, GatherStream<T> in, std::int64_t length,
                  GatherStream<T> totals, ScatterStream<T> out) const {
    const Partial<T> carry = ScanStretch<Serial>(item, parts, totals, {0, item.GroupIndex()},
                                                 {initial, Exclusive}, std::identity{}, op, kEmitNothing);
    ScanStretch<Serial>(item, parts, in, ChunkOf(item, length, in.Size()), carry, std::identity{}, op,
                        [&](std::int64_t index, const T&, const T& before, const T& after) {
                          out[index] = Exclusive ? before : after;
                        });
  }
};

template <bool Exclusive, class T, class Op>
void ScanInTwoPasses(Passes& passes, const Stream<T>& in, Stream<T>& out, const T& initial, const Op& op) {
  InChunks<T, T, Op>(passes, in.Size(), [&]<bool Serial>(std::bool_constant<Serial>, const Chunks& chunks) {
    const Shape parts = chunks.groups.size;
    // Nothing follows the last chunk, so its total is not needed.
    Stream<T> totals(Shape{chunks.Count() - 1});
    passes.Run(TotalChunks<Serial, T, T, std::identity, Op>{{}, op}, Groups{totals.GetShape(), parts}, parts,
               in, chunks.length, totals);
    passes.Run(ScanChunks<Serial, T, Op, Exclusive>{op, initial}, chunks.groups, parts, in, chunks.length,
               totals, out);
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
  ScanInTwoPasses<Exclusive>(passes, in, out, initial, op);
  return passes.GetReport();
}

}  // namespace detail

/// out[i] = in[0] op ... op in[i]. `op` is associative, and need not be commutative. `out` has the
/// shape of `in`, and may be the same stream.
template <class T, detail::JoinOf<T> Op>
PBRICKS_BUILD_TAG Report InclusiveScan(const Stream<T>& in, Stream<T>& out, Op op,
                                       const Options& options = {}) {
  return detail::Scan<false>({options, detail::kScanCode<T, Op>}, in, out, T{}, op);
}

template <class T>
PBRICKS_BUILD_TAG Report InclusiveScan(const Stream<T>& in, Stream<T>& out, const Options& options = {}) {
  return InclusiveScan(in, out, std::plus<>{}, options);
}

/// out[i] = initial op in[0] op ... op in[i - 1].
template <class T, detail::JoinOf<T> Op>
PBRICKS_BUILD_TAG Report ExclusiveScan(const Stream<T>& in, Stream<T>& out, std::type_identity_t<T> initial,
                                       Op op, const Options& options = {}) {
  return detail::Scan<true>({options, detail::kScanCode<T, Op>}, in, out, initial, op);
}

template <class T>
PBRICKS_BUILD_TAG Report ExclusiveScan(const Stream<T>& in, Stream<T>& out,
                                       std::type_identity_t<T> initial = {}, const Options& options = {}) {
  return ExclusiveScan(in, out, initial, std::plus<>{}, options);
}

}  // namespace pbricks
