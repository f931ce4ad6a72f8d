// A locked update costs a CPU five to fifty times a plain one. Whether a lock is needed depends on the
// launch: on how many threads run it, and on whether they get copies of the stream. So the code has both
// ways, and the runtime picks one.
//
//   atomic @sums add, ...        =>       if (unshared & 1 << parameter) atomic @twin add, ...
//                                         else atomic @sums add, ...
//
// The twin is another object for the same memory, which Hints::unshared names to the emitter.
#include "codegen/lower/unlocking.hpp"

#include <map>

#include "codegen/lower/interface.hpp"
#include "ir/analysis/counters.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;

constexpr double kTypicalTrips = 16;

/// Adds to each object how often one element is expected to update it, if the region runs `times` times.
void CountUpdates(const ir::Kernel& kernel, const ir::Definitions& definitions, const ir::Region& region,
                  double times, std::map<std::int64_t, double>& counts) {
  for (const ir::Instruction& instruction : region) {
    // PrivateAtomics keeps a fixed slot in a register.
    if (instruction.op == Op::kAtomic && !definitions.Constant(instruction.operands[0]))
      counts[instruction.a] += times;
    double repeats = instruction.op == Op::kIf ? 0.5 : instruction.op == Op::kLoop ? kTypicalTrips : 1;
    if (const auto counter = ir::FindCounter(instruction, kernel, definitions))
      repeats = static_cast<double>(ir::ConstantTrips(*counter, definitions).value_or(kTypicalTrips));
    for (const ir::Region& inner : instruction.regions)
      CountUpdates(kernel, definitions, inner, times * repeats, counts);
  }
}

}  // namespace

void UnlockAtomics(Program& program) {
  ir::Kernel& kernel = program.kernel;
  std::map<int, int> twins;
  ir::Region start;
  ir::Builder first(kernel, start);
  Reg unshared = ir::kNoReg;
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& atomic, Reg& replacement) {
    if ((atomic.op != Op::kAtomic && atomic.op != Op::kCompareExchange) ||
        kernel.objects[atomic.a].kind != ir::ObjectKind::kStream)
      return false;
    const int parameter = kernel.objects[atomic.a].parameter;
    if (twins.empty()) unshared = DispatchWord(program, first, Dispatch::kUnshared);
    if (!twins.contains(parameter)) {
      const int buffer = BufferObject(program, Argument::Kind::kStream, parameter);
      twins[parameter] = program.hints.unshared.emplace_back(kernel.AddObject(kernel.objects[buffer]));
    }
    const ir::Type type = kernel.TypeOf(atomic.Result());
    const auto on = [&](std::int64_t object) {
      return [&, object](ir::Label end) {
        builder.Break(end, {builder.Emit(atomic.op, type, atomic.operands, object, atomic.b)});
      };
    };
    const Reg is_unshared =
        builder.With(Op::kNe, builder.With(Op::kAnd, unshared, Dispatch::BitOf(parameter)), 0);
    replacement = builder.If(is_unshared, {type}, on(twins[parameter]), on(atomic.a))[0];
    return true;
  });
  kernel.body.insert(kernel.body.begin(), start.begin(), start.end());
}

std::vector<Tally> FindTallies(const ir::Kernel& kernel) {
  std::vector<Tally> tallies;
  if (!ir::Uses(kernel.body, Op::kAtomic)) return tallies;
  std::map<std::int64_t, double> counts;
  CountUpdates(kernel, ir::Definitions(kernel), kernel.body, 1, counts);
  const auto updates = ir::FindSoleUpdates(kernel);
  for (const auto& [object, count] : counts) {
    const int parameter = kernel.objects[object].parameter;
    // The last bit stands for all further parameters.
    if (kernel.objects[object].kind == ir::ObjectKind::kStream && updates[parameter] &&
        Dispatch::BitOf(parameter) > 0)
      tallies.push_back({parameter, *updates[parameter], count});
  }
  return tallies;
}

}  // namespace pbricks::codegen
