// Our IR has relaxed atomics and one sequentially consistent fence, from which every order can be made:
//
//   r = atomicrmw add p, v seq_cst     becomes     fence; r = atomic add p, v; fence
//
// What a device cannot honour is waiting, since the element that is waited for may be an idle lane of the
// same instruction, or not have started. A loop does not wait if it only retries a compare-exchange with
// the value that it found, or draws tickets from a counter. Any other loop that branches on what it reads
// from one fixed slot counts as waiting.
#include "frontend/atomics.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace pbricks::frontend {
using namespace llvm;
namespace {

using ir::Op;

std::optional<ir::Combiner> CombinerOf(AtomicRMWInst::BinOp operation) {
  switch (operation) {
    case AtomicRMWInst::Add:
    case AtomicRMWInst::Sub:
    case AtomicRMWInst::FAdd:
    case AtomicRMWInst::FSub: return ir::Combiner::kAdd;
    case AtomicRMWInst::Min: return ir::Combiner::kMin;
    case AtomicRMWInst::Max: return ir::Combiner::kMax;
    case AtomicRMWInst::UMin: return ir::Combiner::kUMin;
    case AtomicRMWInst::UMax: return ir::Combiner::kUMax;
    case AtomicRMWInst::And: return ir::Combiner::kAnd;
    case AtomicRMWInst::Or: return ir::Combiner::kOr;
    case AtomicRMWInst::Xor: return ir::Combiner::kXor;
    case AtomicRMWInst::Xchg: return ir::Combiner::kExchange;
    default: return std::nullopt;
  }
}

bool IsWord(const Type* type) {
  return !type->isVectorTy() &&
         (type->getPrimitiveSizeInBits() == 32 || type->getPrimitiveSizeInBits() == 64);
}

Value* HasSameBits(Builder& builder, Value* a, Value* b) {
  Type* bits = builder.getIntNTy(a->getType()->getPrimitiveSizeInBits());
  return builder.CreateICmpEQ(builder.CreateBitCast(a, bits), builder.CreateBitCast(b, bits));
}

/// For an operation that our IR lacks. The first guess is zero.
Value* Retry(AtomicRMWInst& atomic) {
  BasicBlock* before = atomic.getParent();
  BasicBlock* loop = before->splitBasicBlock(&atomic);
  BasicBlock* after = loop->splitBasicBlock(&atomic);
  Builder builder(loop->getTerminator());
  PHINode* guess = builder.CreatePHI(atomic.getType(), 2);
  Value* old = CreateCompareExchange(
      builder, atomic.getPointerOperand(), guess,
      buildAtomicRMWValue(atomic.getOperation(), builder, guess, atomic.getValOperand()));
  builder.CreateCondBr(HasSameBits(builder, old, guess), after, loop);
  loop->back().eraseFromParent();
  guess->addIncoming(Constant::getNullValue(atomic.getType()), before);
  guess->addIncoming(old, loop);
  return old;
}

void Lower(AtomicRMWInst& atomic) {
  if (!IsWord(atomic.getType())) return;
  const std::optional<ir::Combiner> combiner = CombinerOf(atomic.getOperation());
  if (!combiner) return Replace(atomic, Retry(atomic));
  Builder builder(&atomic);
  Value* value = atomic.getValOperand();
  if (atomic.getOperation() == AtomicRMWInst::Sub) value = builder.CreateNeg(value);
  if (atomic.getOperation() == AtomicRMWInst::FSub) value = builder.CreateFNeg(value);
  Replace(atomic, CreateOp(builder, Op::kAtomic, atomic.getType(), {atomic.getPointerOperand(), value},
                           nullptr, builder.getInt32(static_cast<int>(*combiner))));
}

void Lower(AtomicCmpXchgInst& atomic) {
  Value* expected = atomic.getCompareOperand();
  if (!IsWord(expected->getType())) return;
  Builder builder(&atomic);
  Value* old =
      CreateCompareExchange(builder, atomic.getPointerOperand(), expected, atomic.getNewValOperand());
  Value* pair = builder.CreateInsertValue(PoisonValue::get(atomic.getType()), old, 0);
  Replace(atomic, builder.CreateInsertValue(pair, builder.CreateICmpEQ(old, expected), 1));
}

void CreateFence(Instruction& before, const Instruction& source) {
  Builder builder(&before);
  builder.SetCurrentDebugLocation(source.getDebugLoc());
  CreateOp(builder, Op::kFence, builder.getVoidTy(), {});
}

/// Makes an atomic relaxed, and gives the order that it had.
AtomicOrdering Relax(Instruction& atomic) {
  const auto relax = [](auto& access) {
    const AtomicOrdering order = access.getOrdering();
    access.setOrdering(AtomicOrdering::Monotonic);
    return order;
  };
  if (auto* load = dyn_cast<LoadInst>(&atomic)) return relax(*load);
  if (auto* store = dyn_cast<StoreInst>(&atomic)) return relax(*store);
  if (auto* update = dyn_cast<AtomicRMWInst>(&atomic)) return relax(*update);
  return cast<AtomicCmpXchgInst>(atomic).getMergedOrdering();
}

/// The slot of an atomic that gives a value, or null.
Value* SlotRead(Value* value) {
  if (auto* load = dyn_cast<LoadInst>(value)) return load->isAtomic() ? load->getPointerOperand() : nullptr;
  const std::optional<Op> op = OpOf(value);
  return op == Op::kAtomic || op == Op::kCompareExchange ? cast<CallInst>(value)->getArgOperand(kOpFirst)
                                                         : nullptr;
}

bool Combines(const Instruction& atomic, ir::Combiner combiner) {
  return OpOf(&atomic) == Op::kAtomic && ConstantOf(atomic.getOperand(kOpB)) == static_cast<int>(combiner);
}

/// The instruction and all that is computed from it.
SetVector<Instruction*> Dependents(Instruction& source) {
  SetVector<Instruction*> found;
  found.insert(&source);
  for (std::size_t index = 0; index < found.size(); ++index) {
    for (User* user : found[index]->users()) found.insert(cast<Instruction>(user));
  }
  return found;
}

class Loops {
 public:
  explicit Loops(Function& function) : tree_(function), loops_(tree_) {}

