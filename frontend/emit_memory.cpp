#include <llvm/ADT/MapVector.h>

#include "frontend/bounds.hpp"
#include "frontend/builtins.hpp"
#include "frontend/emission.hpp"
#include "frontend/reach.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

using ir::ObjectKind;
using ir::Op;
using ir::Reg;

/// An address as its base, a sum of scaled indices and a constant.
struct Terms {
  SmallMapVector<Value*, APInt, 4> scaled;
  APInt constant{64, 0};

  Terms(const GEPOperator& address, const DataLayout& layout) {
    address.collectOffset(layout, 64, scaled, constant);
  }
};

bool HasNoSize(const Unit& unit, const Value* object) {
  return unit.Is(object, ObjectKind::kHost) && unit.Find(object)->object.size == 0;
}

/// A host object's own size grows with the accesses, up to this.
std::int64_t SizeOf(Emission& out, Value* object) {
  const Storage* storage = out.unit.Find(object);
  return storage != nullptr ? storage->object.size : out.kernel.objects[out.ObjectOf(object)].size;
}

/// Decides whether an access stays inside an object by construction: at a constant offset that
/// fits, or inside an element whose index has been checked.
class Containment {
 public:
  Containment(Emission& out, Value* object, std::int64_t width)
      : out_(out), object_(object), width_(width), size_(SizeOf(out, object)) {}

  /// The end of the furthest access at a constant offset.
  std::int64_t End() const { return end_; }

  /// `slot`, if any, is a variable offset that has been added to the pointer.
  bool Holds(Value* pointer, std::int64_t offset = 0, Value* slot = nullptr) {
    if (isa<UndefValue>(pointer)) return true;
    if (isa<AllocaInst, GlobalValue>(pointer)) {
      if (pointer != object_) return true;
      return slot != nullptr ? HoldsInSlot(slot, offset) : HoldsAt(offset);
    }
    if (const auto* address = dyn_cast<GEPOperator>(pointer)) {
      const Terms terms(*address, out_.unit.Layout());
      if (!terms.scaled.empty()) {
        if (slot != nullptr || terms.scaled.size() > 1 || !terms.scaled.front().second.isOne())
          return !MayAddress(pointer);
        slot = terms.scaled.front().first;
      }
      return Holds(address->getOperand(0), offset + terms.constant.getSExtValue(), slot);
    }
    return ForChoices(pointer, offset, slot, [&](Value* choice) { return Holds(choice, offset, slot); });
  }

 private:
  bool MayAddress(Value* pointer) const { return is_contained(out_.points_to.Of(pointer).objects, object_); }

  bool HoldsAt(std::int64_t offset) {
    // A reference may be to a base or an element, in the middle of an object.
    if (offset < 0 && out_.unit.Is(object_, ObjectKind::kHost) &&
        !out_.unit.Find(object_)->object.path.empty())
      out_.Refuse("reads memory before the object that a reference names", "capture the whole object");
    end_ = std::max(end_, offset + width_);
    // Without a size, a host object is what the kernel reads of it.
    if (HasNoSize(out_.unit, object_)) return offset >= 0;
    return offset >= 0 && offset + width_ <= size_;
  }

  bool HoldsInSlot(Value* slot, std::int64_t offset) {
    if (BuiltinOf(slot) == Builtin::kSlot) {
      return offset >= 0 && offset + width_ <= ConstantOf(cast<CallInst>(slot)->getArgOperand(1)).value_or(0);
    }
    if (const auto constant = ConstantOf(slot)) return HoldsAt(offset + *constant);
    return ForChoices(slot, offset, nullptr, [&](Value* choice) { return HoldsInSlot(choice, offset); });
  }

  bool ForChoices(Value* value, std::int64_t offset, Value* slot, function_ref<bool(Value*)> holds) {
    if (!isa<PHINode, SelectInst>(value)) return false;
    // A cycle that moves the pointer has no bound.
    const auto [entry, is_new] = seen_.try_emplace(value, offset, slot);
    if (!is_new) return entry->second == std::pair(offset, slot);
    return all_of(drop_begin(cast<User>(value)->operands(), isa<SelectInst>(value) ? 1 : 0), holds);
  }

  Emission& out_;
  Value* object_;
  std::int64_t width_;
  std::int64_t size_;
  std::int64_t end_ = 0;
  DenseMap<Value*, std::pair<std::int64_t, Value*>> seen_;
};

/// The size of a local array of variable length, or nothing for any other object.
Reg VariableSize(Emission& out, Value* object) {
  auto* local = dyn_cast<AllocaInst>(object);
  if (local == nullptr || isa<Constant>(local->getArraySize())) return ir::kNoReg;
  // No device could hold more, and the product cannot overflow.
  constexpr std::int64_t kLongest = std::int64_t{1} << 31;
  const Reg length = out.builder.Resize(out.Get(local->getArraySize()), ir::Type::kI64, false);
  return out.builder.With(Op::kMul, out.builder.With(Op::kUMin, length, kLongest),
                          out.unit.Layout().getTypeAllocSize(local->getAllocatedType()));
}

