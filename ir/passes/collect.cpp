// These kernels hold a sum and a term in private memory, where a copy of the adder works on them. That keeps
// a target's sum in registers for all its slots, and serves any type with any `+=`.
//
// On a device, writing each slot and reading it back is more than half of a light kernel's traffic. Then it
// is faster for the owner to compute: a target runs the element of each entry that names it, and takes that
// entry's slot. An element without other effects gives the same slots each time, so nobody can tell that it
// ran more than once.
//
// On a CPU, a light kernel's second pass over its slots takes as long as the first, and neither hides the
// other's waits for memory. Then each element adds its own slots before the next starts, as a plain loop
// does.
#include "ir/passes/collect.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "ir/analysis/usage.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/promote.hpp"
#include "ir/passes/simplify.hpp"
#include "ir/splice.hpp"

namespace pbricks::ir {
namespace {

/// Each entry reads its whole row again, so longer rows would cost more in the cache than they save in
/// memory.
constexpr int kLongestRecomputed = 4;
/// A row that adds at once needs no loop and no memory up to a hexahedron's corners.
constexpr int kLongestUnrolled = 8;
constexpr std::size_t kMostPrivateBytes = 512;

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

  int ObjectOf(int parameter) const { return first_object_ + parameter; }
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
    Regs renamed;
    Enclose(builder_, Clone(kernel_, addition_, renamed));
  }

