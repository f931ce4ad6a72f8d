// Programs turn addresses into numbers and back, so integer arithmetic keeps the origins of its operands.
// There are three exceptions. The distance between two addresses in one object, and the bits below
// the object's alignment, are the same as on the host and so have no origin. A number from the host that
// is added to one of our addresses is an offset. And what depends on how we make up addresses (the
// distance between two objects, or arithmetic that disturbs the tag in the top 16 bits) is lost.
#include "frontend/origins.hpp"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>
#include <numeric>

#include "ir/kernel.hpp"

namespace pbricks::frontend {
using namespace llvm;
using namespace PatternMatch;
namespace {

constexpr unsigned kFromHost = Origin::kForeign | Origin::kPiece;

Place Reduced(std::int64_t offset, std::int64_t stride) {
  constexpr std::int64_t kFar = std::int64_t{1} << 40;
  if (offset < -kFar || offset > kFar || stride > kFar) return Place::Anywhere();
  return {stride == 0 ? offset : (offset % stride + stride) % stride, stride};
}

Origin Only(const Origin& origin, unsigned flags) {
  return {.flags = static_cast<std::uint8_t>(origin.flags & flags)};
}

/// What aligning a pointer adds or takes away.
bool IsRemainder(const Value* value) {
  const APInt* constant = nullptr;
  return match(value,
               m_CombineOr(m_And(m_Value(), m_APInt(constant)), m_URem(m_Value(), m_APInt(constant)))) &&
         constant->getActiveBits() <= 32;
}

bool DisturbsTag(const Instruction& instruction) {
  const APInt* constant = nullptr;
  if (!instruction.getType()->isIntegerTy(64)) return false;
  if (match(&instruction, m_And(m_Value(), m_APInt(constant))))
    return (*constant)[ir::kPointerTagShift - 1] && constant->countl_one() < 64 - ir::kPointerTagShift;
  return match(&instruction, m_Shl(m_Value(), m_APInt(constant))) && constant->ult(32) &&
         !isa<ZExtInst>(instruction.getOperand(0));
}

/// Whether the result says more of an address than where it lies in its page, or how it is ordered.
bool Scrambles(const Instruction& instruction) {
  constexpr unsigned kPage = 4096;
  constexpr unsigned kLogOfWidestElement = 4;
  const APInt* constant = nullptr;
  if (match(&instruction, m_Shr(m_Value(), m_APInt(constant)))) return constant->ugt(kLogOfWidestElement);
  if (match(&instruction, m_And(m_Value(), m_APInt(constant))))
    return constant->uge(kPage) && (~*constant).uge(kPage);
  return instruction.isIntDivRem() || instruction.getOpcode() == Instruction::Mul ||
         match(&instruction, m_Shr(m_Value(), m_Value()));
}

/// `a` and `b` in one value. Beside one of our addresses, a word from the host is an offset.
Origin Combine(Origin a, Origin b) {
  const auto is_ours = [](const Origin& origin) { return !origin.objects.empty() && !origin.Has(kFromHost); };
  if (is_ours(a)) b.flags &= ~kFromHost;
  if (is_ours(b)) a.flags &= ~kFromHost;
  a.Join(b);
  return a;
}

Origin Distance(const Origin& a, const Origin& b) {
  if (!a.SharesObject(b) && !a.Has(b.flags & Origin::kHeap)) return {.flags = Origin::kLost};
  return {.flags = static_cast<std::uint8_t>((a.flags | b.flags) & Origin::kLost)};
}

Origin Subtract(const Value* right, const Origin& a, const Origin& b) {
  const bool is_pointer = isa<PtrToIntOperator>(right);
  if (IsRemainder(right) || (b.objects.empty() && !is_pointer)) return Combine(a, b);
  if (!a.objects.empty()) return b.IsEmpty() ? a : Distance(a, b);
  if (b.objects.empty()) return Only(Combine(a, b), Origin::kLost);
  Origin result = Combine(a, b);
  result.flags ^= Origin::kNegated;
  return result;
}

Origin Add(const Origin& a, const Origin& b) {
  const bool cancels = a.Has(Origin::kNegated) != b.Has(Origin::kNegated);
  return cancels && !a.objects.empty() && !b.objects.empty() ? Distance(a, b) : Combine(a, b);
}

unsigned OpcodeOf(const Instruction& instruction) {
  const auto* checked = dyn_cast<BinaryOpIntrinsic>(&instruction);
  return checked != nullptr ? static_cast<unsigned>(checked->getBinaryOp()) : instruction.getOpcode();
}

Origin Arithmetic(const Instruction& instruction, ArrayRef<Origin> operands,
                  function_ref<std::uint64_t(const Origin&)> alignment) {
  const unsigned opcode = OpcodeOf(instruction);
  if (opcode == Instruction::Sub) return Subtract(instruction.getOperand(1), operands[0], operands[1]);
  if (opcode == Instruction::Add) return Add(operands[0], operands[1]);
  Origin result;
  for (const Origin& operand : operands) result = Combine(std::move(result), operand);
  const APInt* constant = nullptr;
  if (!result.objects.empty()) {
    if (match(&instruction, m_And(m_Value(), m_APInt(constant))) && constant->ult(alignment(result)))
      return Only(result, Origin::kLost);
    // A kernel that allocates runs on the host, where addresses have no tag.
    if (DisturbsTag(instruction) && !result.Has(Origin::kHeap)) result.flags |= Origin::kLost;
    if (Scrambles(instruction)) result.flags |= Origin::kScrambled;
    if (opcode == Instruction::And) result.flags &= ~Origin::kNegated;
    if (match(&instruction, m_Not(m_Value()))) result.flags ^= Origin::kNegated;
  }
  if (opcode == Instruction::Mul || instruction.isIntDivRem()) result.flags &= ~kFromHost;
  const bool fills_upper_half = opcode == Instruction::Shl &&
                                !(match(instruction.getOperand(1), m_APInt(constant)) && constant->ult(32));
  if (fills_upper_half && result.Has(Origin::kPiece)) result.flags |= Origin::kForeign;
  return result;
}

}  // namespace

Place Place::operator+(const Place& other) const {
  const Place a = Reduced(offset, stride);
  const Place b = Reduced(other.offset, other.stride);
  return Reduced(a.offset + b.offset, std::gcd(a.stride, b.stride));
}

bool Overlap(const Place& a, std::int64_t a_bytes, const Place& b, std::int64_t b_bytes) {
  const auto [ahead, stride] = b + -a;
  return stride == 0 ? ahead < a_bytes && -ahead < b_bytes : ahead < a_bytes || stride - ahead < b_bytes;
}

bool Origin::Join(const Origin& other) {
  bool grew = (other.flags & ~flags) != 0;
  flags |= other.flags;
  for (const Address& address : other.objects) {
    auto* own = std::ranges::lower_bound(objects, address.object, {}, &Address::object);
    if (own == objects.end() || own->object != address.object) {
      objects.insert(own, address);
      grew = true;
      continue;
    }
    const Place gap = address.place + -own->place;
    const Place joined = Reduced(own->place.offset, std::gcd(gap.offset, gap.stride));
    grew |= std::exchange(own->place, joined) != joined;
  }
  return grew;
}

bool Origin::SharesObject(const Origin& other) const {
  return any_of(objects, [&](const Address& address) {
    return std::ranges::binary_search(other.objects, address.object, {}, &Address::object);
  });
}

void Origin::Move(const Place& distance) {
  for (Address& address : objects) address.place = address.place + distance;
}

Origin Origin::In(std::int64_t bytes) const {
  Origin result = *this;
  if (bytes < 8 && Has(kForeign)) result.flags = (flags & ~kForeign) | kPiece;
  return result;
}

Origin Transfer(const Instruction& instruction, ArrayRef<Origin> operands,
                function_ref<std::uint64_t(const Origin&)> alignment) {
  Origin result;
  if (isa<SIToFPInst, UIToFPInst>(instruction)) {
    return operands[0].objects.empty() ? Only(operands[0], Origin::kLost) : Origin{.flags = Origin::kLost};
  } else if (isa<CastInst>(instruction) &&
             !isa<FPExtInst, FPTruncInst, FPToSIInst, FPToUIInst>(instruction)) {
    result = operands[0];
  } else if (instruction.getOperand(0)->getType()->isFPOrFPVectorTy()) {
    // A float may share a union with a pointer, but no program computes with the pointer's bits as a float.
    for (const Origin& operand : operands) result.Join(Only(operand, Origin::kLost));
  } else {
    result = Arithmetic(instruction, operands, alignment);
    result.Move(Place::Anywhere());
  }
  return result.In(instruction.getDataLayout().getTypeStoreSize(instruction.getType()).getKnownMinValue());
}

}  // namespace pbricks::frontend
