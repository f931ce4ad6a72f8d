// The heat example's kernels across MPI ranks, each of which holds a slab of the cube.
#include "examples/heat.hpp"

#include <pbricks/cluster.hpp>

#include "examples/cluster/run.hpp"
#include "examples/support/arguments.hpp"

namespace pb = pbricks;

int main(int argc, char** argv) {
  return RunWithMpi(argc, argv, [&](int rank, int ranks) {
    const Arguments arguments(argc, argv, 0, 3, "cluster_heat [SIDE [STEPS [RESULT.npy]]]");
    const int side = arguments.Number(1, 64, 1, 100'000), steps = arguments.Number(2, 20, 1, 1'000'000);
    const std::string path = arguments.Output(3, "heat.npy");
    constexpr double kTime = 0.01;

    const double r = kTime / steps * (side + 1) * (side + 1);
    const pb::Stream<double> beside(pb::Shape{side}, -r / 2), diagonal(pb::Shape{side}, 1 + r);
    pb::DistributedStream<double> u(pb::Shape{side, side, side}), change(u.GetShape());
    pb::ClusterBrick(pb::GpuBrick(heat::kStart)).GetResults(u);
    for (int step = 0; step < steps; ++step) {
      pb::ClusterBrick(pb::GpuBrick(heat::kDiffuse)).GetResults(r, u, change);
      for (int axis = 0; axis < 3; ++axis) pb::SolveTridiagonal(beside, diagonal, beside, change, axis);
      pb::ClusterBrick(pb::GpuBrick(heat::kApply)).GetResults(change, u);
    }

    double error = 0;
    const pb::Report report = pb::ClusterBrick(pb::GpuBrick(heat::kLargestError)).GetResults(kTime, u, error);
    u.Save(path);
    if (rank > 0) return;
    std::printf("%d^3 points, %d steps on %d ranks of %s: largest error %.2e\nwrote %s\n", side, steps, ranks,
                report.provider.c_str(), error, path.c_str());
  });
}
