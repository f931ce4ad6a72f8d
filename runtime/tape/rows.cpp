// To the derivative passes, a row is memory that only its element touches, so they add to its derivative in
// place. What that means for the data behind the row follows from what the launch did with it:
//
//                      value            derivative forwards      derivative in reverse
//   MappedStream       read             read                     increment
//   IncrementStream    slots, dropped   increment                read, into slots that are dropped
//
// So a derivative adds in the order of the map's entries too, and has the same bits everywhere.
#include "runtime/tape/rows.hpp"

#include <algorithm>
#include <cstring>

#include "ir/derivatives/elementwise.hpp"
#include "ir/evaluate.hpp"
#include "pbricks/gradients/gradient_error.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/mesh/kernels.hpp"
#include "runtime/support/intern_table.hpp"

namespace pbricks::runtime::tape {
namespace {

using enum ad::Source::Kind;

struct Sum {
  explicit Sum(const Layout& layout)
      : layout(&layout),
        kernel(&CachedKernel::Of(ir::Store(ad::Addition(layout.element_size, layout.numbers)))) {}

  const Layout* layout;
  CachedKernel* kernel;
};

constinit InternTable<Sum, 16> sums;

/// The adder's derivative reads no values, so it is linear. Then one sum of unrelated numbers shows its
/// factors.
bool IsPlainSum(const Job& job, const Mapping& increment, const Layout& layout) {
  Job adding;
  adding.kernel = increment.adder->kernel;
  Casts casts(adding.kernel->Ir().parameters.size());
  casts[0].active = casts[1].active = &layout;
  const Derived& tangent = Derive(adding, false, casts);
  if (tangent.needs[0] || tangent.needs[1] || tangent.results[1] != &layout) return false;
  const HostBlock both(2 * layout.element_size, job.operands[increment.parameter].info->alignment);
  const auto visit = [&](const auto& action) {
    for (int count = 0; const auto [member, type] : layout.numbers) {
      ++count;
      action(both.Data() + member, type, 3.0 * count * count + 1, 8191.0 + 17 * count);
    }
  };
  for (const std::int64_t at : {std::int64_t{0}, layout.element_size})
    std::memcpy(both.Data() + at, increment.zero.data(), layout.element_size);
  visit([&](std::byte* sum, ir::Type type, double start, double term) {
    for (const auto& [to, value] : {std::pair{sum, start}, {sum + layout.element_size, term}}) {
      const ir::Bits bits = ir::FromDouble(type, value);
      std::memcpy(to, &bits, ir::ByteWidth(type));
    }
  });
  constexpr int kPlace = 0;
  increment.adder->native(both.Data(), nullptr, both.Data() + layout.element_size, &kPlace, 1);
  bool is_sum = true;
  visit([&](const std::byte* sum, ir::Type type, double start, double term) {
    const ir::Bits bits = ir::FromDouble(type, start + term);
    is_sum = is_sum && std::memcmp(sum, &bits, ir::ByteWidth(type)) == 0;
  });
  return is_sum;
}

ir::RowUse UseOf(const Mapping& primal, const ad::Source& source, ir::ParameterKind kind, bool is_reverse) {
  const bool was_incremented = primal.use == ir::RowUse::kIncrement;
  if (source.kind == kValue && was_incremented) return ir::RowUse::kScratch;
  if (kind != ir::ParameterKind::kScatter) return ir::RowUse::kRead;
  if (was_incremented && is_reverse) return ir::RowUse::kCopy;
  return source.is_copy ? ir::RowUse::kScratch : ir::RowUse::kIncrement;
}

}  // namespace

const CachedKernel& UseRows(const Job& job, Casts& casts) {
  const Mesh& mesh = *Mesh::Of(job);

  for (const Mapping& mapping : mesh.mappings) casts[mapping.parameter].in_rows = true;
  return KernelWithArities(mesh);
}

void RequirePlainSums(const Job& job, const Derived& derived) {
  for (const Mapping& mapping : Mesh::Of(job)->mappings) {
    const Layout* layout = derived.results[mapping.parameter];
    if (!mapping.adder || layout == nullptr || IsPlainSum(job, mapping, *layout)) continue;
    throw GradientError(Prefix(job.GetLocation()) + "the += of " + job.Describe(mapping.parameter) +
                        " does more to active numbers than add them; use WithDerivative");
  }
}

void RequireDistributedReads(const Stage& stage, const Casts& casts) {
  for (const Mapping& mapping : Mesh::Of(stage.job)->mappings) {
    if (stage.ranks.transport == nullptr || casts[mapping.parameter].active == nullptr ||
        stage.ranks.pieces[mapping.parameter] != nullptr)
      continue;
    throw GradientError(Prefix(stage.job.GetLocation()) + stage.job.Describe(mapping.parameter) +
                        " is active, and every rank holds it whole, so its gradient has no owner; make it a "
                        "DistributedStream, and read it through a DistributedMap");
  }
}

void FollowMaps(Job& job, const Job& original, const Derived& derived, const DerivedPass& pass) {
  const Mesh& mesh = *Mesh::Of(original);
  std::vector<Mapping> mappings;
  for (int parameter = 0; parameter < std::ssize(pass.sources) && pass.domain.shape == ir::kDomain;
       ++parameter) {
    const ad::Source& source = pass.sources[parameter];
    if (source.kind > kWanted || source.index < 0 || !original.operands[source.index].mapped) continue;
    const Mapping& primal = mesh.MappingOf(source.index);
    Operand& operand = job.operands[parameter];
    operand.info = original.operands[source.index].info;
    Mapping& mapping =
        mappings.emplace_back(Mapping{.parameter = parameter, .map = primal.map, .halos = primal.halos});
    mapping.use = UseOf(primal, source, operand.kind, derived.is_reverse);
    if (mapping.use != ir::RowUse::kRead)
      mapping.zero = source.kind == kValue ? primal.zero : std::string(operand.info->element_size, '\0');
    if (mapping.use != ir::RowUse::kIncrement) {
      operand.kind = ir::ParameterKind::kGather;
      continue;
    }
    const Layout& layout = *derived.row_numbers[source.index];
    const auto matches = [&](const Sum& known) { return known.layout == &layout; };
    mapping.adder = Adder{sums.Get(layout.element_size, matches, layout).kernel};
  }
  if (!mappings.empty()) Mesh::Attach(job, std::move(mappings));
}

}  // namespace pbricks::runtime::tape
