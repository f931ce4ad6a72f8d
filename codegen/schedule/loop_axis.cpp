// Code that comes from OpenMP makes only its outermost loop parallel:
//
//   ForEach(n, [&](int i) { for (int j = 0; j < m; ++j) c[i * m + j] = Dot(Row(a, i), Column(b, j)); });
//
// Walked as a plane of n by m, it gets the vectors, tiles and threads of the kernel that says so itself. A
// row may have several such loops, also inside others, as in `for (k) for (j) c[i][j] += a[i][k] * b[k][j]`.
// The element at x then runs all the code around them, and trip x of each. That is sound if the code around
// only reads, and if different x write different bytes.
//
// Flat indices keep their order, so the lowest trip of a lone loop that faults is the first fault of the
// lowest element. Among several loops that holds only if all x meet the same faults.
#include "codegen/schedule/loop_axis.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "ir/analysis/affine.hpp"
#include "ir/analysis/counters.hpp"
#include "ir/analysis/terms.hpp"
#include "ir/analysis/uniformity.hpp"
#include "ir/passes/hoisting.hpp"
#include "ir/passes/range_folding.hpp"

namespace pbricks::codegen {
namespace {

using ir::Instruction;
using ir::Interval;
using ir::Op;
using ir::Reg;
using ir::Type;

/// A shorter row would idle more lanes than it gains, unless each x has loops or atomics of its own.
constexpr std::int64_t kShortestRow = 64;
constexpr std::int64_t kShortestRowOfLoops = 16;
/// No product or sum of a few such numbers overflows.
constexpr Interval kModest{-(1 << 29), 1 << 29};
constexpr std::int64_t kMostElements = std::int64_t{1} << 40;

struct Axis {
  std::set<ir::Label> loops;
  std::int64_t lowest = 0;  ///< The counters' value at x = 0.
  std::int64_t step = 1;
  std::int64_t length = 1;
  bool is_lone = true;  ///< There is one loop, with none around it and no fault after it.
};

class AxisFinder {
 public:
  AxisFinder(const ir::Kernel& kernel, const ir::Facts& facts)
      : kernel_(kernel),
        ranges_(ir::FindRanges(kernel, facts, ir::DomainBounds(facts))),
        forms_(kernel, &ranges_),
        offsets_(ir::AffineForms::Modular(kernel)) {
    ir::Walk(kernel.body, [&](const Instruction& loop) {
      if (loop.op != Op::kLoop) return;
      in_loops_.insert(loop.parameters.begin(), loop.parameters.end());
      ir::Walk(loop.regions[0],
               [&](const Instruction& part) { in_loops_.insert(part.results.begin(), part.results.end()); });
    });
  }

  std::optional<Axis> Run() && {
    if (!FindLoops(kernel_.body, false) || axis_.loops.empty() || !KeepApart(accesses_, span_, axis_.step))
      return std::nullopt;
    return std::move(axis_);
  }

 private:
  bool IsHarmless(const Instruction& instruction) const {
    const ir::Effect effect = ir::Info(instruction.op).effect;
    if (instruction.op == Op::kLoad) return ir::IsReadOnly(kernel_, kernel_.objects[instruction.a]);
    return effect == ir::Effect::kPure || effect == ir::Effect::kConstruct || ir::IsBranch(instruction);
  }

  /// An access to a stream that is written, in the loop with that counter.
  struct Access {
    const Instruction* instruction;
    Reg counter;
  };
  using Accesses = std::map<std::int64_t, std::vector<Access>>;

  /// False unless the code around the loops that it takes may run once for each x.
  bool FindLoops(const ir::Region& region, bool is_nested) {
    return std::ranges::all_of(region, [&](const Instruction& instruction) {
      const bool is_loop = instruction.op == Op::kLoop;
      if (is_loop && Take(instruction, is_nested)) return true;
      const std::size_t before = axis_.loops.size();
      if (ir::CanFault(instruction) && before > 0) axis_.is_lone = false;
      const auto find = [&](const ir::Region& inner) { return FindLoops(inner, is_nested || is_loop); };
      // Every x would repeat a loop that has no share for it.
      return (ir::CanFault(instruction) || IsHarmless(instruction)) &&
             std::ranges::all_of(instruction.regions, find) && (!is_loop || axis_.loops.size() > before);
    });
  }

  bool Take(const Instruction& loop, bool is_nested) {
    if (loop.parameters.size() != 1 || !loop.results.empty()) return false;
    const std::optional<ir::Counter> counter = ir::FindCounter(loop, kernel_, forms_.GetDefinitions());
    if (!counter || !counter->is_regular || !LeavesPlainly(loop, *counter)) return false;
    const std::optional<Accesses> accesses = FindAccesses(loop);
    const std::optional<Interval> span = Measure(*counter);
    if (!accesses || !span || !KeepApart(*accesses, *span, counter->step)) return false;
    const bool is_busy = HasOtherLoops(loop) || ir::Uses(loop.regions[0], Op::kAtomic);
    if ((span->high - span->low) / counter->step + 1 < (is_busy ? kShortestRowOfLoops : kShortestRow))
      return false;
    if (!axis_.loops.empty() && (counter->step != axis_.step || (span->low - span_.low) % axis_.step != 0))
      return false;

    span_ = span_.Join(*span);
    axis_.is_lone = axis_.loops.empty() && !is_nested;
    axis_.loops.insert(loop.a);
    axis_.step = counter->step;
    axis_.lowest = span_.low;
    axis_.length = (span_.high - span_.low) / axis_.step + 1;
    for (const auto& [object, list] : *accesses)
      std::ranges::copy(list, std::back_inserter(accesses_[object]));
    return true;
  }

