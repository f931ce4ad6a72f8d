// Access paths with strides. Going back from a pointer, constant steps add up to an offset, and every other
// step leaves only what it is a multiple of. At a load the search starts afresh from the load's address,
// and each spot found there holds a pointer to a referent of its own:
//
//   rows[r].values[k]   closure --0--> rows --0--> elements --56 + 80 r--> values, at 0 + 8 k
//
// A pointer that walks in a loop comes back to its phi with ever new offsets, whose differences become the
// stride. A chain of loads that comes back to itself, as in a linked list, has no path and ends the trail.
#include "frontend/trails.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/Operator.h>

#include <numeric>

#include "frontend/builtins.hpp"
#include "frontend/containers.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// A value that is reached at more offsets than this is taken to move.
constexpr std::size_t kMostOffsets = 4;
constexpr std::size_t kMostChoices = 16;
constexpr int kDeepestPath = 12;
/// Beyond this, sums of offsets could overflow.
constexpr std::int64_t kFarthest = std::int64_t{1} << 40;

/// An integer that is `constant` plus some multiple of `stride`.
struct Congruence {
  std::int64_t constant = 0;
  std::int64_t stride = 0;

  Congruence operator+(const Congruence& other) const {
    return Bounded(constant + other.constant, std::gcd(stride, other.stride));
  }
  Congruence Times(std::int64_t factor) const {
    Congruence product;
    const bool overflows = MulOverflow(constant, factor, product.constant) != 0 ||
                           MulOverflow(stride, factor, product.stride) != 0;
    return overflows ? Congruence{0, 1} : Bounded(product.constant, product.stride);
  }
  static Congruence Bounded(std::int64_t constant, std::int64_t stride) {
    const auto is_near = [](std::int64_t value) { return -kFarthest < value && value < kFarthest; };
    return is_near(constant) && is_near(stride) ? Congruence{constant, std::abs(stride)} : Congruence{0, 1};
  }
  bool operator==(const Congruence&) const = default;
};

Congruence CongruenceOf(Value* index, int depth = 4) {
  if (const auto constant = ConstantOf(index)) return Congruence::Bounded(*constant, 0);
  auto* user = dyn_cast<Instruction>(index);
  if (user == nullptr || depth == 0) return {0, 1};
  const auto operand = [&](unsigned number) { return CongruenceOf(user->getOperand(number), depth - 1); };
  const auto factor = user->getNumOperands() > 1 ? ConstantOf(user->getOperand(1)) : std::nullopt;
  if (factor && BuiltinOf(user) == Builtin::kSlot) return operand(0).Times(*factor);
  // Narrower arithmetic may wrap.
  if (!user->getType()->isIntegerTy(64)) return {0, 1};
  switch (user->getOpcode()) {
    case Instruction::Add: return operand(0) + operand(1);
    case Instruction::Mul: return factor ? operand(0).Times(*factor) : Congruence{0, 1};
    case Instruction::Shl:
      return factor && *factor >= 0 && *factor < 32 ? operand(0).Times(std::int64_t{1} << *factor)
                                                    : Congruence{0, 1};
    default: return {0, 1};
  }
}

Congruence StepOf(const GEPOperator& address, const DataLayout& layout) {
  SmallMapVector<Value*, APInt, 4> terms;
  APInt constant(64, 0);
  if (address.getType()->isVectorTy() || !address.collectOffset(layout, 64, terms, constant)) return {0, 1};
  Congruence step = Congruence::Bounded(constant.getSExtValue(), 0);
  for (const auto& [index, scale] : terms) step = step + CongruenceOf(index).Times(scale.getSExtValue());
  return step;
}

}  // namespace

LoadInst* Tracer::LoadOf(Value* pointer) {
  // A struct that is copied as bytes moves its pointers as integers.
  if (auto* cast = dyn_cast<IntToPtrInst>(pointer); cast != nullptr && cast->getSrcTy()->isIntegerTy(64))
    pointer = cast->getOperand(0);
  return dyn_cast<LoadInst>(pointer);
}

SmallVector<Value*, 2> Tracer::SourcesOf(Value* pointer) {
  auto* user = dyn_cast<User>(pointer);
  if (isa<GEPOperator, FreezeInst>(pointer) || BuiltinOf(pointer) == Builtin::kStream)
    return {user->getOperand(0)};
  if (isa<SelectInst>(pointer)) return {user->getOperand(1), user->getOperand(2)};
  return isa<PHINode>(pointer) ? SmallVector<Value*, 2>(user->operands()) : SmallVector<Value*, 2>();
}

