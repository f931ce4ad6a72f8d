#include "codegen/spirv/translate.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <unordered_map>

#include "codegen/argument_table.hpp"
#include "codegen/spirv/features.hpp"
#include "codegen/spirv/opcodes.hpp"

namespace pbricks::codegen::spirv {
namespace {

using ir::Instruction;
using ir::ObjectKind;
using ir::Op;
using ir::Reg;
using ir::Type;
using spv::Capability;
using spv::StorageClass;

constexpr int kFirstVersionWithShuffles = 13;
/// One instruction holds at most 65,535 words, so a long table is an array of rows.
constexpr std::size_t kTableRow = 1024;

struct Block {
  Id label = 0;
  /// The operands of each OpPhi. They grow as branches to the block are written.
  std::vector<Words> phis;
  Words code;
  bool is_reached = false;
};

StorageClass StorageOf(const ir::Object& object) {
  switch (object.kind) {
    case ObjectKind::kBuffer: return StorageClass::CrossWorkgroup;
    case ObjectKind::kConstant: return StorageClass::UniformConstant;
    case ObjectKind::kGroup: return StorageClass::Workgroup;
    case ObjectKind::kPrivate: return StorageClass::Function;
    default: throw std::logic_error("the kernel uses an object that was not lowered");
  }
}

class Translator {
 public:
  Translator(const ir::Kernel& kernel, const Program& program)
      : kernel_(kernel), program_(program), values_(kernel.registers.size()), bases_(kernel.objects.size()) {}

  Words Run() {
    Words function = Prototype();
    Start(NewBlock());
    DeclareObjects();
    if (WriteRegion(kernel_.body)) Do(spv::Op::OpReturn, {});
    for (const Block* block : order_) {
      Encode(function, spv::Op::OpLabel, {block->label});
      for (const Words& phi : block->phis) Encode(function, spv::Op::OpPhi, phi);
      function.insert(function.end(), block->code.begin(), block->code.end());
    }
    Encode(function, spv::Op::OpFunctionEnd, {});
    SetModes();
    return module_.Finish(kEntryName, function);
  }

 private:
  struct Parameter {
    Id value = 0;
    Id displacement = 0;  ///< Of a buffer.
  };
  struct Exits {
    Block* after = nullptr;
    Block* header = nullptr;  ///< Of a loop.
  };

  void Do(spv::Op op, const Words& operands) { Encode(order_.back()->code, op, operands); }

  Id Emit(spv::Op op, Id type, Words operands) {
    const Id result = module_.NewId();
    operands.insert(operands.begin(), {type, result});
    Do(op, operands);
    return result;
  }

  /// A float type that the device lacks is only moved, so an integer stands in for it.
  Id TypeId(Type type) {
    if (type == Type::kBool) return module_.Type(spv::Op::OpTypeBool);
    const Target& target = program_.target;
    if (!IsFloat(type) || (type == Type::kF16 && !target.has_half) ||
        (type == Type::kF64 && !target.has_double)) {
      return module_.Integer(BitWidth(type));
    }
    if (type != Type::kF32) module_.Require(type == Type::kF16 ? Capability::Float16 : Capability::Float64);
    return module_.Type(spv::Op::OpTypeFloat, Pack(BitWidth(type)));
  }
  Id TypeOf(Reg reg) { return TypeId(kernel_.TypeOf(reg)); }
  Id BytePointer(StorageClass storage) { return module_.Pointer(storage, module_.Integer(8)); }
  Id Scope(spv::Scope scope) { return module_.U32(static_cast<std::uint32_t>(scope)); }