  bool HasOtherLoops(const Instruction& loop) const {
    return ir::Contains(kernel_.body,
                        [&](const Instruction& other) { return other.op == Op::kLoop && &other != &loop; });
  }

  static bool LeavesPlainly(const Instruction& loop, const ir::Counter& counter) {
    const ir::Region& trip = loop.regions[0];
    const auto is_pure = [](const Instruction& part) {
      return ir::Info(part.op).effect == ir::Effect::kPure;
    };
    const auto only_breaks = [&](const ir::Region& side) {
      return side.size() == 1 && side[0].op == Op::kBreak &&
             (side[0].a == loop.a || side[0].a == trip[counter.exit].a);
    };
    return std::ranges::all_of(std::span(trip).first(counter.exit), is_pure) &&
           std::ranges::all_of(trip[counter.exit].regions, only_breaks);
  }

  /// Nothing if the loop has any other effect. An atomic whose result is used may be there for its order.
  std::optional<Accesses> FindAccesses(const Instruction& loop) const {
    Accesses accesses;
    const std::set<Reg> used = ir::FindUsed(loop.regions[0]);
    const bool has_other_effects = ir::Contains(loop, [&](const Instruction& part) {
      if (IsHarmless(part) || ir::CanFault(part)) return false;
      if (part.op != Op::kLoad && part.op != Op::kStore &&
          (part.op != Op::kAtomic || used.contains(part.Result())))
        return true;
      accesses[part.a].push_back({&part, loop.parameters[0]});
      return kernel_.objects[part.a].kind != ir::ObjectKind::kStream;
    });
    return has_other_effects ? std::nullopt : std::optional(accesses);
  }

  /// Where the accesses to one stream lie: at `fixed`, plus `factor` times the counter, plus some of `bytes`.
  struct Band {
    std::vector<ir::Affine::Term> fixed;  ///< No loop changes these.
    std::int64_t factor = 0;
    Interval bytes;
  };

  std::optional<Band> BandOf(const Access& access) {
    const ir::Affine& offset = offsets_.Of(access.instruction->operands[0]);
    if (!Interval::Of(offset.constant).Within(kModest)) return std::nullopt;
    const int width = ir::ByteWidth(ir::AccessType(kernel_, *access.instruction));
    Band band{.bytes = {offset.constant, offset.constant + width}};
    for (const ir::Affine::Term& term : offset.terms) {
      const Interval values = ranges_.values[term.reg];
      if (!in_loops_.contains(term.reg)) {
        band.fixed.push_back(term);
      } else if (!Interval::Of(term.factor).Within(kModest)) {
        return std::nullopt;
      } else if (term.reg == access.counter) {
        band.factor = term.factor;
      } else if (values.Within(kModest)) {
        band.bytes.low += std::min(term.factor * values.low, term.factor * values.high);
        band.bytes.high += std::max(term.factor * values.low, term.factor * values.high);
      } else {
        return std::nullopt;
      }
    }
    return band;
  }

  bool KeepApart(const Accesses& accesses, Interval span, std::int64_t step) {
    return std::ranges::all_of(accesses, [&](const auto& entry) {
      const auto reads = [](const Access& access) { return access.instruction->op == Op::kLoad; };
      if (std::ranges::all_of(entry.second, reads)) return true;
      std::optional<Band> whole = BandOf(entry.second[0]);
      for (const Access& access : entry.second) {
        const std::optional<Band> band = BandOf(access);
        if (!whole || !band || band->fixed != whole->fixed || band->factor != whole->factor) return false;
        whole->bytes = whole->bytes.Join(band->bytes);
      }
      return whole->bytes.high - whole->bytes.low <= std::abs(whole->factor * step) &&
             std::abs(whole->factor) * (span.high - span.low + step) <= UINT32_MAX;
    });
  }

