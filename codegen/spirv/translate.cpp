#include "codegen/spirv/translate.hpp"

#include <algorithm>
#include <cstring>

#include "codegen/argument_table.hpp"
#include "codegen/spirv/legalize.hpp"
#include "codegen/spirv/opcodes.hpp"
#include "codegen/spirv/writer.hpp"
#include "codegen/spirv_features.hpp"

namespace pbricks::codegen::spirv {
namespace {

using ir::Instruction;
using ir::ObjectKind;
using ir::Op;
using ir::Reg;
using ir::Type;
using spv::Capability;
using spv::StorageClass;

/// One instruction holds at most 65,535 words, so a long table is an array of rows.
constexpr std::size_t kTableRow = 1024;

StorageClass StorageOf(const ir::Object& object) {
  switch (object.kind) {
    case ObjectKind::kBuffer: return StorageClass::CrossWorkgroup;
    case ObjectKind::kConstant: return StorageClass::UniformConstant;
    case ObjectKind::kGroup: return StorageClass::Workgroup;
    case ObjectKind::kPrivate: return StorageClass::Function;
    default: throw std::logic_error("the kernel uses an object that was not lowered");
  }
}

class Translator final : Writer {
 public:
  Translator(const ir::Kernel& kernel, const Program& program)
      : Writer(kernel, program, Dialect::kKernel), bases_(kernel.objects.size()) {}

  Words Run() {
    Words types{module_.Type(spv::Op::OpTypeVoid)};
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
    DeclareObjects();
    SetModes();
    return Finish(module_.Type(spv::Op::OpTypeFunction, types), parameters);
  }

 private:
  struct Parameter {
    Id value = 0;
    Id displacement = 0;  ///< Of a buffer.
  };

  Id BytePointer(StorageClass storage) { return module_.Pointer(storage, module_.Integer(8)); }

  void SetModes() {
    if (program_.math == MathMode::kExact) module_.SetMode(spv::ExecutionMode::ContractionOff);
    if (!UsesSubGroups(kernel_)) return;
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

  Id WriteOwn(const Instruction& instruction, Words operands) override {
    using Mask = spv::MemorySemanticsMask;
    const Mask fence = Mask::SequentiallyConsistent | Mask::WorkgroupMemory | Mask::CrossWorkgroupMemory;
    if (instruction.op == Op::kStore) {
      const Id address = Address(instruction, instruction.operands[1]);
      Do(spv::Op::OpStore, Pack(address, operands[1], spv::MemoryAccessMask::Aligned, instruction.b));
    } else if (instruction.op == Op::kBarrier) {
      const Id group = Scope(spv::Scope::Workgroup);
      Do(spv::Op::OpControlBarrier, {group, group, Semantics(fence)});
    } else if (instruction.op == Op::kFence) {
      Do(spv::Op::OpMemoryBarrier, {Scope(spv::Scope::Device), Semantics(fence)});
    } else if (instruction.results.empty()) {
      NotLowered(instruction);
    } else {
      return Value(instruction, std::move(operands));
    }
    return 0;
  }

  Id Value(const Instruction& instruction, Words operands) {
    const Op op = instruction.op;
    const Type result = kernel_.TypeOf(instruction.Result());
    const Id type = TypeId(result);
    if (const auto core = CoreOpcode(op, result)) {
      const Id value = Emit(*core, type, std::move(operands));
      // Otherwise a float that does not fit would poison all that depends on it.
      if (op == Op::kFloatToSigned || op == Op::kFloatToUnsigned)
        module_.Decorate(value, spv::Decoration::SaturatedConversion);
      return value;
    }
    if (const auto function = LibraryOpcode(instruction)) {
      operands.insert(operands.begin(), {module_.Library(), *function});
      return Emit(spv::Op::OpExtInst, type, std::move(operands));
    }
    switch (op) {
      case Op::kLoad:
        return Emit(
            spv::Op::OpLoad, type,
            Pack(Address(instruction, instruction.Result()), spv::MemoryAccessMask::Aligned, instruction.b));
      case Op::kAtomic:
      case Op::kCompareExchange: {
        const bool in_group = kernel_.objects[instruction.a].kind == ObjectKind::kGroup;
        return Atomic(instruction, Address(instruction, instruction.Result()),
                      in_group ? spv::Scope::Workgroup : spv::Scope::Device, operands);
      }
      case Op::kArgument: return WordArgument(instruction.a);
      case Op::kWorker: return Coordinate(spv::BuiltIn::LocalInvocationId, Type::kI64, 0);
      case Op::kTeam: return Coordinate(spv::BuiltIn::WorkgroupId, Type::kI64, instruction.a);
      case Op::kLane: return Lane();
      case Op::kShuffle:
        return program_.target.version < kFirstVersionWithShuffles ? IntelShuffle(type, operands)
                                                                   : Shuffle(type, operands[0], operands[1]);
      case Op::kBallot:
        return HasFeature(program_.target, kBallot) ? Ballot(operands[0]) : SumOfVotes(operands[0]);
      default: NotLowered(instruction);
    }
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

  /// The only shuffle for kernels before SPIR-V 1.3.
  Id IntelShuffle(Id type, const Words& operands) {
    module_.Require(Capability::SubgroupShuffleINTEL);
    module_.RequireExtension("SPV_INTEL_subgroups");
    return Emit(spv::Op::OpSubgroupShuffleINTEL, type, operands);
  }

  /// A ballot that needs no extension, but is undefined once a lane has left.
  Id SumOfVotes(Id vote) {
    module_.Require(Capability::Groups);
    const Id type = TypeId(Type::kI64);
    const Id one = module_.U64(1);
    const Id lane = Emit(spv::Op::OpUConvert, type, {Lane()});
    const Id bit = Emit(spv::Op::OpShiftLeftLogical, type,
                        {Emit(spv::Op::OpSelect, type, {vote, one, module_.U64(0)}), lane});
    return Emit(spv::Op::OpGroupIAdd, type,
                Pack(Scope(spv::Scope::Subgroup), spv::GroupOperation::Reduce, bit));
  }

  std::size_t direct_ = DirectArguments(program_);
  std::vector<Parameter> parameters_;
  std::vector<Id> bases_;  ///< By object: a pointer to its byte 0, if it is used.
};

}  // namespace

Words Translate(const ir::Kernel& kernel, const Program& program) {
  return Translator(kernel, program).Run();
}

}  // namespace pbricks::codegen::spirv