/// The last offset at which an access of `width` bytes fits.
Reg LastOffset(Emission& out, const ir::Object& object, std::int64_t width) {
  ir::Builder& builder = out.builder;
  const bool is_stack = object.kind == ObjectKind::kStack;
  if (!is_stack && object.size != 0) return builder.I64(object.size - width);
  const Reg count = is_stack ? builder.Emit(Op::kStackLimit, ir::Type::kI64)
                             : builder.Extent(object.parameter, ir::Measure::kSize);
  const std::int64_t size = is_stack ? object.size : out.kernel.parameters[object.parameter].element_size;
  const Reg bytes = out.Arithmetic(Op::kMul, count, builder.I64(size), true);
  return out.Arithmetic(Op::kSub, bytes, builder.I64(width), true);
}

ir::Site OffsetSite(const Value& value, const ir::Object& object) {
  ir::Site site{.kind = ir::SiteKind::kOffset};
  switch (object.kind) {
    case ObjectKind::kStream:
    case ObjectKind::kGroup:
      site.parameter = object.parameter;
      site.text = "its data";
      break;
    case ObjectKind::kStack: site.text = "the locals of a recursive function"; break;
    default: site.text = DescribeArray(value, object.size);
  }
  return site;
}

void CheckAccess(Emission& out, Value* pointer, Value* value, Reg offset, std::int64_t width) {
  if (const Storage* storage = out.unit.Find(value); storage != nullptr && !storage->is_checked) return;
  Containment containment(out, value, width);
  const bool is_inside = containment.Holds(pointer);
  ir::Object& object = out.kernel.objects[out.ObjectOf(value)];
  // The runtime copies `size` bytes of a host object, so it covers no more than the kernel can read.
  if (object.kind == ObjectKind::kHost)
    object.size = std::max(object.size, is_inside ? containment.End() : SizeOf(out, value));
  if (is_inside || IsChecked(*out.current)) return;
  if (HasNoSize(out.unit, value)) {
    out.Refuse("indexes captured memory whose size it does not know", "pass the data as a GatherStream");
  }
  ir::Builder& builder = out.builder;
  const Reg bytes = VariableSize(out, value);
  const Reg last =
      bytes != ir::kNoReg ? builder.With(Op::kSub, bytes, width) : LastOffset(out, object, width);
  Reg holds = builder.Binary(Op::kULe, offset, last);
  // An access wider than an element may be wider than the whole object.
  const std::int64_t least =
      object.size != 0 ? object.size : out.kernel.parameters[object.parameter].element_size;
  if (width > least || bytes != ir::kNoReg)
    holds = builder.And(holds, builder.Binary(Op::kSLe, builder.I64(0), last));
  builder.Do(Op::kCheck, {holds, offset}, out.SiteOf(OffsetSite(*value, object)));
}

/// One load, store or atomic.
struct Access {
  Value* pointer;
  ir::Type type;
  bool writes;
  bool has_result;
  function_ref<Reg(int object, Reg offset)> emit;
};

Reg Dispatch(Emission& out, const Access& access, ArrayRef<Value*> objects) {
  ir::Builder& builder = out.builder;
  if (objects.size() == 1) {
    const Reg offset = out.GetIn(access.pointer, objects[0]);
    CheckAccess(out, access.pointer, objects[0], offset, ir::ByteWidth(access.type));
    return access.emit(out.ObjectOf(objects[0]), offset);
  }
  // Tags rise with the objects' numbers, and a stray pointer belongs to the nearest.
  const std::size_t half = objects.size() / 2;
  const std::int64_t boundary = (std::int64_t{2} * out.ObjectOf(objects[half]) + 1)
                                << (ir::kPointerTagShift - 1);
  const auto arm = [&](ArrayRef<Value*> part) {
    return [&, part](ir::Label label) {
      const Reg result = Dispatch(out, access, part);
      builder.Break(label, access.has_result ? ir::Regs{result} : ir::Regs{});
    };
  };
  const Reg is_low = builder.With(Op::kSLt, out.GetIn(access.pointer, nullptr), boundary);
  const ir::Regs results = builder.If(is_low, std::vector(access.has_result ? 1 : 0, access.type),
                                      arm(objects.take_front(half)), arm(objects.drop_front(half)));
  return access.has_result ? results[0] : ir::kNoReg;
}

Reg EmitAccess(Emission& out, const Access& access) {
  const Targets targets = out.points_to.Of(access.pointer);
  if (targets.foreign || targets.lost) {
    throw Obstacle{access.writes ? ir::Reach::kSequential : ir::Reach::kNative,
                   "uses a pointer that may come from the host", "pass the data as a stream",
                   out.current->getDebugLoc()};
  }
  std::vector<Value*> objects;
  for (Value* object : targets.objects) {
    if (isa<Function>(object) || (access.writes && IsReadOnly(out.unit, object))) continue;
    out.ObjectOf(object);
    objects.push_back(object);
  }
  llvm::sort(objects, [&](Value* a, Value* b) { return out.ObjectOf(a) < out.ObjectOf(b); });
  if (!objects.empty()) return Dispatch(out, access, objects);
  out.builder.Do(Op::kCheck, {out.builder.Bool(false), out.builder.I64(0)},
                 out.SiteOf({.text = "a null pointer"}));
  return out.builder.Const(access.type, 0);
}

