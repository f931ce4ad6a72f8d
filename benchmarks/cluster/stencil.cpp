// A five-point stencil on a ClusterBrick, against the same kernel with a halo exchange written in MPI.
// Start it with mpirun; PBRICKS_PROVIDER chooses where it runs.
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <pbricks/cluster.hpp>

#include "examples/cluster/run.hpp"

namespace pb = pbricks;

namespace {

constexpr int kRounds = 9;
constexpr int kSteps = 10;

const pb::Options kStrict{.allow_fallback = false};

constexpr auto kStart = [](std::int64_t first_row, pb::OutputStream<float> out) {
  out.Write(static_cast<float>((first_row + out.Y()) * 7 % 101 + out.X() % 13));
};

constexpr auto kDiffuse = [](pb::InputStream<float> in, pb::OutputStream<float> out) {
  out.Write(0.2F *
            (in.Current() + in.Neighbor(-1, 0) + in.Neighbor(1, 0) + in.Neighbor(0, -1) + in.Neighbor(0, 1)));
};

class OnClusterBrick {
 public:
  explicit OnClusterBrick(const pb::Shape& shape) : now_(shape), next_(shape) {
    pb::ClusterBrick(pb::GpuBrick(kStart, kStrict)).GetResults(0, now_);
  }

  void Step() {
    provider_ = pb::ClusterBrick(pb::GpuBrick(kDiffuse, kStrict)).GetResults(now_, next_).provider;
    std::swap(now_, next_);
  }
  const pb::DistributedStream<float>& Values() const { return now_; }
  const std::string& Provider() const { return provider_; }

 private:
  pb::DistributedStream<float> now_, next_;
  std::string provider_;
};

/// A rank's rows between two ghost rows.
class ByHand {
 public:
  ByHand(const OnClusterBrick& like, int rank, int ranks)
      : rows_(like.Values().LocalShape()[0]),
        width_(static_cast<int>(like.Values().GetShape()[1])),
        above_(rank > 0 ? rank - 1 : MPI_PROC_NULL),
        below_(rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL),
        on_host_(like.Provider() == "cpu"),
        now_(pb::Shape{rows_ + 2, width_}),
        next_(now_.GetShape()),
        edges_(2 * width_),
        ghosts_(2 * width_) {
    pb::GpuBrick(kStart, kStrict).GetResults(like.Values().FirstRow() - 1, now_);
  }

  void Step() {
    if (on_host_) {
      float* data = now_.Edit().data();
      Exchange(data + width_, data + rows_ * width_, data, data + (rows_ + 1) * width_);
    } else {
      ExchangeFromDevice();
    }
    pb::GpuBrick(kDiffuse, kStrict).GetResults(now_, next_);
    std::swap(now_, next_);
  }
  std::span<const float> Values() const { return now_.Read().subspan(width_, rows_ * width_); }

 private:
  void Exchange(const float* first, const float* last, float* ghost_above, float* ghost_below) const {
    if (above_ == MPI_PROC_NULL) std::copy_n(first, width_, ghost_above);
    if (below_ == MPI_PROC_NULL) std::copy_n(last, width_, ghost_below);
    MPI_Sendrecv(first, width_, MPI_FLOAT, above_, 0, ghost_below, width_, MPI_FLOAT, below_, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(last, width_, MPI_FLOAT, below_, 1, ghost_above, width_, MPI_FLOAT, above_, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

  void ExchangeFromDevice() {
    const auto pack = [](pb::GatherStream<float> all, pb::OutputStream<float> edge) {
      edge.Write(all(edge.Y() == 0 ? 1 : all.Height() - 2, edge.X()));
    };
    const auto unpack = [](pb::InputStream<float> ghost, pb::ScatterStream<float> all) {
      all(ghost.Y() == 0 ? 0 : all.Height() - 1, ghost.X()) = ghost.Current();
    };
    pb::GpuBrick(pack, kStrict).GetResults(now_, pb::View(edges_, {2, width_}));
    Exchange(edges_.data(), edges_.data() + width_, ghosts_.data(), ghosts_.data() + width_);
    pb::GpuBrick(unpack, kStrict).GetResults(pb::View(ghosts_, {2, width_}), now_);
  }

  std::int64_t rows_;
  int width_, above_, below_;
  bool on_host_;
  pb::Stream<float> now_, next_;
  std::vector<float> edges_, ghosts_;
};

double Largest(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return value;
}

/// Milliseconds a step, on the slowest rank.
template <class Stencil>
double Time(Stencil& stencil) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double begin = MPI_Wtime();
  for (int step = 0; step < kSteps; ++step) stencil.Step();
  return Largest(MPI_Wtime() - begin) * 1000 / kSteps;
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double PeakMebibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

void Measure(int side, int rank, int ranks) {
  OnClusterBrick tiny(pb::Shape{4 * ranks, 64});
  std::vector<double> overheads, ours, theirs;
  for (int round = 0; round < kRounds; ++round) overheads.push_back(Time(tiny));

  const double before = PeakMebibytes();
  OnClusterBrick cluster(pb::Shape{side, side});
  Time(cluster);
  const double memory = Largest(PeakMebibytes() - before);
  ByHand by_hand(cluster, rank, ranks);
  Time(by_hand);
  for (int round = 0; round < kRounds; ++round) {
    ours.push_back(Time(cluster));
    theirs.push_back(Time(by_hand));
  }
  if (Largest(std::ranges::equal(cluster.Values().ReadLocal(), by_hand.Values()) ? 0 : 1) > 0)
    throw std::runtime_error("the two stencils give different values");
  if (rank > 0) return;
  std::printf(
      "%d^2 floats, %d ranks of %s: %.3f ms a step, by hand %.3f ms, ratio %.2f; %.0f MiB of host memory "
      "a rank; a tiny step %.3f ms\n",
      side, ranks, cluster.Provider().c_str(), Median(ours), Median(theirs), Median(ours) / Median(theirs),
      memory, Median(overheads));
}

}  // namespace

int main(int argc, char** argv) {
  return RunWithMpi(argc, argv, [&](int rank, int ranks) {
    char* end = nullptr;
    const long side = argc == 2 ? std::strtol(argv[1], &end, 10) : 8192;
    if (argc > 2 || (end != nullptr && *end != '\0') || side < ranks || side > 1 << 20)
      throw std::runtime_error("the one argument is the grid's side, from the number of ranks to 1048576");
    Measure(static_cast<int>(side), rank, ranks);
  });
}
