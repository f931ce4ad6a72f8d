#include "ir/derivatives/elementwise.hpp"

#include <algorithm>
#include <utility>

#include "ir/derivatives/draft.hpp"

namespace pbricks::ir::derivatives {
namespace {

int AddStream(Draft& draft, ParameterKind kind, std::int64_t element_size, const Numbers& numbers) {
  const bool has_doubles = std::ranges::count(numbers, Type::kF64, &Number::type) > 0;
  return draft.AddStream(kind, element_size, has_doubles ? 8 : 4, {});
}

int AddStream(Draft& draft, ParameterKind kind, Type type) {
  return draft.AddStream(kind, ByteWidth(type), ByteWidth(type), {});
}

Reg LoadBeside(Builder& builder, Type type, int object, int axis, std::int64_t distance) {
  Shift shift{};
  for (int other = 0; other < 3; ++other) shift[other] = builder.I64(other == axis ? distance : 0);
  return builder.Load(type, object, builder.With(Op::kMul, IndexAt(builder, shift), ByteWidth(type)));
}

/// Replaces each number of an output with `join` of it and the input's.
Kernel Joining(const char* name, std::int64_t element_size, const Numbers& numbers,
               Reg (*join)(Builder&, Reg old, Reg given)) {
  Draft draft{.kernel = {.name = name}};
  const int input = AddStream(draft, ParameterKind::kInput, element_size, numbers);
  const int output = AddStream(draft, ParameterKind::kOutput, element_size, numbers);
  Builder builder = draft.AtEnd();
  for (const auto [member, type] : numbers) {
    const Reg offset = OwnOffset(builder, output, member);
    const Reg given = builder.Load(type, input, offset);
    builder.Store(output, offset, join(builder, builder.Load(type, output, offset), given));
  }
  return std::move(draft.kernel);
}

}  // namespace

Kernel Addition(std::int64_t element_size, const Numbers& numbers) {
  return Joining("add derivatives", element_size, numbers,
                 [](Builder& builder, Reg sum, Reg term) { return builder.Binary(Op::kFAdd, sum, term); });
}

Kernel Inequality(std::int64_t element_size, const Numbers& numbers) {
  return Joining("mark changes", element_size, numbers, [](Builder& builder, Reg old, Reg given) {
    const Reg differs = builder.Resize(builder.Binary(Op::kFNe, old, given), Type::kI32, false);
    return builder.Emit(Op::kSignedToFloat, builder.TypeOf(old), {differs});
  });
}

Kernel Multiplication(std::int64_t element_size, const Numbers& numbers) {
  return Joining("mask derivatives", element_size, numbers, [](Builder& builder, Reg old, Reg factor) {
    return builder.Binary(Op::kFMul, old, factor);
  });
}

Kernel Comparison(std::int64_t element_size, const Numbers& numbers) {
  Draft draft{.kernel = {.name = "compare iterates"}};
  const int now = AddStream(draft, ParameterKind::kInput, element_size, numbers);
  const int before = AddStream(draft, ParameterKind::kInput, element_size, numbers);
  const int change = draft.AddParameter(ParameterKind::kReduce, sizeof(double), {});
  const int largest = draft.AddParameter(ParameterKind::kReduce, sizeof(double), {});
  Builder builder = draft.AtEnd();
  const auto note_size = [&](int reduction, Reg value) {
    if (builder.TypeOf(value) != Type::kF64) value = builder.Emit(Op::kFloatToFloat, Type::kF64, {value});
    builder.Do(Op::kReduce, {builder.Emit(Op::kFAbs, Type::kF64, {value})}, reduction,
               static_cast<std::int64_t>(Combiner::kMax));
  };
  for (const auto [member, type] : numbers) {
    const Reg offset = OwnOffset(builder, now, member);
    const Reg value = builder.Load(type, now, offset);
    note_size(change, builder.Binary(Op::kFSub, value, builder.Load(type, before, offset)));
    note_size(largest, value);
  }
  return std::move(draft.kernel);
}

Kernel Mirror(Type type) {
  Draft draft{.kernel = {.name = "mirror derivatives"}};
  const int from = AddStream(draft, ParameterKind::kGather, type);
  const int to = AddStream(draft, ParameterKind::kOutput, type);
  Builder builder = draft.AtEnd();
  const Reg offset = OwnOffset(builder, to);
  const Reg last = builder.With(Op::kMul, builder.With(Op::kAdd, builder.Extent(kDomain, Measure::kSize), -1),
                                ByteWidth(type));
  builder.Store(to, offset, builder.Load(type, from, builder.Sub(last, offset)));
  return std::move(draft.kernel);
}

Kernel Transposition(Type type, int axis) {
  Draft draft{.kernel = {.name = "transpose diagonals"}};
  const int lower = AddStream(draft, ParameterKind::kInput, type);
  const int upper = AddStream(draft, ParameterKind::kInput, type);
  Builder builder = draft.AtEnd();
  for (const auto [from, distance] : {std::pair(upper, -1), std::pair(lower, 1)}) {
    const int to = AddStream(draft, ParameterKind::kOutput, type);
    const Reg value = LoadBeside(builder, type, from, axis, distance);
    builder.Store(to, OwnOffset(builder, to), value);
  }
  return std::move(draft.kernel);
}

Kernel Residual(Type type, int axis, bool is_shared) {
  Draft draft{.kernel = {.name = "tridiagonal residual"}};
  std::array<int, 3> diagonals{};
  for (int& diagonal : diagonals)
    diagonal = AddStream(draft, is_shared ? ParameterKind::kGather : ParameterKind::kInput, type);
  const int right = AddStream(draft, ParameterKind::kInput, type);
  const int solution = AddStream(draft, ParameterKind::kInput, type);
  const int residual = AddStream(draft, ParameterKind::kOutput, type);
  Builder builder = draft.AtEnd();
  const Reg own = OwnOffset(builder, residual);
  const Reg row = builder.Emit(Op::kPosition, Type::kI64, {}, axis);
  const Reg entry = is_shared ? builder.With(Op::kMul, row, ByteWidth(type)) : own;
  const Reg length = builder.Extent(kDomain, static_cast<Measure>(axis));
  Reg sum = builder.Load(type, right, own);
  for (const int distance : {-1, 0, 1}) {
    const Reg unknown = LoadBeside(builder, type, solution, axis, distance);
    const Reg term = builder.Binary(Op::kFMul, builder.Load(type, diagonals[distance + 1], entry), unknown);
    const Reg is_inside = builder.Binary(Op::kULt, builder.With(Op::kAdd, row, distance), length);
    sum = builder.Select(is_inside, builder.Binary(Op::kFSub, sum, term), sum);
  }
  builder.Store(residual, own, sum);
  return std::move(draft.kernel);
}

}  // namespace pbricks::ir::derivatives
