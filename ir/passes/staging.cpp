// Copies what a loop reads again and again into private memory: the packing step of a BLAS, for any loop.
//
//   for each row y:                          for (k = 0; k < n; ++k) copy[k] = b(k, x);
//     for (k = 0; k < n; ++k)         =>     for each row y:
//       sum += a(y, k) * b(k, x);              for (k = 0; k < n; ++k) sum += a(y, k) * copy[k];
//
// The copy is filled by a loop with the same counter, which repeats the instructions that lead to the load.
// Only loads from read-only memory that every trip makes are copied, and nothing before them may fault, so
// the filling reads nothing that the loop would not. If the number of trips is not known, the original loop
// stays beside the new one, for when the copy is too short.
#include "ir/passes/staging.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/analysis/counters.hpp"
#include "ir/analysis/uniformity.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {
namespace {

/// More loads from one object are a window that slides, which a copy would only make larger.
constexpr std::ptrdiff_t kMostLoadsOfObject = 2;
constexpr int kDeepest = 32;

class Stager {
 public:
  Stager(Kernel& kernel, std::int64_t most_bytes)
      : kernel_(kernel),
        definitions_(kernel),
        bytes_left_(most_bytes),
        along_x_(FindUniformityAlong(kernel, 0)) {
    Walk(kernel.body, [this](const Instruction& instruction) {
      const bool reads = instruction.op == Op::kLoad && IsReadOnly(kernel_, kernel_.objects[instruction.a]);
      if (reads || Info(instruction.op).effect == Effect::kPure)
        recipes_.emplace(instruction.Result(), instruction);
    });
  }

  Region Columns(int axis) {
    varying_axis_ = axis;
    Region filling;
    StageLoopsIn(kernel_.body, 0, filling);
    return filling;
  }

  int RepeatedGathers() {
    StageNests(kernel_.body);
    return staged_;
  }

 private:
  /// Outer loops come first, so that the instructions in a loop are still those that the analyses saw.
  void StageNests(Region& region) {
    Builder builder(kernel_, region);
    for (Instruction& outer : std::exchange(region, {})) {
      const std::optional<Counter> counter = FindCounter(outer, kernel_, definitions_);
      Region filling;
      if (counter && counter->is_regular && counter->lead == 0 &&
          (counter->test == Counter::Test::kSigned || ConstantTrips(*counter, definitions_))) {
        available_before_ = definitions_[counter->reg].order;
        fixed_.clear();
        StageLoopsIn(outer.regions[0], counter->exit + 1, filling);
      }
      if (filling.empty()) {
        for (Region& inner : outer.regions) StageNests(inner);
      } else {
        builder.When(Starts(builder, *counter), [&] { builder.Append(std::move(filling)); });
      }
      builder.Append(std::move(outer));
    }
  }

  /// Whether the first trip gets past the exit.
  Reg Starts(Builder& builder, const Counter& counter) const {
    const auto constant = definitions_.Constant(counter.limit);
    const Reg limit = constant ? builder.I64(*constant) : builder.Resize(counter.limit, Type::kI64, true);
    const Reg first = builder.Resize(counter.first, Type::kI64, true);
    const Op compare = counter.slack == 0 ? Op::kSLe : Op::kSLt;
    return counter.step > 0 ? builder.Binary(compare, first, limit) : builder.Binary(compare, limit, first);
  }

  void StageLoopsIn(Region& region, std::size_t from, Region& filling) {
    for (std::size_t i = 0; i < region.size(); ++i) {
      if (Contains(region[i], CanFault) || (i >= from && CanLeave(region[i]))) return;
      const std::optional<Counter> counter =
          i < from ? std::nullopt : FindCounter(region[i], kernel_, definitions_);
      if (!counter || !counter->is_regular || counter->step != 1 || !IsFixed(counter->first, kNoReg) ||
          !IsFixed(counter->limit, kNoReg))
        continue;
      Region staged = StageLoop(region[i], *counter, filling);
      if (staged.empty()) continue;
      const auto place = region.erase(region.begin() + static_cast<std::ptrdiff_t>(i));
      region.insert(place, staged.begin(), staged.end());
      i += staged.size() - 1;
    }
  }

