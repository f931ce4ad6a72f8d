// Reverse mode for one element: a forward sweep, then the instructions from last to first, each passing the
// derivative of its result on to its operands. A missing derivative is a zero that costs nothing.
//
// The forward sweep offers every value to the reverse one, and pruning later drops what was not taken:
//   - An `if` gives all that it defines as further results.
//   - A loop logs its parameters and what it gets from memory or from other items. It is reversed from the
//     last trip to the first, and each trip first computes its other values again.
//   - An independent loop logs nothing. It runs once more, and reverses each trip right after it.
#include "ir/derivatives/reversal.hpp"

#include <algorithm>
#include <utility>

#include "ir/derivatives/collectives.hpp"
#include "ir/derivatives/rules.hpp"
#include "ir/derivatives/single_exits.hpp"

namespace pbricks::ir::derivatives {
namespace {

using Code = std::span<const Instruction>;

template <class T>
std::vector<T> Joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool IsBarrier(const Instruction& instruction) {
  return Info(instruction.op).effect == Effect::kConvergent && instruction.op != Op::kShuffle &&
         instruction.op != Op::kBallot;
}

class Reverser {
 public:
  Reverser(const Primal& primal, const Reversible& plan, const Shadows& shadows, Draft& draft, Log& log)
      : primal_(primal),
        plan_(plan),
        shadows_(shadows),
        kernel_(draft.kernel),
        log_(log),
        definitions_(plan.kernel),
        b_(draft.AtEnd()) {
    for (const auto& [label, loop] : plan.loops) {
      if (!loop.is_independent) trips_[label] = kernel_.NewRegister(Type::kI64);
    }
    values_.resize(kernel_.registers.size(), kNoReg);
    adjoints_ = values_;
  }

  void Run() {
    Forward(plan_.kernel.body, {Mode::kOffering});
    Reverse(plan_.kernel.body);
  }

 private:
  enum class Mode : std::uint8_t {
    kPlain,      ///< Nothing reverses this run of the code.
    kOffering,   ///< The reverse sweep follows.
    kLogging,    ///< In a trip that is reversed later.
    kRecalling,  ///< The values of that trip are needed again, and its reverse sweep follows.
  };
  struct Sweep {
    Mode mode = Mode::kPlain;
    Log::Record record;
  };

  Regs Values(Regs regs) const {
    for (Reg& reg : regs) reg = values_[reg];
    return regs;
  }
  std::vector<Type> Types(const Regs& regs) const {
    std::vector<Type> types;
    for (const Reg reg : regs) types.push_back(kernel_.TypeOf(reg));
    return types;
  }
  static void Assign(Regs& table, const Regs& names, std::span<const Reg> regs) {
    for (std::size_t i = 0; i < names.size(); ++i) table[names[i]] = regs[i];
  }
  Region Apart(const std::function<void()>& emit) {
    Region region;
    const Builder outer = std::exchange(b_, Builder(kernel_, region));
    emit();
    b_ = outer;
    return region;
  }
  Regs ResultsOf(const Instruction& instruction) const {
    const bool counts = instruction.op == Op::kLoop && trips_.contains(instruction.a);
    return counts ? Joined(instruction.results, {trips_.at(instruction.a)}) : instruction.results;
  }

  // The forward sweep.

  bool IsRepeatable(const Instruction& instruction) const {
    if (instruction.op != Op::kLoad) return Info(instruction.op).effect == Effect::kPure;
    return primal_.IsOutput(instruction.a) || IsReadOnly(plan_.kernel, plan_.kernel.objects[instruction.a]);
  }

  void Copy(Instruction instruction) {
    instruction.operands = Values(instruction.operands);
    if (instruction.op == Op::kFma && plan_.links.contains(instruction.Result())) {
      values_[instruction.Result()] = instruction.operands[2];
      return;
    }
    for (Reg& result : instruction.results)
      result = values_[result] = kernel_.NewRegister(kernel_.TypeOf(result));
    b_.Append(std::move(instruction));
  }

