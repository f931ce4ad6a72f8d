// The mesh_flux example's kernels across MPI ranks. The dye has the same bits on any number of them.
#include "examples/mesh_flux.hpp"

#include <numeric>
#include <pbricks/cluster.hpp>

#include "examples/cluster/run.hpp"
#include "examples/support/arguments.hpp"

namespace pb = pbricks;

int main(int argc, char** argv) {
  return RunWithMpi(argc, argv, [&](int rank, int ranks) {
    const Arguments arguments(argc, argv, 0, 2, "cluster_mesh_flux [SIDE [RESULT.npy]]");
    const int side = arguments.Number(1, 100, 1, 4000), steps = 30 * side;
    const std::string path = arguments.Output(2, "mesh_flux.npy");

    // Only rank 0 holds the whole mesh. Its numbering decides which part each rank gets.
    const mesh::Mesh whole = rank == 0 ? mesh::Renumbered(mesh::Triangulate(side)) : mesh::Mesh();
    const mesh::Edges edges = mesh::FindEdges(whole);
    const pb::Shape cells{2 * side * side}, inner_sides{3 * side * side - 2 * side};
    pb::DistributedStream<int> indices(pb::Shape{inner_sides.Size(), 2});
    pb::DistributedStream<float> flows(inner_sides), areas(cells), dye(cells), gains(cells);
    indices.Scatter(edges.cells);
    flows.Scatter(edges.flows);
    areas.Scatter(mesh::Areas(whole));
    dye.Scatter(mesh::Start(whole));

    const pb::DistributedMap sides(indices, cells.Size());
    for (int step = 0; step < steps; ++step) {
      pb::ClusterBrick(pb::GpuBrick(mesh::kFlux))
          .GetResults(flows, pb::Via(sides, dye), pb::Via(sides, gains));
      pb::ClusterBrick(pb::GpuBrick(mesh::kUpdate)).GetResults(1.0f / steps, areas, gains, dye);
    }

    dye.Save(path);
    const std::vector<float> all = dye.Gather();
    if (rank > 0) return;
    const double amount = std::inner_product(all.begin(), all.end(), mesh::Areas(whole).begin(), 0.0);
    std::printf("%zu cells, %d steps on %d ranks: %.5f of dye after\nwrote %s\n", all.size(), steps, ranks,
                amount, path.c_str());
  });
}
