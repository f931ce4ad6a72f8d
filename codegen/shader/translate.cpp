#include "codegen/shader/translate.hpp"

#include <spirv/unified1/GLSL.std.450.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "codegen/argument_table.hpp"
#include "codegen/shader/layout.hpp"
#include "codegen/shader/wide_accesses.hpp"
#include "codegen/spirv/checked.hpp"
#include "codegen/spirv/legalize.hpp"
#include "codegen/spirv/opcodes.hpp"
#include "codegen/spirv/writer.hpp"
#include "codegen/spirv_features.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::Instruction;
using ir::ObjectKind;
using ir::Op;
using ir::Type;
using spirv::Id;
using spirv::Pack;
using spirv::Words;
using spv::Capability;
using spv::StorageClass;
using Order = spv::MemorySemanticsMask;

std::optional<GLSLstd450> GlslOpcode(const Instruction& instruction) {
  switch (instruction.op) {
    case Op::kSMin: return GLSLstd450SMin;
    case Op::kSMax: return GLSLstd450SMax;
    case Op::kUMin: return GLSLstd450UMin;
    case Op::kUMax: return GLSLstd450UMax;
    case Op::kFMin: return GLSLstd450NMin;
    case Op::kFMax: return GLSLstd450NMax;
    case Op::kFma: return GLSLstd450Fma;
    case Op::kFAbs: return GLSLstd450FAbs;
    case Op::kSqrt: return GLSLstd450Sqrt;
    case Op::kInverseRoot: return GLSLstd450InverseSqrt;
    case Op::kFloor: return GLSLstd450Floor;
    case Op::kCeil: return GLSLstd450Ceil;
    case Op::kRoundToZero: return GLSLstd450Trunc;
    case Op::kRoundEven: return GLSLstd450RoundEven;
    case Op::kMath1: break;
    default: return std::nullopt;
  }
  switch (static_cast<ir::MathFunction>(instruction.a)) {
    case ir::MathFunction::kExp2: return GLSLstd450Exp2;
    case ir::MathFunction::kLog2: return GLSLstd450Log2;
    case ir::MathFunction::kSin: return GLSLstd450Sin;
    case ir::MathFunction::kCos: return GLSLstd450Cos;
    default: return std::nullopt;
  }
}

class Translator final : spirv::Writer {
 public:
  explicit Translator(const Program& program) : Writer(program.kernel, program, spirv::Dialect::kShader) {}

  Words Run() {
    DeclarePushConstants();
    DeclareObjects();
    SetFloatModes(Type::kF32);
    if (program_.target.has_double) SetFloatModes(Type::kF64);
    if (spirv::UsesSubGroups(kernel_)) {
      module_.Require(Capability::GroupNonUniform);
      if (HasFeature(program_.target, spirv::kUniformControlFlow)) {
        module_.RequireExtension("SPV_KHR_subgroup_uniform_control_flow");
        module_.SetMode(spv::ExecutionMode::SubgroupUniformControlFlowKHR);
      }
    }
    return Finish(module_.Type(spv::Op::OpTypeFunction, {module_.Type(spv::Op::OpTypeVoid)}), {});
  }

 private:
  void SetFloatModes(Type type) {
    const auto set = [&](std::string_view feature, Capability capability, spv::ExecutionMode mode) {
      if (!HasFeature(program_.target, spirv::OfType(feature, type))) return;
      module_.Require(capability);
      module_.SetMode(mode, Pack(BitWidth(type)));
    };
    set(spirv::kSignedZeroMode, Capability::SignedZeroInfNanPreserve,
        spv::ExecutionMode::SignedZeroInfNanPreserve);
    // NVIDIA's driver answers the rounding mode with exact, and slower, division.
    if (program_.math == MathMode::kFast) return;
    set(spirv::kRoundingMode, Capability::RoundingModeRTE, spv::ExecutionMode::RoundingModeRTE);
    set(spirv::kSubnormalMode, Capability::DenormPreserve, spv::ExecutionMode::DenormPreserve);
  }