  /// The counter's values. The ends may follow the position, as those of a triangle do. Data would leave the
  /// rows mostly empty.
  std::optional<Interval> Measure(const ir::Counter& counter) {
    const ir::Definitions& definitions = forms_.GetDefinitions();
    const auto is_placed = [&](Reg end) {
      return std::ranges::all_of(forms_.Of(end).terms, [&](const ir::Affine::Term& term) {
        return definitions[term.reg].op == Op::kPosition || definitions[term.reg].op == Op::kIndex;
      });
    };
    const Interval first = ranges_.values[counter.first], limit = ranges_.values[counter.limit];
    const bool is_ordered =
        counter.test != ir::Counter::Test::kUnequal || first.high + counter.lead <= limit.low;
    if (counter.step < 0 || (counter.step > 1 && !first.Single()) || !is_ordered ||
        !is_placed(counter.first) || !is_placed(counter.limit) ||
        !first.Join(limit).Within(
            {counter.test == ir::Counter::Test::kSigned ? kModest.low : 0, kModest.high}))
      return std::nullopt;
    const std::int64_t last = limit.high + counter.slack;
    // If a check cuts the loop short, others may have been dropped for the trips that never come.
    const bool may_finish = ranges_.values[counter.reg].high >= last;
    const bool is_shaped = counter.test != ir::Counter::Test::kUnequal || limit.Single();
    return may_finish && is_shaped ? std::optional(Interval{first.low, last}) : std::nullopt;
  }

  const ir::Kernel& kernel_;
  ir::Ranges ranges_;
  ir::AffineForms forms_;
  /// An `int` index may wrap, but bytes that differ modulo 2^32 are different.
  ir::AffineForms offsets_;
  std::set<Reg> in_loops_;
  Axis axis_;
  Interval span_;
  Accesses accesses_;
};

/// Runs the trip of the element at x, if the loop has it.
void EmitTripAtX(ir::Builder& builder, const Instruction& loop, const Axis& axis) {
  const Reg x = builder.Emit(Op::kPosition, Type::kI64, {}, 0);
  const Reg wide = builder.With(Op::kAdd, builder.With(Op::kMul, x, axis.step), axis.lowest);
  const Reg counter = builder.Resize(wide, builder.TypeOf(loop.parameters[0]), true);
  ir::Regs names(builder.GetKernel().registers.size(), ir::kNoReg);
  names[loop.parameters[0]] = counter;
  ir::Region trip = ir::Clone(builder.GetKernel(), loop.regions[0], names);
  trip.back() = {.op = Op::kBreak, .a = loop.a};
  builder.When(builder.Binary(Op::kSLe, loop.operands[0], counter), [&] {
    builder.Append(Instruction{.op = Op::kBlock, .a = loop.a, .regions = {std::move(trip)}});
  });
}

void Rewrite(ir::Kernel& kernel, ir::Extents& domain, const Axis& axis) {
  ir::Expand(kernel, [&](ir::Builder& builder, const Instruction& instruction, Reg& replacement) {
    const auto moved = [&](std::int64_t old) { return builder.Emit(Op::kPosition, Type::kI64, {}, old + 1); };
    if (instruction.op == Op::kPosition)
      replacement = instruction.a < 2 ? moved(instruction.a) : builder.I64(0);
    if (instruction.op == Op::kIndex) {
      const Reg row = builder.With(Op::kMul, moved(1), domain.lengths[0]);
      replacement = builder.Add(row, moved(0));
    }
    if (instruction.op != Op::kLoop || !axis.loops.contains(instruction.a)) return replacement != ir::kNoReg;
    EmitTripAtX(builder, instruction, axis);
    return true;
  });
  domain = {{axis.length, domain.lengths[0], domain.lengths[1]}, domain.rank + 1};
}

bool AllXFaultAlike(const ir::Kernel& kernel) {
  if (!ir::Contains(kernel.body, ir::CanFault)) return true;
  const ir::Uniformity along_x = ir::FindUniformityAlong(kernel, 0);
  return !ir::Contains(kernel.body, [&](const Instruction& part) {
    if (!part.regions.empty())
      return along_x.leaks[part.a] || (along_x.splits[part.a] && ir::Contains(part, ir::CanFault));
    return ir::CanFault(part) &&
           !std::ranges::all_of(part.operands, [&](Reg reg) { return along_x.IsUniform(reg); });
  });
}

}  // namespace

std::int64_t MakeLoopAnAxis(ir::Kernel& kernel, ir::Facts& facts) {
  const auto shape = facts.shapes.find(ir::kDomain);
  if (shape == facts.shapes.end() || shape->second.rank == 3 || ir::Uses(kernel.body, Op::kNeighbor))
    return 1;
  const auto writes = [](const Instruction& part) { return part.op == Op::kStore || part.op == Op::kAtomic; };
  if (!ir::Contains(kernel.body, [&](const Instruction& loop) {
        return loop.op == Op::kLoop && ir::Contains(loop, writes);
      }))
    return 1;
  ir::Kernel walked = kernel;
  ir::HoistInvariants(walked);
  const std::optional<Axis> axis = AxisFinder(walked, facts).Run();
  if (!axis || shape->second.Size() > std::min(kMostElements, facts.MostElements()) / axis->length) return 1;

  ir::Facts walked_facts = facts;
  Rewrite(walked, walked_facts.shapes[ir::kDomain], *axis);
  if (!axis->is_lone) {
    ir::FoldByRanges(walked, walked_facts, ir::DomainBounds(walked_facts));
    if (!AllXFaultAlike(walked)) return 1;
  }
  kernel = std::move(walked);
  facts = std::move(walked_facts);
  return axis->length;
}

}  // namespace pbricks::codegen