  const Loop* Around(const Instruction& instruction) const {
    return loops_.getLoopFor(instruction.getParent());
  }

  /// Whether every trip tries a compare-exchange that expects what the slot was last seen to hold.
  bool Retries(const Loop* loop) const {
    if (loop == nullptr) return false;
    SmallVector<BasicBlock*> latches;
    loop->getLoopLatches(latches);
    return any_of(loop->blocks(), [&](BasicBlock* block) {
      const auto follows = [&](const BasicBlock* latch) { return tree_.dominates(block, latch); };
      return loops_.getLoopFor(block) == loop && all_of(latches, follows) &&
             any_of(*block, [&](Instruction& exchange) {
               SmallPtrSet<Value*, 8> seen;
               return OpOf(&exchange) == Op::kCompareExchange &&
                      WasSeen(exchange.getOperand(kOpFirst + 1), *loop, seen);
             });
    });
  }

  bool Waits(Instruction& atomic, const Loop& loop) const {
    SmallPtrSet<Value*, 16> seen;
    if (Retries(&loop) || Moves(SlotRead(&atomic), loop, seen) || DrawsTickets(atomic, loop)) return false;
    return any_of(Dependents(atomic), [&](const Instruction* user) {
      return user->isTerminator() &&
             (Around(*user) == &loop || (loop.contains(user) && loop.isLoopExiting(user->getParent())));
    });
  }

 private:
  static bool WasSeen(Value* value, const Loop& loop, SmallPtrSetImpl<Value*>& seen) {
    if (loop.isLoopInvariant(value)) return false;
    if (SlotRead(value) != nullptr || !seen.insert(value).second) return true;
    auto* instruction = cast<Instruction>(value);
    if (auto* phi = dyn_cast<PHINode>(value)) {
      return all_of(phi->incoming_values(), [&](const Use& use) {
        return !loop.contains(phi->getIncomingBlock(use)) || WasSeen(use.get(), loop, seen);
      });
    }
    return isa<BitCastInst, SelectInst, FreezeInst>(value) &&
           all_of(drop_begin(instruction->operands(), isa<SelectInst>(value) ? 1 : 0),
                  [&](Value* operand) { return WasSeen(operand, loop, seen); });
  }

  /// Whether the value depends on one that the loop carries from trip to trip.
  static bool Moves(Value* value, const Loop& loop, SmallPtrSetImpl<Value*>& seen) {
    if (loop.isLoopInvariant(value) || !seen.insert(value).second) return false;
    auto* instruction = cast<Instruction>(value);
    if (isa<PHINode>(instruction) && instruction->getParent() == loop.getHeader()) return true;
    return any_of(instruction->operands(), [&](Value* operand) { return Moves(operand, loop, seen); });
  }

