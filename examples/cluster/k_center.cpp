// The k-center example's kernels across MPI ranks, each of which holds a part of the points.
#include "examples/k_center.hpp"

#include <cmath>
#include <pbricks/cluster.hpp>

#include "examples/cluster/run.hpp"
#include "examples/support/arguments.hpp"

namespace pb = pbricks;

namespace {

pb::DistributedStream<Rgb> Distribute(const std::string& path, int rank) {
  std::vector<Rgb> pixels;
  std::string problem;
  try {
    if (rank == 0) pixels = LoadImage<Rgb>(path).pixels;
  } catch (const std::exception& error) {
    problem = error.what();
  }
  std::int64_t count = std::ssize(pixels);
  MPI_Bcast(&count, 1, MPI_INT64_T, 0, MPI_COMM_WORLD);
  if (count == 0) throw std::runtime_error(problem);
  pb::DistributedStream<Rgb> points(pb::Shape{count});
  points.Scatter(pixels, 0);
  return points;
}

/// Every rank gets each reduction's result, so all choose the same centres.
std::vector<Rgb> FarthestFirst(const pb::DistributedStream<Rgb>& points, int k) {
  pb::DistributedStream<int> nearest(points.GetShape());
  nearest.Fill(k_center::kFar);
  std::int64_t farthest = 0;
  pb::ClusterBrick(pb::GpuBrick(k_center::kFirstCentre)).GetResults(points, farthest);
  std::vector<Rgb> centres{k_center::ColourOf(farthest)};
  while (std::ssize(centres) < k) {
    farthest = 0;
    pb::ClusterBrick(pb::GpuBrick(k_center::kAddCentre))
        .GetResults(centres.back(), points, nearest, farthest);
    centres.push_back(k_center::ColourOf(farthest));
  }
  return centres;
}

/// Each rank chooses k centres of its own points, and one exchange takes the place of k reductions.
std::vector<Rgb> InTwoRounds(const pb::DistributedStream<Rgb>& points, int k, int ranks) {
  std::vector<Rgb> own(k), candidates(static_cast<std::size_t>(k) * ranks);
  if (points.LocalShape().Size() > 0) own = k_center::FarthestFirst(pb::Stream(points.ReadLocal()), k);
  const int bytes = k * static_cast<int>(sizeof(Rgb));
  MPI_Allgather(own.data(), bytes, MPI_BYTE, candidates.data(), bytes, MPI_BYTE, MPI_COMM_WORLD);
  // With fewer points than ranks, the last ranks have none.
  candidates.resize(std::min<std::int64_t>(ranks, points.Size()) * k);
  return k_center::FarthestFirst(pb::Stream(candidates), k);
}

}  // namespace

int main(int argc, char** argv) {
  return RunWithMpi(argc, argv, [&](int rank, int ranks) {
    const Arguments arguments(argc, argv, 1, 2, "cluster_k_center PHOTOGRAPH [COLOURS]");
    const int k = arguments.Number(2, 32, 1, 4096);
    const pb::DistributedStream<Rgb> points = Distribute(arguments.Input(1), rank);
    const auto print = [&](const char* method, const std::vector<Rgb>& centres) {
      int cost = 0;
      const pb::Report report =
          pb::ClusterBrick(pb::GpuBrick(k_center::kCost)).GetResults(points, centres, cost);
      if (rank > 0) return;
      std::printf("%s: radius %.1f, on %d ranks of %s\n", method, std::sqrt(cost), ranks,
                  report.provider.c_str());
    };
    print("farthest first", FarthestFirst(points, k));
    print("in two rounds", InTwoRounds(points, k, ranks));
  });
}
