#include "runtime/mesh/kernels.hpp"

#include <tuple>

#include "ir/definitions.hpp"
#include "ir/passes/collect.hpp"
#include "runtime/jit/kernel_cache.hpp"

namespace pbricks::runtime {
namespace {

/// The kernel that `make` gives for `from` and `key`. Each place that calls this has a table of its own.
template <class Key, class Make>
CachedKernel& Derive(const CachedKernel& from, const Key& key, const Make& make) {
  struct Derived {
    Derived(const CachedKernel& from, const Key& key, const Make& make)
        : from(&from), key(key), kernel(&CachedKernel::Of(ir::Store(make()))) {}

    const CachedKernel* from;
    Key key;
    CachedKernel* kernel;
  };
  static constinit InternTable<Derived, 64> table;
  const auto matches = [&](const Derived& known) { return known.from == &from && known.key == key; };
  return *table.Get(from.GetDigest()[0], matches, from, key, make).kernel;
}

ir::Kernel NeedingHost(const Job& job, const Mapping& increment) {
  const ir::Kernel& kernel = job.kernel->Ir();
  const CachedKernel* adder = increment.adder->kernel;
  ir::Kernel refused{.name = kernel.name, .location = kernel.location, .reach = ir::Reach::kNative};
  refused.obstacle = "the += of " + job.Describe(increment.parameter) + " needs the host";
  refused.remedy = adder == nullptr ? "launch the kernel from a file that is built with the pbricks plugin"
                                    : "let it compute from its two operands alone";
  if (adder != nullptr && adder->Ir().reach == ir::Reach::kSequential) refused.reach = ir::Reach::kSequential;
  return refused;
}

/// A replay of a job has lost its prints, so a kernel that is derived from the original would print again.
bool HasPrints(const Mesh& mesh) { return ir::Uses(mesh.original->Ir().body, ir::Op::kPrint); }

Job DerivedJob(const Job& job, CachedKernel& kernel) {
  Job derived;
  derived.kernel = &kernel;
  derived.settings = job.settings;
  derived.settings.progress = {};
  // Whatever the kernel may do, increments add as they are written.
  derived.settings.math = codegen::MathMode::kExact;
  return derived;
}

/// The shape is the largest that a map can have, so one compilation serves all. The odd origin says that the
/// memory may have any address.
Operand AnyArray(const Job& job, const Mapping& increment) {
  return {.kind = ir::ParameterKind::kGather,
          .info = job.operands[increment.parameter].info,
          .extents = {{INT32_MAX, 1, 1}},
          .origin = 1};
}

}  // namespace

bool CanCompile(const Mapping& mapping) {
  return !mapping.adder ||
         (mapping.adder->kernel != nullptr && ir::IsUsableAdder(mapping.adder->kernel->Ir()));
}

CachedKernel& StagedKernel(const Job& job, const ir::Rows& rows, const std::vector<Mapping>& mappings) {
  for (const Mapping& mapping : mappings) {
    if (CanCompile(mapping)) continue;
    return Derive(*job.kernel, std::tuple(mapping.parameter, mapping.adder->kernel),
                  [&] { return NeedingHost(job, mapping); });
  }
  return Derive(*job.kernel, rows, [&] {
    ir::Kernel kernel = job.kernel->Ir();
    ir::ExpandRows(kernel, rows);
    return kernel;
  });
}

CachedKernel& KernelWithArities(const Mesh& mesh) {
  return Derive(*mesh.original, mesh.rows, [&] {
    ir::Kernel kernel = mesh.original->Ir();
    ir::FixArities(kernel, mesh.rows);
    return kernel;
  });
}

Job CollectJob(const Job& job, const Mapping& increment) {
  const CachedKernel& adder = *increment.adder->kernel;
  const std::int64_t alignment = job.operands[increment.parameter].info->alignment;
  return DerivedJob(job, Derive(adder, alignment, [&] { return ir::Collect::Make(adder.Ir(), alignment); }));
}

CachedKernel* RecomputingKernel(const Job& job, const Mesh& mesh, std::size_t place) {
  const CachedKernel* adder = mesh.mappings[place].adder->kernel;
  // A kernel that needs the host stands for none.
  CachedKernel& kernel = Derive(*job.kernel, std::tuple(adder, place), [&] {
    if (!ir::Collect::RecomputingPays(job.kernel->Ir(), mesh.rows) || HasPrints(mesh))
      return ir::Kernel{.reach = ir::Reach::kNative};
    return ir::Collect::MakeRecomputing(adder->Ir(), mesh.original->Ir(), mesh.rows, place);
  });
  return kernel.Ir().reach == ir::Reach::kAnywhere ? &kernel : nullptr;
}

Job AddInOrderJob(const Job& job, const Mapping& increment) {
  const CachedKernel& adder = *increment.adder->kernel;
  const std::int64_t alignment = job.operands[increment.parameter].info->alignment;
  Job adding =
      DerivedJob(job, Derive(adder, alignment, [&] { return ir::AddInOrder::Make(adder.Ir(), alignment); }));
  adding.operands.assign(ir::AddInOrder::kCount, AnyArray(job, increment));
  return adding;
}

std::optional<Job> AddAtOnceJob(const Job& job, const Mesh& mesh) {
  std::vector<const ir::Kernel*> adders;
  for (const Mapping& mapping : mesh.mappings) {
    if (mapping.adder) adders.push_back(&mapping.adder->kernel->Ir());
  }
  CachedKernel& kernel = Derive(*job.kernel, adders, [&] {
    if (!ir::AddAtOnce::Pays(adders, job.kernel->Ir()) || HasPrints(mesh))
      return ir::Kernel{.reach = ir::Reach::kNative};
    return ir::AddAtOnce::Make(adders, mesh.original->Ir(), mesh.rows);
  });
  if (kernel.Ir().reach != ir::Reach::kAnywhere) return std::nullopt;
  Job adding = job;
  adding.kernel = &kernel;
  for (const Mapping& mapping : mesh.mappings) {
    if (mapping.adder)
      adding.operands.insert(adding.operands.end(), ir::AddAtOnce::kCount, AnyArray(job, mapping));
  }
  return adding;
}

}  // namespace pbricks::runtime