  /// A struct that is laid out as the host would, from members of `size` bytes.
  Id NewLayout(const Words& members, int size) {
    const Id block = module_.NewStruct(members);
    module_.Decorate(block, spv::Decoration::Block);
    for (std::size_t i = 0; i < members.size(); ++i)
      module_.DecorateMember(block, i, spv::Decoration::Offset, Pack(i * size));
    return block;
  }

  void DeclarePushConstants() {
    const std::size_t count = kArgumentWords + std::min(direct_ + 1, program_.arguments.size());
    push_constants_ =
        module_.Variable(StorageClass::PushConstant, NewLayout(Words(count, TypeId(Type::kI64)), 8));
  }

  void DeclareObjects() {
    std::set<std::int64_t> loaded;
    bool synchronizes = false;
    ir::Walk(kernel_.body, [&](const Instruction& access) {
      synchronizes = synchronizes || access.op == Op::kBarrier || access.op == Op::kFence;
      if (!ir::IsAccess(access)) return;
      const ir::Object& object = kernel_.objects[access.a];
      if (object.kind == ObjectKind::kBuffer) (access.op == Op::kLoad ? loaded : written_).insert(access.a);
      if ((object.kind != ObjectKind::kGroup && object.kind != ObjectKind::kPrivate) ||
          arrays_.contains(access.a))
        return;
      const Type word = ir::AccessType(kernel_, access);
      const Id array =
          module_.Array(TypeId(word), std::max<std::int64_t>((object.size - 1) / ByteWidth(word) + 1, 1));
      arrays_[access.a] = object.kind == ObjectKind::kGroup
                              ? module_.Variable(StorageClass::Workgroup, array)
                              : Emit(spv::Op::OpVariable, module_.Pointer(StorageClass::Function, array),
                                     Pack(StorageClass::Function));
    });
    const auto is_read_back = [&](std::int64_t object) {
      const Argument::Kind kind = program_.arguments[kernel_.objects[object].parameter].kind;
      return kind != Argument::Kind::kStatus && (program_.aliased || loaded.contains(object));
    };
    // Two stores to one place, or a store and an atomic, must keep their order across a barrier too.
    shares_buffers_ = synchronizes && std::ranges::any_of(written_, [&](std::int64_t object) {
                        return is_read_back(object) || IsScattered(object);
                      });
  }

  bool IsScattered(std::int64_t object) const {
    const Argument& argument = program_.arguments[kernel_.objects[object].parameter];
    return argument.kind == Argument::Kind::kStream &&
           static_cast<std::size_t>(argument.index) < kernel_.parameters.size() &&
           kernel_.parameters[argument.index].kind != ir::ParameterKind::kOutput;
  }

  Id WriteOwn(const Instruction& instruction, Words operands) override {
    const Op op = instruction.op;
    if (op == Op::kLoad || op == Op::kStore) return Access(instruction);
    if (op == Op::kBarrier || op == Op::kFence) return Synchronize(op);
    if (instruction.results.empty()) NotLowered(instruction);
    const Type result = kernel_.TypeOf(instruction.Result());
    const Id type = TypeId(result);
    switch (op) {
      case Op::kAtomic:
      case Op::kCompareExchange:
        return Atomic(instruction, Address(instruction, result, 1),
                      arrays_.contains(instruction.a) ? spv::Scope::Workgroup : spv::Scope::QueueFamily,
                      operands);
      case Op::kArgument: return ArgumentWord(instruction.a);
      case Op::kWorker: return Coordinate(spv::BuiltIn::LocalInvocationId, Type::kI32, 0);
      case Op::kTeam: return Team(instruction.a);
      case Op::kLane: return Lane();
      case Op::kShuffle: return Shuffle(type, operands[0], operands[1]);
      case Op::kBallot: return Ballot(operands[0]);
      // Both searches give -1 for zero.
      case Op::kLeadingZeros:
        return Emit(spv::Op::OpISub, type, {module_.U32(31), Glsl(GLSLstd450FindUMsb, type, operands)});
      case Op::kTrailingZeros:
        return Glsl(GLSLstd450UMin, type, {Glsl(GLSLstd450FindILsb, type, operands), module_.U32(32)});
      default: return Compute(instruction, result, std::move(operands));
    }
  }