  /// True if the filling can compute the register, given `counter`.
  bool IsFixed(Reg reg, Reg counter, int depth = 0) {
    if (reg == counter || definitions_[reg].order < available_before_) return true;
    const auto recipe = recipes_.find(reg);
    if (recipe == recipes_.end() || depth > kDeepest) return false;
    if (const auto known = fixed_.find({reg, counter}); known != fixed_.end()) return known->second;
    const Instruction& maker = recipe->second;
    return fixed_[{reg, counter}] = (maker.op != Op::kPosition || maker.a != varying_axis_) &&
                                    std::ranges::all_of(maker.operands, [&](Reg operand) {
                                      return IsFixed(operand, counter, depth + 1);
                                    });
  }

  /// Emits what IsFixed has accepted.
  Reg Repeat(Builder& builder, Reg reg, Regs& renamed) const {
    renamed.resize(std::max<std::size_t>(renamed.size(), reg + 1), kNoReg);
    if (renamed[reg] != kNoReg) return renamed[reg];
    if (definitions_[reg].order < available_before_) return reg;
    const Instruction& maker = recipes_.at(reg);
    for (const Reg operand : maker.operands) Repeat(builder, operand, renamed);
    builder.Append(Clone(kernel_, {&maker, 1}, renamed));
    return renamed[reg];
  }

  /// The places in the loop's region of the loads that gain from a copy.
  std::vector<std::size_t> ChooseLoads(const Region& body, const Counter& counter) {
    std::vector<std::size_t> loads;
    for (std::size_t i = counter.exit + 1; i < body.size(); ++i) {
      const Instruction& load = body[i];
      if (load.op != Op::kLoad || !recipes_.contains(load.Result())) continue;
      const Reg offset = load.operands[0];
      const Stride across = along_x_.strides[offset];
      const bool is_vector = across == ByteWidth(kernel_.TypeOf(load.Result()));
      if (across == kUniform || (is_vector && varying_axis_ < 0)) continue;
      if (IsFixed(offset, counter.reg) && !IsFixed(offset, kNoReg)) loads.push_back(i);
    }
    const std::vector<std::size_t> all = loads;
    std::erase_if(loads, [&](std::size_t load) {
      const bool is_vector =
          along_x_.strides[body[load].operands[0]] == ByteWidth(kernel_.TypeOf(body[load].Result()));
      return is_vector && std::ranges::count(all, body[load].a, [&](std::size_t i) { return body[i].a; }) >
                              kMostLoadsOfObject;
    });
    return loads;
  }

  /// Gives the code that replaces the loop, or none.
  Region StageLoop(const Instruction& loop, const Counter& counter, Region& filling) {
    const Region& body = loop.regions[0];
    const std::vector<std::size_t> loads = ChooseLoads(body, counter);
    std::int64_t trip_bytes = 0;
    for (const std::size_t load : loads) trip_bytes += ByteWidth(kernel_.TypeOf(body[load].Result()));
    if (loads.empty()) return {};
    const std::optional<std::int64_t> trips = ConstantTrips(counter, definitions_);
    const std::int64_t capacity = trips.value_or(bytes_left_ / trip_bytes);
    if (capacity == 0 || capacity * trip_bytes > bytes_left_) return {};
    bytes_left_ -= capacity * trip_bytes;
    staged_ += static_cast<int>(loads.size());

    std::map<std::size_t, int> copies;
    for (const std::size_t load : loads) {
      const int width = ByteWidth(kernel_.TypeOf(body[load].Result()));
      copies[load] = kernel_.AddObject({.size = capacity * width, .alignment = width});
    }
    Builder fill(kernel_, filling);
    Fill(fill, body, counter, copies, capacity);

    Region code;
    Builder builder(kernel_, code);
    if (trips) {
      builder.Append(ReadingCopies(loop, counter, copies));
      return code;
    }
    const auto side = [&](Instruction version) {
      return [&builder, this, version = std::move(version)](Label label) {
        Regs renamed;
        Region copy = Clone(kernel_, {&version, 1}, renamed);
        const Regs results = copy[0].results;
        builder.Append(std::move(copy));
        builder.Break(label, results);
      };
    };
    std::vector<Type> types;
    for (const Reg result : loop.results) types.push_back(kernel_.TypeOf(result));
    builder.If(Fits(builder, EmitTripsLeft(builder, counter, counter.first, definitions_), capacity), types,
               side(ReadingCopies(loop, counter, copies)), side(loop));
    code.back().results = loop.results;
    return code;
  }