  Words Prototype() {
    const Id nothing = module_.Type(spv::Op::OpTypeVoid);
    Words types{nothing};
    Words parameters;
    const auto add = [&](Id type) {
      const Id id = module_.NewId();
      types.push_back(type);
      Encode(parameters, spv::Op::OpFunctionParameter, {type, id});
      return id;
    };
    for (std::size_t i = 0; i < std::min(direct_ + 1, program_.arguments.size()); ++i) {
      const bool is_buffer = i == direct_ || program_.arguments[i].IsBuffer();
      Parameter& parameter = parameters_.emplace_back();
      parameter.value = add(is_buffer ? BytePointer(StorageClass::CrossWorkgroup) : TypeId(Type::kI64));
      if (is_buffer) parameter.displacement = add(TypeId(Type::kI64));
    }
    Words words;
    Encode(words, spv::Op::OpFunction,
           Pack(nothing, module_.Entry(), spv::FunctionControlMask::MaskNone,
                module_.Type(spv::Op::OpTypeFunction, types)));
    words.insert(words.end(), parameters.begin(), parameters.end());
    return words;
  }

  void SetModes() {
    module_.SetMode(spv::ExecutionMode::LocalSize, Pack(program_.workers, 1, 1));
    if (program_.math == MathMode::kExact) module_.SetMode(spv::ExecutionMode::ContractionOff);
    if (!uses_sub_groups_) return;
    module_.RequireVersion(11);
    module_.Require(Capability::SubgroupDispatch);
    module_.SetMode(spv::ExecutionMode::SubgroupSize, Pack(program_.target.sub_group_size));
  }

  Id Table(const std::string& data) {
    const std::size_t count = std::max<std::size_t>((data.size() + 7) / 8, 1);
    const std::size_t row_length = std::min(count, kTableRow);
    std::vector<std::uint64_t> words((count + row_length - 1) / row_length * row_length);
    std::memcpy(words.data(), data.data(), data.size());
    const Id row_type = module_.Array(TypeId(Type::kI64), static_cast<std::int64_t>(row_length));
    Words rows;
    Words row;
    for (const std::uint64_t word : words) {
      row.push_back(module_.U64(word));
      if (row.size() < row_length) continue;
      rows.push_back(module_.Constant(spv::Op::OpConstantComposite, row_type, row));
      row.clear();
    }
    const Id type = module_.Array(row_type, std::ssize(rows));
    const Id table = module_.Variable(StorageClass::UniformConstant, type,
                                      module_.Constant(spv::Op::OpConstantComposite, type, rows));
    module_.Decorate(table, spv::Decoration::Constant);
    return table;
  }

  Id Variable(const ir::Object& object) {
    const StorageClass storage = StorageOf(object);
    Id variable = 0;
    if (object.kind == ObjectKind::kConstant) {
      variable = Table(object.data);
    } else {
      const Id type = module_.Array(TypeId(Type::kI64), std::max<std::int64_t>((object.size + 7) / 8, 1));
      variable = object.kind == ObjectKind::kGroup
                     ? module_.Variable(storage, type)
                     : Emit(spv::Op::OpVariable, module_.Pointer(storage, type), Pack(storage));
    }
    module_.Decorate(variable, spv::Decoration::Alignment, Pack(std::max<std::int64_t>(object.alignment, 8)));
    return variable;
  }

  void DeclareObjects() {
    // A function's variables come before any other instruction.
    ir::Walk(kernel_.body, [&](const Instruction& instruction) {
      if (Info(instruction.op).a != ir::Immediate::kObject || bases_[instruction.a] != 0) return;
      const ir::Object& object = kernel_.objects[instruction.a];
      bases_[instruction.a] = object.kind == ObjectKind::kBuffer ? module_.Entry() : Variable(object);
    });
    for (std::size_t i = 0; i < bases_.size(); ++i) {
      if (bases_[i] == 0) continue;
      const ir::Object& object = kernel_.objects[i];
      bases_[i] = object.kind == ObjectKind::kBuffer
                      ? BufferArgument(object.parameter)
                      : Emit(spv::Op::OpBitcast, BytePointer(StorageOf(object)), {bases_[i]});
    }
  }

