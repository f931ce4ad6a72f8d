// What a device cannot honour of C++'s atomics is waiting, since the element that is waited for may be an
// idle lane of the same instruction, or not have started. A loop does not wait if it counts its own trips,
// only retries a compare-exchange with the value that it found, or draws tickets from a counter. Any other
// loop that branches on what it reads from one fixed slot counts as waiting.
#include "frontend/atomic_loops.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>

#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

using ir::Op;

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
    return loop != nullptr && OnEveryTrip(*loop, [&](Instruction& exchange) {
             SmallPtrSet<Value*, 8> seen;
             return OpOf(&exchange) == Op::kCompareExchange &&
                    WasSeen(exchange.getOperand(kOpFirst + 1), *loop, seen);
           });
  }

  /// Whether every trip may leave on a test of a counter, whatever the atomics give.
  bool Counts(const Loop& loop) const {
    return OnEveryTrip(loop, [&](Instruction& instruction) {
      const auto* exit = dyn_cast<BranchInst>(&instruction);
      if (exit == nullptr || !exit->isConditional() || !loop.isLoopExiting(exit->getParent())) return false;
      const auto* test = dyn_cast<ICmpInst>(exit->getCondition());
      return test != nullptr && any_of(test->operands(), [&](Value* side) { return IsCounter(side, loop); });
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
  bool OnEveryTrip(const Loop& loop, function_ref<bool(Instruction&)> test) const {
    SmallVector<BasicBlock*> latches;
    loop.getLoopLatches(latches);
    return any_of(loop.blocks(), [&](BasicBlock* block) {
      const auto follows = [&](const BasicBlock* latch) { return tree_.dominates(block, latch); };
      return loops_.getLoopFor(block) == &loop && all_of(latches, follows) && any_of(*block, test);
    });
  }

  static bool IsCounter(Value* value, const Loop& loop) {
    if (auto* wide = dyn_cast<CastInst>(value)) value = wide->getOperand(0);
    PHINode* counter = dyn_cast<PHINode>(value);
    BinaryOperator* next = dyn_cast<BinaryOperator>(value);
    Value* first = nullptr;
    Value* step = nullptr;
    const bool recurs = counter != nullptr
                            ? matchSimpleRecurrence(counter, next, first, step)
                            : next != nullptr && matchSimpleRecurrence(next, counter, first, step);
    return recurs && counter->getParent() == loop.getHeader() && loop.isLoopInvariant(step);
  }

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
    for (const Loop* loop = loops.Around(*atomic); loop != nullptr; loop = loop->getParentLoop()) {
      if (!loops.Waits(*atomic, *loop)) continue;
      if (polls_host)
        return Obstacle{ir::Reach::kNative, "polls an atomic variable of the host",
                        "load it before the launch", atomic->getDebugLoc()};
      // With relaxed atomics alone no data can be handed over, so only a bare spin is taken for a wait.
      if (is_ordered ? !loops.Counts(*loop) : loop->getHeader()->phis().empty()) {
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
