#include "codegen/lower/reductions.hpp"

#include <algorithm>
#include <map>

#include "codegen/lower/interface.hpp"
#include "codegen/lower/team_memory.hpp"
#include "codegen/lower/wide_reductions.hpp"
#include "ir/definitions.hpp"
#include "ir/splice.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

ir::Combiner CombinerOf(const Partial& partial) {
  return partial.role == Partial::Role::kFirstUse ? ir::Combiner::kMin : partial.combiner;
}

Reg TeamNumber(Program& program, ir::Builder& builder) {
  Reg number = builder.I64(0);
  for (int axis = 2; axis >= 0; --axis) {
    const Reg team = builder.ToWord(builder.Emit(Op::kTeam, Type::kI32, {}, axis));
    number = builder.Add(builder.Mul(number, DispatchWord(program, builder, Dispatch::kTeams, axis)), team);
  }
  return number;
}

}  // namespace

Reductions::Reductions(Program& program) : program_(program) {
  ir::Kernel& kernel = program.kernel;
  std::map<int, std::map<ir::Combiner, Type>> uses;
  ir::Walk(kernel.body, [&](const ir::Instruction& reduce) {
    if (ir::Reduces(reduce))
      uses[static_cast<int>(reduce.a)][static_cast<ir::Combiner>(reduce.b)] =
          kernel.TypeOf(reduce.operands[0]);
  });
  for (const auto& [parameter, combiners] : uses) {
    for (const auto& [combiner, type] : combiners) {
      if (kernel.parameters[parameter].element_size == kWideBytes) {
        // Nothing exchanges 128 bits between workers, so the host joins theirs as it does custom ones.
        Add({.role = Partial::Role::kCustom,
             .parameter = parameter,
             .combiner = combiner,
             .count = program.workers},
            kWideBytes * program.workers, kernel.AddObject({.size = kWideBytes, .alignment = 8}));
      } else {
        // A sum of halves would stop growing at 2048 terms, so the teams compute in float.
        const bool widens = type == Type::kF16 && combiner <= ir::Combiner::kMul;
        AddValue({Partial::Role::kValue, parameter, combiner, widens ? Type::kF32 : type});
      }
      if (combiners.size() > 1) AddValue({Partial::Role::kFirstUse, parameter, combiner, Type::kI64});
    }
  }
  for (int index = 0; index < static_cast<int>(kernel.objects.size()); ++index) {
    ir::Object& object = kernel.objects[index];
    if (object.kind != ir::ObjectKind::kAccumulator) continue;
    object.size = kernel.parameters[object.parameter].element_size;
    Add({.role = Partial::Role::kCustom, .parameter = object.parameter, .count = program.workers},
        object.size * program.workers, index);
  }
}

void Reductions::Add(Partial partial, std::int64_t bytes, int object) {
  partial.offset = program_.partial_bytes;
  program_.partial_bytes += (bytes + 7) / 8 * 8;
  program_.partials.push_back(partial);
  objects_.push_back(object);
}

void Reductions::AddValue(Partial partial) {
  const int bytes = ir::ByteWidth(partial.type);
  Add(partial, bytes, program_.kernel.AddObject({.size = bytes, .alignment = bytes}));
}

void Reductions::Start(ir::Builder& builder) const {
  for (std::size_t i = 0; i < objects_.size(); ++i) {
    const Partial& partial = program_.partials[i];
    if (partial.role != Partial::Role::kCustom) {
      const ir::Bits identity = ir::Identity(CombinerOf(partial), partial.type);
      builder.Store(objects_[i], builder.I64(0),
                    builder.Const(partial.type, static_cast<std::int64_t>(identity)));
      continue;
    }
    if (program_.kernel.objects[objects_[i]].kind == ir::ObjectKind::kPrivate) {
      StartWide(builder, partial.combiner, objects_[i]);
      continue;
    }
    ir::Object identity = program_.kernel.objects[objects_[i]];
    identity.kind = ir::ObjectKind::kHost;
    const ir::Cursor from{program_.kernel.AddObject(identity), builder.I64(0)};
    CopyBytes(builder, {objects_[i], from.offset}, from, identity.size, identity.alignment);
  }
}