  Id Compute(const Instruction& instruction, Type result, Words operands) {
    const auto core = spirv::CoreOpcode(instruction.op, result);
    const auto function = GlslOpcode(instruction);
    if (!core && !function) NotLowered(instruction);
    if (instruction.op == Op::kFDiv) operands[1] = Divisor(instruction.operands[1]);
    const Id value = core ? Emit(*core, TypeId(result), std::move(operands))
                          : Glsl(*function, TypeId(result), std::move(operands));
    // What may be fused has been, and the math functions rely on the order of their steps. Mesa takes this to
    // forbid every inexact rewrite, such as dropping a conversion to float and back.
    if ((instruction.op >= Op::kFAdd && instruction.op <= Op::kFLe) || instruction.op == Op::kFloatToFloat)
      module_.Decorate(value, spv::Decoration::NoContraction);
    if (instruction.no_signed_wrap) module_.Decorate(value, spv::Decoration::NoSignedWrap);
    return value;
  }

  /// NVIDIA's driver appears to multiply by a rough reciprocal of a constant double, such as 2^31 - 2. So a
  /// constant is mixed with a zero that the driver cannot see, unless it is a power of two.
  Id Divisor(ir::Reg reg) {
    constexpr std::int64_t kFraction = (std::int64_t{1} << 52) - 1;
    const std::int64_t bits = definitions_.Constant(reg).value_or(0);
    if (kernel_.TypeOf(reg) != Type::kF64 || (bits & kFraction) == 0) return values_[reg];
    const Id word = TypeId(Type::kI64);
    const Id zero = Emit(spv::Op::OpShiftRightLogical, word, {Pushed(kFirstTeamWord), module_.U32(32)});
    return Emit(spv::Op::OpBitcast, TypeId(Type::kF64),
                {Emit(spv::Op::OpBitwiseXor, word, {module_.U64(bits), zero})});
  }

  Id Glsl(GLSLstd450 function, Id type, Words operands) {
    operands.insert(operands.begin(), {module_.Library(), static_cast<std::uint32_t>(function)});
    return Emit(spv::Op::OpExtInst, type, std::move(operands));
  }

  Id Synchronize(Op op) {
    const Order memory = shares_buffers_ || op == Op::kFence ? Order::WorkgroupMemory | Order::UniformMemory
                                                             : Order::WorkgroupMemory;
    const Id order = Semantics(Order::AcquireRelease | Order::MakeAvailable | Order::MakeVisible | memory);
    const Id group = Scope(spv::Scope::Workgroup);
    if (op == Op::kBarrier) Do(spv::Op::OpControlBarrier, {group, group, order});
    if (op == Op::kFence) Do(spv::Op::OpMemoryBarrier, {Scope(spv::Scope::QueueFamily), order});
    return 0;
  }

  Id Team(std::int64_t axis) {
    const Id team = Coordinate(spv::BuiltIn::WorkgroupId, Type::kI32, axis);
    if (axis != 0) return team;
    const Id type = TypeId(Type::kI32);
    return Emit(spv::Op::OpIAdd, type, {team, Emit(spv::Op::OpUConvert, type, {Pushed(kFirstTeamWord)})});
  }

  Id Pushed(std::size_t word) {
    const Id type = TypeId(Type::kI64);
    const Id pointer = module_.Pointer(StorageClass::PushConstant, type);
    return Emit(spv::Op::OpLoad, type,
                {Emit(spv::Op::OpAccessChain, pointer, {push_constants_, module_.U32(word)})});
  }

