#include "codegen/teams/coalescing.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/lower/interface.hpp"
#include "codegen/teams/crew.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

std::int64_t ElementSize(const ir::Kernel& kernel, std::int64_t object) {
  return kernel.parameters[kernel.objects[object].parameter].element_size;
}

}  // namespace

CoalescedStores::CoalescedStores(Program& program, const std::vector<int>& outputs) : program_(program) {
  ir::Kernel& kernel = program.kernel;
  ir::AffineForms forms(kernel);
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& store, Reg&) {
    if (store.op != Op::kStore || kernel.objects[store.a].kind != ir::ObjectKind::kStream ||
        std::ranges::count(outputs, kernel.objects[store.a].parameter) == 0)
      return false;
    const std::int64_t size = ElementSize(kernel, store.a);
    if (!copies_.contains(store.a))
      copies_[store.a] =
          kernel.AddObject({.kind = ir::ObjectKind::kGroup, .size = size * program.workers, .alignment = 16});
    const std::int64_t member = (forms.Of(store.operands[0]).constant % size + size) % size;
    const Reg slot = builder.With(Op::kMul, builder.Emit(Op::kWorker, Type::kI32), size);
    GroupSlot{copies_[store.a], slot, member, std::gcd(size, std::int64_t{16})}.Store(builder,
                                                                                      store.operands[1]);
    return true;
  });
}

void CoalescedStores::CopyOut(ir::Builder& builder) const {
  Position origin{};
  for (int axis = 0; axis < 3; ++axis) origin[axis] = builder.Emit(Op::kGroupPosition, Type::kI64, {}, axis);
  const Reg first = program_.workload.flat ? origin[0] : Flatten(builder, origin);
  const Reg left = builder.Sub(DispatchWord(program_, builder, Dispatch::kEnd), origin[0]);
  const Reg elements = builder.Resize(builder.With(Op::kSMin, left, program_.workers), Type::kI32, true);
  for (const auto& [stream, copy] : copies_) {
    const std::int64_t size = ElementSize(program_.kernel, stream);
    const std::int64_t width =
        std::gcd(size, std::min<std::int64_t>(program_.kernel.objects[stream].alignment, 8));
    const Reg own = builder.With(Op::kMul, builder.Emit(Op::kWorker, Type::kI32), width);
    const Reg target = builder.Add(builder.With(Op::kMul, first, size), builder.ToWord(own));
    for (std::int64_t at = 0; at < size * program_.workers; at += width * program_.workers) {
      const Reg present =
          builder.Binary(Op::kSLt, builder.With(Op::kAdd, own, at), builder.With(Op::kMul, elements, size));
      const Reg word = GroupSlot{copy, own, at, width}.Load(builder, ir::IntegerOfBytes(width));
      builder.When(present, [&] {
        builder.Store(static_cast<int>(stream), builder.With(Op::kAdd, target, at), word);
      });
    }
  }
}

}  // namespace pbricks::codegen
