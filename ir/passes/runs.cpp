// Unrolls the loops in which neighbouring elements walk along different rows, as in a matrix times a vector.
// One trip's access is a gather, but those of several trips are a block that SIMD code can load and
// transpose.
//
//   for (k = 0; k < n; ++k)              for (k = 0; k < n / 4 * 4; k += 4) {
//     sum += a[x * n + k];        =>       v0 = a[x * n + k], ..., v3 = a[x * n + k + 3];
//                                          sum += v0, ..., sum += v3;
//                                        }
//                                        for (; k < n; ++k) sum += a[x * n + k];
//
// The trips keep their order. Only loads from read-only memory whose address follows from the counter go
// first, with the checks that protect them. If one of those would fail, the original loop takes over and
// reports it.
#include "ir/passes/runs.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "ir/analysis/affine.hpp"
#include "ir/analysis/counters.hpp"
#include "ir/analysis/uniformity.hpp"

namespace pbricks::ir {
namespace {

/// These bound the code's size, and with it compile time.
constexpr std::int64_t kMostTrips = 16;
constexpr std::int64_t kLargestRun = 800;
/// Trips that are further apart share no load.
constexpr std::int64_t kWidestStep = 16;
/// What is left after the long runs goes in runs of this length.
constexpr std::int64_t kShortRun = 4;
/// A shorter row fills too few vectors of its own.
constexpr std::int64_t kShortestRow = 32;

struct RowLoop {
  Counter counter;
  int accesses = 0;
  std::int64_t step_bytes = 0;  ///< The longest of those accesses'.
};

class RowFinder {
 public:
  explicit RowFinder(const Kernel& kernel)
      : kernel_(kernel), forms_(kernel), along_x_(FindUniformityAlong(kernel, 0)) {}

  const Definitions& GetDefinitions() const { return forms_.GetDefinitions(); }

  std::optional<RowLoop> Find(const Instruction& loop) {
    if (loop.op != Op::kLoop || Uses(loop.regions[0], Op::kLoop) ||
        CountInstructions(loop.regions[0]) > kLargestRun / 2 ||
        Contains(loop, [](const Instruction& part) { return Info(part.op).effect == Effect::kConvergent; }))
      return std::nullopt;
    const std::optional<Counter> counter = FindCounter(loop, kernel_, GetDefinitions());
    // Rows that start anywhere, as those of a sparse matrix, are mostly too short.
    if (!counter || !counter->is_regular || !along_x_.IsUniform(counter->first)) return std::nullopt;
    RowLoop row{*counter};
    for (const Instruction& access : loop.regions[0]) {
      const std::int64_t bytes = StepBytes(access, *counter);
      if (bytes == 0) continue;
      ++row.accesses;
      row.step_bytes = std::max(row.step_bytes, bytes);
    }
    return row.accesses > 0 ? std::optional(row) : std::nullopt;
  }

  /// True if each of the loop's parameters counts, holds what the last trip loaded, or takes in integers in a
  /// way that any order does.
  bool NeedsNoOrder(const Instruction& loop) {
    constexpr std::array kJoins{Op::kAdd,  Op::kSMin, Op::kSMax, Op::kUMin,
                                Op::kUMax, Op::kAnd,  Op::kOr,   Op::kXor};
    if (!EndsWithContinue(loop)) return loop.parameters.empty();
    const Instruction& next = loop.regions[0].back();
    for (std::size_t i = 0; i < loop.parameters.size(); ++i) {
      const Definition join = GetDefinitions()[next.operands[i]];
      const Reg own = loop.parameters[i];
      if (join.op == Op::kLoad && FollowsCounters(loop, join.operands[0])) continue;
      std::int64_t uses = 0;
      Walk(loop.regions[0], [&](const Instruction& user) {
        uses += user.op == Op::kBreak ? 0 : std::ranges::count(user.operands, own);
      });
      const bool counts = join.op == Op::kAdd && GetDefinitions().Constant(join.operands[1]);
      if (std::ranges::count(kJoins, join.op) == 0 || std::ranges::count(join.operands, own) != 1 ||
          (!counts && uses > 1))
        return false;
    }
    return true;
  }

