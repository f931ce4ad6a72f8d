// What the compiler makes of groups and atomics, where the results alone would not show it.
#include <algorithm>
#include <pbricks/pbricks.hpp>

#include "codegen/amdgcn_target.hpp"
#include "codegen/compile.hpp"
#include "ir/analysis/uniformity.hpp"
#include "ir/definitions.hpp"
#include "ir/format/stored.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {
namespace {

using codegen::Isa;
using codegen::Target;

constexpr std::int64_t kLength = 1 << 26;
const Target kPtx{
    .isa = Isa::kPtx, .architecture = "sm_90", .version = 80, .compute_units = 132, .sub_group_size = 32};
const Target kCpu{.vector_bytes = 32, .sub_group_size = 8};

bool Has(const std::string& code, const char* part) { return code.find(part) != std::string::npos; }

/// `lengths` are by parameter; that of a stream of the domain's shape is not read.
template <class Kernel>
codegen::Program Lowered(const Kernel& /*kernel*/, const Target& target,
                         const std::vector<std::int64_t>& lengths) {
  const detail::StoredKernel* stored = detail::InfoOf<Kernel>(detail::ParametersOf<Kernel>{})->describe();
  codegen::Request request{.facts = {.size_bits = 31}, .aligned = true};
  request.facts.shapes[ir::kDomain] = {{kLength, 1, 1}};
  for (int parameter = 0; parameter < std::ssize(lengths); ++parameter)
    request.facts.shapes[parameter] = {{lengths[parameter], 1, 1}};
  return Lower(ir::Restore({stored->bytes, stored->size}), target, request);
}

TEST_CASE("A histogram on a GPU loads 16 bytes at a time and counts in group memory") {
  const auto histogram = [](InputStream<int> in, ScatterStream<int> bins) {
    bins.AtomicAdd(in.Current(), 1);
  };
  const codegen::Program program = Lowered(histogram, kPtx, {kLength, 256});
  CHECK(program.workload.striding);
  const std::string ptx = Emit(program);
  CHECK(Has(ptx, "ld.global.nc.v4"));
  CHECK(Has(ptx, ".shared.add"));
  CHECK(Lowered(histogram, kPtx, {kLength, 1 << 20}).workload.table_bytes == 0);
}

TEST_CASE("Proved checks leave no code, and an item's neighbouring accesses merge") {
  const auto kernel = [](GroupItem item, GroupArray<int> tile, GatherStream<int> in, OutputStream<int> out) {
    for (int k = 0; k < 4; ++k) tile[item.LocalIndex() * 4 + k] = in[item.Index() * 4 + k];
    item.Barrier();
    out.Write(item.ExclusiveSum(tile[tile.Size() - 1 - item.LocalIndex()]));
  };
  const codegen::Program program = Lowered(kernel, kPtx, {256, 1024, 4 * kLength});
  CHECK(std::ranges::count(program.arguments, codegen::Argument::Kind::kStatus, &codegen::Argument::kind) ==
        0);
  const std::string ptx = Emit(program);
  CHECK(Has(ptx, "ld.global.nc.v"));
  CHECK(Has(ptx, "shfl.sync"));
  CHECK(Has(EmitAssembly(Lowered(kernel, codegen::AmdgcnTarget("gfx90a"), {256, 1024, 7})), "s_barrier"));
}

TEST_CASE("On a CPU the usual indices of a group need no gathers") {
  const auto kernel = [](GroupItem item, GroupArray<int> tile, GatherStream<int> in, OutputStream<int> out) {
    const int own = item.LocalIndex();
    for (int slot = own; slot < 1024; slot += item.GroupSize())
      tile[slot] = in[item.GroupIndex() * 1024 + slot];
    for (int half = 128; half > 0; half /= 2) {
      item.Barrier();
      if (own < half) tile[own] += tile[own + half];
    }
    item.Barrier();
    out.Write(tile[own / 32] + tile[own % 32] + tile[own ^ 64] + tile[item.GroupSize() - 1 - own] +
              item.Sum(own));
  };
  const codegen::Program program = Lowered(kernel, kCpu, {256, 1024, 4 * kLength});
  const ir::Uniformity uniformity = ir::FindUniformity(program.kernel, [](const ir::Instruction& source) {
    return ir::Stride(source.op == ir::Op::kWorker || source.op == ir::Op::kLane ? 1 : 0);
  });
  CHECK(!ir::Contains(program.kernel.body, [&](const ir::Instruction& access) {
    return ir::IsAccess(access) && access.op != ir::Op::kAtomic && uniformity.IsVarying(access.operands[0]);
  }));
}

}  // namespace
}  // namespace pbricks::test
