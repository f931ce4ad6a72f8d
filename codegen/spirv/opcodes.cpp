#include "codegen/spirv/opcodes.hpp"

#include <spirv/unified1/OpenCL.std.h>

namespace pbricks::codegen::spirv {

using ir::Op;

std::optional<spv::Op> CoreOpcode(Op op, ir::Type type) {
  const bool is_bool = type == ir::Type::kBool;
  switch (op) {
    case Op::kAnd: return is_bool ? spv::Op::OpLogicalAnd : spv::Op::OpBitwiseAnd;
    case Op::kOr: return is_bool ? spv::Op::OpLogicalOr : spv::Op::OpBitwiseOr;
    case Op::kXor: return is_bool ? spv::Op::OpLogicalNotEqual : spv::Op::OpBitwiseXor;
    case Op::kAdd: return spv::Op::OpIAdd;
    case Op::kSub: return spv::Op::OpISub;
    case Op::kMul: return spv::Op::OpIMul;
    case Op::kSDiv: return spv::Op::OpSDiv;
    case Op::kUDiv: return spv::Op::OpUDiv;
    case Op::kSRem: return spv::Op::OpSRem;
    case Op::kURem: return spv::Op::OpUMod;
    case Op::kShl: return spv::Op::OpShiftLeftLogical;
    case Op::kLShr: return spv::Op::OpShiftRightLogical;
    case Op::kAShr: return spv::Op::OpShiftRightArithmetic;
    case Op::kPopCount: return spv::Op::OpBitCount;
    case Op::kEq: return spv::Op::OpIEqual;
    case Op::kNe: return spv::Op::OpINotEqual;
    case Op::kSLt: return spv::Op::OpSLessThan;
    case Op::kSLe: return spv::Op::OpSLessThanEqual;
    case Op::kULt: return spv::Op::OpULessThan;
    case Op::kULe: return spv::Op::OpULessThanEqual;
    case Op::kFAdd: return spv::Op::OpFAdd;
    case Op::kFSub: return spv::Op::OpFSub;
    case Op::kFMul: return spv::Op::OpFMul;
    case Op::kFDiv: return spv::Op::OpFDiv;
    case Op::kFNeg: return spv::Op::OpFNegate;
    case Op::kFEq: return spv::Op::OpFOrdEqual;
    case Op::kFNe: return spv::Op::OpFUnordNotEqual;
    case Op::kFLt: return spv::Op::OpFOrdLessThan;
    case Op::kFLe: return spv::Op::OpFOrdLessThanEqual;
    case Op::kSelect: return spv::Op::OpSelect;
    case Op::kTrunc: return spv::Op::OpUConvert;
    case Op::kZExt: return spv::Op::OpUConvert;
    case Op::kSExt: return spv::Op::OpSConvert;
    case Op::kFloatToSigned: return spv::Op::OpConvertFToS;
    case Op::kFloatToUnsigned: return spv::Op::OpConvertFToU;
    case Op::kSignedToFloat: return spv::Op::OpConvertSToF;
    case Op::kUnsignedToFloat: return spv::Op::OpConvertUToF;
    case Op::kFloatToFloat: return spv::Op::OpFConvert;
    case Op::kBitcast: return spv::Op::OpBitcast;
    default: return std::nullopt;
  }
}

std::optional<std::uint32_t> LibraryOpcode(const ir::Instruction& instruction) {
  static constexpr std::array kFunctions = {
#define PBRICKS_MATH(name, text, operands) OpenCLLIB::name,
#include "ir/math.def"
#undef PBRICKS_MATH
  };
  switch (instruction.op) {
    case Op::kMath1:
    case Op::kMath2: return kFunctions[instruction.a];
    case Op::kUMulHigh: return OpenCLLIB::UMul_hi;
    case Op::kSMin: return OpenCLLIB::SMin;
    case Op::kSMax: return OpenCLLIB::SMax;
    case Op::kUMin: return OpenCLLIB::UMin;
    case Op::kUMax: return OpenCLLIB::UMax;
    case Op::kLeadingZeros: return OpenCLLIB::Clz;
    case Op::kTrailingZeros: return OpenCLLIB::Ctz;
    case Op::kFMin: return OpenCLLIB::Fmin;
    case Op::kFMax: return OpenCLLIB::Fmax;
    case Op::kCopySign: return OpenCLLIB::Copysign;
    case Op::kFma: return OpenCLLIB::Fma;
    case Op::kFAbs: return OpenCLLIB::Fabs;
    case Op::kSqrt: return OpenCLLIB::Sqrt;
    case Op::kInverseRoot: return OpenCLLIB::Rsqrt;
    case Op::kFloor: return OpenCLLIB::Floor;
    case Op::kCeil: return OpenCLLIB::Ceil;
    case Op::kRoundToZero: return OpenCLLIB::Trunc;
    case Op::kRoundAway: return OpenCLLIB::Round;
    case Op::kRoundEven: return OpenCLLIB::Rint;
    default: return std::nullopt;
  }
}

spv::Op AtomicOpcode(ir::Combiner combiner, ir::Type type) {
  switch (combiner) {
    case ir::Combiner::kAdd: return IsFloat(type) ? spv::Op::OpAtomicFAddEXT : spv::Op::OpAtomicIAdd;
    case ir::Combiner::kMin: return spv::Op::OpAtomicSMin;
    case ir::Combiner::kMax: return spv::Op::OpAtomicSMax;
    case ir::Combiner::kUMin: return spv::Op::OpAtomicUMin;
    case ir::Combiner::kUMax: return spv::Op::OpAtomicUMax;
    case ir::Combiner::kAnd: return spv::Op::OpAtomicAnd;
    case ir::Combiner::kOr: return spv::Op::OpAtomicOr;
    case ir::Combiner::kXor: return spv::Op::OpAtomicXor;
    default: return spv::Op::OpAtomicExchange;
  }
}

}  // namespace pbricks::codegen::spirv