  void Forward(Code code, Sweep sweep) {
    for (const Instruction& instruction : code) {
      const bool is_needless = instruction.op == Op::kReduce ||
                               (IsAccess(instruction) && instruction.op != Op::kLoad &&
                                (primal_.IsOutput(instruction.a) || !primal_.is_loaded[instruction.a]));
      if (is_needless) continue;
      if (instruction.op == Op::kIf) {
        ForwardIf(instruction, sweep);
      } else if (IsRepeatable(instruction)) {
        Copy(instruction);
      } else if (sweep.mode == Mode::kRecalling) {
        for (const Reg name : ResultsOf(instruction)) values_[name] = log_.Recall(b_, sweep.record, name);
      } else {
        instruction.op == Op::kLoop ? ForwardLoop(instruction, sweep) : Copy(instruction);
        if (sweep.mode == Mode::kLogging) Keep(ResultsOf(instruction), sweep.record);
      }
    }
  }

  void Keep(const Regs& names, Log::Record record) {
    for (const Reg name : names) log_.Keep(b_, record, name, values_[name]);
  }

  /// What a region defines outside the trips of its loops.
  void AddDefined(const Region& region, Regs& defined) const {
    for (const Instruction& instruction : region) {
      if (instruction.op == Op::kAtomic || instruction.op == Op::kCompareExchange) continue;
      for (const Reg result : ResultsOf(instruction)) defined.push_back(result);
      if (instruction.op != Op::kIf) continue;
      for (const Region& inner : instruction.regions) AddDefined(inner, defined);
    }
  }

  void ForwardIf(const Instruction& branch, Sweep sweep) {
    std::array<Regs, 2> offered;
    if ((sweep.mode == Mode::kOffering || sweep.mode == Mode::kRecalling) && HasReverse(branch)) {
      for (const int side : {0, 1}) AddDefined(branch.regions[side], offered[side]);
    }
    const auto emit = [&](int side) {
      return [&, side](Label label) {
        Forward(BodyOf(branch.regions[side]), sweep);
        Regs given = Values(branch.regions[side].back().operands);
        for (const int owner : {0, 1}) {
          for (const Reg name : offered[owner])
            given.push_back(owner == side ? values_[name] : b_.Const(kernel_.TypeOf(name), 0));
        }
        b_.Break(label, given);
      };
    };
    const Regs names = Joined(Joined(branch.results, offered[0]), offered[1]);
    Assign(values_, names, b_.If(values_[branch.operands[0]], Types(names), emit(0), emit(1)));
  }

  /// Calls `end` on each path through a trip, with the code that is left and what the trip gives. Paths
  /// part at a last `if` that decides whether to go on, so that the loop keeps the shape that it had.
  void OnEachPath(Code code, const Regs& given, Sweep sweep,
                  const std::function<void(Code, const Regs&)>& end) {
    const auto blocks = [&](const Instruction& one) {
      return sweep.mode == Mode::kOffering && HasReverse(one);
    };
    if (code.empty() || code.back().op != Op::kIf || std::ranges::count(code.back().results, given[0]) == 0 ||
        std::ranges::any_of(code.first(code.size() - 1), blocks)) {
      return end(code, given);
    }
    const Instruction& branch = code.back();
    Forward(code.first(code.size() - 1), sweep);
    const auto take = [&](int side) {
      Regs own = given;
      for (std::size_t i = 0; i < branch.results.size(); ++i)
        std::ranges::replace(own, branch.results[i], branch.regions[side].back().operands[i]);
      OnEachPath(BodyOf(branch.regions[side]), own, sweep, end);
    };
    const int shorter = CountInstructions(branch.regions[0]) <= CountInstructions(branch.regions[1]) ? 0 : 1;
    const Reg condition = values_[branch.operands[0]];
    const std::function<void()> leave = [&] { take(shorter); };
    const std::function<void()> stay = [] {};
    b_.Either(condition, shorter == 0 ? leave : stay, shorter == 0 ? stay : leave);
    take(1 - shorter);
  }

  void EndTrip(Label label, Reg again, const Regs& next, const Regs& results) {
    const auto known = definitions_.Constant(again);
    if (known == 0) return b_.Break(label, results);
    if (!known) b_.Either(values_[again], [] {}, [&] { b_.Break(label, results); });
    b_.Continue(label, next);
  }