void Reductions::Accumulate(ir::Builder& builder, const ir::Instruction& reduce, Reg index) const {
  for (std::size_t i = 0; i < objects_.size(); ++i) {
    const Partial& partial = program_.partials[i];
    if (partial.parameter != reduce.a || partial.combiner != static_cast<ir::Combiner>(reduce.b)) continue;
    if (partial.role == Partial::Role::kCustom) {
      AccumulateWide(builder, reduce, objects_[i]);
      continue;
    }
    const Reg start = builder.I64(0);
    Reg value = partial.role == Partial::Role::kFirstUse ? index : reduce.operands[0];
    if (builder.TypeOf(value) != partial.type) value = builder.Emit(Op::kFloatToFloat, partial.type, {value});
    builder.Store(
        objects_[i], start,
        builder.Combine(CombinerOf(partial), builder.Load(partial.type, objects_[i], start), value));
  }
}

void Reductions::Finish(ir::Builder& builder) const {
  if (objects_.empty()) return;
  const Reg record = builder.With(Op::kMul, TeamNumber(program_, builder), program_.partial_bytes);
  for (std::size_t i = 0; i < objects_.size(); ++i) {
    const Partial& partial = program_.partials[i];
    const Reg offset = builder.With(Op::kAdd, record, partial.offset);
    if (partial.role != Partial::Role::kCustom) {
      FinishValue(builder, partial, objects_[i], offset);
      continue;
    }
    ir::Object& accumulator = program_.kernel.objects[objects_[i]];
    accumulator = {.size = accumulator.size, .alignment = accumulator.alignment};
    const ir::Object layout = accumulator;
    const Reg worker = builder.ToWord(builder.Emit(Op::kWorker, Type::kI32));
    const ir::Cursor to{BufferObject(program_, Argument::Kind::kPartials),
                        builder.Add(offset, builder.With(Op::kMul, worker, layout.size))};
    CopyBytes(builder, to, {objects_[i], builder.I64(0)}, layout.size, layout.alignment);
  }
}

void Reductions::FinishValue(ir::Builder& builder, const Partial& partial, int object, Reg offset) const {
  const ir::Combiner combiner = CombinerOf(partial);
  const int workers = program_.workers;
  const int lanes = WholeLanes(program_);
  const Reg worker = builder.Emit(Op::kWorker, Type::kI32);
  const Reg value = JoinLanes(builder, combiner, builder.Load(partial.type, object, builder.I64(0)), lanes);
  const std::int64_t bytes = ir::ByteWidth(partial.type);
  const std::int64_t shared_bytes = workers / lanes * bytes;
  const int shared =
      program_.kernel.AddObject({.kind = ir::ObjectKind::kGroup, .size = shared_bytes, .alignment = bytes});
  if (lanes < workers) {
    builder.When(builder.With(Op::kEq, builder.With(Op::kURem, worker, lanes), 0), [&] {
      builder.Store(shared,
                    builder.With(Op::kMul, builder.ToWord(builder.With(Op::kUDiv, worker, lanes)), bytes),
                    value);
    });
    builder.Do(Op::kBarrier);
  }
  builder.When(builder.With(Op::kEq, worker, 0), [&] {
    const Reg start = builder.I64(0);
    builder.Store(object, start, value);
    if (lanes < workers) {
      builder.For(builder.I64(bytes), builder.I64(shared_bytes), builder.I64(bytes), [&](Reg at) {
        const Reg running = builder.Load(partial.type, object, start);
        builder.Store(object, start,
                      builder.Combine(combiner, running, builder.Load(partial.type, shared, at)));
      });
    }
    builder.Store(BufferObject(program_, Argument::Kind::kPartials), offset,
                  builder.Load(partial.type, object, start));
  });
}

}  // namespace pbricks::codegen
