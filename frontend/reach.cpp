#include "frontend/reach.hpp"

#include <llvm/IR/IntrinsicInst.h>

#include "frontend/addresses.hpp"
#include "frontend/builtins.hpp"
#include "frontend/externals.hpp"
#include "frontend/prints.hpp"
#include "frontend/source.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

using ir::Reach;

class Judge {
 public:
  Judge(const Unit& unit, const Importer& importer, PointsTo& points_to)
      : unit_(unit), importer_(importer), points_to_(points_to) {}

  std::optional<Obstacle> Run() {
    for (Instruction& instruction : instructions(*unit_.entry)) {
      current_ = &instruction;
      Visit(instruction);
    }
    return worst_;
  }

 private:
  /// What a call allocates or gives back causes further obstacles, so it is named before those.
  /// A hoisted instruction has no line, and a later one may tell the user more.
  void Note(Reach reach, std::string what, std::string remedy, bool is_cause = false) {
    const DebugLoc& location = current_->getDebugLoc();
    const std::tuple rank(reach, is_cause, location && location.getLine() != 0);
    if (worst_ && rank <= rank_) return;
    rank_ = rank;
    worst_ = {reach, std::move(what), std::move(remedy), location};
  }
  void NoteCause(const Obstacle& obstacle) { Note(obstacle.reach, obstacle.what, obstacle.remedy, true); }