std::int64_t Tracer::ConstantStepOf(Value* step) const {
  return StepOf(*cast<GEPOperator>(step), unit_.Layout()).constant;
}

Referent* Tracer::Behind(const Spot& spot, bool* is_end) const {
  const Spot before{spot.referent, spot.offset - kExtentOffset, spot.stride};
  const bool ends_vector = referents_.ContainerAt(before).kind == ir::CaptureKind::kVector;
  if (is_end != nullptr) *is_end = ends_vector;
  return referents_.Behind(ends_vector ? before : spot);
}

SmallVector<Lead, 2> Tracer::Start(Value* pointer) {
  if (unit_.Is(pointer, ir::ObjectKind::kHost)) return {{{referents_.Of(*unit_.Find(pointer))}, true}};
  LoadInst* load = LoadOf(pointer);
  if (load == nullptr || load->isAtomic() || unstable_.contains(load) || !following_.insert(load).second)
    return {};
  const Trail holders = Of(load->getPointerOperand());
  following_.erase(load);
  // Among several, which pointer was loaded must follow from the branches taken.
  const bool are_choices = all_of(holders.leads, [](const Lead& holder) { return holder.stride == 0; });
  if (!holders.others.empty() || holders.leads.size() > (are_choices ? kMostChoices : 1)) return {};
  SmallVector<Lead, 2> leads;
  for (const Lead& holder : holders.leads) {
    bool is_end = false;
    Referent* referent = Behind(holder, &is_end);
    const bool is_repeated = any_of(leads, [&](const Lead& lead) { return lead.referent == referent; });
    if (is_repeated || referent->Depth() > kDeepestPath) return {};
    const std::int64_t size = referents_.ContainerAt(referent->pointer).element_size;
    leads.push_back({{referent, 0, is_end ? std::max<std::int64_t>(size, 1) : 0}});
  }
  return leads;
}

const Trail& Tracer::Of(Value* pointer) {
  if (const auto found = known_.find(pointer); found != known_.end()) return found->second;
  Trail trail;
  std::int64_t walk = 0;
  DenseMap<Value*, SmallVector<Congruence, 1>> visits;
  SmallVector<std::pair<Value*, Congruence>> pending{{pointer, {}}};
  while (!pending.empty()) {
    auto [value, moved] = pending.pop_back_val();
    SmallVector<Congruence, 1>& seen = visits[value];
    if (is_contained(seen, moved) || isa<UndefValue>(value)) continue;
    if (seen.size() == kMostOffsets) {
      walk = std::gcd(walk, std::gcd(moved.stride, moved.constant - seen.front().constant));
      continue;
    }
    seen.push_back(moved);
    if (const auto* address = dyn_cast<GEPOperator>(value)) moved = moved + StepOf(*address, unit_.Layout());
    const SmallVector<Value*, 2> sources = SourcesOf(value);
    for (Value* source : sources) pending.emplace_back(source, moved);
    if (!sources.empty()) continue;
    const SmallVector<Lead, 2> starts = Start(value);
    if (starts.empty() && !is_contained(trail.others, value)) trail.others.push_back(value);
    for (const Lead& start : starts)
      trail.leads.push_back(
          {{start.referent, moved.constant, std::gcd(start.stride, moved.stride)}, start.is_named});
  }
  // The spots of one referent become one, unless each is a constant.
  SmallVector<Lead, 2> leads;
  for (Lead lead : trail.leads) {
    lead.stride = std::gcd(lead.stride, walk);
    auto* same = find_if(leads, [&](const Lead& other) {
      return other.referent == lead.referent &&
             (other.offset == lead.offset || other.stride != 0 || lead.stride != 0);
    });
    if (same == leads.end()) {
      leads.push_back(lead);
    } else {
      same->stride = std::gcd(std::gcd(same->stride, lead.stride), same->offset - lead.offset);
      same->is_named = same->is_named && lead.is_named;
    }
  }
  trail.leads = std::move(leads);
  return known_[pointer] = std::move(trail);
}

}  // namespace pbricks::frontend
