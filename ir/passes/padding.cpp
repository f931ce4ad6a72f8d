// Speculation, for triangular products. A tile shares its loads only if its elements loop alike, and that
// gains far more than the trips that are thrown away:
//
//   if (x <= y)                                 for (k = 0; k < n; ++k)
//     for (k = x; k < n; ++k)            =>       sum = x <= k ? sum + a(y, k) * b(k, x) : sum;
//       sum += a(y, k) * b(k, x);               if (x <= y) ...
//
// The loop moves to the kernel's start, with all that it depends on. Nothing that moves has an effect, and
// ranges show afterwards that its loads stay among the bytes that the kernel could read before.
#include "ir/passes/padding.hpp"

#include <algorithm>
#include <map>

#include "ir/analysis/terms.hpp"
#include "ir/passes/range_folding.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {
namespace {

constexpr std::int64_t kFewestTrips = 32;
/// At least this share of the padded trips must be real ones. The product of two triangles has a sixth.
constexpr double kLeastUseful = 0.12;
constexpr std::int64_t kSamplesOnAxis = 4;

/// By object: the hull of the offsets of its loads, with the widest one's last byte.
std::map<std::int64_t, Interval> BytesRead(const Kernel& kernel, const Ranges& ranges) {
  std::map<std::int64_t, Interval> bytes;
  for (const auto& [access, offsets] : ranges.offsets) {
    if (access->op != Op::kLoad) continue;
    const std::int64_t last =
        std::min(offsets.high, INT64_MAX - 8) + ByteWidth(AccessType(kernel, *access)) - 1;
    bytes[access->a] = bytes[access->a].Join({offsets.low, last});
  }
  return bytes;
}

class Padder {
 public:
  Padder(const Kernel& kernel, const Facts& facts, const Box& box)
      : kernel_(kernel), facts_(facts), box_(box), definitions_(kernel) {}

  std::optional<Kernel> Run() && {
    if (!KnowsFootprints() || !FindLoop(kernel_.body) || !TakesLoop()) return std::nullopt;
    const Ranges ranges = FindRanges(kernel_, facts_, box_);
    trips_ = ranges.values[counter_.first].Join(ranges.values[counter_.limit]);
    if (!trips_.Within({-(1 << 30), 1 << 30})) return std::nullopt;
    trips_ = {ranges.values[counter_.first].low, ranges.values[counter_.limit].high + counter_.slack};
    if (trips_.high - trips_.low < kFewestTrips) return std::nullopt;
    const bool is_natural = ranges.values[counter_.first].low >= 0 && ranges.values[counter_.limit].low >= 0;
    if ((counter_.test == Counter::Test::kUnsigned && !is_natural) || UsefulShare() < kLeastUseful)
      return std::nullopt;

    Kernel padded = kernel_;
    Region start = EmitStart(padded);
    if (!StaysWithin(padded, start, BytesRead(kernel_, ranges))) return std::nullopt;
    padded.body.insert(padded.body.begin(), start.begin(), start.end());
    Simplify(padded);
    FoldByRanges(padded, facts_, box_);
    return padded;
  }

 private:
  /// A launch knows the host's integers too, and may find less. A raw pointer's bytes need not all exist.
  bool KnowsFootprints() const {
    const auto is_raw = [](const Capture& capture) {
      return capture.kind == CaptureKind::kPointer || capture.kind == CaptureKind::kUnknown ||
             capture.holder >= 0;
    };
    return std::ranges::none_of(kernel_.captures, is_raw) &&
           !Contains(kernel_.body, [&](const Instruction& load) {
             return load.op == Op::kLoad && kernel_.objects[load.a].kind == ObjectKind::kHost &&
                    IsInteger(kernel_.TypeOf(load.Result()));
           });
  }

  bool IsHarmless(const Instruction& instruction) const {
    if (instruction.op == Op::kLoad) return kernel_.objects[instruction.a].kind <= ObjectKind::kConstant;
    return Info(instruction.op).effect == Effect::kPure &&
           (!Divides(instruction) || definitions_.Constant(instruction.operands[1]) > 0);
  }

