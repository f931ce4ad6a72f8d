#include "codegen/spirv/writer.hpp"

#include <stdexcept>

#include "codegen/spirv/opcodes.hpp"
#include "codegen/spirv_features.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen::spirv {

using ir::Instruction;
using ir::Op;
using ir::Reg;
using ir::Type;
using spv::Capability;

Writer::Writer(const ir::Kernel& kernel, const Program& program, Dialect dialect)
    : kernel_(kernel),
      program_(program),
      module_(dialect),
      values_(kernel.registers.size()),
      is_shader_(dialect == Dialect::kShader) {
  Start(NewBlock());
}

Words Writer::Finish(Id type, const Words& parameters) {
  if (WriteRegion(kernel_.body)) Do(spv::Op::OpReturn, {});
  Words function;
  Encode(function, spv::Op::OpFunction,
         Pack(module_.Type(spv::Op::OpTypeVoid), module_.Entry(), spv::FunctionControlMask::MaskNone, type));
  function.insert(function.end(), parameters.begin(), parameters.end());
  for (const Block* block : order_) {
    Encode(function, spv::Op::OpLabel, {block->label});
    for (const Words& phi : block->phis) Encode(function, spv::Op::OpPhi, phi);
    function.insert(function.end(), block->code.begin(), block->code.end());
  }
  Encode(function, spv::Op::OpFunctionEnd, {});
  module_.SetMode(spv::ExecutionMode::LocalSize, Pack(program_.workers, 1, 1));
  return module_.Finish(kEntryName, function);
}

Id Writer::Emit(spv::Op op, Id type, Words operands) {
  const Id result = module_.NewId();
  operands.insert(operands.begin(), {type, result});
  Do(op, operands);
  return result;
}

// A float type that the device lacks is only moved, so an integer stands in for it.
Id Writer::TypeId(Type type) {
  if (type == Type::kBool) return module_.Type(spv::Op::OpTypeBool);
  const Target& target = program_.target;
  if (!IsFloat(type) || (type == Type::kF16 && !target.has_half) ||
      (type == Type::kF64 && !target.has_double))
    return module_.Integer(BitWidth(type));
  if (type != Type::kF32) module_.Require(type == Type::kF16 ? Capability::Float16 : Capability::Float64);
  return module_.Type(spv::Op::OpTypeFloat, Pack(BitWidth(type)));
}

Id Writer::Constant(Type type, ir::Bits bits) {
  if (type == Type::kBool)
    return module_.Constant(bits != 0 ? spv::Op::OpConstantTrue : spv::Op::OpConstantFalse, TypeId(type));
  return module_.Constant(spv::Op::OpConstant, TypeId(type),
                          BitWidth(type) == 64 ? Pack(bits, bits >> 32) : Pack(bits));
}

Id Writer::Atomic(const Instruction& atomic, Id address, spv::Scope scope, const Words& operands) {
  const Type type = kernel_.TypeOf(atomic.Result());
  if (BitWidth(type) == 64) module_.Require(Capability::Int64Atomics);
  if (IsFloat(type)) {
    module_.Require(type == Type::kF32 ? Capability::AtomicFloat32AddEXT : Capability::AtomicFloat64AddEXT);
    module_.RequireExtension("SPV_EXT_shader_atomic_float_add");
  }
  const Id relaxed = module_.U32(0);
  if (atomic.op == Op::kCompareExchange) {
    return Emit(spv::Op::OpAtomicCompareExchange, TypeId(type),
                {address, Scope(scope), relaxed, relaxed, operands[2], operands[1]});
  }
  return Emit(AtomicOpcode(static_cast<ir::Combiner>(atomic.b), type), TypeId(type),
              {address, Scope(scope), relaxed, operands[1]});
}

Id Writer::Coordinate(spv::BuiltIn which, Type type, std::int64_t axis) {
  const Id all = Emit(spv::Op::OpLoad, Vector(type, 3), {module_.BuiltIn(which, Vector(type, 3))});
  const Id one = Emit(spv::Op::OpCompositeExtract, TypeId(type), Pack(all, axis));
  return type == Type::kI32 ? one : Emit(spv::Op::OpUConvert, TypeId(Type::kI32), {one});
}

Id Writer::Lane() {
  const Id type = TypeId(Type::kI32);
  return Emit(spv::Op::OpLoad, type, {module_.BuiltIn(spv::BuiltIn::SubgroupLocalInvocationId, type)});
}

Id Writer::Shuffle(Id type, Id value, Id lane) {
  module_.RequireVersion(kFirstVersionWithShuffles);
  module_.Require(Capability::GroupNonUniformShuffle);
  return Emit(spv::Op::OpGroupNonUniformShuffle, type, {Scope(spv::Scope::Subgroup), value, lane});
}

Id Writer::Ballot(Id vote) {
  module_.RequireVersion(kFirstVersionWithShuffles);
  module_.Require(Capability::GroupNonUniformBallot);
  const Id votes =
      Emit(spv::Op::OpGroupNonUniformBallot, Vector(Type::kI32, 4), {Scope(spv::Scope::Subgroup), vote});
  if (program_.target.sub_group_size <= 32)
    return Emit(spv::Op::OpUConvert, TypeId(Type::kI64),
                {Emit(spv::Op::OpCompositeExtract, TypeId(Type::kI32), {votes, 0})});
  return Emit(spv::Op::OpBitcast, TypeId(Type::kI64),
              {Emit(spv::Op::OpVectorShuffle, Vector(Type::kI32, 2), {votes, votes, 0, 1})});
}