void EmitLoadOrStore(Emission& out, Instruction& instruction) {
  const ir::Type type = out.TypeOf(getLoadStoreType(&instruction));
  const bool is_store = isa<StoreInst>(instruction);
  const Reg value = is_store ? out.GetIn(instruction.getOperand(0), nullptr) : ir::kNoReg;
  const auto emit = [&](int object, Reg offset) {
    ir::Object& described = out.kernel.objects[object];
    std::int64_t alignment =
        std::min<std::int64_t>(getLoadStoreAlignment(&instruction).value(), ir::ByteWidth(type));
    // The runtime aligns a stream for its element type, and we align the other objects.
    if (described.kind == ObjectKind::kStream) alignment = std::min(alignment, described.alignment);
    described.alignment = std::max(described.alignment, alignment);
    if (!is_store) return out.builder.Emit(Op::kLoad, type, {offset}, object, alignment);
    // So that `seq` does not take it for a race.
    if (instruction.isAtomic() && described.kind == ObjectKind::kStream && ir::ByteWidth(type) >= 4)
      return out.builder.Atomic(ir::Combiner::kExchange, object, offset, value);
    out.builder.Do(Op::kStore, {offset, value}, object, alignment);
    return ir::kNoReg;
  };
  const Reg result =
      EmitAccess(out, {getLoadStorePointerOperand(&instruction), type, is_store, !is_store, emit});
  if (!is_store) out.BindTagged(&instruction, result);
}

void EmitAtomic(Emission& out, CallInst& call, bool compares) {
  ir::Builder& builder = out.builder;
  const ir::Type type = out.TypeOf(call.getType());
  const auto combiner = static_cast<ir::Combiner>(ConstantOf(call.getArgOperand(kOpB)).value());
  const Reg first = out.Get(call.getArgOperand(kOpFirst + 1));
  const Reg second = compares ? out.Get(call.getArgOperand(kOpFirst + 2)) : ir::kNoReg;
  const auto emit = [&](int object, Reg offset) {
    const ObjectKind kind = out.kernel.objects[object].kind;
    if (kind == ObjectKind::kStream || kind == ObjectKind::kGroup) {
      return compares ? builder.Emit(Op::kCompareExchange, type, {offset, first, second}, object)
                      : builder.Atomic(combiner, object, offset, first);
    }
    // No other element sees this memory.
    const Reg old = builder.Load(type, object, offset);
    builder.Store(object, offset,
                  compares ? builder.Select(builder.Binary(Op::kEq, old, first), second, old)
                           : builder.Combine(combiner, old, first));
    return old;
  };
  out.Bind(&call, EmitAccess(out, {call.getArgOperand(kOpFirst), type, true, true, emit}));
}

void EmitAddress(Emission& out, GetElementPtrInst& address) {
  if (address.getType()->isVectorTy()) out.RefuseAsUnsupported();
  const Terms terms(cast<GEPOperator>(address), out.unit.Layout());
  const bool no_wrap = address.hasNoUnsignedSignedWrap();
  Value* base = address.getPointerOperand();
  Reg sum = base == out.HomeOf(&address) ? ir::kNoReg : out.GetLike(base, &address);
  const auto add = [&](Reg term) {
    sum = sum == ir::kNoReg ? term : out.Arithmetic(Op::kAdd, sum, term, no_wrap);
  };
  for (const auto& [index, scale] : terms.scaled) {
    const Reg wide = out.builder.Resize(out.Get(index), ir::Type::kI64, true);
    add(scale.isOne() ? wide
                      : out.Arithmetic(Op::kMul, wide, out.builder.I64(scale.getSExtValue()), no_wrap));
  }
  if (sum == ir::kNoReg || !terms.constant.isZero()) add(out.builder.I64(terms.constant.getSExtValue()));
  out.Bind(&address, sum);
}

}  // namespace

bool EmitMemory(Emission& out, Instruction& instruction) {
  const std::optional<Op> op = OpOf(&instruction);
  if (isa<AllocaInst>(instruction)) {
    const Reg bytes = VariableSize(out, &instruction);
    if (bytes != ir::kNoReg) out.builder.Do(Op::kReserve, {bytes}, out.ObjectOf(&instruction));
  } else if (isa<LoadInst, StoreInst>(instruction)) {
    EmitLoadOrStore(out, instruction);
  } else if (auto* address = dyn_cast<GetElementPtrInst>(&instruction)) {
    EmitAddress(out, *address);
  } else if (op == Op::kAtomic || op == Op::kCompareExchange) {
    EmitAtomic(out, cast<CallInst>(instruction), op == Op::kCompareExchange);
  } else {
    return false;
  }
  return true;
}

}  // namespace pbricks::frontend