  /// Finds the first loop, and the harmless instructions before it.
  bool FindLoop(const Region& region) {
    return std::ranges::any_of(region, [this](const Instruction& instruction) {
      if (instruction.op == Op::kLoop) loop_ = &instruction;
      if (IsHarmless(instruction)) before_.push_back(instruction);
      has_effects_ = has_effects_ || Info(instruction.op).effect == Effect::kWrite;
      has_branches_ = has_branches_ || instruction.op == Op::kIf;
      // An effect on a side that never reaches the loop does not come before it.
      return loop_ != nullptr || std::ranges::any_of(instruction.regions, [&](const Region& side) {
               const bool is_aside = instruction.op == Op::kIf && !Uses(side, Op::kLoop) &&
                                     (Contains(instruction, IsLoop) || !Rejoins(side));
               return !is_aside && FindLoop(side);
             });
    });
  }

  static bool IsLoop(const Instruction& instruction) { return instruction.op == Op::kLoop; }

  /// False only for a side that surely ends the element.
  bool Rejoins(const Region& side) const {
    const Instruction& last = kernel_.body.back();
    return std::any_of(side.begin(), side.end() - 1, CanLeave) || side.back().op != Op::kBreak ||
           last.regions.empty() || side.back().a != last.a;
  }

  bool TakesLoop() {
    const std::optional<Counter> counter = FindCounter(*loop_, kernel_, definitions_);
    if (has_effects_ || !counter || !counter->is_regular || counter->step != 1 || counter->lead != 0 ||
        counter->test == Counter::Test::kUnequal)
      return false;
    counter_ = *counter;
    if (!has_branches_ && ConstantTrips(counter_, definitions_)) return false;
    const Region& body = loop_->regions[0];
    const Instruction& exit = body[counter_.exit];
    const auto leaving =
        std::ranges::find_if(exit.regions, [&](const Region& side) { return side.back().a == loop_->a; });
    if (leaving == exit.regions.end() || leaving->size() != 1) return false;
    results_ = leaving->back().operands;
    const auto is_carried = [&](Reg reg) {
      return reg != counter_.reg && std::ranges::count(loop_->parameters, reg) > 0;
    };
    before_ = Slice(before_, FindInputs({loop_, 1}));
    Region moved = before_;
    moved.push_back(*loop_);
    return FindInputs(moved).empty() && std::ranges::all_of(results_, is_carried) &&
           std::all_of(body.begin(), body.end() - 1,
                       [&](const Instruction& part) { return &part == &exit || IsHarmless(part); });
  }

  /// Judged by single elements across the box. A loop whose trips depend on data may have none.
  double UsefulShare() const {
    const Region& body = loop_->regions[0];
    const auto load = std::ranges::find(body.begin() + static_cast<std::ptrdiff_t>(counter_.exit), body.end(),
                                        Op::kLoad, &Instruction::op);
    if (load == body.end()) return 0;
    double trips = 0;
    for (std::int64_t sample = 0; sample < kSamplesOnAxis * kSamplesOnAxis; ++sample) {
      Box element = box_;
      for (int axis = 0; axis < 2; ++axis) {
        const std::int64_t place = axis == 0 ? sample % kSamplesOnAxis : sample / kSamplesOnAxis;
        element.begin[axis] += box_.Length(axis) * (2 * place + 1) / (2 * kSamplesOnAxis);
        element.end[axis] = element.begin[axis] + 1;
      }
      const Ranges ranges = FindRanges(kernel_, facts_, element);
      if (!ranges.offsets.contains(&*load) || !IsDecided(kernel_.body, ranges)) continue;
      const std::int64_t last = ranges.values[counter_.limit].low + counter_.slack;
      trips += static_cast<double>(std::max<std::int64_t>(last + 1 - ranges.values[counter_.first].high, 0));
    }
    return trips / static_cast<double>(kSamplesOnAxis * kSamplesOnAxis * (trips_.high + 1 - trips_.low));
  }