  /// Adds a slot to its target, or sets it aside. The parameters begin as those of AddInOrder.
  void Deliver(Cursor slot, Reg entry) {
    const Reg place = Integer(AddInOrder::kPlaces, entry);
    builder_.Either(
        builder_.Binary(Op::kSLe, builder_.I64(0), place),
        [&] { Update(At(AddInOrder::kData, place), [&] { Add(slot); }); },
        [&] { Copy(At(AddInOrder::kShared, builder_.With(Op::kXor, place, -1)), slot); });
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

  /// Turns the adder's two streams into the private sum and term, and makes it the only element.
  void AdoptAdder(const Kernel& adder) {
    const auto parameters = static_cast<int>(kernel_.parameters.size());
    addition_ = Adopt(kernel_, adder);
    kernel_.parameters.resize(parameters);
    sum_ = AddPrivate(1);
    AddPrivate(1);
    Walk(addition_, [&](Instruction& instruction) {
      if (instruction.op == Op::kIndex) instruction.op = Op::kConst;
      if (instruction.op == Op::kExtent) instruction = {.a = 1, .results = instruction.results};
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

int ObjectOfStream(const Kernel& kernel, int parameter) {
  return static_cast<int>(std::ranges::find(kernel.objects, parameter, &Object::parameter) -
                          kernel.objects.begin());
}

bool HasGroups(const Kernel& kernel) {
  return std::ranges::count(kernel.parameters, ParameterKind::kGroupItem, &Parameter::kind) > 0;
}

/// Takes each index from the entry's place, so that only one of the two arrays has to come from memory.
void ReadThroughPlaces(Kernel& kernel, int indices, int places, int targets) {
  Expand(kernel, [&](Builder& builder, const Instruction& load, Reg& replacement) {
    if (load.op != Op::kLoad || load.a != indices) return false;
    const Reg place = builder.Load(Type::kI32, places, load.operands[0]);
    const auto look_up = [&](Label done) {
      const Reg slot = builder.Resize(builder.With(Op::kXor, place, -1), Type::kI64, true);
      builder.Break(done, {builder.Load(Type::kI32, targets, builder.With(Op::kMul, slot, 4))});
    };
    replacement = builder.If(
        builder.Binary(Op::kSLe, builder.I32(0), place), {Type::kI32},
        [&](Label done) { builder.Break(done, {place}); }, look_up)[0];
    return true;
  });
}

/// The operations that vectors would speed up, less what they would lose on gathers and on the second pass.
double SurplusArithmetic(const Kernel& kernel, const Region& region) {
  constexpr double kAccess = 6, kMathFunction = 60, kTrips = 8;
  double surplus = 0;
  for (const Instruction& instruction : region) {
    if (StreamOf(kernel, instruction) >= 0) {
      surplus -= kAccess;
    } else if (Info(instruction.op).a == Immediate::kFunction) {
      surplus += kMathFunction;
    } else if (!instruction.operands.empty() && IsFloat(kernel.TypeOf(instruction.operands[0]))) {
      ++surplus;
    }
    for (const Region& inner : instruction.regions)
      surplus += SurplusArithmetic(kernel, inner) * (instruction.op == Op::kLoop ? kTrips : 1);
  }
  return surplus;
}

struct ShortRow {
  int places;  ///< The object.
  int arity;
};

/// Nearly every row names only its tile's own targets. It takes a copy of the code, in which the tests of
/// its places are known to pass, and so fold away.
void AddVersionForOwnedRows(Kernel& kernel, std::span<const ShortRow> rows) {
  Region general = std::exchange(kernel.body, {});
  Builder builder(kernel, kernel.body);
  builder.Block({}, [&](Label done) {
    builder.Block({}, [&](Label mixed) {
      for (const auto [places, arity] : rows) {
        const Reg begin = FindRow(builder, arity, -1).begin;
        for (int k = 0; k < arity; ++k) {
          const Reg place =
              builder.Load(Type::kI32, places, builder.With(Op::kMul, builder.With(Op::kAdd, begin, k), 4));
          builder.When(builder.With(Op::kSLt, place, 0), [&] { builder.Break(mixed); });
        }
      }
      Regs renamed;
      Enclose(builder, Clone(kernel, general, renamed));
      builder.Break(done);
    });
    Enclose(builder, std::move(general));
    builder.Break(done);
  });
  Simplify(kernel);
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
  const Usage usage = FindUsage(staged);
  if (Contains(staged.body, shows) || HasGroups(staged) || usage.has_long_loops) return false;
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
  builder.For(begin, collector.Integer(kRange, builder.I64(1)), builder.I64(1),
              [&](Reg entry) { collector.Deliver(collector.At(kSlots, entry), entry); });
  return std::move(collector).Finish();
}

Kernel AddAtOnce::Make(std::span<const Kernel* const> adders, Kernel kernel, const Rows& rows) {
  ExpandRows(kernel, rows, true);
  const int first_hidden = FirstSlots(kernel, rows) - rows.SlotsOf(0);
  std::vector<ShortRow> short_rows;
  for (int place = 0, added = 0; place < std::ssize(rows.parameters); ++place) {
    const RowParameter& row = rows.parameters[place];
    if (row.use != RowUse::kIncrement) continue;
    Collector collector(*adders[added++], row.alignment, ParameterKind::kScatter, {4, 0, 4},
                        std::move(kernel));
    Builder& builder = collector.Build();
    Kernel& whole = builder.GetKernel();
    const auto hidden = [&](int parameter) { return ObjectOfStream(whole, first_hidden + parameter); };
    ReadThroughPlaces(whole, hidden(Rows::ArrayOf(row.map, Rows::kIndices)), collector.ObjectOf(kPlaces),
                      collector.ObjectOf(kTargets));
    const int arity = rows.arities[row.map];
    const bool is_short =
        arity != kRagged && arity <= kLongestUnrolled && arity * row.zero.size() <= kMostPrivateBytes;
    const int in_memory = hidden(rows.SlotsOf(place));
    const int slots = is_short ? collector.AddPrivate(arity) : in_memory;
    Walk(whole.body, [&](Instruction& access) {
      if (IsAccess(access) && access.a == in_memory) access.a = slots;
    });
    Enclose(builder, std::move(whole.body));
    const RowExtent extent = FindRow(builder, arity, hidden(Rows::ArrayOf(row.map, Rows::kStarts)));
    const auto deliver = [&](Reg k) {
      collector.Deliver(collector.In(slots, k), builder.Add(extent.begin, k));
    };
    if (is_short) {
      for (int k = 0; k < arity; ++k) deliver(builder.I64(k));
      short_rows.push_back({collector.ObjectOf(kPlaces), arity});
    } else {
      builder.For(builder.I64(0), extent.length, builder.I64(1), deliver);
    }
    kernel = std::move(collector).Finish();
  }
  if (!short_rows.empty()) AddVersionForOwnedRows(kernel, short_rows);
  return kernel;
}

bool AddAtOnce::Pays(std::span<const Kernel* const> adders, const Kernel& staged) {
  // An adder's fault is no element's, and its products must not be fused as the kernel's may be.
  const auto must_stay_apart = [](const Kernel* adder) {
    return Contains(adder->body, CanFault) || Uses(adder->body, Op::kFMul);
  };
  return !adders.empty() && std::ranges::none_of(adders, must_stay_apart) && !HasGroups(staged) &&
         SurplusArithmetic(staged, staged.body) <= 0;
}

}  // namespace pbricks::ir
