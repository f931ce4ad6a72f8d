#include "codegen/llvm/control.hpp"

#include <llvm/IR/MDBuilder.h>

#include <algorithm>
#include <set>

namespace pbricks::codegen {
namespace {

using ir::Op;
using llvm::BasicBlock;
using llvm::Value;

/// Up to this many operations cost less than a branch that may be mispredicted.
constexpr int kCheapOperations = 10;

/// Values pass between blocks through stack slots, which LLVM turns into registers.
///
/// Where a construct splits the lanes, a branch to it only notes which lanes arrived with what.
/// Control then goes to the `drain`: the next place where other lanes may be waiting.
class ControlEmitter {
 public:
  ControlEmitter(Lanes& lanes, llvm::function_ref<void(const ir::Instruction&)> emit)
      : lanes_(lanes), builder_(lanes.Builder()), emit_(emit), frames_(lanes.Kernel().labels) {
    ir::Walk(lanes.Kernel().body, [this](const ir::Instruction& instruction) {
      if (instruction.op == Op::kContinue) ++frames_[instruction.a].continues;
    });
  }

  void Emit(const ir::Region& region) {
    for (const ir::Instruction& instruction : region) {
      if (ir::IsBranch(instruction)) {
        EmitBranch(instruction);
      } else if (instruction.regions.empty()) {
        if (instruction.op == Op::kLoad) loaded_.emplace(instruction.a, instruction.operands[0]);
        emit_(instruction);
      } else {
        EmitConstruct(instruction);
      }
    }
  }

 private:
  /// A place that branches lead to: a construct's end, or the top of a loop.
  struct Destination {
    BasicBlock* block = nullptr;
    std::vector<ir::Reg> receivers;
    std::vector<Value*> slots;
    Value* arrived = nullptr;  ///< A slot for the mask, where that can change.
  };
  struct Frame {
    Destination end;
    Destination top;
    int continues = 0;
    int loop_depth = 0;  ///< Around the construct.
    BasicBlock* latch = nullptr;
  };

  bool Splits(ir::Label label) const { return lanes_.GetUniformity().splits[label]; }
  bool Leaks(ir::Label label) const { return lanes_.GetUniformity().leaks[label]; }
  llvm::Type* MaskType() const { return lanes_.Mask()->getType(); }
  Value* LoadMask(const Destination& destination) {
    return builder_.CreateLoad(MaskType(), destination.arrived);
  }
  void ClearMask(const Destination& destination) {
    builder_.CreateStore(llvm::Constant::getNullValue(MaskType()), destination.arrived);
  }

  Destination NewDestination(const char* name, const std::vector<ir::Reg>& receivers, bool masked) {
    Destination destination{
        lanes_.NewBlock(name), receivers, {}, masked ? lanes_.NewSlot(MaskType()) : nullptr};
    for (const ir::Reg reg : receivers) {
      destination.slots.push_back(lanes_.NewSlot(lanes_.TypeOf(reg)));
      builder_.CreateStore(llvm::PoisonValue::get(lanes_.TypeOf(reg)), destination.slots.back());
    }
    if (masked) ClearMask(destination);
    return destination;
  }

  /// With `merge`, what other lanes have passed is kept.
  void Pass(const Destination& destination, const std::vector<ir::Reg>& values, bool merge) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      Value* value = lanes_.Like(values[i], destination.receivers[i]);
      if (merge && value->getType()->isVectorTy()) {
        value = builder_.CreateSelect(lanes_.Mask(), value,
                                      builder_.CreateLoad(value->getType(), destination.slots[i]));
      }
      builder_.CreateStore(value, destination.slots[i]);
    }
    if (destination.arrived == nullptr) return;
    builder_.CreateStore(merge ? builder_.CreateOr(LoadMask(destination), lanes_.Mask()) : lanes_.Mask(),
                         destination.arrived);
  }

  void Receive(const Destination& destination) {
    for (std::size_t i = 0; i < destination.slots.size(); ++i) {
      const ir::Reg reg = destination.receivers[i];
      lanes_.Set(reg, builder_.CreateLoad(lanes_.TypeOf(reg), destination.slots[i]));
    }
    if (destination.arrived != nullptr) lanes_.SetMask(LoadMask(destination));
  }