  void ForwardLoop(const Instruction& loop, Sweep outer) {
    const bool logs = trips_.contains(loop.a) && outer.mode != Mode::kPlain;
    const Regs names = logs ? ResultsOf(loop) : loop.results;
    const Regs first = Joined(Values(loop.operands), logs ? Regs{b_.I64(0)} : Regs{});
    const Regs results = b_.Loop(first, Types(names), [&](Label label, const Regs& parameters) {
      Assign(values_, loop.parameters, parameters);
      const Sweep sweep = logs ? Sweep{Mode::kLogging, log_.Push(b_, loop.a)} : Sweep{};
      if (logs) Keep(loop.parameters, sweep.record);
      const Regs trips = logs ? Regs{b_.With(Op::kAdd, parameters.back(), 1)} : Regs{};
      OnEachPath(
          BodyOf(loop.regions[0]), loop.regions[0].back().operands, sweep, [&](Code rest, const Regs& given) {
            Forward(rest, sweep);
            const Trip trip(loop, given);
            EndTrip(label, trip.again, Joined(Values(trip.next), trips), Joined(Values(trip.results), trips));
          });
    });
    Assign(values_, names, results);
  }

  // The reverse sweep.

  bool HasReverse(const Instruction& outer) const {
    return Contains(outer, [this](const Instruction& instruction) {
      const auto is_active = [this](Reg reg) { return plan_.active[reg]; };
      if (IsAccess(instruction) && instruction.op != Op::kLoad)
        return shadows_.objects[instruction.a].stored >= 0;
      if (instruction.op == Op::kReduce) return is_active(instruction.operands[0]);
      return IsBarrier(instruction) || std::ranges::any_of(instruction.results, is_active);
    });
  }

  /// The active registers that a construct's regions use and do not define.
  Regs FreeIn(const Instruction& construct) const {
    std::set<Reg> seen(construct.parameters.begin(), construct.parameters.end());
    Regs free;
    for (const Region& region : construct.regions) {
      Walk(region, [&](const Instruction& instruction) {
        for (const Reg operand : instruction.operands) {
          if (plan_.active[operand] && seen.insert(operand).second) free.push_back(operand);
        }
        seen.insert(instruction.results.begin(), instruction.results.end());
        seen.insert(instruction.parameters.begin(), instruction.parameters.end());
      });
    }
    return free;
  }

  Regs ActiveAmong(Regs regs) const {
    std::erase_if(regs, [this](Reg reg) { return !plan_.active[reg]; });
    return regs;
  }

  /// Adding -0 changes nothing, so back ends drop it.
  Reg Zero(Reg like) { return Real(b_, kernel_.TypeOf(like), -0.0); }

  /// The derivatives of some registers, which are then forgotten.
  Regs Take(Regs names) {
    for (Reg& name : names) {
      const Reg adjoint = std::exchange(adjoints_[name], kNoReg);
      name = adjoint != kNoReg ? adjoint : Zero(name);
    }
    return names;
  }

  void Add(Reg name, Reg change) {
    if (change == kNoReg || !plan_.active[name]) return;
    adjoints_[name] = adjoints_[name] == kNoReg ? change : b_.Binary(Op::kFAdd, adjoints_[name], change);
  }

  void Reverse(Code code) {
    for (auto instruction = code.rbegin(); instruction != code.rend(); ++instruction) {
      if (!HasReverse(*instruction)) continue;
      if (instruction->op == Op::kIf) {
        ReverseIf(*instruction);
      } else if (instruction->op == Op::kLoop) {
        trips_.contains(instruction->a) ? ReverseLogged(*instruction) : ReverseIndependent(*instruction);
      } else if (Info(instruction->op).effect == Effect::kWrite) {
        ReverseWrite(*instruction);
      } else {
        ReverseValue(*instruction);
      }
      for (const Reg result : instruction->results) adjoints_[result] = kNoReg;
    }
  }

