#include "ir/derivatives/elementwise.hpp"

#include <algorithm>

#include "ir/derivatives/draft.hpp"

namespace pbricks::ir::derivatives {
namespace {

int AddStream(Draft& draft, ParameterKind kind, std::int64_t element_size, const Numbers& numbers) {
  const bool has_doubles = std::ranges::count(numbers, Type::kF64, &Number::type) > 0;
  return draft.AddStream(kind, element_size, has_doubles ? 8 : 4, {});
}

}  // namespace

Kernel Addition(std::int64_t element_size, const Numbers& numbers) {
  Draft draft{.kernel = {.name = "add derivatives"}};
  const int terms = AddStream(draft, ParameterKind::kInput, element_size, numbers);
  const int sums = AddStream(draft, ParameterKind::kOutput, element_size, numbers);
  Builder builder = draft.AtEnd();
  for (const auto [member, type] : numbers) {
    const Reg offset = OwnOffset(builder, sums, member);
    AddInPlace(builder, sums, offset, builder.Load(type, terms, offset));
  }
  return std::move(draft.kernel);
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

}  // namespace pbricks::ir::derivatives