  static bool DrawsTickets(Instruction& atomic, const Loop& loop) {
    if (!Combines(atomic, ir::Combiner::kAdd) || ConstantOf(atomic.getOperand(kOpFirst + 1)) == 0)
      return false;
    return all_of(loop.blocks(), [&](BasicBlock* block) {
      return none_of(*block, [&](Instruction& other) {
        return &other != &atomic && SlotRead(&other) == SlotRead(&atomic);
      });
    });
  }

  DominatorTree tree_;
  LoopInfo loops_;
};

bool IsFence(const Instruction& instruction) { return OpOf(&instruction) == Op::kFence; }

/// Whether what an atomic reads or leaves depends on the order, beyond making an exchange try again.
bool TellsOrder(Instruction& instruction, const Loops& loops) {
  if ((isa<StoreInst>(instruction) && instruction.isAtomic()) ||
      Combines(instruction, ir::Combiner::kExchange))
    return true;
  if (SlotRead(&instruction) == nullptr) return false;
  return any_of(Dependents(instruction), [&](Instruction* user) {
    if (OpOf(user) != Op::kCompareExchange && !user->isTerminator())
      return user != &instruction && user->mayHaveSideEffects();
    const Loop* loop = loops.Around(*user);
    return !loops.Retries(loop) || loop->getExitingBlock() == nullptr;
  });
}

}  // namespace

Value* CreateCompareExchange(Builder& builder, Value* slot, Value* expected, Value* value) {
  Type* type = value->getType();
  Type* bits = builder.getIntNTy(builder.GetInsertBlock()->getDataLayout().getTypeSizeInBits(type));
  Value* old = CreateOp(
      builder, Op::kCompareExchange, bits,
      {slot, builder.CreateBitOrPointerCast(expected, bits), builder.CreateBitOrPointerCast(value, bits)});
  return builder.CreateBitOrPointerCast(old, type);
}

void LowerAtomics(Function& function) {
  for (Instruction* atomic : All(function)) {
    if (auto* fence = dyn_cast<FenceInst>(atomic)) {
      if (fence->getSyncScopeID() != SyncScope::SingleThread) CreateFence(*fence, *fence);
      fence->eraseFromParent();
    } else if (atomic->isAtomic()) {
      const AtomicOrdering order = Relax(*atomic);
      if (isReleaseOrStronger(order)) CreateFence(*atomic, *atomic);
      if (isAcquireOrStronger(order)) CreateFence(*atomic->getNextNode(), *atomic);
      if (auto* update = dyn_cast<AtomicRMWInst>(atomic)) {
        Lower(*update);
      } else if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(atomic)) {
        Lower(*exchange);
      }
    }
  }
}

std::optional<Obstacle> FindWait(const Unit& unit, PointsTo& points_to) {
  std::vector<Instruction*> atomics = All(*unit.entry);
  std::erase_if(atomics, [](Instruction* instruction) { return SlotRead(instruction) == nullptr; });
  if (atomics.empty()) return std::nullopt;
  const bool is_ordered = any_of(instructions(*unit.entry), IsFence);
  const auto is_on_host = [&](const Value* object) { return unit.Is(object, ir::ObjectKind::kHost); };
  const Loops loops(*unit.entry);
  for (Instruction* atomic : atomics) {
    const bool polls_host =
        isa<LoadInst>(atomic) && any_of(points_to.Of(SlotRead(atomic)).objects, is_on_host);
    // With relaxed updates alone no data can be handed over, and their loops are left as they are written.
    if (!is_ordered && !isa<LoadInst>(atomic)) continue;
    for (const Loop* loop = loops.Around(*atomic); loop != nullptr; loop = loop->getParentLoop()) {
      if (!loops.Waits(*atomic, *loop)) continue;
      if (polls_host)
        return Obstacle{ir::Reach::kNative, "polls an atomic variable of the host",
                        "load it before the launch", atomic->getDebugLoc()};
      if (is_ordered) {
        return Obstacle{ir::Reach::kNative, "may wait for another element in a loop, as a lock does",
                        "use an atomic update, or a second kernel", atomic->getDebugLoc()};
      }
    }
  }
  return std::nullopt;
}

void DropIdleFences(Function& function) {
  if (none_of(instructions(function), IsFence)) return;
  const Loops loops(function);
  if (any_of(instructions(function),
             [&](Instruction& instruction) { return TellsOrder(instruction, loops); }))
    return;
  for (Instruction* instruction : All(function)) {
    if (IsFence(*instruction)) instruction->eraseFromParent();
  }
}

}  // namespace pbricks::frontend
