#include <unistd.h>

#include <array>
#include <cmath>

#include "tests/cluster/support.hpp"

namespace pbricks::test {
namespace {

constexpr auto kBlur = [](int reach, InputStream<int> in, OutputStream<int> out) {
  out.Write(in.Neighbor(-reach, 0) + 2 * in.Neighbor(reach, 1) + 3 * in.Neighbor(0, -1));
};
constexpr auto kCount = [](InputStream<int> in, ScatterStream<int> bins, ScatterStream<float> lowest) {
  bins.AtomicAdd(in.Current() % bins.Size(), 1);
  lowest.AtomicMin(in.Current() % lowest.Size(), static_cast<float>(in.Index() + 1));
};

/// Runs `brick(constants..., in, out)` in one process and on the cluster.
template <class Brick, class... Constants>
void CheckAgainstOneProcess(const Brick& brick, const Shape& shape, const Constants&... constants) {
  CAPTURE(shape[0], shape.Size());
  const Stream<int> in = Sample(shape);
  Stream<int> expected = Sample(shape, 2);
  DistributedStream<int> out = Spread(expected);
  brick.GetResults(constants..., in, expected);
  ClusterBrick(brick).GetResults(constants..., Spread(in), out);
  CHECK(Holds(out, expected));
}

TEST_CASE("stencils match with uneven pieces, more ranks than rows, and halos wider than a piece") {
  for (const int rows : {0, 1, 2, 3, 7, 41}) {
    for (const int reach : {0, 1, 3, 12}) CheckAgainstOneProcess(Strict(kBlur), {rows, 67}, reach);
  }
  const auto line = Strict([](InputStream<int> in, OutputStream<int> out) {
    if (in.X() % 5 != 0) out.Write(in.Neighbor(-2) - in.Neighbor(7) + out.Current() + in.X());
  });
  for (const int length : {3, 1001}) CheckAgainstOneProcess(line, Shape{length});
  const auto volume = Strict([](InputStream<int> in, OutputStream<int> out) {
    out.Write(in.Neighbor(1, -1, 0) + in.Neighbor(-1, 0, 1) * in.Z() + static_cast<int>(in.Index()) +
              in.Depth());
  });
  CheckAgainstOneProcess(volume, {13, 5, 7});
}

TEST_CASE("gathers reach any rank's rows, and scatters that keep apart reach their owners") {
  const auto chase =
      Strict([](GatherStream<int> in, OutputStream<int> out) { out.Write(in[in[out.Index()]]); });
  CheckAgainstOneProcess(chase, {23, 11});
  const auto flip = Strict([](InputStream<int> in, ScatterStream<int> out) {
    out(in.Height() - 1 - in.Y(), in.X()) += in.Current();
  });
  for (const int rows : {2, 23}) CheckAgainstOneProcess(flip, {rows, 11});
}

TEST_CASE("groups stay whole where pieces end inside them") {
  const auto reverse =
      Strict([](GroupItem item, GroupArray<int> tile, InputStream<int> in, OutputStream<int> out) {
        tile[item.LocalIndex()] = in.Current();
        item.Barrier();
        out.Write(tile[item.GroupSize() - 1 - item.LocalIndex()]);
      });
  CheckAgainstOneProcess(reverse, Shape{5 * 32}, Groups{Shape{5}, Shape{32}}, Shape{32});
}

TEST_CASE("pipes exchange halos between stages, and other bricks run too") {
  const auto slope = Strict([](InputStream<int> in, OutputStream<int> out) {
    out.Write(in.Neighbor(2, 0) - in.Neighbor(-1, 0) + in.Y());
  });
  for (const int rows : {2, 19}) CheckAgainstOneProcess(PipeBrick(Strict(kBlur), slope, slope), {rows, 9}, 1);
  CheckAgainstOneProcess(SeqBrick(kBlur), {19, 9}, 2);
  CheckAgainstOneProcess(AutoBrick(kBlur), {19, 9}, 2);
  CheckAgainstOneProcess(GpuBrick(kBlur, {.provider = "native"}), {19, 9}, 2);
}

TEST_CASE("a stream that is both read and written is read as it was") {
  for (const int reach : {0, 2}) {
    Stream<int> expected = Sample({21, 9}), second(expected.GetShape());
    DistributedStream<int> values = Spread(expected), other(expected.GetShape());
    const ConcurrentBrick both(Strict(kBlur), Strict(kBlur));
    both.GetResults(reach, expected, expected, 1, expected, second);
    ClusterBrick(both).Launch(reach, values, values, 1, values, other).Wait();
    CHECK(Holds(values, expected));
    CHECK(Holds(other, second));
  }
  DistributedStream<int> values = Spread(Stream<int>(Shape{9}, 4));
  OnCluster([](InputStream<int> in, OutputStream<int> out) {
    out.Write(in.Current() + 1);
  }).GetResults(values, values);
  CHECK(Holds(values, Stream<int>(Shape{9}, 5)));
}

TEST_CASE("pieces stay on their device, and only halos move", "[residency]") {
  const Shape shape{64, 256};
  Stream<int> expected = Sample(shape), spare(shape);
  DistributedStream<int> now = Spread(expected), next(shape);
  for (int step = 0; step < 6; ++step) {
    const Report report = OnCluster(kBlur).GetResults(1, now, next);
    std::swap(now, next);
    SeqBrick(kBlur).GetResults(1, expected, spare);
    std::swap(expected, spare);
    CHECK(report.provider.starts_with(CurrentProvider()));
    CHECK(report.bytes_from_device <= 2 * 256 * 4);
    if (step > 0) CHECK(report.bytes_to_device <= 2 * 256 * 4);
    if (kWorld.ranks > 1) CHECK(report.tasks > 1);
  }
  next.CopyFrom(now);
  now.Fill(7);
  CHECK(Holds(next, expected));
  CHECK(Holds(now, Stream<int>(shape, 7)));
}

struct Span {
  static std::array<int, 2> Identity() { return {1 << 30, -1}; }
  std::array<int, 2> operator()(std::array<int, 2> a, std::array<int, 2> b) const {
    return {std::min(a[0], b[0]), std::max(a[1], b[1])};
  }
};

TEST_CASE("reductions count their target once, and give every rank the same bits") {
  const auto reduce = OnCluster(
      [](Item item, Reduce<std::int64_t> sum, Reduce<float> series, Reduce<std::array<int, 2>, Span> span) {
        sum.Sum(item.Index());
        series.Sum(1.0F / static_cast<float>(item.X() + 1));
        span.Combine({item.X(), item.X()});
      });
  for (const int count : {2, 5000}) {
    std::array<float, 2> series{};
    for (float& total : series) {
      Stream<std::int64_t> sum(Shape{1}, 100);
      std::array<int, 2> span = Span::Identity();
      reduce.GetResults(Shape{count}, sum, total, span);
      CHECK(sum.Read()[0] == 100 + count * (count - 1) / 2);
      CHECK(span == std::array{0, count - 1});
    }
    MPI_Bcast(series.data(), 1, MPI_FLOAT, 0, MPI_COMM_WORLD);
    CHECK(series[0] == series[1]);
    CHECK(std::abs(series[1] - (count == 2 ? 1.5 : 9.094509)) < 1e-3);
  }
}

TEST_CASE("atomics are joined, in data that every rank holds and in distributed data") {
  for (const int count : {2, 1000}) {
    const Stream<int> in = Sample(Shape{count});
    Stream<int> expected(Shape{37}, 5), bins = expected.Clone();
    Stream<float> expected_lowest(Shape{3}, 900), lowest = expected_lowest.Clone();
    DistributedStream<int> spread_bins = Spread(bins);
    DistributedStream<float> spread_lowest = Spread(lowest);
    SeqBrick(kCount).GetResults(in, expected, expected_lowest);
    OnCluster(kCount).GetResults(Spread(in), bins, lowest);
    OnCluster(kCount).GetResults(in, spread_bins, spread_lowest);
    CHECK(bins.ToVector() == expected.ToVector());
    CHECK(lowest.ToVector() == expected_lowest.ToVector());
    CHECK(Holds(spread_bins, expected));
    CHECK(Holds(spread_lowest, expected_lowest));
  }
}

TEST_CASE("an output that every rank holds is whole on all") {
  const Stream<int> in = Sample({7, 5});
  std::vector<int> expected(35), out(35);
  SeqBrick(kBlur).GetResults(1, in, View(expected, {7, 5}));
  OnCluster(kBlur).GetResults(1, Spread(in), View(out, {7, 5}));
  CHECK(out == expected);
}

TEST_CASE("a fault on one rank is thrown on all, with the lowest global index") {
  const auto look_up = OnCluster([](InputStream<int> in, GatherStream<int> table, Reduce<int> sum) {
    sum.Sum(table[in.Neighbor(1, 0)]);
  });
  Stream<int> in(Shape{12, 10});
  in.Edit()[93] = in.Edit()[105] = 77;
  int sum = 5;
  const auto error = Thrown<KernelError>([&] { look_up.GetResults(Spread(in), Iota(3), sum); });
  CHECK(error.Index() == 83);
  CHECK(Contains(error.what(), "77"));
  CHECK(sum == 5);
  look_up.GetResults(Spread(in), Iota(78), sum);
  CHECK(sum == 5 + 2 * 77);
}

/// Only the host can run it, so it has no IR.
constexpr auto kAddOnHost = [](InputStream<int> in, ScatterStream<int> slots) {
  slots.AtomicAdd(0, in.Current() + getpid());
};

TEST_CASE("a SeqBrick shares an atomic among the ranks") {
  DistributedStream<int> ones(Shape{8, 8});
  ones.Fill(1);
  std::vector<int> total{3};
  const auto add = [](InputStream<int> in, ScatterStream<int> slots) { slots.AtomicAdd(0, in.Current()); };
  ClusterBrick(SeqBrick(add)).GetResults(ones, total);
  CHECK(total[0] == 67);
}

TEST_CASE("what cannot be distributed is refused on every rank, with the reason") {
  DistributedStream<int> a(Shape{8, 8}), b(Shape{8, 9}), none;
  CheckRefused("makes the domain", [&] { OnCluster(kBlur).GetResults(1, a, b); });
  CheckRefused("moved from", [&] { OnCluster(kBlur).GetResults(1, none, none); });
  CheckRefused("both written", [&] {
    ClusterBrick(ConcurrentBrick(Strict(kBlur), Strict(kBlur))).GetResults(1, b, b, 1, b, b);
  });
  if (kWorld.ranks == 1) return;

  std::vector<int> counter{3};
  const auto ticket =
      OnCluster([](ScatterStream<int> next, OutputStream<int> out) { out.Write(next.AtomicAdd(0, 1)); });
  CheckRefused("parameter 1 (ScatterStream<int>) cannot be distributed",
               [&] { ticket.GetResults(counter, a); });
  CheckRefused("has no IR", [&] { ClusterBrick(SeqBrick(kAddOnHost)).GetResults(a, counter); });
  CHECK(counter[0] == 3);
  DistributedStream<int> alone(Shape{8, 8}, MPI_COMM_SELF);
  CheckRefused("other ranks", [&] { OnCluster(kBlur).GetResults(1, a, alone); });
  if (kWorld.ranks < 4) return;

  DistributedStream<int> huge(Shape{1 << 28});
  const auto chase =
      OnCluster([](GatherStream<int> in, OutputStream<int> out) { out.Write(in[out.Current()]); });
  CheckRefused("too much to replicate", [&] { chase.GetResults(huge, a); });
}

TEST_CASE("ranks that disagree get an error") {
  if (kWorld.ranks == 1) return;
  const bool is_odd_one = kWorld.rank == kWorld.ranks - 1;
  CheckRefused("{4, 5}", [&] { DistributedStream<int>(Shape{4, is_odd_one ? 5 : 4}); });
  DistributedStream<int> a(Shape{4, 4}), b(Shape{5, 4});
  CheckRefused("disagree", [&] { OnCluster(kBlur).GetResults(1, is_odd_one ? a : b, is_odd_one ? a : b); });
  CheckRefused("rank " + std::to_string(kWorld.ranks - 1) + ": ",
               [&] { OnCluster(kBlur).GetResults(1, a, is_odd_one ? b : a); });
  CheckRefused("gathers",
               [&] { is_odd_one ? void(a.Gather()) : void(OnCluster(kBlur).GetResults(1, a, a)); });
  const auto add = [](InputStream<int> in, ScatterStream<int> slots) { slots.AtomicAdd(0, in.Current()); };
  const auto raise = [](InputStream<int> in, ScatterStream<int> slots) { slots.AtomicMax(0, in.Current()); };
  std::vector<int> slots(2);
  CheckRefused("atomic max", [&] {
    is_odd_one ? OnCluster(raise).GetResults(a, slots) : OnCluster(add).GetResults(a, slots);
  });
  CheckRefused("without IR", [&] {
    is_odd_one ? ClusterBrick(SeqBrick(kAddOnHost)).GetResults(a, slots)
               : OnCluster(add).GetResults(a, slots);
  });
}

TEST_CASE("launches use the stream's communicator, and leave its messages alone") {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, kWorld.rank % 2, 0, &half);
  int message = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&message, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &request);
  Stream<int> expected = Sample({9 + kWorld.rank % 2, 4});
  DistributedStream<int> values = Spread(expected, half);
  MPI_Send(&kWorld.ranks, 1, MPI_INT, kWorld.rank / 2, 0, half);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(message == kWorld.ranks);
  MPI_Comm_free(&half);
  OnCluster(kBlur).GetResults(1, values, values);
  SeqBrick(kBlur).GetResults(1, expected, expected);
  CHECK(Holds(values, expected));
}

}  // namespace
}  // namespace pbricks::test