  void EmitBranch(const ir::Instruction& branch) {
    const Frame& frame = frames_[branch.a];
    const bool is_break = branch.op == Op::kBreak;
    const Destination& destination = is_break ? frame.end : frame.top;
    // The lanes that do not take a loop's only `continue` never use its parameters again, unless an
    // inner loop brings them back to it.
    const bool sole = !is_break && frame.continues == 1 && loop_depth_ == frame.loop_depth + 1;
    Pass(destination, branch.operands, Splits(branch.a) && !sole);
    const bool direct = !Splits(branch.a) || (sole && drain_ == frame.latch);
    builder_.CreateBr(direct ? destination.block : drain_);
  }

  void EmitRegion(const ir::Region& region, Value* mask, BasicBlock* drain) {
    BasicBlock* const outer = std::exchange(drain_, drain);
    lanes_.SetMask(mask);
    Emit(region);
    drain_ = outer;
  }

  void EmitConstruct(const ir::Instruction& construct) {
    Value* const mask = lanes_.Mask();
    const bool splits = Splits(construct.a);
    frames_[construct.a].loop_depth = loop_depth_;
    Destination& end = frames_[construct.a].end;
    end = NewDestination("end", construct.results, Leaks(construct.a));
    BasicBlock* const rest = splits && Leaks(construct.a) ? lanes_.NewBlock("rest") : end.block;
    if (construct.op == Op::kLoop) {
      EmitLoop(construct);
    } else if (construct.op == Op::kBlock) {
      EmitRegion(construct.regions[0], mask, splits ? end.block : drain_);
    } else if (lanes_.IsVarying(construct.operands[0])) {
      EmitVaryingIf(construct, rest);
    } else {
      EmitUniformIf(construct);
    }
    builder_.SetInsertPoint(end.block);
    if (rest != end.block) {
      builder_.CreateCondBr(lanes_.Any(LoadMask(end)), rest, drain_);
      builder_.SetInsertPoint(rest);
    }
    lanes_.SetMask(mask);
    Receive(end);
  }

  void EmitLoop(const ir::Instruction& loop) {
    Frame& frame = frames_[loop.a];
    const bool splits = Splits(loop.a);
    frame.top = NewDestination("loop", loop.parameters, splits || Leaks(loop.a));
    Pass(frame.top, loop.operands, false);
    builder_.CreateBr(frame.top.block);
    if (splits) {
      frame.latch = lanes_.NewBlock("latch");
      builder_.SetInsertPoint(frame.latch);
      builder_.CreateCondBr(lanes_.Any(LoadMask(frame.top)), frame.top.block, frame.end.block);
    }
    builder_.SetInsertPoint(frame.top.block);
    Receive(frame.top);
    if (splits) ClearMask(frame.top);
    ++loop_depth_;
    EmitRegion(loop.regions[0], lanes_.Mask(), splits ? frame.latch : drain_);
    --loop_depth_;
  }

  /// With several vectors in flight, noting which lanes leave a loop costs more than a trip does.
  bool IsRare(const ir::Region& region) const {
    const ir::Instruction& last = region.back();
    if (last.op != Op::kBreak) return false;
    const bool leaves_loop = loop_depth_ > frames_[last.a].loop_depth;
    const bool many_vectors = lanes_.Count() * 4 > lanes_.GetProgram().target.vector_bytes;
    return (leaves_loop && many_vectors && Splits(last.a)) ||
           std::ranges::count(lanes_.GetProgram().hints.rare, last.a) > 0;
  }

  void BranchOn(Value* condition, const ir::Region& taken_region, BasicBlock* taken, BasicBlock* other) {
    llvm::MDNode* weights =
        IsRare(taken_region) ? llvm::MDBuilder(builder_.getContext()).createUnlikelyBranchWeights() : nullptr;
    builder_.CreateCondBr(condition, taken, other, weights);
  }

  void EmitUniformIf(const ir::Instruction& construct) {
    Value* const mask = lanes_.Mask();
    const std::array<BasicBlock*, 2> sides = {lanes_.NewBlock("then"), lanes_.NewBlock("else")};
    BranchOn(lanes_.Get(construct.operands[0]), construct.regions[0], sides[0], sides[1]);
    for (int side = 0; side < 2; ++side) {
      builder_.SetInsertPoint(sides[side]);
      EmitRegion(construct.regions[side], mask,
                 Splits(construct.a) ? frames_[construct.a].end.block : drain_);
    }
  }