  void ReverseValue(const Instruction& instruction) {
    const Reg change = instruction.results.empty() ? kNoReg : adjoints_[instruction.Result()];
    const Regs& operands = instruction.operands;
    if (change == kNoReg) {
      if (IsBarrier(instruction)) b_.Do(Op::kBarrier);
    } else if (instruction.op == Op::kLoad) {
      const int shadow = shadows_.objects[instruction.a].loaded;
      if (IsPrivate(kernel_.objects[shadow])) return AddInPlace(b_, shadow, values_[operands[0]], change);
      b_.Atomic(Combiner::kAdd, shadow, values_[operands[0]], change);
    } else if (Info(instruction.op).effect == Effect::kConvergent) {
      const bool is_shared = definitions_.Constant(operands.back()).has_value();
      Add(operands[0], ReverseCollective(b_, instruction.op, change, values_[operands.back()], is_shared));
    } else if (instruction.op == Op::kFloatToFloat) {
      Add(operands[0], b_.Emit(Op::kFloatToFloat, kernel_.TypeOf(operands[0]), {change}));
    } else {
      for (std::size_t i = 0; i < operands.size(); ++i) {
        if (plan_.active[operands[i]])
          Add(operands[i],
              Scale(b_, instruction, i, change, definitions_, [this](Reg reg) { return values_[reg]; }));
      }
    }
  }

  void ReverseWrite(const Instruction& write) {
    const Reg name = write.operands.back();
    const Type type = kernel_.TypeOf(name);
    if (write.op == Op::kReduce) {
      const auto seed = shadows_.reductions.find(write.a);
      if (seed != shadows_.reductions.end()) Add(name, b_.Load(type, seed->second, b_.I64(0)));
      return;
    }
    const int shadow = shadows_.objects[write.a].stored;
    const Reg offset = values_[write.operands[0]];
    const bool replaces = write.op == Op::kStore && !primal_.IsOutput(write.a);
    if (replaces && plan_.active[name] && !IsPrivate(kernel_.objects[shadow])) {
      // Several elements may store one value in one slot, and only one may take its derivative.
      return Add(name, b_.Atomic(Combiner::kExchange, shadow, offset, b_.Const(type, 0)));
    }
    if (plan_.active[name]) Add(name, b_.Load(type, shadow, offset));
    if (replaces) b_.Do(Op::kStore, {offset, b_.Const(type, 0)}, shadow, write.b);
  }

  /// Later passes look at how offsets are computed, which an `if`'s results would hide.
  void RepeatCheap(Code code) {
    for (const Instruction& instruction : code) {
      const auto is_float = [this](Reg reg) { return IsFloat(kernel_.TypeOf(reg)); };
      if (IsRepeatable(instruction) && std::ranges::none_of(instruction.operands, is_float))
        Copy(instruction);
    }
  }

  void ReverseIf(const Instruction& branch) {
    const Regs free = FreeIn(branch);
    const Regs values = values_;
    const Regs before = adjoints_;
    Instruction reversed{.op = Op::kIf, .a = kernel_.NewLabel(), .operands = Values(branch.operands)};
    std::array<Regs, 2> after;
    for (const int side : {0, 1}) {
      reversed.regions.push_back(Apart([&] {
        const Region& region = branch.regions[side];
        RepeatCheap(BodyOf(region));
        for (std::size_t i = 0; i < branch.results.size(); ++i)
          Add(region.back().operands[i], before[branch.results[i]]);
        Reverse(BodyOf(region));
      }));
      after[side] = std::exchange(adjoints_, before);
      values_ = values;
    }
    Regs changed = free;
    std::erase_if(changed,
                  [&](Reg name) { return after[0][name] == before[name] && after[1][name] == before[name]; });
    for (const int side : {0, 1}) {
      adjoints_ = after[side];
      Builder(kernel_, reversed.regions[side]).Append(Apart([&] { b_.Break(reversed.a, Take(changed)); }));
    }
    for (const Type type : Types(changed)) reversed.results.push_back(kernel_.NewRegister(type));
    adjoints_ = before;
    Assign(adjoints_, changed, reversed.results);
    b_.Append(std::move(reversed));
  }