  Id Displaced(const Parameter& buffer) {
    return Emit(spv::Op::OpPtrAccessChain, BytePointer(StorageClass::CrossWorkgroup),
                {buffer.value, buffer.displacement});
  }

  Id BufferArgument(std::size_t number) {
    if (number < direct_) return Displaced(parameters_[number]);
    return Emit(spv::Op::OpConvertUToPtr, BytePointer(StorageClass::CrossWorkgroup), {WordArgument(number)});
  }

  Id WordArgument(std::size_t number) {
    if (number < direct_) return parameters_[number].value;
    const Id pointer = module_.Pointer(StorageClass::CrossWorkgroup, TypeId(Type::kI64));
    const Id table = Emit(spv::Op::OpBitcast, pointer, {Displaced(parameters_.back())});
    const Id slot = Emit(spv::Op::OpPtrAccessChain, pointer, {table, module_.U64(number - direct_)});
    return Emit(spv::Op::OpLoad, TypeId(Type::kI64), {slot});
  }

  Block& NewBlock(const std::vector<Reg>& arguments = {}) {
    Block& block = blocks_.emplace_back();
    block.label = module_.NewId();
    for (const Reg reg : arguments) {
      values_[reg] = module_.NewId();
      block.phis.push_back({TypeOf(reg), values_[reg]});
    }
    return block;
  }

  void Start(Block& block) { order_.push_back(&block); }

  void Branch(Block& to, const std::vector<Reg>& arguments) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      to.phis[i].insert(to.phis[i].end(), {values_[arguments[i]], order_.back()->label});
    }
    to.is_reached = true;
    Do(spv::Op::OpBranch, {to.label});
  }

  /// False if control never leaves the construct by its own exit.
  bool WriteConstruct(const Instruction& construct) {
    Block& after = NewBlock(construct.results);
    exits_[construct.a].after = &after;
    if (construct.op == Op::kLoop) {
      Block& header = NewBlock(construct.parameters);
      exits_[construct.a].header = &header;
      Branch(header, construct.operands);
      Start(header);
    } else if (construct.op == Op::kIf) {
      Block& then = NewBlock();
      Block& otherwise = NewBlock();
      Do(spv::Op::OpBranchConditional, {values_[construct.operands[0]], then.label, otherwise.label});
      Start(then);
      WriteRegion(construct.regions.front());
      Start(otherwise);
    }
    WriteRegion(construct.regions.back());
    if (after.is_reached) Start(after);
    return after.is_reached;
  }