  /// Whether the ranges tell the way that each branch before the loop takes.
  bool IsDecided(const Region& region, const Ranges& ranges) const {
    return !Contains(region, [&](const Instruction& branch) {
      return branch.op == Op::kIf && !ranges.values[branch.operands[0]].Single() &&
             definitions_[branch.operands[0]].order < definitions_[counter_.reg].order;
    });
  }

  /// Gives the code that moves, and puts its results in place of the loop in `padded`.
  Region EmitStart(Kernel& padded) const {
    Region start;
    Builder builder(padded, start);
    Regs names;
    builder.Append(Clone(padded, before_, names));
    const Instruction loop = Clone(padded, {loop_, 1}, names)[0];
    const Type type = padded.TypeOf(counter_.reg);
    const std::optional<std::int64_t> first = definitions_.Constant(counter_.first),
                                      limit = definitions_.Constant(counter_.limit);
    Regs initial = loop.operands;
    initial[counter_.parameter] = builder.Const(type, trips_.low);
    std::vector<Type> types;
    for (const Reg value : initial) types.push_back(padded.TypeOf(value));
    const Regs finals = builder.Loop(initial, types, [&](Label label, const Regs& now) {
      const Reg k = now[counter_.parameter];
      builder.When(builder.Not(builder.With(Op::kSLe, k, trips_.high)), [&] { builder.Break(label, now); });
      Reg is_real = first ? builder.Bool(true) : builder.Binary(Op::kSLe, names[counter_.first], k);
      if (!limit) {
        const Reg end =
            builder.With(Op::kAdd, builder.Resize(names[counter_.limit], type, true), counter_.slack);
        is_real = builder.And(is_real, builder.Binary(Op::kSLe, k, end));
      }
      Regs next = EmitTrip(builder, loop, counter_, now);
      for (std::size_t i = 0; i < next.size(); ++i) {
        if (i != counter_.parameter) next[i] = builder.Select(is_real, next[i], now[i]);
      }
      builder.Continue(label, next);
    });
    Walk(start, [](Instruction& instruction) { instruction.no_signed_wrap = false; });

    Regs values;
    for (const Reg result : results_)
      values.push_back(finals[std::ranges::find(loop_->parameters, result) - loop_->parameters.begin()]);
    Walk(padded.body, [&](Instruction& old) {
      if (old.op != Op::kLoop || old.a != loop_->a) return;
      const Instruction give{.op = Op::kBreak, .a = old.a, .operands = values};
      old = {.op = Op::kBlock, .a = old.a, .results = old.results, .regions = {{give}}};
    });
    return start;
  }

  bool StaysWithin(Kernel padded, const Region& start, std::map<std::int64_t, Interval> allowed) const {
    padded.body = start;
    return std::ranges::all_of(BytesRead(padded, FindRanges(padded, facts_, box_)), [&](const auto& entry) {
      const Object& object = padded.objects[entry.first];
      const Extents* shape =
          object.kind == ObjectKind::kStream ? FindShape(padded, facts_, object.parameter) : nullptr;
      const std::int64_t size =
          shape != nullptr ? shape->Size() * padded.parameters[object.parameter].element_size : object.size;
      return entry.second.Within(allowed[entry.first]) && allowed[entry.first].Within({0, size - 1});
    });
  }

  const Kernel& kernel_;
  const Facts& facts_;
  const Box& box_;
  const Definitions definitions_;
  const Instruction* loop_ = nullptr;
  Region before_;
  bool has_effects_ = false;
  bool has_branches_ = false;
  Counter counter_;
  Regs results_;    ///< The parameters that the loop gives.
  Interval trips_;  ///< The values of the counter in the padded loop.
};

}  // namespace

bool PadLoop(Kernel& kernel, const Facts& facts, const Box& box) {
  std::optional<Kernel> padded = Padder(kernel, facts, box).Run();
  if (padded) kernel = std::move(*padded);
  return padded.has_value();
}

}  // namespace pbricks::ir