  void ReverseIndependent(const Instruction& loop) {
    const Regs free = FreeIn(loop);
    Regs seeds;
    for (const Reg result : loop.results) seeds.push_back(adjoints_[result]);
    std::map<std::size_t, Reg> sums;
    for (const auto& [parameter, ends] : plan_.loops.at(loop.a).sums) {
      for (const std::size_t end : ends) Add(loop.parameters[parameter], seeds[end]);
      sums[parameter] = std::exchange(adjoints_[loop.parameters[parameter]], kNoReg);
    }
    const Regs first = Joined(Values(loop.operands), Take(free));
    const Regs results = b_.Loop(first, Types(free), [&](Label label, const Regs& parameters) {
      Assign(values_, loop.parameters, parameters);
      const Sweep sweep{Mode::kOffering};
      OnEachPath(BodyOf(loop.regions[0]), loop.regions[0].back().operands, sweep,
                 [&](Code rest, const Regs& given) {
                   Forward(rest, sweep);
                   const Trip trip(loop, given);
                   const Regs next = Values(trip.next);
                   Assign(adjoints_, free, std::span(parameters).last(free.size()));
                   for (const auto [parameter, change] : sums) Add(trip.next[parameter], change);
                   for (std::size_t i = 0; i < seeds.size(); ++i) Add(trip.results[i], seeds[i]);
                   Reverse(rest);
                   for (const Reg parameter : loop.parameters) adjoints_[parameter] = kNoReg;
                   const Regs totals = Take(free);
                   EndTrip(label, trip.again, Joined(next, totals), totals);
                 });
    });
    Assign(adjoints_, free, results);
    for (const auto [parameter, change] : sums) Add(loop.operands[parameter], change);
  }

  /// A counter is computed from the number of the trip. The clamp changes nothing, and tells its range.
  void RecallParameters(const Instruction& loop, Log::Record record, Reg trip) {
    for (std::size_t i = 0; i < loop.parameters.size(); ++i) {
      const Reg name = loop.parameters[i];
      const auto found = plan_.counters.find(name);
      if (found == plan_.counters.end()) {
        values_[name] = log_.Recall(b_, record, name);
        continue;
      }
      const Induction& counter = found->second;
      const Reg moved = b_.With(Op::kMul, b_.Resize(trip, kernel_.TypeOf(name), true), counter.step);
      const Reg value = b_.Add(values_[loop.operands[i]], moved);
      values_[name] = b_.With(Op::kSMin, b_.With(Op::kSMax, value, counter.range.low), counter.range.high);
    }
  }

  void ReverseLogged(const Instruction& loop) {
    const Trip trip(loop);
    const Regs carried = Joined(ActiveAmong(loop.parameters), FreeIn(loop));
    const Regs state = Joined(carried, ActiveAmong(loop.results));
    const Regs first = Joined(Take(state), {values_[trips_[loop.a]]});
    const Regs results = b_.Loop(first, Types(carried), [&](Label label, const Regs& parameters) {
      b_.When(b_.With(Op::kSLe, parameters.back(), 0),
              [&] { b_.Break(label, {parameters.begin(), parameters.begin() + std::ssize(carried)}); });
      const Reg number = b_.With(Op::kAdd, parameters.back(), -1);
      const Log::Record record = log_.Pop(b_, loop.a);
      RecallParameters(loop, record, number);
      Forward(BodyOf(loop.regions[0]), {Mode::kRecalling, record});
      Assign(adjoints_, state, parameters);
      Regs seeds;
      for (const Reg name : Joined(loop.parameters, loop.results))
        seeds.push_back(std::exchange(adjoints_[name], kNoReg));
      const Regs given = Joined(trip.next, trip.results);
      for (std::size_t i = 0; i < given.size(); ++i) Add(given[i], seeds[i]);
      Reverse(BodyOf(loop.regions[0]));
      b_.Continue(label, Joined(Take(state), {number}));
    });
    Assign(adjoints_, carried, results);
    for (std::size_t i = 0; i < loop.parameters.size(); ++i)
      Add(loop.operands[i], std::exchange(adjoints_[loop.parameters[i]], kNoReg));
  }

  const Primal& primal_;
  const Reversible& plan_;
  const Shadows& shadows_;
  Kernel& kernel_;
  Log& log_;
  const Definitions definitions_;
  Builder b_;
  std::map<Label, Reg> trips_;  ///< A name for the count of each logged loop's trips.
  /// By the original's register: what holds its value, and its derivative so far.
  Regs values_;
  Regs adjoints_;
};

}  // namespace

void EmitReversal(const Primal& primal, const Reversible& plan, const Shadows& shadows, Draft& draft,
                  Log& log) {
  Reverser(primal, plan, shadows, draft, log).Run();
}

}  // namespace pbricks::ir::derivatives
