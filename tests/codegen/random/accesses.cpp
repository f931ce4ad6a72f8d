#include "tests/codegen/random/accesses.hpp"

#include <algorithm>
#include <cstring>

#include "ir/evaluate.hpp"

namespace pbricks::test {
namespace {

using ir::Combiner;
using ir::Measure;
using ir::ObjectKind;
using ir::Op;
using ir::ParameterKind;
using ir::Reg;
using ir::SiteKind;
using ir::Type;

enum ScatterPattern : std::uint8_t { kTransposed, kReversed, kSpread, kScatterPatterns };

ir::Extents Row(std::int64_t length) { return {{length, 1, 1}, 1}; }

ir::Extents Transposed(ir::Extents shape) {
  std::reverse(shape.lengths.begin(), shape.lengths.begin() + shape.rank);
  return shape;
}

template <class Source>
std::vector<std::byte> Fill(Type type, std::int64_t count, const Source& source) {
  std::vector<std::byte> bytes(count * ByteWidth(type));
  for (std::int64_t i = 0; i < count; ++i) {
    const ir::Bits bits = source();
    std::memcpy(&bytes[i * ByteWidth(type)], &bits, ByteWidth(type));
  }
  return bytes;
}

}  // namespace

Accesses::Accesses(Trial& trial, const Features& features, ir::Builder& builder, Values& values,
                   Random& random)
    : trial_(trial), features_(features), builder_(builder), values_(values), random_(random) {
  DeclareSources();
  DeclareSinks();
}

Accesses::Array Accesses::Declare(ParameterKind kind, Type type, int fields, const ir::Extents& shape) {
  ir::Kernel& kernel = trial_.kernel;
  Array array{.parameter = static_cast<int>(kernel.parameters.size()),
              .type = type,
              .fields = fields,
              .shape = shape};
  const bool is_shaped = kind <= ParameterKind::kScatter || kind == ParameterKind::kGroupArray;
  const std::int64_t bytes = fields * ByteWidth(type) * (is_shaped ? 1 : shape.Size());
  kernel.parameters.push_back({kind, bytes});
  trial_.types.push_back(type);
  trial_.memory.push_back(Fill(type, fields * shape.Size(), [&] { return RandomBits(random_, type); }));
  if (is_shaped && kind > ParameterKind::kOutput) trial_.facts.shapes[array.parameter] = shape;
  if (kind == ParameterKind::kReduce) return array;
  ir::Object object{.kind = ObjectKind::kHost,
                    .parameter = array.parameter,
                    .size = is_shaped ? 0 : bytes,
                    .alignment = ByteWidth(type)};
  if (is_shaped) object.kind = kind == ParameterKind::kGroupArray ? ObjectKind::kGroup : ObjectKind::kStream;
  if (kind == ParameterKind::kCustomReduce) object.kind = ObjectKind::kAccumulator;
  array.object = kernel.AddObject(object);
  return array;
}

Accesses::Array Accesses::DeclareStream(ParameterKind kind, const ir::Extents& shape) {
  const Type type = values_.AnyType();
  return Declare(kind, type, random_.Pick({1, 1, 1, 1, 1, 2, 3, 4}), shape);
}

Accesses::Array Accesses::DeclareLocal(ObjectKind kind) {
  Array array{.type = values_.AnyType(),
              .shape = Row(random_.Between(1, kind == ObjectKind::kConstant ? 40 : 6))};
  ir::Object object{
      .kind = kind, .size = array.shape.Size() * ByteWidth(array.type), .alignment = ByteWidth(array.type)};
  if (kind == ObjectKind::kConstant) {
    for (const std::byte byte :
         Fill(array.type, array.shape.Size(), [&] { return RandomBits(random_, array.type); })) {
      object.data += static_cast<char>(byte);
    }
  } else if (kind == ObjectKind::kStack) {
    array.shape.lengths[0] *= trial_.facts.stack_limit;
  }
  array.object = trial_.kernel.AddObject(object);
  return array;
}

Accesses::Array Accesses::DeclareDense() {
  constexpr int kCounter = Values::kCounter;
  using Roles = std::array<int, 3>;
  const Roles roles = features_.uniform_loops
                          ? random_.Pick<Roles>({{0, kCounter, -1},
                                                 {0, kCounter, -1},
                                                 {kCounter, 1, -1},
                                                 {kCounter, 1, -1},
                                                 {kCounter, 0, -1},
                                                 {1, kCounter, -1},
                                                 {kCounter, -1, -1}})
                          : random_.Pick<Roles>({{0, 1, -1}, {1, 0, -1}, {1, 0, -1}, {0, -1, -1}, {0, 1, 2}});
  const std::int64_t slack = random_.Pick({0, 0, 0, 2, 4});
  ir::Extents shape{.rank = 0};
  for (const int role : roles) {
    if (role >= 0)
      shape.lengths[shape.rank++] =
          slack + (role == kCounter ? features_.inner_length : trial_.Domain().lengths[role]);
  }
  Array array = DeclareStream(ParameterKind::kGather, shape);
  array.roles = roles;
  array.slack = slack;
  return array;
}

ir::Extents Accesses::RelatedShape() {
  ir::Extents shape = trial_.Domain();
  const int kind = random_.Below(5);
  if (kind == 0) return Row(random_.Between(1, 300));
  if (kind == 1) return Transposed(shape);
  if (kind == 2) shape.lengths[0] += random_.Between(1, 6);
  if (kind == 3) shape.lengths[random_.Below(shape.rank)] = random_.Between(1, 24);
  return shape;
}

Combiner Accesses::AnyCombiner(Type type) {
  if (random_.Percent(40)) return Combiner::kAdd;
  return static_cast<Combiner>(
      random_.Between(0, static_cast<int>(IsFloat(type) ? Combiner::kMax : Combiner::kXor)));
}

void Accesses::DeclareSources() {
  for (int count = random_.Below(2); count >= 0; --count)
    inputs_.push_back(DeclareStream(ParameterKind::kInput, trial_.Domain()));
  for (int count = features_.gathers ? 2 : 0; count > 0; --count)
    lookups_.push_back(features_.dense ? DeclareDense()
                                       : DeclareStream(ParameterKind::kGather, RelatedShape()));
  constant_ = Declare(ParameterKind::kConstant, values_.AnyType(), 1, Row(1));
  count_ = Declare(ParameterKind::kConstant, Type::kI32, 1, Row(1));
  trial_.memory.back() = Fill(Type::kI32, 1, [&] { return random_.Below(9); });
  if (features_.tables) {
    lookups_.push_back(DeclareLocal(ObjectKind::kConstant));
    lookups_.push_back(DeclareStream(ParameterKind::kConstant, Row(random_.Between(1, 20))));
  }
  for (int count = features_.privates ? random_.Below(2) : -1; count >= 0; --count) {
    lookups_.push_back(privates_.emplace_back(
        DeclareLocal(random_.Percent(15) ? ObjectKind::kStack : ObjectKind::kPrivate)));
  }
}

void Accesses::DeclareSinks() {
  const ir::Extents& domain = trial_.Domain();
  outputs_.push_back(DeclareStream(ParameterKind::kOutput, domain));
  if (random_.Percent(30)) outputs_.push_back(DeclareStream(ParameterKind::kOutput, domain));
  if (random_.Percent(12)) {
    trial_.alias_target = outputs_[0].parameter;
    trial_.alias =
        inputs_.emplace_back(Declare(ParameterKind::kInput, outputs_[0].type, outputs_[0].fields, domain))
            .parameter;
  }
  if (features_.scatters) {
    scatter_pattern_ = random_.Below(kScatterPatterns);
    scatter_ = DeclareStream(ParameterKind::kScatter,
                             scatter_pattern_ == kSpread ? Row(2 * domain.Size()) : Transposed(domain));
  }
  for (int count = features_.atomics ? random_.Below(2) : -1; count >= 0; --count) {
    const Type type = random_.Pick({Type::kI32, Type::kI32, Type::kI64, Type::kF32, Type::kF64});
    atomics_.emplace_back(Declare(ParameterKind::kScatter, type, 1, Row(random_.Pick({1, 7, 256, 999}))))
        .combiner = AnyCombiner(type);
    if (IsFloat(type))
      trial_.memory.back() =
          Fill(type, atomics_.back().shape.Size(), [&] { return FromDouble(type, random_.Below(9)); });
  }
  for (int count = features_.reductions ? random_.Below(2) : -1; count >= 0; --count) {
    const Type any = values_.AnyType();
    const Type type = any == Type::kF16 ? Type::kF32 : any;
    reductions_.emplace_back(Declare(ParameterKind::kReduce, type, 1, Row(1))).combiner = AnyCombiner(type);
  }
  if (features_.reductions && random_.Percent(25)) {
    accumulator_ = Declare(ParameterKind::kCustomReduce, Type::kI32, 3, Row(1));
    std::ranges::fill(trial_.memory.back(), std::byte{0});
  }
  if (features_.groups)
    shared_ = DeclareStream(ParameterKind::kGroupArray, Row(trial_.facts.shapes.at(0).Size()));
}

int Accesses::NewSite(SiteKind kind, int parameter) {
  trial_.kernel.sites.push_back({.kind = kind, .parameter = parameter});
  return static_cast<int>(trial_.kernel.sites.size() - 1);
}

Reg Accesses::Narrow(Reg value) {
  builder_.Do(Op::kCheck, {builder_.With(Op::kULt, value, std::int64_t{1} << 31), value},
              NewSite(SiteKind::kIntOverflow));
  return builder_.Resize(value, Type::kI32, true);
}

Reg Accesses::Length(const Array& array, Measure measure) {
  const ObjectKind kind = trial_.kernel.objects[array.object].kind;
  const bool is_shaped = kind == ObjectKind::kStream || kind == ObjectKind::kGroup;
  return is_shaped ? builder_.Extent(array.parameter, measure) : builder_.I64(array.shape.Get(measure));
}

/// Checked as the frontend would. It is in range unless the kernel is meant to fault.
Reg Accesses::Coordinate(const Array& array, Measure measure) {
  const std::int64_t limit = array.shape.Get(measure);
  const int role = array.roles[measure == Measure::kSize ? 0 : static_cast<int>(measure)];
  Values::Index index =
      role >= 0 && random_.Percent(95) ? values_.IndexFor(role, array.slack) : values_.AnyIndex();
  const auto fits = [&] { return index.low >= 0 && index.high < limit; };
  for (int tries = random_.Below(4); tries > 0 && !fits(); --tries) index = values_.AnyIndex();
  const Reg length = Length(array, measure);
  Reg value = index.reg;
  if (!fits() && !(features_.faults && random_.Percent(20))) {
    const Reg narrow = Narrow(length);
    if (random_.Percent(30)) {
      value = builder_.Binary(Op::kURem, value, narrow);
    } else {
      const Reg last = builder_.With(Op::kAdd, narrow, -1);
      value = builder_.Binary(Op::kSMin, builder_.With(Op::kSMax, value, 0), last);
    }
  }
  const Reg wide = builder_.Resize(value, Type::kI64, true);
  const SiteKind kind =
      measure == Measure::kSize ? SiteKind::kFlatIndex : static_cast<SiteKind>(1 + static_cast<int>(measure));
  builder_.Do(Op::kCheck, {builder_.Binary(Op::kULt, wide, length), wide},
              NewSite(array.parameter < 0 ? SiteKind::kOffset : kind, array.parameter));
  return wide;
}

Reg Accesses::Flat(const Array& array, const std::function<Reg(int)>& coordinate) {
  Reg flat = coordinate(array.shape.rank - 1);
  for (int axis = array.shape.rank - 2; axis >= 0; --axis) {
    const Reg rows = values_.NoWrap(Op::kMul, flat, Length(array, static_cast<Measure>(axis)));
    flat = values_.NoWrap(Op::kAdd, rows, coordinate(axis));
  }
  return flat;
}

Reg Accesses::AnySlot(const Array& array) {
  if (array.shape.rank == 1 || random_.Percent(features_.dense ? 3 : 15))
    return Coordinate(array, Measure::kSize);
  return Flat(array, [&](int axis) { return Coordinate(array, static_cast<Measure>(axis)); });
}

/// A slot that no other element uses.
Reg Accesses::ScatterSlot() {
  if (scatter_pattern_ == kTransposed) {
    return Flat(scatter_, [&](int axis) {
      return builder_.Emit(Op::kPosition, Type::kI64, {}, scatter_.shape.rank - 1 - axis);
    });
  }
  const Reg own = OwnSlot();
  if (scatter_pattern_ == kReversed)
    return builder_.Sub(builder_.With(Op::kAdd, Length(scatter_, Measure::kSize), -1), own);
  const Reg first = builder_.With(Op::kShl, own, 1);
  return builder_.Add(first,
                      random_.Percent(50) ? builder_.I64(random_.Below(2)) : values_.Small(Type::kI64, 1));
}

Reg Accesses::Offset(const Array& array, Reg slot, int field) {
  if (field < 0) field = random_.Below(array.fields);
  const Reg start = values_.NoWrap(Op::kMul, slot, builder_.I64(array.fields * ByteWidth(array.type)));
  return field == 0 ? start : values_.NoWrap(Op::kAdd, start, builder_.I64(field * ByteWidth(array.type)));
}

void Accesses::LoadFrom(const Array& array, Reg slot) {
  values_.Add(builder_.Load(array.type, array.object, Offset(array, slot)));
}

void Accesses::StoreTo(const Array& array, Reg slot, int field) {
  const Reg offset = Offset(array, slot, field);
  builder_.Store(array.object, offset, values_.Digest(array.type));
}

void Accesses::Prologue() {
  const ir::Extents& domain = trial_.Domain();
  const Reg count = builder_.Load(Type::kI32, count_.object, builder_.I64(0));
  values_.AddIndex({count, 0, 8});
  LoadFrom(constant_, builder_.I64(0));
  if (!features_.positions || random_.Percent(20))
    values_.AddIndex({builder_.Resize(OwnSlot(), Type::kI32, true), 0, domain.Size() - 1});
  for (int axis = domain.rank - 1; features_.positions && axis >= 0; --axis) {
    const Op op = features_.groups ? random_.Pick({Op::kPosition, Op::kLocalPosition, Op::kGroupPosition})
                                   : Op::kPosition;
    values_.AddIndex({Narrow(builder_.Emit(op, Type::kI64, {}, axis)), 0, domain.lengths[axis] - 1, axis});
  }
  for (const Array& input : inputs_) LoadFrom(input, OwnSlot());
  // An input that shares an output's memory is read before anything is written, and never again.
  if (trial_.alias >= 0) inputs_.pop_back();
  for (const Array& array : privates_) {
    for (std::int64_t slot = 0; slot < array.shape.Size(); ++slot) {
      const Reg offset = builder_.I64(slot * ByteWidth(array.type));
      builder_.Store(array.object, offset, values_.Pick(array.type));
    }
  }
}

void Accesses::Epilogue() {
  for (const Array& output : outputs_) {
    for (int field = 0; field < output.fields; ++field) StoreTo(output, OwnSlot(), field);
  }
  if (features_.scatters) StoreTo(scatter_, ScatterSlot());
  if (features_.reductions) Reduce();
  if (features_.atomics) Atomic();
}

void Accesses::LoadNeighbor() {
  const Array input = random_.Pick(inputs_);
  LoadFrom(input, Flat(input, [&](int axis) {
             const Reg step = random_.Percent(85) ? builder_.I64(random_.Between(-2, 2))
                                                  : builder_.Resize(values_.AnyIndex().reg, Type::kI64, true);
             return builder_.Emit(Op::kNeighbor, Type::kI64, {step}, axis);
           }));
}

/// The elements that skip the load would read outside the array.
void Accesses::LoadGuarded(const Array& array) {
  const Reg slot = builder_.Resize(values_.AnyIndex().reg, Type::kI64, true);
  const Reg is_inside = builder_.Binary(Op::kULt, slot, Length(array, Measure::kSize));
  values_.Add(builder_.If(
      is_inside, {array.type},
      [&](ir::Label label) {
        builder_.Break(label, {builder_.Load(array.type, array.object, Offset(array, slot))});
      },
      [&](ir::Label label) { builder_.Break(label, {values_.Pick(array.type)}); })[0]);
}

void Accesses::Load() {
  if (features_.neighbors && random_.Percent(60)) {
    LoadNeighbor();
  } else if (!lookups_.empty() && random_.Percent(85)) {
    const Array array = random_.Pick(lookups_);
    features_.branches&& random_.Percent(15) ? LoadGuarded(array) : LoadFrom(array, AnySlot(array));
  } else if (features_.scatters && random_.Percent(40)) {
    LoadFrom(scatter_, ScatterSlot());
  } else {
    const Array input = random_.Pick(inputs_);
    LoadFrom(input, OwnSlot());
  }
}

/// Sums and products of floats stay exact, so that their order does not matter.
Reg Accesses::Contribution(Combiner combiner, Type type) {
  if (IsFloat(type) && combiner == Combiner::kAdd) return values_.Small(type, 3);
  if (combiner != Combiner::kMul) return values_.Pick(type);
  if (!IsFloat(type)) return builder_.With(Op::kOr, values_.Pick(type), 1);
  const Reg sign = builder_.With(Op::kSub, builder_.With(Op::kShl, values_.Small(Type::kI32, 1), 1), 1);
  return builder_.Emit(Op::kSignedToFloat, type, {sign});
}

void Accesses::Atomic() {
  if (features_.scatters && BitWidth(scatter_.type) >= 32 && random_.Percent(40)) {
    const Type type = scatter_.type;
    const Reg offset = Offset(scatter_, ScatterSlot());
    const ir::Regs operands = {offset, values_.Small(type, 1), values_.Pick(type)};
    const Combiner combiner = IsFloat(type) || random_.Percent(30) ? Combiner::kExchange : AnyCombiner(type);
    values_.Add(IsFloat(type) || random_.Percent(60)
                    ? builder_.Atomic(combiner, scatter_.object, offset, operands[2])
                    : builder_.Emit(Op::kCompareExchange, type, operands, scatter_.object));
    return;
  }
  const Array array = random_.Pick(atomics_);
  const Reg offset = Offset(array, AnySlot(array));
  builder_.Atomic(array.combiner, array.object, offset, Contribution(array.combiner, array.type));
}

void Accesses::Reduce() {
  if (accumulator_.object >= 0 && random_.Percent(50)) {
    const Reg offset = Offset(accumulator_, builder_.I64(0));
    const Reg old = builder_.Load(Type::kI32, accumulator_.object, offset);
    builder_.Store(accumulator_.object, offset, builder_.Add(old, values_.Pick(Type::kI32)));
    return;
  }
  const Array array = random_.Pick(reductions_);
  const Combiner combiner = random_.Percent(10) ? AnyCombiner(array.type) : array.combiner;
  builder_.Do(Op::kReduce, {Contribution(combiner, array.type)}, array.parameter,
              static_cast<std::int64_t>(combiner));
}

void Accesses::Effect() {
  if (features_.privates && random_.Percent(50)) {
    const Array array = random_.Pick(privates_);
    StoreTo(array, AnySlot(array));
  } else if (features_.atomics && random_.Percent(50)) {
    Atomic();
  } else if (features_.reductions && random_.Percent(50)) {
    Reduce();
  } else if (features_.scatters && random_.Percent(50)) {
    StoreTo(scatter_, ScatterSlot());
  } else if (features_.prints && random_.Percent(50)) {
    builder_.Do(Op::kPrint, values_.Pick(std::vector(random_.Below(3), Type::kI64)),
                NewSite(SiteKind::kPrint));
  } else if (random_.Percent(40)) {
    const Array output = random_.Pick(outputs_);
    StoreTo(output, OwnSlot());
  }
}

void Accesses::Cooperate() {
  const std::int64_t members = shared_.shape.Size();
  if (random_.Percent(50)) {
    const ir::Triple& size = trial_.facts.shapes.at(0).lengths;
    Reg local = builder_.I64(0);
    for (int axis = 2; axis >= 0; --axis) {
      const Reg rows = builder_.With(Op::kMul, local, size[axis]);
      local = builder_.Add(rows, builder_.Emit(Op::kLocalPosition, Type::kI64, {}, axis));
    }
    StoreTo(shared_, local);
    builder_.Do(Op::kBarrier);
    LoadFrom(shared_, AnySlot(shared_));
    builder_.Do(Op::kBarrier);
    return;
  }
  const Type type = random_.Pick({Type::kI32, Type::kI64, Type::kF32, Type::kF64});
  if (random_.Percent(25)) {
    // From any other lane, the result would depend on the size of a sub-group.
    const Reg own = builder_.Emit(Op::kLane, Type::kI32);
    values_.Add(builder_.Emit(Op::kShuffle, type, {values_.Pick(type), own}));
    return;
  }
  const Op op = random_.Pick({Op::kGroupReduce, Op::kInclusiveScan, Op::kExclusiveScan, Op::kBroadcast});
  if (op == Op::kBroadcast) {
    values_.Add(builder_.Emit(op, type, {values_.Pick(type), builder_.I32(random_.Below(members))}));
    return;
  }
  const Combiner combiner = op == Op::kGroupReduce
                                ? random_.Pick({Combiner::kAdd, Combiner::kMin, Combiner::kMax})
                                : Combiner::kAdd;
  values_.Add(
      builder_.Emit(op, type, {Contribution(combiner, type)}, 0, static_cast<std::int64_t>(combiner)));
}

Values::Index Accesses::UniformCount(std::int64_t limit) {
  const std::int64_t inner = features_.inner_length;
  if (features_.dense && inner <= limit) return {builder_.I32(inner), inner, inner};
  if (!lookups_.empty() && random_.Percent(60)) {
    const Array array = random_.Pick(lookups_);
    const auto measure = static_cast<Measure>(random_.Below(array.shape.rank));
    const std::int64_t length = array.shape.Get(measure);
    if (length <= limit) return {Narrow(Length(array, measure)), length, length};
  }
  if (limit >= 8 && random_.Percent(40))
    return {builder_.Load(Type::kI32, count_.object, builder_.I64(0)), 0, 8};
  const std::int64_t count = random_.Between(1, std::min<std::int64_t>(limit, 12));
  return {builder_.I32(count), count, count};
}

}  // namespace pbricks::test
