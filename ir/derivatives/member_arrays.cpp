// The IR does not say where an array in a local struct ends, so a store at a computed index seems to put an
// active number into every later member, integers included. This finds by bisection how far each such store
// may reach before the kernel loses a number. A check then holds the store to that, which the ranges pass on
// to the analysis. A wrong guess is therefore an error of the derivative's launch, and no wrong result.
#include "ir/derivatives/member_arrays.hpp"

#include <algorithm>
#include <numeric>

#include "ir/analysis/affine.hpp"
#include "ir/derivatives/contents.hpp"

namespace pbricks::ir::derivatives {
namespace {

/// The bytes from the start of its array that a store may reach.
struct Extent {
  std::int64_t start = 0;
  std::int64_t bytes = 0;
  std::int64_t most = 0;
};

bool IsIndexedStore(const Kernel& kernel, const Instruction& store, AffineForms& forms) {
  return store.op == Op::kStore && kernel.objects[store.a].kind == ObjectKind::kPrivate &&
         IsFloat(AccessType(kernel, store)) && !forms.Of(store.operands[0]).terms.empty();
}

Kernel WithChecks(Kernel kernel, const std::vector<Extent>& extents) {
  kernel.sites.push_back({SiteKind::kMisuse, -1,
                          "stored an active number where the kernel also reads an integer; keep the array "
                          "out of the struct, or use WithDerivative",
                          kernel.location});
  AffineForms forms(kernel);
  auto extent = extents.begin();
  Expand(kernel, [&](Builder& builder, const Instruction& store, Reg&) {
    if (!IsIndexedStore(kernel, store, forms)) return false;
    const auto [start, bytes, most] = *extent++;
    if (bytes == most) return false;
    const Reg offset = store.operands[0];
    const Reg is_within = builder.With(Op::kULt, builder.With(Op::kAdd, offset, -start), bytes);
    builder.Do(Op::kCheck, {is_within, offset}, std::ssize(kernel.sites) - 1);
    return false;
  });
  return kernel;
}

std::optional<Contents> TryContents(const Kernel& kernel, const std::vector<Role>& roles) {
  try {
    return FindContents(kernel, roles);
  } catch (const NoDerivative&) {
    return std::nullopt;
  }
}

}  // namespace

void BoundMemberIndices(Kernel& kernel, const std::vector<Role>& roles) {
  AffineForms forms(kernel);
  std::vector<Extent> extents;
  Walk(kernel.body, [&](const Instruction& store) {
    if (!IsIndexedStore(kernel, store, forms)) return;
    const std::int64_t start = forms.Of(store.operands[0]).constant;
    extents.push_back({start, 1, std::max<std::int64_t>(kernel.objects[store.a].size - start, 1)});
  });
  if (extents.empty() || TryContents(kernel, roles) || !TryContents(WithChecks(kernel, extents), roles))
    return;
  for (Extent& extent : extents) {
    std::int64_t enough = 1;
    for (std::int64_t too_far = extent.most + 1; too_far - enough > 1;) {
      extent.bytes = std::midpoint(enough, too_far);
      (TryContents(WithChecks(kernel, extents), roles) ? enough : too_far) = extent.bytes;
    }
    extent.bytes = enough;
  }
  Kernel checked = WithChecks(kernel, extents);
  // Without active results, no derivative would run the checks.
  const std::vector<Numbers> results = FindContents(checked, roles).results;
  if (!std::ranges::all_of(results, &Numbers::empty)) kernel = std::move(checked);
}

}  // namespace pbricks::ir::derivatives
