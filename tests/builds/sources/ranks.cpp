// Started without mpirun. Its streams outlive MPI.
#include <cstdio>
#include <pbricks/cluster.hpp>

namespace pb = pbricks;

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  pb::DistributedStream<int> values(pb::Shape{4});
  values.Scatter(std::vector{0, 1, 2, 3});
  const auto shift = [](pb::InputStream<int> in, pb::OutputStream<int> out) { out.Write(in.Neighbor(1)); };
  pb::ClusterBrick(pb::GpuBrick(shift)).GetResults(values, values);
  const std::vector<int> all = values.Gather();
  std::printf("%d %d %d %d", all[0], all[1], all[2], all[3]);
  MPI_Finalize();
  try {
    values.Gather();
  } catch (const pb::ArgumentError&) {
    std::puts(", then refused");
  }
}
