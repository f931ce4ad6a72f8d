#include "ir/derivatives/within_box.hpp"

#include <cstddef>
#include <utility>

#include "ir/builder.hpp"
#include "ir/facts.hpp"

namespace pbricks::ir::derivatives {

void KeepWithinBox(Kernel& kernel) {
  kernel.parameters.push_back({ParameterKind::kConstant, sizeof(Box)});
  const int box = kernel.AddObject(
      {ObjectKind::kHost, static_cast<int>(kernel.parameters.size() - 1), sizeof(Box), alignof(Box)});
  Region body = std::exchange(kernel.body, {});
  Builder builder(kernel, kernel.body);
  Reg is_inside = builder.Bool(true);
  for (std::int64_t axis = 0; axis < 3; ++axis) {
    const auto bound = [&](std::int64_t corner) {
      return builder.Load(Type::kI64, box, builder.I64(corner + 8 * axis));
    };
    const Reg at = builder.Emit(Op::kPosition, Type::kI64, {}, axis);
    is_inside = builder.And(is_inside, builder.Binary(Op::kSLe, bound(offsetof(Box, begin)), at));
    is_inside = builder.And(is_inside, builder.Binary(Op::kSLt, at, bound(offsetof(Box, end))));
  }
  builder.When(is_inside, [&] { builder.Append(std::move(body)); });
}

}  // namespace pbricks::ir::derivatives
