#include "frontend/recursion.hpp"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

constexpr StringRef kDepthName = "pb.depth";

/// A call of the function to itself. It ends its block, and `resume` is the rest.
struct SelfCall {
  CallInst* call;
  BasicBlock* resume;
};

class Unwinder {
 public:
  Unwinder(Unit& unit, Function& function)
      : unit_(unit), function_(function), builder_(function.getContext()) {
    depth_ = unit.module->getOrInsertGlobal(kDepthName, builder_.getInt32Ty());
  }

  void Run() {
    SplitAtCalls();
    if (calls_.empty()) return;
    AddPrologue();
    for (Instruction* value : All(function_)) {
      if (value->getParent() != &function_.getEntryBlock() && LivesAcrossCall(*value))
        DemoteRegToStack(*value);
    }
    site_ = CreateLocal(function_, builder_.getInt32Ty(), Align(4));
    // With another such loop inlined here, the caller's frame need not be the one just below.
    const auto is_here = [&](const User* user) {
      return cast<Instruction>(user)->getFunction() == &function_;
    };
    if (any_of(depth_->users(), is_here)) caller_ = CreateLocal(function_, builder_.getInt32Ty(), Align(4));
    const std::vector<AllocaInst*> locals = All<AllocaInst>(function_);
    frame_ = CreateLocal(function_, builder_.getInt32Ty(), Align(4));
    AddDispatch();
    for (AllocaInst* local : locals) MoveToStack(*local);
  }

 private:
  void SplitAtCalls() {
    for (CallInst* call : All<CallInst>(function_)) {
      if (call->getCalledFunction() != &function_) continue;
      calls_.push_back({call, call->getParent()->splitBasicBlock(call->getNextNode())});
      resumes_.insert(calls_.back().resume);
    }
  }

  /// Makes the arguments that change, and the calls' results, into ordinary values of the body.
  void AddPrologue() {
    BasicBlock& entry = function_.getEntryBlock();
    for (AllocaInst* local : All<AllocaInst>(function_)) {
      if (!local->isStaticAlloca()) {
        throw Obstacle{ir::Reach::kSequential, "recurses with an array of variable length",
                       "give it a constant size", local->getDebugLoc()};
      }
      local->moveBefore(entry.begin());
    }
    body_ = entry.splitBasicBlock(entry.getFirstNonPHIOrDbgOrAlloca());
    builder_.SetInsertPoint(body_, body_->begin());
    for (Argument& argument : function_.args()) {
      const auto passes_it_on = [&](const SelfCall& self) {
        return self.call->getArgOperand(argument.getArgNo()) == &argument;
      };
      if (all_of(calls_, passes_it_on)) continue;
      Instruction* copy = Placeholder(argument);
      arguments_.emplace_back(argument.getArgNo(), copy);
    }
    if (function_.getReturnType()->isVoidTy()) return;
    for (const SelfCall& self : calls_) {
      builder_.SetInsertPoint(self.resume, self.resume->begin());
      results_.push_back(Placeholder(*self.call));
    }
  }

  Instruction* Placeholder(Value& value) {
    Instruction* copy = builder_.Insert(new FreezeInst(PoisonValue::get(value.getType())));
    value.replaceAllUsesWith(copy);
    return copy;
  }

  /// Whether some use is reached from just after a call without passing the definition.
  bool LivesAcrossCall(const Instruction& value) const {
    SmallVector<const BasicBlock*> pending;
    for (const Use& use : value.uses()) {
      const auto* phi = dyn_cast<PHINode>(use.getUser());
      pending.push_back(phi != nullptr ? phi->getIncomingBlock(use)
                                       : cast<Instruction>(use.getUser())->getParent());
    }
    SmallPtrSet<const BasicBlock*, 16> seen{value.getParent()};
    while (!pending.empty()) {
      const BasicBlock* block = pending.pop_back_val();
      if (!seen.insert(block).second) continue;
      if (resumes_.contains(block)) return true;
      append_range(pending, predecessors(block));
    }
    return false;
  }

  Value* Load(Value* variable) { return builder_.CreateLoad(builder_.getInt32Ty(), variable); }

  /// One loop header takes every call and return. State 0 starts the body, and n resumes call n.
  void AddDispatch() {
    const std::vector<ReturnInst*> returns = All<ReturnInst>(function_);
    BasicBlock& entry = function_.getEntryBlock();
    BasicBlock* dispatch = BasicBlock::Create(function_.getContext(), "", &function_);
    entry.getTerminator()->setSuccessor(0, dispatch);
    builder_.SetInsertPoint(entry.getTerminator());
    Value* outermost = Load(depth_);
    builder_.CreateStore(outermost, frame_);

    builder_.SetInsertPoint(dispatch);
    state_ = builder_.CreatePHI(builder_.getInt32Ty(), 0);
    for (const auto& [index, copy] : arguments_) copy->setOperand(0, builder_.CreatePHI(copy->getType(), 0));
    if (!results_.empty()) result_ = builder_.CreatePHI(function_.getReturnType(), 0);
    for (Instruction* result : results_) result->setOperand(0, result_);
    SwitchInst* choice = builder_.CreateSwitch(state_, body_);

    SmallVector<Value*> initial;
    for (Argument& argument : function_.args()) initial.push_back(&argument);
    AddEdge(&entry, builder_.getInt32(0), initial, nullptr);
    for (const auto& [index, self] : enumerate(calls_)) {
      choice->addCase(builder_.getInt32(index + 1), self.resume);
      LowerCall(*self.call, builder_.getInt32(index + 1));
    }
    for (ReturnInst* exit : returns) LowerReturn(*exit, outermost);
    for (Instruction* copy : results_) Replace(*copy, result_);
    for (const auto& [index, copy] : arguments_) Replace(*copy, copy->getOperand(0));
  }