  static Reg Fits(Builder& builder, Reg trips, std::int64_t capacity) {
    return builder.With(Op::kULt, builder.With(Op::kAdd, trips, -1), capacity);
  }

  static Reg Slot(Builder& builder, Reg counter, Reg first, int width) {
    const Reg wide = builder.Resize(counter, Type::kI64, true);
    return builder.With(Op::kMul, builder.Sub(wide, builder.Resize(first, Type::kI64, true)), width);
  }

  void Fill(Builder& builder, const Region& body, Counter counter, const std::map<std::size_t, int>& copies,
            std::int64_t capacity) const {
    Regs renamed;
    const Reg first = Repeat(builder, counter.first, renamed);
    if (!definitions_.Constant(counter.limit)) counter.limit = Repeat(builder, counter.limit, renamed);
    const Reg trips = EmitTripsLeft(builder, counter, first, definitions_);
    const Type type = kernel_.TypeOf(first);
    const Reg count = builder.Select(Fits(builder, trips, capacity), trips, builder.I64(0));
    const Reg end = builder.Add(first, builder.Resize(count, type, true));
    builder.For(first, end, builder.Const(type, 1), [&](Reg trip) {
      renamed.resize(kernel_.registers.size(), kNoReg);
      renamed[counter.reg] = trip;
      for (const auto& [load, copy] : copies) {
        const Reg value = Repeat(builder, body[load].Result(), renamed);
        builder.Store(copy, Slot(builder, trip, first, ByteWidth(kernel_.TypeOf(value))), value);
      }
    });
  }

  Instruction ReadingCopies(Instruction loop, const Counter& counter,
                            const std::map<std::size_t, int>& copies) const {
    Region body = std::exchange(loop.regions[0], {});
    Builder builder(kernel_, loop.regions[0]);
    for (std::size_t i = 0; i < body.size(); ++i) {
      if (const auto copy = copies.find(i); copy != copies.end()) {
        body[i].a = copy->second;
        body[i].b = ByteWidth(kernel_.TypeOf(body[i].Result()));
        body[i].operands[0] = Slot(builder, counter.reg, counter.first, static_cast<int>(body[i].b));
      }
      builder.Append(std::move(body[i]));
    }
    return loop;
  }

  Kernel& kernel_;
  const Definitions definitions_;
  std::int64_t bytes_left_;
  const Uniformity along_x_;
  std::map<Reg, Instruction> recipes_;  ///< The instructions that may be repeated.
  std::map<std::pair<Reg, Reg>, bool> fixed_;
  int varying_axis_ = -1;
  int available_before_ = 0;  ///< The filling can use the registers that are defined before this order.
  int staged_ = 0;
};

}  // namespace

Region StageColumns(Kernel& kernel, int axis, std::int64_t most_bytes) {
  Region filling = Stager(kernel, most_bytes).Columns(axis);
  Simplify(kernel);
  return filling;
}

int StageRepeatedGathers(Kernel& kernel, std::int64_t most_bytes) {
  const int staged = Stager(kernel, most_bytes).RepeatedGathers();
  if (staged > 0) Simplify(kernel);
  return staged;
}

}  // namespace pbricks::ir
