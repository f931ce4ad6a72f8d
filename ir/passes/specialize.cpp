#include "ir/passes/specialize.hpp"

#include "ir/analysis/ranges.hpp"
#include "ir/builder.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {

void Specialize(Kernel& kernel, const Facts& facts) {
  for (Object& object : kernel.objects) {
    if (object.kind != ObjectKind::kStack) continue;
    object.kind = ObjectKind::kPrivate;
    if (__builtin_mul_overflow(object.size, facts.stack_limit, &object.size)) object.size = INT64_MAX;
  }
  const Definitions definitions(kernel);
  Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg& replacement) {
    if (instruction.op == Op::kStackLimit) replacement = builder.I64(facts.stack_limit);
    if (instruction.op == Op::kExtent) {
      const int owner = ShapeOwner(kernel, static_cast<int>(instruction.a));
      const auto measure = static_cast<Measure>(instruction.b);
      const Extents* shape = FindShape(kernel, facts, owner);
      replacement = shape != nullptr ? builder.I64(shape->Get(measure)) : builder.Extent(owner, measure);
    }
    if (instruction.op == Op::kLoad) {
      const Type type = kernel.TypeOf(instruction.Result());
      const auto offset = definitions.Constant(instruction.operands[0]);
      const auto known = facts.values.find({static_cast<int>(instruction.a), offset.value_or(0), type});
      if (offset && known != facts.values.end())
        replacement = builder.Const(type, static_cast<std::int64_t>(known->second));
    }
    return replacement != kNoReg;
  });
  Simplify(kernel);
}

void RemoveBoundsChecks(Kernel& kernel) {
  Expand(kernel, [&](Builder&, const Instruction& instruction, Reg&) {
    return instruction.op == Op::kCheck && IsBoundsCheck(kernel.sites[instruction.a].kind);
  });
}

}  // namespace pbricks::ir
