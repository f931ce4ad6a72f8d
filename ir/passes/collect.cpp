// These kernels hold a sum and a term in private memory, where a copy of the adder works on them. That keeps
// a target's sum in registers for all its slots, and serves any type with any `+=`.
//
// On a device, writing each slot and reading it back is more than half of a light kernel's traffic. Then it
// is faster for the owner to compute: a target runs the element of each entry that names it, and takes that
// entry's slot. An element without other effects gives the same slots each time, so nobody can tell that it
// ran more than once.
#include "ir/passes/collect.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "ir/analysis/usage.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/promote.hpp"
#include "ir/splice.hpp"

namespace pbricks::ir {
namespace {

/// Each entry reads its whole row again, so longer rows would cost more in the cache than they save in
/// memory.
constexpr int kLongestRecomputed = 4;

class Collector {
 public:
  /// It adds its parameters to those of `base`. `integers` has, for each one after the data and the slots,
  /// its size, or 0 for more data.
  Collector(const Kernel& adder, std::int64_t alignment, ParameterKind data,
            std::initializer_list<int> integers, Kernel base = {.name = "increments"})
      : size_(adder.parameters[0].element_size),
        alignment_(alignment),
        kernel_(std::move(base)),
        first_object_(static_cast<int>(kernel_.objects.size())),
        builder_(kernel_, body_) {
    if (kernel_.location.file.empty()) kernel_.location = adder.location;
    AddStream(data, size_, alignment);
    AddStream(ParameterKind::kGather, size_, alignment);
    for (const int size : integers)
      size > 0 ? AddStream(ParameterKind::kGather, size, size)
               : AddStream(ParameterKind::kScatter, size_, alignment);
    AdoptAdder(adder);
  }

  Builder& Build() { return builder_; }

  /// An element of one of its own parameters, which holds integers.
  Reg Integer(int parameter, Reg index) {
    const int object = first_object_ + parameter;
    const std::int64_t size = kernel_.parameters[kernel_.objects[object].parameter].element_size;
    const Reg value = builder_.Load(IntegerOfBytes(size), object, builder_.With(Op::kMul, index, size));
    return builder_.Resize(value, Type::kI64, true);
  }

  Cursor In(int object, Reg index) { return {object, builder_.With(Op::kMul, index, size_)}; }
  Cursor At(int parameter, Reg index) { return In(first_object_ + parameter, index); }
  int AddPrivate(int count) { return kernel_.AddObject({.size = count * size_, .alignment = alignment_}); }
  void Copy(Cursor to, Cursor from) { CopyBytes(builder_, to, from, size_, alignment_); }

  /// `terms` calls Add for each.
  void Update(Cursor target, const std::function<void()>& terms) {
    Copy(In(sum_, builder_.I64(0)), target);
    terms();
    Copy(target, In(sum_, builder_.I64(0)));
  }

  void Add(Cursor term) {
    Copy(In(sum_ + 1, builder_.I64(0)), term);
    Enclose(builder_, std::move(addition_));
  }

  Kernel Finish() && {
    kernel_.body = std::move(body_);
    SimplifyAndPromote(kernel_, sum_);
    return std::move(kernel_);
  }

 private:
  void AddStream(ParameterKind kind, std::int64_t size, std::int64_t alignment) {
    const auto parameter = static_cast<int>(kernel_.parameters.size());
    kernel_.parameters.push_back({kind, size});
    kernel_.AddObject({.kind = ObjectKind::kStream, .parameter = parameter, .alignment = alignment});
  }

  /// Turns the adder's two streams into the private sum and term, and makes it element 0.
  void AdoptAdder(const Kernel& adder) {
    const auto parameters = static_cast<int>(kernel_.parameters.size());
    addition_ = Adopt(kernel_, adder);
    kernel_.parameters.resize(parameters);
    sum_ = AddPrivate(1);
    AddPrivate(1);
    Walk(addition_, [&](Instruction& instruction) {
      if (instruction.op == Op::kIndex) instruction.op = Op::kConst;
      if (IsAccess(instruction) && kernel_.objects[instruction.a].kind == ObjectKind::kStream)
        instruction.a = kernel_.objects[instruction.a].parameter == parameters ? sum_ + 1 : sum_;
    });
    for (Object& object : kernel_.objects) {
      if (object.parameter >= parameters) object = {.size = 1};
    }
    for (Site& site : kernel_.sites) site.parameter = site.parameter < parameters ? site.parameter : -1;
  }