  Id ArgumentWord(std::size_t number) {
    if (number < direct_) return Pushed(kArgumentWords + number);
    const Id type = TypeId(Type::kI64);
    const Id address =
        Plus(Pushed(kArgumentWords + direct_), static_cast<std::int64_t>(8 * (number - direct_)));
    return Emit(spv::Op::OpLoad, type,
                Pack(PointerTo(type, address, true), spv::MemoryAccessMask::Aligned, 8));
  }

  Id Plus(Id word, std::int64_t bytes) {
    return bytes == 0 ? word : Emit(spv::Op::OpIAdd, TypeId(Type::kI64), {word, module_.U64(bytes)});
  }

  /// Only the member of a block can say that it is never written, which lets a GPU use its read-only cache.
  Id PointerTo(Id type, Id address, bool is_read_only) {
    Id& block = blocks_[{type, is_read_only}];
    if (block == 0) {
      block = NewLayout({type}, 0);
      if (is_read_only) module_.DecorateMember(block, 0, spv::Decoration::NonWritable);
      if (is_read_only) module_.DecorateMember(block, 0, spv::Decoration::Restrict);
    }
    constexpr StorageClass kStorage = StorageClass::PhysicalStorageBuffer;
    const Id pointer = Emit(spv::Op::OpConvertUToPtr, module_.Pointer(kStorage, block), {address});
    return Emit(spv::Op::OpAccessChain, module_.Pointer(kStorage, type), {pointer, module_.U32(0)});
  }

  /// A pointer to `count` values of `type`. The constant is added last, so that it can be an immediate.
  Id Address(const Instruction& access, Type type, int count) {
    const ir::Object& object = kernel_.objects[access.a];
    const Offset offset = SplitOffset(definitions_, access);
    if (arrays_.contains(access.a)) {
      const StorageClass storage =
          object.kind == ObjectKind::kGroup ? StorageClass::Workgroup : StorageClass::Function;
      return Emit(spv::Op::OpAccessChain, module_.Pointer(storage, TypeId(type)),
                  {arrays_.at(access.a), Index(offset, type)});
    }
    if (ByteWidth(type) == 1) module_.Require(Capability::StorageBuffer8BitAccess);
    if (ByteWidth(type) == 2) module_.Require(Capability::StorageBuffer16BitAccess);
    const bool is_constant = object.kind == ObjectKind::kConstant;
    Id address = is_constant ? Plus(Pushed(kConstantsWord), constants_.offsets.at(access.a))
                             : ArgumentWord(object.parameter);
    if (offset.base != ir::kNoReg)
      address = Emit(spv::Op::OpIAdd, TypeId(Type::kI64), {address, values_[offset.base]});
    return PointerTo(count == 1 ? TypeId(type) : Vector(type, count), Plus(address, offset.bytes),
                     is_constant || (!program_.aliased && !written_.contains(access.a)));
  }

  Id Index(const Offset& offset, Type word) {
    const int shift = std::countr_zero(static_cast<unsigned>(ByteWidth(word)));
    // The base makes up for any odd bytes of the constant, and is rounded down, so the constant is rounded
    // up.
    const Id constant =
        module_.U32(static_cast<std::uint32_t>((offset.bytes + ByteWidth(word) - 1) >> shift));
    if (offset.base == ir::kNoReg) return constant;
    const Id type = TypeId(Type::kI32);
    const Id bytes = Emit(spv::Op::OpUConvert, type, {values_[offset.base]});
    return Emit(spv::Op::OpIAdd, type,
                {Emit(spv::Op::OpShiftRightArithmetic, type, {bytes, module_.U32(shift)}), constant});
  }