  void AddEdge(BasicBlock* from, Value* state, ArrayRef<Value*> arguments, Value* result) {
    state_->addIncoming(state, from);
    for (const auto& [index, copy] : arguments_) {
      Value* value = arguments.empty() ? PoisonValue::get(copy->getType()) : arguments[index];
      cast<PHINode>(copy->getOperand(0))->addIncoming(value, from);
    }
    if (result_ != nullptr)
      result_->addIncoming(result != nullptr ? result : PoisonValue::get(result_->getType()), from);
  }

  void LowerCall(CallInst& call, Value* site) {
    builder_.SetInsertPoint(&call);
    Value* caller = Load(frame_);
    Value* deeper = builder_.CreateNSWAdd(caller_ != nullptr ? Load(depth_) : caller, builder_.getInt32(1));
    Value* wide = builder_.CreateSExt(deeper, builder_.getInt64Ty());
    Value* limit = CreateOp(builder_, ir::Op::kStackLimit, builder_.getInt64Ty(), {});
    CreateCheck(builder_, {ir::SiteKind::kRecursion, builder_.CreateICmpULT(wide, limit), wide});
    builder_.CreateStore(deeper, depth_);
    builder_.CreateStore(deeper, frame_);
    builder_.CreateStore(site, site_);
    if (caller_ != nullptr) builder_.CreateStore(caller, caller_);
    call.getParent()->getTerminator()->setSuccessor(0, state_->getParent());
    AddEdge(call.getParent(), builder_.getInt32(0), SmallVector<Value*>(call.args()), nullptr);
    call.eraseFromParent();
  }

  void LowerReturn(ReturnInst& exit, Value* outermost) {
    builder_.SetInsertPoint(&exit);
    Value* depth = Load(frame_);
    Instruction* back =
        SplitBlockAndInsertIfThen(builder_.CreateICmpNE(depth, outermost), exit.getIterator(), false);
    builder_.SetInsertPoint(back);
    Value* site = Load(site_);
    Value* below = builder_.CreateNSWSub(depth, builder_.getInt32(1));
    builder_.CreateStore(caller_ != nullptr ? Load(caller_) : below, frame_);
    builder_.CreateStore(below, depth_);
    back->setSuccessor(0, state_->getParent());
    AddEdge(back->getParent(), site, {}, exit.getReturnValue());
  }

  void MoveToStack(AllocaInst& local) {
    const Align alignment = local.getAlign();
    const std::int64_t size =
        alignTo(std::max<std::uint64_t>(*local.getAllocationSize(unit_.Layout()), 1), alignment);
    Value* stack = CreateStorage(unit_, {{.kind = ir::ObjectKind::kStack,
                                          .size = size,
                                          .alignment = static_cast<std::int64_t>(alignment.value())}});
    while (!local.use_empty()) {
      const Use& use = *local.use_begin();
      auto* phi = dyn_cast<PHINode>(use.getUser());
      BasicBlock* from = phi != nullptr ? phi->getIncomingBlock(use) : nullptr;
      // The frame is found afresh at each use, before a call or return changes the depth.
      Instruction* user = phi != nullptr ? &*from->getFirstInsertionPt() : cast<Instruction>(use.getUser());
      builder_.SetInsertPoint(user);
      Value* frame = CreateSlot(builder_, stack, builder_.CreateSExt(Load(frame_), builder_.getInt64Ty()),
                                builder_.getInt64(size));
      if (phi != nullptr) {
        phi->setIncomingValueForBlock(from, frame);
      } else {
        user->replaceUsesOfWith(&local, frame);
      }
    }
    local.eraseFromParent();
  }

  Unit& unit_;
  Function& function_;
  Builder builder_;
  Value* depth_ = nullptr;
  std::vector<SelfCall> calls_;
  SmallPtrSet<const BasicBlock*, 4> resumes_;
  BasicBlock* body_ = nullptr;
  std::vector<std::pair<unsigned, Instruction*>> arguments_;
  std::vector<Instruction*> results_;
  AllocaInst* frame_ = nullptr;   ///< The depth at which the running call began.
  AllocaInst* site_ = nullptr;    ///< By frame: the call that it returns to.
  AllocaInst* caller_ = nullptr;  ///< By frame: the frame that it returns to.
  PHINode* state_ = nullptr;
  PHINode* result_ = nullptr;
};

}  // namespace

void RemoveRecursion(Unit& unit, Function& function) { Unwinder(unit, function).Run(); }

void LocalizeDepth(Unit& unit) {
  GlobalVariable* depth = unit.module->getNamedGlobal(kDepthName);
  if (depth == nullptr) return;
  AllocaInst* local = CreateLocal(*unit.entry, depth->getValueType(), Align(4));
  Builder builder(&*unit.entry->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  builder.CreateStore(builder.getInt32(0), local);
  depth->replaceUsesWithIf(
      local, [&](const Use& use) { return cast<Instruction>(use.getUser())->getFunction() == unit.entry; });
}

}  // namespace pbricks::frontend
