// Makes a row of each everyday case, as pbricks runs it.
#include <string_view>

#include "benchmarks/everyday/harness.hpp"
#include "benchmarks/everyday/kernels/all.hpp"

namespace everyday {
namespace {

using benchmark::Bench;
using benchmark::Targets;

/// The case "cg" with its scalars in streams, so that the host never waits before the end.
void QueuedConjugateGradients(Setup& setup) {
  const pb::Shape shape = Plane(setup, 512, 512), one{1};
  pb::Stream<double> b = Random<double>(setup, shape, 1), x(shape), r(shape), p(shape), q(shape);
  pb::Stream<double> rr(one), pq(one), next(one);
  using Scalar = pb::GatherStream<double>;
  const auto advance = [](Scalar rr, Scalar pq, In p, In q, Out x, Out r, pb::Reduce<double> next) {
    const double alpha = rr[0] / pq[0], residual = r.Current() - alpha * q.Current();
    x.Write(x.Current() + alpha * p.Current());
    r.Write(residual);
    next.Sum(residual * residual);
  };
  const auto turn = [](Scalar next, Scalar rr, In r, Out p) {
    p.Write(r.Current() + next[0] / rr[0] * p.Current());
  };
  const auto solve = [&] {
    rr.Fill(0);
    Queue(StartSolver{}, b, x, r, p, rr);
    for (int iteration = 0; iteration < 100; ++iteration) {
      pq.Fill(0);
      next.Fill(0);
      Queue(ApplyLaplacian{}, p, q, pq);
      Queue(advance, rr, pq, p, q, x, r, next);
      iteration < 99 ? Queue(turn, next, rr, r, p) : Run(turn, next, rr, r, p);
      std::swap(rr, next);
    }
  };
  setup.Time<double>({100 * 88.0 * shape.Size()}, solve, x);
}

void RunRow(Bench& bench) {
  options = bench.GetOptions();
  std::vector<Case> cases;
  for (const Case& each : AllCases()) {
    if (each.name == bench.Name() || std::string_view(each.name).starts_with(bench.Name() + ":"))
      cases.push_back(each);
  }
  Measure(bench, cases);
}

void RunQueuedSolver(Bench& bench) {
  options = bench.GetOptions();
  Measure(bench, {{"cg", QueuedConjugateGradients}});
}

bool AddCases() {
  const Targets cpu{{{"openmp"}, 0.95, 0, "OpenMP"},
                    {{"openmp", "fast-openmp", benchmark::kLibraries}, 0, 0, "best peer"}};
  const Targets gpu{{{"cuda"}, 0.95, 0, "plain CUDA"}, {{"cuda", benchmark::kLibraries}, 0, 0, "best peer"}};
  for (const Case& each : AllCases()) {
    if (std::string_view(each.name).find(':') == std::string_view::npos)
      benchmark::AddRows({{each.name, RunRow, cpu, gpu, true}});
  }
  return benchmark::AddRows(
      {{"cg-queued", RunQueuedSolver, Targets{{{"openmp"}, 0.95}}, Targets{{{"cuda"}, 2}}, true}});
}

const bool kAdded = AddCases();

}  // namespace
}  // namespace everyday