  /// True if a trip loads beside what it stores, and so may need an earlier trip's result.
  bool RecursThroughMemory(const Instruction& loop) {
    return Contains(loop, [&](const Instruction& store) {
      return store.op == Op::kStore && Contains(loop, [&](const Instruction& load) {
               if (load.op != Op::kLoad || load.a != store.a) return false;
               const Affine stored = forms_.Of(store.operands[0]), loaded = forms_.Of(load.operands[0]);
               const std::int64_t lead =
                   (WalksDown(loop, stored) ? -1 : 1) * (stored.constant - loaded.constant);
               return stored.terms == loaded.terms && lead > 0 && lead < kWidestStep;
             });
    });
  }

  /// True if the loop stores along a row, or if that is all it loads.
  bool WorksAlongRow(const Instruction& loop, bool may_overlap) {
    const std::optional<Counter> counter = FindCounter(loop, kernel_, GetDefinitions());
    if (counter && counter->is_regular &&
        ConstantTrips(*counter, GetDefinitions()).value_or(kShortestRow) < kShortestRow)
      return false;
    const auto is_along = [&](const Instruction& access) {
      if (!IsAccess(access) || IsPrivate(kernel_.objects[access.a]) || (!may_overlap && IsNearAcross(access)))
        return false;
      return std::ranges::any_of(forms_.Of(access.operands[0]).terms, [&](const Affine::Term& term) {
        // A memmove counts up or down, as its ranges lie.
        const Definition choice = GetDefinitions()[term.reg];
        const Reg count = choice.op == Op::kSelect ? choice.operands[2] : term.reg;
        return std::ranges::count(loop.parameters, count) > 0 && term.factor > -kWidestStep &&
               term.factor < kWidestStep;
      });
    };
    if (Contains(loop, [&](const Instruction& store) { return store.op == Op::kStore && is_along(store); }))
      return true;
    return Contains(loop, is_along) && !Contains(loop, [&](const Instruction& access) {
             return IsAccess(access) && !is_along(access) && !along_x_.IsUniform(access.operands[0]);
           });
  }

 private:
  bool FollowsCounters(const Instruction& loop, Reg offset) {
    const std::vector<Induction> inductions = FindInductions(loop, GetDefinitions());
    return std::ranges::all_of(forms_.Of(offset).terms, [&](const Affine::Term& term) {
      return GetDefinitions()[term.reg].order < GetDefinitions()[loop.parameters[0]].order ||
             std::ranges::any_of(
                 inductions,
                 [&](const Induction& one) { return loop.parameters[one.parameter] == term.reg; });
    });
  }

  bool WalksDown(const Instruction& loop, const Affine& offset) const {
    const std::optional<Counter> counter = FindCounter(loop, kernel_, GetDefinitions());
    return counter && std::ranges::any_of(offset.terms, [&](const Affine::Term& term) {
             return term.reg == counter->reg && (term.factor < 0) != (counter->step < 0);
           });
  }

  bool IsNearAcross(const Instruction& access) const {
    const Stride across = along_x_.strides[access.operands[0]];
    const int width = ByteWidth(AccessType(kernel_, access));
    return across && *across >= -width && *across <= width;
  }

  /// How far the access moves in a trip, if it is a gather or scatter that moves only a little.
  std::int64_t StepBytes(const Instruction& access, const Counter& counter) {
    if ((access.op != Op::kLoad && access.op != Op::kStore) || IsPrivate(kernel_.objects[access.a])) return 0;
    if (IsNearAcross(access)) return 0;
    std::int64_t factor = 0;
    for (const Affine::Term& term : forms_.Of(access.operands[0]).terms) {
      if (term.reg == counter.reg) {
        factor = term.factor;
      } else if (GetDefinitions()[term.reg].order >= GetDefinitions()[counter.reg].order) {
        return 0;
      }
    }
    const bool is_near =
        factor >= -kWidestStep && factor <= kWidestStep && std::abs(factor * counter.step) < kWidestStep;
    return is_near ? std::abs(factor * counter.step) : 0;
  }

