#include "tests/providers/corpus.hpp"

#include <algorithm>
#include <set>

#include "codegen/pipeline.hpp"
#include "ir/builder.hpp"
#include "ir/definitions.hpp"
#include "ir/format/stored.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {
namespace {

using Kind = std::vector<std::int64_t>;

/// Instructions are of one kind if they agree in opcode, types, function or combiner, kind of memory,
/// and in whether they are aligned.
Kind KindOf(const ir::Kernel& kernel, const ir::Instruction& instruction) {
  const ir::OpInfo& info = Info(instruction.op);
  Kind kind{static_cast<int>(instruction.op)};
  if (info.signature.find('*') != std::string_view::npos) return kind;
  for (const auto* regs : {&instruction.results, &instruction.operands}) {
    for (const ir::Reg reg : *regs) kind.push_back(static_cast<int>(kernel.TypeOf(reg)));
  }
  if (info.a == ir::Immediate::kFunction) kind.push_back(instruction.a);
  if (info.a == ir::Immediate::kObject) kind.push_back(static_cast<int>(kernel.objects[instruction.a].kind));
  if (info.b == ir::Immediate::kCombiner) kind.push_back(instruction.b);
  if (info.b == ir::Immediate::kAlignment)
    kind.push_back(instruction.b < ByteWidth(ir::AccessType(kernel, instruction)) ? 1 : 0);
  return kind;
}

}  // namespace

std::vector<ir::Kernel> KernelsOfTests() {
  std::set<std::string> all;
  for (const auto& file :
       std::filesystem::directory_iterator(std::filesystem::read_symlink("/proc/self/exe").parent_path())) {
    const std::string bytes = ReadFile(file.path());
    for (const std::string_view stored : ir::FindStored(bytes)) all.emplace(stored);
  }
  std::vector<ir::Kernel> kernels;
  for (const std::string& stored : all) {
    ir::Kernel kernel = ir::Restore(stored);
    if (kernel.reach == ir::Reach::kAnywhere && codegen::WhyNeedsLaunch(kernel).empty())
      kernels.push_back(std::move(kernel));
  }
  return kernels;
}

// The greedy set cover: the next kernel is the one that adds the most kinds for the time that it takes.
std::vector<ir::Kernel> CoveringKernels(const std::vector<ir::Kernel>& kernels) {
  constexpr double kCostOfStarting = 500;  // In instructions.
  struct Candidate {
    const ir::Kernel* kernel;
    double cost;
    std::set<Kind> missing;
  };
  std::vector<Candidate> candidates;
  for (const ir::Kernel& kernel : kernels) {
    candidates.push_back(
        {&kernel, kCostOfStarting + static_cast<double>(ir::CountInstructions(kernel.body)), {}});
    ir::Walk(kernel.body,
             [&](const ir::Instruction& one) { candidates.back().missing.insert(KindOf(kernel, one)); });
  }
  std::vector<ir::Kernel> chosen;
  while (!candidates.empty()) {
    const Candidate best = std::ranges::max(candidates, {}, [](const Candidate& one) {
      return static_cast<double>(one.missing.size()) / one.cost;
    });
    chosen.push_back(*best.kernel);
    for (Candidate& other : candidates)
      std::erase_if(other.missing, [&](const Kind& kind) { return best.missing.contains(kind); });
    std::erase_if(candidates, [](const Candidate& other) { return other.missing.empty(); });
  }
  return chosen;
}

ir::Kernel SumOfStreams(int count) {
  ir::Kernel kernel;
  ir::Builder builder(kernel, kernel.body);
  for (int stream = 0; stream <= count; ++stream) {
    kernel.parameters.push_back({stream == 0 ? ir::ParameterKind::kOutput : ir::ParameterKind::kInput, 4});
    kernel.AddObject({.kind = ir::ObjectKind::kStream, .parameter = stream, .alignment = 4});
  }
  const ir::Reg offset = builder.With(ir::Op::kMul, builder.Emit(ir::Op::kIndex, ir::Type::kI64), 4);
  ir::Reg sum = builder.I32(0);
  for (int stream = 1; stream <= count; ++stream)
    sum = builder.Add(sum, builder.With(ir::Op::kMul, builder.Load(ir::Type::kI32, stream, offset), stream));
  builder.Store(0, offset, sum);
  return kernel;
}

}  // namespace pbricks::test