  /// True if control reaches the region's end.
  bool WriteRegion(const ir::Region& region) {
    for (const Instruction& instruction : region) {
      if (instruction.op == Op::kBreak || instruction.op == Op::kContinue) {
        const Exits& exits = exits_.at(instruction.a);
        Branch(instruction.op == Op::kBreak ? *exits.after : *exits.header, instruction.operands);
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

  void WriteSimple(const Instruction& instruction) {
    Words operands;
    for (const Reg reg : instruction.operands) operands.push_back(values_[reg]);
    if (instruction.op == Op::kStore) {
      const Id address = Address(instruction, instruction.operands[1]);
      Do(spv::Op::OpStore, Pack(address, operands[1], spv::MemoryAccessMask::Aligned, instruction.b));
    } else if (instruction.op == Op::kBarrier || instruction.op == Op::kFence) {
      using Mask = spv::MemorySemanticsMask;
      const Mask fence = Mask::SequentiallyConsistent | Mask::WorkgroupMemory | Mask::CrossWorkgroupMemory;
      const Id semantics = module_.U32(static_cast<std::uint32_t>(fence));
      if (instruction.op == Op::kFence)
        return Do(spv::Op::OpMemoryBarrier, {Scope(spv::Scope::Device), semantics});
      const Id group = Scope(spv::Scope::Workgroup);
      Do(spv::Op::OpControlBarrier, {group, group, semantics});
    } else if (instruction.results.empty()) {
      NotLowered(instruction);
    } else {
      values_[instruction.Result()] = Value(instruction, std::move(operands));
    }
  }

  [[noreturn]] static void NotLowered(const Instruction& instruction) {
    throw std::logic_error("`" + std::string(Info(instruction.op).text) + "` was not lowered");
  }

  Id Value(const Instruction& instruction, Words operands) {
    const Op op = instruction.op;
    const Type result = kernel_.TypeOf(instruction.Result());
    const Id type = TypeId(result);
    if (op == Op::kBitcast && type == TypeOf(instruction.operands[0])) return operands[0];
    if (const auto core = CoreOpcode(op, result)) {
      const Id value = Emit(*core, type, std::move(operands));
      // Otherwise a float that does not fit would poison all that depends on it.
      if (op == Op::kFloatToSigned || op == Op::kFloatToUnsigned)
        module_.Decorate(value, spv::Decoration::SaturatedConversion);
      return value;
    }
    if (const auto function = LibraryOpcode(instruction)) {
      operands.insert(operands.begin(), {module_.OpenClLibrary(), *function});
      return Emit(spv::Op::OpExtInst, type, std::move(operands));
    }
    switch (op) {
      case Op::kConst: return Constant(result, static_cast<ir::Bits>(instruction.a));
      case Op::kLoad:
        return Emit(
            spv::Op::OpLoad, type,
            Pack(Address(instruction, instruction.Result()), spv::MemoryAccessMask::Aligned, instruction.b));
      case Op::kAtomic:
      case Op::kCompareExchange: return Atomic(instruction, operands);
      case Op::kArgument: return WordArgument(instruction.a);
      case Op::kWorker: return Coordinate(spv::BuiltIn::LocalInvocationId, 0);
      case Op::kTeam: return Coordinate(spv::BuiltIn::WorkgroupId, instruction.a);
      case Op::kSubGroupSize: return module_.U32(program_.target.sub_group_size);
      case Op::kLane: return Lane();
      case Op::kShuffle: return Shuffle(type, operands[0], operands[1]);
      case Op::kBallot: return Ballot(operands[0]);
      default: NotLowered(instruction);
    }
  }

  Id Constant(Type type, ir::Bits bits) {
    if (type == Type::kBool)
      return module_.Constant(bits != 0 ? spv::Op::OpConstantTrue : spv::Op::OpConstantFalse, TypeId(type));
    return module_.Constant(spv::Op::OpConstant, TypeId(type),
                            BitWidth(type) == 64 ? Pack(bits, bits >> 32) : Pack(bits));
  }

  /// A pointer to the type of `value`, at the instruction's object and offset.
  Id Address(const Instruction& access, Reg value) {
    const StorageClass storage = StorageOf(kernel_.objects[access.a]);
    const Id bytes = BytePointer(storage);
    const Id address =
        Emit(spv::Op::OpPtrAccessChain, bytes, {bases_[access.a], values_[access.operands[0]]});
    const Id typed = module_.Pointer(storage, TypeOf(value));
    return typed == bytes ? address : Emit(spv::Op::OpBitcast, typed, {address});
  }

  Id Atomic(const Instruction& atomic, const Words& operands) {
    const Type type = kernel_.TypeOf(atomic.Result());
    if (BitWidth(type) == 64) module_.Require(Capability::Int64Atomics);
    if (IsFloat(type)) {
      module_.Require(type == Type::kF32 ? Capability::AtomicFloat32AddEXT : Capability::AtomicFloat64AddEXT);
      module_.RequireExtension("SPV_EXT_shader_atomic_float_add");
    }
    const Id address = Address(atomic, atomic.Result());
    const Id scope = Scope(kernel_.objects[atomic.a].kind == ObjectKind::kGroup ? spv::Scope::Workgroup
                                                                                : spv::Scope::Device);
    const Id relaxed = module_.U32(0);
    if (atomic.op == Op::kCompareExchange) {
      return Emit(spv::Op::OpAtomicCompareExchange, TypeId(type),
                  {address, scope, relaxed, relaxed, operands[2], operands[1]});
    }
    return Emit(AtomicOpcode(static_cast<ir::Combiner>(atomic.b), type), TypeId(type),
                {address, scope, relaxed, operands[1]});
  }

  Id Coordinate(spv::BuiltIn which, std::int64_t axis) {
    const Id size = TypeId(Type::kI64);
    const Id triple = module_.Type(spv::Op::OpTypeVector, {size, 3});
    const Id all = Emit(spv::Op::OpLoad, triple, {module_.BuiltIn(which, triple)});
    const Id one = Emit(spv::Op::OpCompositeExtract, size, Pack(all, axis));
    return Emit(spv::Op::OpUConvert, TypeId(Type::kI32), {one});
  }

  Id Lane() {
    uses_sub_groups_ = true;
    const Id type = TypeId(Type::kI32);
    return Emit(spv::Op::OpLoad, type, {module_.BuiltIn(spv::BuiltIn::SubgroupLocalInvocationId, type)});
  }

  /// Before SPIR-V 1.3, the only shuffle for kernels is Intel's.
  Id Shuffle(Id type, Id value, Id lane) {
    uses_sub_groups_ = true;
    if (program_.target.version < kFirstVersionWithShuffles) {
      module_.Require(Capability::SubgroupShuffleINTEL);
      module_.RequireExtension("SPV_INTEL_subgroups");
      return Emit(spv::Op::OpSubgroupShuffleINTEL, type, {value, lane});
    }
    module_.RequireVersion(kFirstVersionWithShuffles);
    module_.Require(Capability::GroupNonUniformShuffle);
    return Emit(spv::Op::OpGroupNonUniformShuffle, type, {Scope(spv::Scope::Subgroup), value, lane});
  }

  Id Ballot(Id vote) {
    const Id type = TypeId(Type::kI64);
    if (HasFeature(program_.target, kBallot)) {
      uses_sub_groups_ = true;
      module_.RequireVersion(kFirstVersionWithShuffles);
      module_.Require(Capability::GroupNonUniformBallot);
      const Id word = TypeId(Type::kI32);
      const Id votes = Emit(spv::Op::OpGroupNonUniformBallot, module_.Type(spv::Op::OpTypeVector, {word, 4}),
                            {Scope(spv::Scope::Subgroup), vote});
      return Emit(spv::Op::OpUConvert, type, {Emit(spv::Op::OpCompositeExtract, word, {votes, 0})});
    }
    // A sum of bits needs no extension, but is undefined once a lane has left.
    module_.Require(Capability::Groups);
    const Id one = module_.U64(1);
    const Id lane = Emit(spv::Op::OpUConvert, type, {Lane()});
    const Id bit = Emit(spv::Op::OpShiftLeftLogical, type,
                        {Emit(spv::Op::OpSelect, type, {vote, one, module_.U64(0)}), lane});
    return Emit(spv::Op::OpGroupIAdd, type,
                Pack(Scope(spv::Scope::Subgroup), spv::GroupOperation::Reduce, bit));
  }

  const ir::Kernel& kernel_;
  const Program& program_;
  std::size_t direct_ = DirectArguments(program_);
  Module module_;
  std::vector<Parameter> parameters_;
  std::vector<Id> values_;  ///< By register.
  std::vector<Id> bases_;   ///< By object: a pointer to its byte 0, if it is used.
  std::deque<Block> blocks_;
  std::vector<Block*> order_;  ///< The last is being written.
  std::unordered_map<ir::Label, Exits> exits_;
  bool uses_sub_groups_ = false;
};

}  // namespace

Words Translate(const ir::Kernel& kernel, const Program& program) {
  return Translator(kernel, program).Run();
}

}  // namespace pbricks::codegen::spirv
