#include "codegen/shader/translate.hpp"

#include <spirv/unified1/GLSL.std.450.h>

#include <optional>
#include <utility>

#include "codegen/shader/disguises.hpp"
#include "codegen/shader/layout.hpp"
#include "codegen/shader/memory.hpp"
#include "codegen/spirv/checked.hpp"
#include "codegen/spirv/legalize.hpp"
#include "codegen/spirv/opcodes.hpp"
#include "codegen/spirv_features.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Type;
using spirv::Id;
using spirv::Pack;
using spirv::Words;
using spv::Capability;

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

class Translator final : MemoryWriter {
 public:
  explicit Translator(const Program& program) : MemoryWriter(program) {}

  Words Run() {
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

  Id WriteOwn(const Instruction& instruction, Words operands) override {
    const Op op = instruction.op;
    if (op == Op::kLoad || op == Op::kStore) return Access(instruction);
    if (op == Op::kBarrier || op == Op::kFence) return Synchronize(op);
    if (instruction.results.empty()) NotLowered(instruction);
    const Type result = kernel_.TypeOf(instruction.Result());
    const Id type = TypeId(result);
    switch (op) {
      case Op::kAtomic:
      case Op::kCompareExchange: return Update(instruction, operands);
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
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (NeedsDisguise(program_, definitions_, instruction, i))
        operands[i] = Disguise(operands[i], kernel_.TypeOf(instruction.operands[i]));
    }
    const Id value = core ? Emit(*core, TypeId(result), std::move(operands))
                          : Glsl(*function, TypeId(result), std::move(operands));
    // What may be fused has been, and the math functions rely on the order of their steps. Mesa takes this to
    // forbid every inexact rewrite, such as dropping a conversion to another type and back.
    if ((instruction.op >= Op::kFAdd && instruction.op <= Op::kFLe) ||
        (instruction.op >= Op::kFloatToSigned && instruction.op <= Op::kFloatToFloat))
      module_.Decorate(value, spv::Decoration::NoContraction);
    if (instruction.no_signed_wrap) module_.Decorate(value, spv::Decoration::NoSignedWrap);
    return value;
  }

  Id Glsl(GLSLstd450 function, Id type, Words operands) {
    operands.insert(operands.begin(), {module_.Library(), static_cast<std::uint32_t>(function)});
    return Emit(spv::Op::OpExtInst, type, std::move(operands));
  }

  Id Team(std::int64_t axis) {
    const Id team = Coordinate(spv::BuiltIn::WorkgroupId, Type::kI32, axis);
    if (axis != 0) return team;
    const Id type = TypeId(Type::kI32);
    return Emit(spv::Op::OpIAdd, type, {team, Emit(spv::Op::OpUConvert, type, {Pushed(kFirstTeamWord)})});
  }
};

}  // namespace

std::string EmitShader(const Program& program) {
  return CheckedSpirv(Translator(program).Run(), program.kernel, spirv::Dialect::kShader);
}

}  // namespace pbricks::codegen::shader