  /// Loads, or stores `value` if it is not 0.
  Id Move(const Instruction& access, Type type, int count, Id value) {
    Words operands{Address(access, type, count)};
    if (value != 0) operands.push_back(value);
    using Mask = spv::MemoryAccessMask;
    if (kernel_.objects[access.a].kind == ObjectKind::kGroup) {
      operands.push_back(static_cast<std::uint32_t>(Mask::NonPrivatePointer));
    } else if (!arrays_.contains(access.a)) {
      const bool is_shared = shares_buffers_ && (program_.aliased || written_.contains(access.a));
      const Words how =
          Pack(is_shared ? Mask::Aligned | Mask::NonPrivatePointer : Mask::Aligned, ByteWidth(type) * count);
      operands.insert(operands.end(), how.begin(), how.end());
    }
    if (value == 0) return Emit(spv::Op::OpLoad, count == 1 ? TypeId(type) : Vector(type, count), operands);
    Do(spv::Op::OpStore, operands);
    return 0;
  }

  Id Access(const Instruction& access) {
    const bool loads = access.op == Op::kLoad;
    const auto wide = wide_.find(&access);
    if (wide == wide_.end())
      return Move(access, ir::AccessType(kernel_, access), 1, loads ? 0 : values_[access.operands[1]]);
    if (&access == wide->second.place) loads ? LoadWide(wide->second) : StoreWide(wide->second);
    return loads ? values_[access.Result()] : 0;
  }

  /// A vector holds at most four values, so bytes and halves travel packed in 32-bit words.
  struct Packing {
    Type part;
    Type word;
    int per_word;
    int words;
  };
  Packing PackingOf(const WideAccess& wide) const {
    const Type part = ir::AccessType(kernel_, *wide.place);
    const int per_word = std::max(4 / ByteWidth(part), 1);
    return {part, per_word > 1 ? Type::kI32 : part, per_word, static_cast<int>(wide.parts.size()) / per_word};
  }

  void LoadWide(const WideAccess& wide) {
    const auto [part, word, per_word, words] = PackingOf(wide);
    const Id all = Move(*wide.parts[0], word, words, 0);
    for (int i = 0; i < words * per_word; ++i) {
      Id value = words == 1 ? all : Emit(spv::Op::OpCompositeExtract, TypeId(word), Pack(all, i / per_word));
      if (per_word > 1) {
        value = Emit(spv::Op::OpBitcast, Vector(part, per_word), {value});
        value = Emit(spv::Op::OpCompositeExtract, TypeId(part), Pack(value, i % per_word));
      }
      values_[wide.parts[i]->Result()] = value;
    }
  }

  void StoreWide(const WideAccess& wide) {
    const auto [part, word, per_word, words] = PackingOf(wide);
    Words all;
    Words packed;
    for (const Instruction* store : wide.parts) {
      (per_word > 1 ? packed : all).push_back(values_[store->operands[1]]);
      if (std::ssize(packed) < per_word) continue;
      const Id vector =
          Emit(spv::Op::OpCompositeConstruct, Vector(part, per_word), std::exchange(packed, {}));
      all.push_back(Emit(spv::Op::OpBitcast, TypeId(word), {vector}));
    }
    Move(*wide.parts[0], word, words,
         words == 1 ? all[0] : Emit(spv::Op::OpCompositeConstruct, Vector(word, words), all));
  }

  const ir::Definitions definitions_{kernel_};
  const std::size_t direct_ = DirectArguments(program_);
  const Constants constants_ = PlaceConstants(kernel_);
  const std::unordered_map<const Instruction*, WideAccess> wide_ = FindWideAccesses(program_, definitions_);
  Id push_constants_ = 0;
  std::map<std::int64_t, Id> arrays_;  ///< By private or group object.
  std::set<std::int64_t> written_;     ///< Buffer objects.
  bool shares_buffers_ = false;        ///< Workers may pass data through buffers.
  std::map<std::pair<Id, bool>, Id> blocks_;
};

}  // namespace

std::string EmitShader(const Program& program) {
  return CheckedSpirv(Translator(program).Run(), program.kernel, spirv::Dialect::kShader);
}

}  // namespace pbricks::codegen::shader
