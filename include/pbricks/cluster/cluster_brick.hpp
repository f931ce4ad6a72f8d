#pragma once

#include <optional>

#include "pbricks/cluster/distributed_stream.hpp"
#include "pbricks/detail/brick.hpp"

namespace pbricks {
namespace detail {

/// A DistributedStream is checked as the Stream that it stands for.
template <class A>
struct Undistributed : std::type_identity<A> {};
template <class T>
struct Undistributed<DistributedStream<T>> : std::type_identity<Stream<T>> {};
template <class T>
struct Undistributed<DistributedStream<T>&> : std::type_identity<Stream<T>&> {};
template <class T>
struct Undistributed<const DistributedStream<T>&> : std::type_identity<const Stream<T>&> {};

template <class A>
  requires IsVia<std::remove_cvref_t<A>>
struct Undistributed<A> {
  struct type {  // NOLINT(readability-identifier-naming): as std::type_identity's
    using MappedData = typename Undistributed<typename std::remove_cvref_t<A>::MappedData>::type;
  };
};

struct BoundPiece {
  Argument argument;

  const Argument& Get() const { return argument; }
};

/// With `Local`, a piece has its own shape in place of the global one.
template <class P, bool Local, class A>
auto BindOnRank(A& passed) {
  if constexpr (kIsMapped<P>) {
    using Data = GatherStream<typename ParameterTraits<P>::Element>;
    return Bound<P>(MapAccess::Of(passed.GetMap()), BindOnRank<Data, Local>(passed.GetData()).Get());
  } else if constexpr (kIsA<A, DistributedStream>) {
    static_assert(IsData(kKindOf<P>), "pbricks: a reduction's target is a variable or Stream on every rank");
    return BoundPiece{{Argument::Kind::kShape,
                       PieceAccess::Of(passed),
                       Local ? passed.LocalShape() : passed.GetShape(),
                       {},
                       nullptr}};
  } else {
    return Bound<P>(passed);
  }
}

template <bool Local, class... Params, class... Args>
Report RunOnRanks(Transport& transport, const BrickInfo& brick, ParameterList<Params...> /*parameters*/,
                  Args&... args) {
  Report report;
  (Local ? RunOnPieces : RunAcrossRanks)(
      transport, brick, ArgumentArray<sizeof...(Params)>{{BindOnRank<Params, Local>(args).Get()...}}.Get(),
      ReportSink(report).Get());
  return report;
}

template <class... Params, class... Args>
Event LaunchOnRanks(Transport& transport, const BrickInfo& brick, ParameterList<Params...> /*parameters*/,
                    Args&... args) {
  return Event(Handle(LaunchAcrossRanks(
      transport, brick, ArgumentArray<sizeof...(Params)>{{BindOnRank<Params, false>(args).Get()...}}.Get())));
}

}  // namespace detail

/// Runs a brick across MPI ranks, each over its rows of the domain. Indices are global. Data that is no
/// DistributedStream must be the same on every rank, and is the same afterwards.
template <class Brick>
class ClusterBrick {
  static_assert(detail::IsBrick<Brick>, "pbricks: a ClusterBrick wraps a brick, as in GpuBrick(kernel)");

 public:
  using Parameters = typename Brick::Parameters;

  /// On the ranks of the first DistributedStream of each launch, or of MPI_COMM_WORLD if it has none.
  explicit ClusterBrick(Brick brick) : brick_(std::move(brick)) {}
  ClusterBrick(Brick brick, MPI_Comm communicator) : brick_(std::move(brick)), communicator_(communicator) {}

  // NOLINTBEGIN(*-missing-std-forward): arguments are borrowed, never moved
  /// Collective. The report is this rank's.
  template <class... Args>
  Report GetResults(Args&&... args) const {
    if constexpr (detail::CheckArguments<true, typename detail::Undistributed<Args>::type...>(Parameters{})) {
      return detail::RunOnRanks<false>(FindTransport(args...), brick_.Info(), Parameters{}, args...);
    } else {
      return {};
    }
  }

  /// Finishes, or throws, before it returns: MPI may allow no other thread to call it.
  template <class... Args>
  Event Launch(Args&&... args) const {
    if constexpr (detail::CheckArguments<true, typename detail::Undistributed<Args&>::type...>(
                      Parameters{})) {
      return detail::LaunchOnRanks(FindTransport(args...), brick_.Info(), Parameters{}, args...);
    } else {
      return {};
    }
  }
  // NOLINTEND(*-missing-std-forward)

 private:
  template <class... Args>
  detail::Transport& FindTransport(const Args&... args) const {
    const detail::Piece* first = nullptr;
    const auto look_at_data = [&]<class A>(const A& argument) {
      if constexpr (detail::kIsA<A, DistributedStream>) {
        if (first == nullptr) first = detail::PieceAccess::Of(argument);
      }
    };
    const auto look = [&]<class A>(const A& argument) {
      if constexpr (detail::IsVia<A>) {
        look_at_data(argument.GetData());
      } else {
        look_at_data(argument);
      }
    };
    (look(args), ...);
    if (first != nullptr && !communicator_) return detail::TransportOf(first);
    return *detail::MpiTransport::Of(communicator_.value_or(MPI_COMM_WORLD));
  }

  Brick brick_;
  std::optional<MPI_Comm> communicator_;
};

}  // namespace pbricks