  const Kernel& kernel_;
  AffineForms forms_;
  Uniformity along_x_;
};

class Forerunner {
 public:
  Forerunner(Kernel& kernel, const Definitions& definitions, const Instruction& loop, const Counter& counter)
      : kernel_(kernel), definitions_(definitions), loop_(loop), counter_(counter) {
    Sort();
  }

  /// Starts from the parameters `start`, and gives those with which the next loop goes on.
  Regs Emit(Builder& builder, const Regs& start, std::int64_t trips) const {
    const Type type = kernel_.TypeOf(counter_.reg);
    const Reg from = start[counter_.parameter];
    const Reg left = builder.With(Op::kSMax, EmitTripsLeft(builder, counter_, from, definitions_), 0);
    const Reg length = builder.With(Op::kMul, builder.With(Op::kUDiv, left, trips), trips * counter_.step);
    const Reg end = builder.Add(from, builder.Resize(length, type, true));
    std::vector<Type> types;
    for (const Reg value : start) types.push_back(kernel_.TypeOf(value));
    return builder.Loop(start, types, [&](Label label, const Regs& parameters) {
      const Reg now = parameters[counter_.parameter];
      const auto give_up_unless = [&](Reg condition) {
        builder.If(
            condition, {}, [&](Label own) { builder.Break(own); },
            [&](Label) { builder.Break(label, parameters); });
      };
      give_up_unless(counter_.step > 0 ? builder.Binary(Op::kSLt, now, end)
                                       : builder.Binary(Op::kSLt, end, now));
      std::vector<Regs> names(trips, Regs(kernel_.registers.size(), kNoReg));
      for (std::int64_t trip = 0; trip < trips; ++trip)
        names[trip][counter_.reg] = Stepped(builder, now, trip);
      for (const Instruction* instruction : early_) {
        Reg passes = builder.Bool(true);
        for (Regs& renamed : names) {
          Region copy = Clone(kernel_, {instruction, 1}, renamed);
          if (instruction->op == Op::kCheck) {
            passes = builder.And(passes, copy[0].operands[0]);
          } else {
            builder.Append(std::move(copy));
          }
        }
        if (instruction->op == Op::kCheck) give_up_unless(passes);
      }
      Regs carried = parameters;
      for (Regs& renamed : names) carried = EmitTrip(builder, carried, renamed);
      carried[counter_.parameter] = Stepped(builder, now, trips);
      builder.Continue(label, carried);
    });
  }

 private:
  /// Parts the trip into what all trips do first and the rest.
  void Sort() {
    const Region& body = loop_.regions[0];
    std::set<Reg> late(loop_.parameters.begin(), loop_.parameters.end()), counted{counter_.reg};
    late.erase(counter_.reg);
    bool may_load = true;
    for (const Instruction& instruction : std::span(body).first(body.size() - 1)) {
      if (&instruction == &body[counter_.exit]) continue;
      const auto uses = [&](const std::set<Reg>& regs) {
        return std::ranges::any_of(instruction.operands, [&](Reg operand) { return regs.contains(operand); });
      };
      const bool is_pure = Info(instruction.op).effect == Effect::kPure;
      const bool reads = instruction.op == Op::kLoad && IsReadOnly(kernel_, kernel_.objects[instruction.a]);
      const bool is_early = !uses(late) && ((is_pure && !Divides(instruction)) ||
                                            (may_load && (reads || instruction.op == Op::kCheck)));
      (is_early ? early_ : late_).push_back(&instruction);
      if (!is_early || reads) late.insert(instruction.results.begin(), instruction.results.end());
      if (is_pure && uses(counted)) counted.insert(instruction.Result());
      if (is_early || !Contains(instruction, CanFault)) continue;
      // A load's own check may have been dropped because this one bounds the counter, or something fixed.
      if (instruction.op != Op::kCheck || uses(counted)) return MakeAllLate();
      may_load = may_load && IsOfData(instruction.operands[0], late);
    }
  }

  /// True if the condition compares something of this trip with a constant or a length.
  bool IsOfData(Reg condition, const std::set<Reg>& late) const {
    const Definition test = definitions_[condition];
    const Op limit = definitions_[test.operands[1]].op;
    return test.op == Op::kULt && late.contains(test.operands[0]) &&
           (limit == Op::kConst || limit == Op::kExtent);
  }