  void Visit(Instruction& instruction) {
    if (auto* call = dyn_cast<CallBase>(&instruction)) VisitCall(*call);
    if (auto* load = dyn_cast<LoadInst>(&instruction)) Reads(load->getPointerOperand());
    if (auto* store = dyn_cast<StoreInst>(&instruction)) VisitStore(*store);
    if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) Writes(instruction.getOperand(0));
    const bool is_wide = isa<LoadInst, StoreInst>(instruction) &&
                         getLoadStoreType(&instruction)->getPrimitiveSizeInBits() > 64;
    if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction) || (instruction.isAtomic() && is_wide))
      Note(Reach::kNative, "updates an atomic that has neither 32 nor 64 bits",
           "use a type of one of those sizes");
    for (Value* operand : instruction.operands()) {
      if (isa<Constant>(operand)) VisitConstant(operand);
    }
    if (DecidesByAddress(instruction))
      Note(Reach::kNative, "tests the bits of an address, or uses them as an index",
           "use an index in its place");
    if (RelatesAliases(unit_, points_to_, instruction)) {
      Note(Reach::kNative, "compares or subtracts the addresses of different captures or streams",
           "compare indices");
    }
    const auto is_long = [](const Value* value) { return IsLongDouble(value->getType()); };
    if (is_long(&instruction) || any_of(instruction.operands(), is_long))
      Note(Reach::kNative, "uses long double or __float128", "use double");
  }

  bool DecidesByAddress(Instruction& instruction) const {
    if (!isa<CmpInst, SwitchInst, GetElementPtrInst>(instruction)) return false;
    return any_of(instruction.operands(), [&](Value* operand) {
      return operand->getType()->isIntegerTy() && points_to_.Of(operand).scrambled;
    });
  }

  void VisitConstant(Value* constant) {
    for (const Value* object : points_to_.Of(constant).objects) {
      if (cast<GlobalValue>(object)->hasExternalWeakLinkage()) {
        Note(Reach::kNative, "uses the weak symbol " + ReadableName(object->getName()),
             "pass its value as a constant");
      }
    }
  }

  void VisitStore(StoreInst& store) {
    Writes(store.getPointerOperand());
    Puts(points_to_.Of(store.getValueOperand()), store.getPointerOperand());
  }

  /// The addresses that JIT code makes up mean nothing to the host, or to another element.
  void Gives(const Targets& value) {
    if (value.IsMadeUp())
      Note(Reach::kNative, "may write an address, or a number made from one, to its results",
           "write an index, and keep pointers and integers out of one union");
  }

  void Puts(const Targets& value, Value* pointer) {
    if (!value.IsMadeUp()) return;
    const Targets places = points_to_.Of(pointer);
    const auto is_own = [&](const Value* object) {
      return unit_.Find(object) == nullptr || unit_.Is(object, ir::ObjectKind::kStack);
    };
    if (places.foreign || !all_of(places.objects, is_own)) Gives(value);
  }

  void VisitCall(CallBase& call) {
    switch (BuiltinOf(&call)) {
      case Builtin::kNone: break;
      case Builtin::kObstacle: return NoteCause(unit_.obstacles[*ConstantOf(call.getArgOperand(0))]);
      case Builtin::kLostCallee: {
        const Targets targets = points_to_.Of(call.getArgOperand(0));
        const auto fits = [](const Value* object) { return isa<Function>(object); };
        if (targets.foreign || targets.lost || none_of(targets.objects, fits)) NoteIndirectCall();
        return;
      }
      default: return VisitOp(call);
    }
    if (auto* memory = dyn_cast<MemIntrinsic>(&call)) {
      auto* copy = dyn_cast<MemTransferInst>(memory);
      if (copy != nullptr) Reads(copy->getRawSource());
      Writes(memory->getRawDest());
      Puts(copy != nullptr ? points_to_.OfCopied(*copy) : points_to_.Of(memory->getArgOperand(1)),
           memory->getRawDest());
    } else if (call.getIntrinsicID() == Intrinsic::threadlocal_address) {
      Note(Reach::kSequential, "uses a thread_local variable", "make it a local or pass it as a constant");
    } else if (call.isInlineAsm()) {
      Note(Reach::kSequential, "contains inline assembly", "write it in C++");
    } else if (call.isIndirectCall()) {
      Note(Reach::kSequential,
           "recurses, or nests many calls, through function pointers or virtual functions",
           "call the functions by name", true);
    } else if (call.getCalledFunction() == nullptr) {
      Note(Reach::kSequential, "calls a function through a pointer of another type",
           "give the pointer the function's type", true);
    } else if (!isa<IntrinsicInst>(call)) {
      VisitExternal(call);
    } else {
      VisitIntrinsic(call);
    }
  }

  void VisitIntrinsic(const CallBase& call) {
    const bool writes = call.mayWriteToMemory() && !isa<AssumeInst>(call);
    if (!writes && !call.getCalledFunction()->isTargetIntrinsic()) return;
    Note(writes ? Reach::kSequential : Reach::kNative,
         "uses " + call.getCalledOperand()->getName().str() + ", which devices lack",
         "write it in portable C++");
  }

  void NoteIndirectCall() {
    Note(Reach::kSequential, "calls through a function pointer or virtual function whose target is not known",
         "call the function by name, or capture a lambda", true);
  }

  void VisitOp(CallBase& call) {
    const std::optional<ir::Op> op = OpOf(&call);
    if (op == ir::Op::kAtomic || op == ir::Op::kCompareExchange) {
      Writes(call.getArgOperand(kOpFirst));
      Puts(points_to_.Of(call.getArgOperand(call.arg_size() - 1)), call.getArgOperand(kOpFirst));
    } else if (op == ir::Op::kPrint) {
      if (const std::optional<Obstacle> obstacle = FindPrintObstacle(unit_, points_to_, call))
        NoteCause(*obstacle);
    } else if (op && call.mayHaveSideEffects()) {
      for (Value* argument : drop_begin(call.args(), kOpFirst)) Gives(points_to_.Of(argument));
    }
  }

  void VisitExternal(CallBase& call) {
    const Callee callee = ClassifyCallee(importer_, call);
    if (callee == Callee::kWritesFirst && !call.arg_empty()) Writes(call.getArgOperand(0));
    for (Value* argument : call.args()) {
      if (callee == Callee::kWritesArguments && argument->getType()->isPointerTy()) Writes(argument);
    }
    NoteCause(ExplainCall(unit_, importer_, call));
  }

  void NoteLost(Reach reach) {
    Note(reach, "uses a pointer that it computed from the bits of other addresses",
         "keep it as a pointer, or use an index");
  }

  void Reads(Value* pointer) {
    if (points_to_.Of(pointer).lost) NoteLost(Reach::kNative);
  }

  void Writes(Value* pointer) {
    const Targets targets = points_to_.Of(pointer);
    const auto is_host = [&](const Value* object) { return unit_.Is(object, ir::ObjectKind::kHost); };
    if (unit_.is_loop && !targets.lost && (targets.foreign || any_of(targets.objects, is_host))) return;
    const char* remedy = "write to a ScatterStream or a Reduce, or use ForEach";
    if (targets.foreign) Note(Reach::kSequential, "writes through a captured pointer", remedy);
    if (targets.lost) NoteLost(Reach::kSequential);
    for (const Value* object : targets.objects) {
      if (!unit_.Is(object, ir::ObjectKind::kHost)) continue;
      const GlobalVariable* variable = unit_.Find(object)->variable;
      Note(Reach::kSequential,
           "writes to " + (variable != nullptr ? ReadableName(variable->getName()) : "a captured variable"),
           remedy);
    }
    const auto is_read_only = [&](const Value* object) { return IsReadOnly(unit_, object); };
    if (!targets.objects.empty() && !targets.heap && all_of(targets.objects, is_read_only)) {
      Note(Reach::kSequential, "writes to read-only data", remedy);
    }
  }

  const Unit& unit_;
  const Importer& importer_;
  PointsTo& points_to_;
  const Instruction* current_ = nullptr;
  std::optional<Obstacle> worst_;
  std::tuple<Reach, bool, bool> rank_;
};

}  // namespace

std::optional<Obstacle> FindObstacle(const Unit& unit, const Importer& importer, PointsTo& points_to) {
  return Judge(unit, importer, points_to).Run();
}

bool IsReadOnly(const Unit& unit, const Value* object) {
  const Storage* storage = unit.Find(object);
  if (storage == nullptr) return !isa<AllocaInst>(object);
  if (storage->object.kind != ir::ObjectKind::kStream) return storage->object.kind == ir::ObjectKind::kHost;
  const ir::ParameterKind kind = unit.parameters[storage->object.parameter].kind;
  return kind == ir::ParameterKind::kInput || kind == ir::ParameterKind::kGather;
}

}  // namespace pbricks::frontend
