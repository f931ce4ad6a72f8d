#include "codegen/lower/team_memory.hpp"

namespace pbricks::codegen {

using ir::Op;
using ir::Reg;

void ForEachOffset(const Program& program, ir::Builder& builder, std::int64_t bytes, std::int64_t step,
                   const std::function<void(Reg)>& body) {
  const Reg own = builder.With(Op::kMul, builder.ToWord(builder.Emit(Op::kWorker, ir::Type::kI32)), step);
  const std::int64_t round = step * program.workers;
  const std::int64_t whole = bytes / round * round;
  if (whole > 0)
    builder.For(builder.I64(0), builder.I64(whole), builder.I64(round),
                [&](Reg first) { body(builder.Add(first, own)); });
  if (whole < bytes)
    builder.When(builder.With(Op::kSLt, own, bytes - whole),
                 [&] { body(builder.With(Op::kAdd, own, whole)); });
}

void FillTeamMemory(const Program& program, ir::Builder& builder, int object, Reg value) {
  const int width = ir::ByteWidth(builder.TypeOf(value));
  const int step = program.target.isa == Isa::kCpu ? width : 16;
  ForEachOffset(program, builder, program.kernel.objects[object].size, step, [&](Reg first) {
    for (int at = 0; at < step; at += width)
      builder.Do(Op::kStore, {builder.With(Op::kAdd, first, at), value}, object, at == 0 ? step : width);
  });
}

int WholeLanes(const Program& program) {
  const int lanes = program.target.isa == Isa::kCpu ? program.workers : program.target.sub_group_size;
  return program.workers % lanes == 0 ? lanes : 1;
}

Reg JoinLanes(ir::Builder& builder, ir::Combiner combiner, Reg value, int lanes) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    const Reg other = builder.With(Op::kXor, builder.Emit(Op::kLane, ir::Type::kI32), distance);
    value =
        builder.Combine(combiner, value, builder.Emit(Op::kShuffle, builder.TypeOf(value), {value, other}));
  }
  return value;
}

}  // namespace pbricks::codegen