  /// True for a masked store to a vector that has been loaded, as in `if (a[i] < 0) a[i] = 0`.
  bool UpdatesVector(const ir::Instruction& store) const {
    return store.op == Op::kStore && lanes_.GetProgram().target.vector_bytes == 64 &&
           lanes_.Kernel().objects[store.a].kind == ir::ObjectKind::kBuffer &&
           loaded_.contains({store.a, store.operands[0]}) &&
           lanes_.GetUniformity().strides[store.operands[0]] ==
               ir::ByteWidth(ir::AccessType(lanes_.Kernel(), store));
  }

  /// True if the region is short, and harmless with no lane active.
  bool IsCheap(const ir::Region& region) const {
    int operations = 0;
    for (const ir::Instruction& instruction : region) {
      const Op op = instruction.op;
      if (op == Op::kConst || ir::IsBranch(instruction)) continue;
      const bool is_variable = (op == Op::kLoad || op == Op::kStore) &&
                               ir::IsPrivate(lanes_.Kernel().objects[instruction.a]) &&
                               lanes_.Kernel().objects[instruction.a].size ==
                                   ir::ByteWidth(ir::AccessType(lanes_.Kernel(), instruction)) &&
                               lanes_.GetDefinitions().Constant(instruction.operands[0]) == 0;
      if (!is_variable && !UpdatesVector(instruction) && ir::Info(op).effect != ir::Effect::kPure)
        return false;
      const bool slow = ir::Divides(instruction) || op == Op::kFDiv || op == Op::kSqrt ||
                        ir::Info(op).a == ir::Immediate::kFunction;
      operations += slow ? kCheapOperations + 1 : 1;
    }
    return operations <= kCheapOperations && !IsRare(region);
  }

  void EmitSide(const ir::Region& region, Value* mask, BasicBlock* next) {
    if (!IsCheap(region)) {
      BasicBlock* side = lanes_.NewBlock("side");
      BranchOn(lanes_.Any(mask), region, side, next);
      builder_.SetInsertPoint(side);
    }
    EmitRegion(region, mask, next);
  }

  /// `rest` follows the construct, and needs an active lane.
  void EmitVaryingIf(const ir::Instruction& construct, BasicBlock* rest) {
    Value* const mask = lanes_.Mask();
    const auto only_ends = [&](const ir::Region& side) {
      return side.size() == 1 && side[0].op == Op::kBreak && side[0].a == construct.a;
    };
    const bool swapped = only_ends(construct.regions[0]);
    const ir::Region& then = construct.regions[swapped ? 1 : 0];
    const ir::Region& otherwise = construct.regions[swapped ? 0 : 1];
    Value* condition = lanes_.Get(construct.operands[0]);
    if (swapped) condition = builder_.CreateNot(condition);
    Value* const taken = builder_.CreateLogicalAnd(mask, condition);
    const bool skips = only_ends(otherwise) && !IsCheap(then);
    if (skips) {
      // If no lane enters, all go on with the mask that they had.
      const std::array<BasicBlock*, 2> sides = {lanes_.NewBlock("some"), lanes_.NewBlock("none")};
      BranchOn(lanes_.Any(taken), then, sides[0], sides[1]);
      builder_.SetInsertPoint(sides[1]);
      EmitRegion(otherwise, mask, rest);
      builder_.SetInsertPoint(sides[0]);
    }
    Value* const others = builder_.CreateLogicalAnd(mask, builder_.CreateNot(condition));
    BasicBlock* const between = lanes_.NewBlock("between");
    if (skips) {
      EmitRegion(then, taken, between);
    } else {
      EmitSide(then, taken, between);
    }
    builder_.SetInsertPoint(between);
    EmitSide(otherwise, others, frames_[construct.a].end.block);
  }

  Lanes& lanes_;
  llvm::IRBuilder<>& builder_;
  llvm::function_ref<void(const ir::Instruction&)> emit_;
  std::vector<Frame> frames_;
  std::set<std::pair<std::int64_t, ir::Reg>> loaded_;  ///< Objects and offsets.
  BasicBlock* drain_ = nullptr;
  int loop_depth_ = 0;
};

}  // namespace

void EmitControlFlow(Lanes& lanes, llvm::function_ref<void(const ir::Instruction&)> emit) {
  ControlEmitter(lanes, emit).Emit(lanes.Kernel().body);
}

}  // namespace pbricks::codegen