  const std::int64_t size_;
  const std::int64_t alignment_;
  Kernel kernel_;
  const int first_object_;
  Region body_;
  Builder builder_;
  Region addition_;
  int sum_ = 0;  ///< The term is the next object.
};

/// Calls `add` in a loop, with each entry that names the element's target.
void CollectEntries(Collector& collector, const std::function<void(Reg)>& add) {
  Builder& builder = collector.Build();
  const Reg index = builder.Emit(Op::kIndex, Type::kI64);
  const Reg begin = collector.Integer(Collect::kStarts, index);
  const Reg end = collector.Integer(Collect::kStarts, builder.With(Op::kAdd, index, 1));
  collector.Update(collector.At(Collect::kData, index), [&] {
    builder.For(begin, end, builder.I64(1), [&](Reg at) { add(collector.Integer(Collect::kEntries, at)); });
  });
}

/// The parameter behind an access to a stream, or -1.
int StreamOf(const Kernel& kernel, const Instruction& access) {
  const bool is_stream = IsAccess(access) && kernel.objects[access.a].kind == ObjectKind::kStream;
  return is_stream ? kernel.objects[access.a].parameter : -1;
}

/// ExpandRows puts the slots last.
int FirstSlots(const Kernel& staged, const Rows& rows) {
  return static_cast<int>(staged.parameters.size() - rows.parameters.size());
}

}  // namespace

bool IsUsableAdder(const Kernel& adder) {
  return adder.reach == Reach::kAnywhere && !Contains(adder.body, [&](const Instruction& instruction) {
           return instruction.op == Op::kPrint ||
                  (IsAccess(instruction) && adder.objects[instruction.a].kind == ObjectKind::kHost);
         });
}

Kernel Collect::Make(const Kernel& adder, std::int64_t alignment) {
  Collector collector(adder, alignment, ParameterKind::kOutput, {4, 4});
  CollectEntries(collector, [&](Reg entry) { collector.Add(collector.At(kSlots, entry)); });
  return std::move(collector).Finish();
}

Kernel Collect::MakeRecomputing(const Kernel& adder, Kernel kernel, const Rows& rows, std::size_t place) {
  ExpandRows(kernel, rows, true);
  const int first_slots = FirstSlots(kernel, rows);
  for (ir::Parameter& parameter : kernel.parameters) {
    if (parameter.kind <= ParameterKind::kOutput) parameter.kind = ParameterKind::kGather;
  }
  const RowParameter& increment = rows.parameters[place];
  const int arity = rows.arities[increment.map];
  Collector collector(adder, increment.alignment, ParameterKind::kOutput, {4, 4}, std::move(kernel));
  Builder& builder = collector.Build();
  Kernel& whole = builder.GetKernel();
  CollectEntries(collector, [&](Reg entry) {
    const Reg source = builder.With(Op::kUDiv, entry, arity);
    std::map<int, int> private_slots;
    for (std::size_t other = 0; other < rows.parameters.size(); ++other) {
      const RowParameter& row = rows.parameters[other];
      if (row.use == RowUse::kRead) continue;
      private_slots[first_slots + static_cast<int>(other)] =
          whole.AddObject({.size = rows.arities[row.map] * std::ssize(row.zero), .alignment = row.alignment});
    }
    Expand(whole, [&](Builder& inner, const Instruction& instruction, Reg& replacement) {
      if (instruction.op == Op::kIndex) replacement = source;
      if (StreamOf(whole, instruction) < first_slots) return replacement != kNoReg;
      Instruction access = instruction;
      access.a = private_slots.at(StreamOf(whole, instruction));
      inner.Append(std::move(access));
      return true;
    });
    Enclose(builder, std::move(whole.body));
    // Constant offsets let the slots stay in registers.
    const int slots = private_slots.at(first_slots + static_cast<int>(place));
    const Cursor first = collector.In(slots, builder.I64(0));
    for (int k = 1; k < arity; ++k) {
      builder.When(builder.With(Op::kEq, builder.With(Op::kURem, entry, arity), k),
                   [&] { collector.Copy(first, collector.In(slots, builder.I64(k))); });
    }
    collector.Add(first);
  });
  return std::move(collector).Finish();
}

bool Collect::RecomputingPays(const Kernel& staged, const Rows& rows) {
  const auto shows = [&](const Instruction& instruction) {
    const Effect effect = Info(instruction.op).effect;
    if (IsAccess(instruction)) {
      const Object& object = staged.objects[instruction.a];
      return object.kind == ObjectKind::kAccumulator ||
             (effect != Effect::kRead && !IsPrivate(object) &&
              StreamOf(staged, instruction) < FirstSlots(staged, rows));
    }
    const bool asks_for_domain = instruction.op == Op::kPosition || instruction.op == Op::kNeighbor ||
                                 (instruction.op == Op::kExtent && instruction.a == kDomain);
    return asks_for_domain || CanFault(instruction) || effect == Effect::kWrite ||
           effect == Effect::kConvergent;
  };
  const auto is_group = [](const ir::Parameter& parameter) {
    return parameter.kind == ParameterKind::kGroupItem;
  };
  const Usage usage = FindUsage(staged);
  if (Contains(staged.body, shows) || std::ranges::any_of(staged.parameters, is_group) ||
      usage.has_long_loops)
    return false;
  double runs = 0;
  double traffic = 0;
  for (const RowParameter& row : rows.parameters) {
    if (row.use == RowUse::kRead) continue;
    const int arity = rows.arities[row.map];
    if (arity == kRagged || arity > kLongestRecomputed) return false;
    if (row.use != RowUse::kIncrement) continue;
    runs += arity;
    traffic += 2.0 * arity * static_cast<double>(row.zero.size());
  }
  return runs > 0 && (runs - 1) * usage.cost <= kOperationsPerByte * traffic;
}

Kernel AddInOrder::Make(const Kernel& adder, std::int64_t alignment) {
  Collector collector(adder, alignment, ParameterKind::kScatter, {4, 0, 8});
  Builder& builder = collector.Build();
  const Reg begin = collector.Integer(kRange, builder.I64(0));
  builder.For(begin, collector.Integer(kRange, builder.I64(1)), builder.I64(1), [&](Reg entry) {
    const Reg place = collector.Integer(kPlaces, entry);
    const Cursor slot = collector.At(kSlots, entry);
    builder.Either(
        builder.Binary(Op::kSLe, builder.I64(0), place),
        [&] { collector.Update(collector.At(kData, place), [&] { collector.Add(slot); }); },
        [&] { collector.Copy(collector.At(kShared, builder.With(Op::kXor, place, -1)), slot); });
  });
  return std::move(collector).Finish();
}

}  // namespace pbricks::ir