  void MakeAllLate() {
    const Region& body = loop_.regions[0];
    early_.clear();
    late_.clear();
    for (std::size_t i = 0; i + 1 < body.size(); ++i) {
      if (i != counter_.exit) late_.push_back(&body[i]);
    }
  }

  Reg Stepped(Builder& builder, Reg counter, std::int64_t trips) const {
    const Reg distance = builder.Const(kernel_.TypeOf(counter), trips * counter_.step);
    const Reg sum = kernel_.NewRegister(kernel_.TypeOf(counter));
    builder.Append(Instruction{
        .op = Op::kAdd, .no_signed_wrap = true, .results = {sum}, .operands = {counter, distance}});
    return sum;
  }

  Regs EmitTrip(Builder& builder, const Regs& parameters, Regs& renamed) const {
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (i != counter_.parameter) renamed[loop_.parameters[i]] = parameters[i];
    }
    for (const Instruction* instruction : late_) builder.Append(Clone(kernel_, {instruction, 1}, renamed));
    return Clone(kernel_, {&loop_.regions[0].back(), 1}, renamed)[0].operands;
  }

  Kernel& kernel_;
  const Definitions& definitions_;
  const Instruction& loop_;
  const Counter& counter_;
  std::vector<const Instruction*> early_, late_;
};

/// The lengths of the runs that go before the original loop, longest first.
std::vector<std::int64_t> RunLengths(const Instruction& loop, const RowLoop& row,
                                     const Definitions& definitions, int bytes) {
  const std::int64_t affordable = kLargestRun / CountInstructions(loop.regions[0]);
  const auto longest = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(
      std::min({kMostTrips, affordable, std::max<std::int64_t>(bytes, kWidestStep) / row.step_bytes}))));
  const std::optional<std::int64_t> trips = ConstantTrips(row.counter, definitions);
  std::vector<std::int64_t> lengths;
  if (longest > 1 && trips.value_or(longest) >= longest) lengths.push_back(longest);
  const std::int64_t rest = trips ? *trips % longest : kShortRun % longest;
  if (rest > 1 && rest < longest) lengths.push_back(rest);
  return lengths;
}

}  // namespace

void RunAlongRows(Kernel& kernel, int bytes) {
  RowFinder finder(kernel);
  Expand(kernel, [&](Builder& builder, const Instruction& loop, Reg&) {
    const std::optional<RowLoop> row = finder.Find(loop);
    if (!row) return false;
    const Forerunner forerunner(kernel, finder.GetDefinitions(), loop, row->counter);
    Instruction rest = loop;
    for (const std::int64_t trips : RunLengths(loop, *row, finder.GetDefinitions(), bytes))
      rest.operands = forerunner.Emit(builder, rest.operands, trips);
    builder.Append(std::move(rest));
    return true;
  });
}

RowWork FindRowWork(const Kernel& kernel) {
  RowFinder finder(kernel);
  const auto has_inner_loop = [&](const auto& test) {
    return Contains(kernel.body, [&](const Instruction& loop) {
      return loop.op == Op::kLoop && !Uses(loop.regions[0], Op::kLoop) && test(loop);
    });
  };
  const auto has_rows = [&](bool may_overlap) {
    return has_inner_loop([&](const Instruction& loop) { return finder.WorksAlongRow(loop, may_overlap); });
  };
  const bool needs_order = has_inner_loop([&](const Instruction& loop) {
    return !finder.NeedsNoOrder(loop) || finder.RecursThroughMemory(loop);
  });
  if (has_rows(false)) return needs_order ? RowWork::kSome : RowWork::kAll;
  return !needs_order && has_rows(true) ? RowWork::kOverlapping : RowWork::kNone;
}

int CountRowAccesses(const Kernel& kernel) {
  RowFinder finder(kernel);
  int count = 0;
  Walk(kernel.body,
       [&](const Instruction& loop) { count += finder.Find(loop).value_or(RowLoop{}).accesses; });
  return count;
}

}  // namespace pbricks::ir