void Writer::NotLowered(const Instruction& instruction) {
  throw std::logic_error("`" + std::string(Info(instruction.op).text) + "` was not lowered");
}

Writer::Block& Writer::NewBlock(const std::vector<Reg>& arguments) {
  Block& block = blocks_.emplace_back();
  block.label = module_.NewId();
  for (const Reg reg : arguments) {
    values_[reg] = module_.NewId();
    block.phis.push_back({TypeOf(reg), values_[reg]});
  }
  return block;
}

void Writer::Branch(Block& to, const std::vector<Reg>& arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i)
    to.phis[i].insert(to.phis[i].end(), {values_[arguments[i]], order_.back()->label});
  to.is_reached = true;
  Do(spv::Op::OpBranch, {to.label});
}

bool Writer::WriteConstruct(const Instruction& construct) {
  Block& after = NewBlock(construct.results);
  exits_[construct.a].after = &after;
  if (construct.op == Op::kLoop) {
    Block& header = NewBlock(construct.parameters);
    exits_[construct.a].again = &header;
    Branch(header, construct.operands);
    Start(header);
  } else if (is_shader_) {
    Do(spv::Op::OpSelectionMerge, Pack(after.label, spv::SelectionControlMask::MaskNone));
  }
  if (construct.op == Op::kIf) {
    Block& then = NewBlock();
    Block& otherwise = NewBlock();
    Do(spv::Op::OpBranchConditional, {values_[construct.operands[0]], then.label, otherwise.label});
    Start(then);
    WriteRegion(construct.regions.front());
    Start(otherwise);
  } else if (is_shader_ && construct.op == Op::kBlock) {
    // A switch with one case is the only construct besides a loop that can be left from deep inside.
    Block& body = NewBlock();
    Do(spv::Op::OpSwitch, {module_.U32(0), body.label});
    Start(body);
  }
  if (is_shader_ && construct.op == Op::kLoop) {
    WriteShaderLoop(construct, *order_.back(), after);
  } else {
    WriteRegion(construct.regions.back());
  }
  if (after.is_reached || is_shader_) Start(after);
  if (!after.is_reached && is_shader_) {
    after.phis.clear();
    Do(spv::Op::OpUnreachable, {});
  }
  return after.is_reached;
}

// A shader's loop has one way back to its header, from a block of its own.
void Writer::WriteShaderLoop(const Instruction& loop, Block& header, const Block& after) {
  Block& body = NewBlock();
  Block& again = NewBlock();
  for (const Words& phi : header.phis) again.phis.push_back({phi[0], module_.NewId()});
  exits_[loop.a].again = &again;
  // A shallow driver would nest the trips. NVIDIA's unrolls hundreds of them, which atomics never repay.
  const bool stays_rolled =
      HasFeature(program_.target, kShallow) || ir::Uses(loop.regions.front(), Op::kAtomic);
  const auto control = stays_rolled ? spv::LoopControlMask::DontUnroll : spv::LoopControlMask::MaskNone;
  Do(spv::Op::OpLoopMerge, Pack(after.label, again.label, control));
  Do(spv::Op::OpBranch, {body.label});
  Start(body);
  WriteRegion(loop.regions.front());
  Start(again);
  for (std::size_t i = 0; i < header.phis.size(); ++i) {
    Words& phi = header.phis[i];
    phi.insert(phi.end(), {again.is_reached ? again.phis[i][1] : module_.Constant(spv::Op::OpUndef, phi[0]),
                           again.label});
  }
  if (!again.is_reached) again.phis.clear();
  Do(spv::Op::OpBranch, {header.label});
}

bool Writer::WriteRegion(const ir::Region& region) {
  for (const Instruction& instruction : region) {
    if (instruction.op == Op::kBreak || instruction.op == Op::kContinue) {
      const Exits& exits = exits_.at(instruction.a);
      Branch(instruction.op == Op::kBreak ? *exits.after : *exits.again, instruction.operands);
      return false;
    }
    if (instruction.regions.empty()) {
      WriteSimple(instruction);
    } else if (!WriteConstruct(instruction)) {
      return false;
    }
  }
  return true;
}

void Writer::WriteSimple(const Instruction& instruction) {
  Words operands;
  for (const Reg reg : instruction.operands) operands.push_back(values_[reg]);
  if (instruction.results.empty()) {
    WriteOwn(instruction, std::move(operands));
    return;
  }
  const Reg result = instruction.Result();
  if (instruction.op == Op::kConst) {
    values_[result] = Constant(kernel_.TypeOf(result), static_cast<ir::Bits>(instruction.a));
  } else if (instruction.op == Op::kSubGroupSize) {
    values_[result] = module_.U32(program_.target.sub_group_size);
  } else if (instruction.op == Op::kBitcast && TypeOf(result) == TypeOf(instruction.operands[0])) {
    values_[result] = operands[0];
  } else {
    values_[result] = WriteOwn(instruction, std::move(operands));
  }
}

}  // namespace pbricks::codegen::spirv
