#include "frontend/reach.hpp"

#include <llvm/IR/IntrinsicInst.h>

#include "frontend/addresses.hpp"
#include "frontend/builtins.hpp"
#include "frontend/source.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

using ir::Reach;

bool IsAnyOf(std::initializer_list<StringRef> names, StringRef name) { return is_contained(names, name); }

bool StartsWithAny(StringRef name, std::initializer_list<StringRef> prefixes) {
  return any_of(prefixes, [&](StringRef prefix) { return name.starts_with(prefix); });
}

/// The functions of <cmath> that have no lowering: those on long double, mostly.
bool IsNumeric(const CallBase& call, const Function& original) {
  const auto is_number = [](const Value* argument) { return !argument->getType()->isPtrOrPtrVectorTy(); };
  if (call.arg_empty() || !all_of(call.args(), is_number)) return false;
  StringRef name = original.getName();
  if (IsAnyOf({"__mulxc3", "__divxc3", "j0", "j1", "jn", "y0", "y1", "yn"}, name)) return true;
  if (!name.consume_back("l")) name.consume_back("f");
  const auto is_named = [&](const ir::MathInfo& info) {
    return name == StringRef(info.name) || name == "c" + std::string(info.name);
  };
  return any_of(ir::kMathFunctions, is_named) ||
         IsAnyOf({"sqrt", "csqrt", "cabs", "carg", "ldexp", "scalbn", "nextafter", "nexttoward", "logb",
                  "ilogb", "fdim", "fma", "lround", "llround", "lrint", "llrint"},
                 name);
}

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
  void Note(Reach reach, std::string what, std::string remedy) {
    // A hoisted instruction has no line, and a later one may tell the user more.
    const bool is_better =
        worst_ && reach == worst_->reach && !HasLine(worst_->location) && HasLine(current_->getDebugLoc());
    if (!worst_ || reach > worst_->reach || is_better)
      worst_ = {reach, std::move(what), std::move(remedy), current_->getDebugLoc()};
  }
  static bool HasLine(const DebugLoc& location) { return location && location.getLine() != 0; }

  void Visit(Instruction& instruction) {
    if (auto* call = dyn_cast<CallBase>(&instruction)) VisitCall(*call);
    if (auto* load = dyn_cast<LoadInst>(&instruction)) Reads(load->getPointerOperand());
    if (auto* store = dyn_cast<StoreInst>(&instruction)) VisitStore(*store);
    if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) Writes(instruction.getOperand(0));
    if (isa<AtomicRMWInst, AtomicCmpXchgInst, FenceInst>(instruction) ||
        (isa<StoreInst>(instruction) &&
         isStrongerThanMonotonic(cast<StoreInst>(instruction).getOrdering()))) {
      Note(Reach::kNative, "uses an atomic that is ordered or narrower than 32 bits",
           "use the atomics of a ScatterStream");
    }
    if (auto* local = dyn_cast<AllocaInst>(&instruction);
        local != nullptr && !isa<Constant>(local->getArraySize())) {
      Note(Reach::kNative, "has a local array of variable length", "give it a constant size");
    }
    if (RelatesAliases(unit_, points_to_, instruction)) {
      Note(Reach::kNative, "compares or subtracts the addresses of different captures or streams",
           "compare indices");
    }
    const auto is_long = [](const Value* value) {
      return value->getType()->isFloatingPointTy() && value->getType()->getPrimitiveSizeInBits() > 64;
    };
    if (is_long(&instruction) || any_of(instruction.operands(), is_long))
      Note(Reach::kNative, "uses long double", "use double");
  }

  void VisitStore(StoreInst& store) {
    Writes(store.getPointerOperand());
    if (!store.getValueOperand()->getType()->isPointerTy() ||
        points_to_.Of(store.getValueOperand()).objects.empty())
      return;
    const auto outlives = [&](const Value* object) {
      return unit_.Is(object, ir::ObjectKind::kStream) || unit_.Is(object, ir::ObjectKind::kAccumulator);
    };
    if (any_of(points_to_.Of(store.getPointerOperand()).objects, outlives))
      Note(Reach::kNative, "writes an address to a stream", "write an index");
  }

  void VisitCall(CallBase& call) {
    switch (BuiltinOf(&call)) {
      case Builtin::kNone: break;
      case Builtin::kObstacle: {
        const Obstacle& obstacle = unit_.obstacles[*ConstantOf(call.getArgOperand(0))];
        return Note(obstacle.reach, obstacle.what, obstacle.remedy);
      }
      case Builtin::kLostCallee: {
        const Targets targets = points_to_.Of(call.getArgOperand(0));
        const auto fits = [](const Value* object) { return isa<Function>(object); };
        if (targets.foreign || none_of(targets.objects, fits)) NoteIndirectCall();
        return;
      }
      default: return VisitOp(call);
    }
    if (auto* memory = dyn_cast<MemIntrinsic>(&call)) {
      if (isa<MemTransferInst>(memory)) Reads(memory->getArgOperand(1));
      Writes(memory->getRawDest());
    } else if (call.getIntrinsicID() == Intrinsic::threadlocal_address) {
      Note(Reach::kSequential, "uses a thread_local variable", "make it a local or pass it as a constant");
    } else if (call.isInlineAsm()) {
      Note(Reach::kSequential, "contains inline assembly", "write it in C++");
    } else if (call.getCalledFunction() == nullptr) {
      NoteIndirectCall();
    } else if (!isa<IntrinsicInst>(call)) {
      VisitExternal(call);
    } else {
      VisitIntrinsic(call);
    }
  }

  void VisitIntrinsic(const CallBase& call) {
    const bool writes = call.mayWriteToMemory() &&
                        !is_contained({Intrinsic::stacksave, Intrinsic::stackrestore, Intrinsic::assume},
                                      call.getIntrinsicID());
    if (!writes && !call.getCalledFunction()->isTargetIntrinsic()) return;
    Note(writes ? Reach::kSequential : Reach::kNative,
         "uses " + call.getCalledOperand()->getName().str() + ", which devices lack",
         "write it in portable C++");
  }

  void NoteIndirectCall() {
    Note(Reach::kSequential, "calls through a function pointer or virtual function whose target is not known",
         "call the function by name, or capture a lambda");
  }

  void VisitOp(CallBase& call) {
    const std::optional<ir::Op> op = OpOf(&call);
    if (op == ir::Op::kAtomic || op == ir::Op::kCompareExchange) Writes(call.getArgOperand(kOpFirst));
    if (op != ir::Op::kPrint) return;
    const std::optional<StringRef> format = TextOf(call.getArgOperand(kOpFirst));
    if (!format || !call.use_empty())
      Note(Reach::kNative, "calls printf without a literal format, or uses its result",
           "pass a literal and ignore the result");
    for (Value* argument : drop_begin(call.args(), kOpFirst + 1)) {
      if (!argument->getType()->isPointerTy()) continue;
      const Targets targets = points_to_.Of(argument);
      const auto is_literal = [&](const Value* object) {
        return isa<GlobalVariable>(object) && unit_.Find(object) == nullptr;
      };
      if (targets.foreign || !all_of(targets.objects, is_literal))
        Note(Reach::kNative, "prints an address, or a string that is no literal",
             "print its characters one by one");
    }
  }

  void VisitExternal(CallBase& call) {
    const std::string name = ReadableName(call.getCalledOperand()->getName());
    switch (ClassifyCallee(importer_, call)) {
      case Callee::kUnknown:
        return Note(Reach::kSequential, "calls " + name + ", whose body it cannot see",
                    "define it in this file or in a header");
      case Callee::kReads:
        return Note(Reach::kNative, "calls " + name + ", which only the host has",
                    "compute it before the launch, or define it in a header");
      case Callee::kWritesFirst: Writes(call.getArgOperand(0)); break;
      case Callee::kWritesArguments:
        for (Value* argument : call.args()) {
          if (argument->getType()->isPointerTy()) Writes(argument);
        }
        break;
      case Callee::kAllocates: break;
    }
    Note(Reach::kNative, "allocates memory (" + name + ")", "use a std::array or a ScatterStream");
  }

  void Reads(Value* pointer) {
    const Targets targets = points_to_.Of(pointer);
    if (targets.foreign)
      Note(Reach::kNative, "reads through a captured pointer", "pass the data as a GatherStream");
    for (const Value* object : targets.objects) {
      const Storage* storage = unit_.Find(object);
      if (storage != nullptr && storage->variable != nullptr && storage->variable->hasExternalWeakLinkage()) {
        Note(Reach::kNative, "reads a weak symbol", "pass its value as a constant");
      }
    }
  }

  void Writes(Value* pointer) {
    const Targets targets = points_to_.Of(pointer);
    const char* remedy = "write to a ScatterStream or a Reduce";
    if (targets.foreign) Note(Reach::kSequential, "writes through a captured pointer", remedy);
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
};

}  // namespace

Callee ClassifyCallee(const Importer& importer, const CallBase& call) {
  const Function* callee = call.getCalledFunction();
  const Function* original = callee == nullptr ? nullptr : importer.Original(*callee);
  if (original == nullptr) return Callee::kUnknown;
  const StringRef name = original->getName();
  if (StartsWithAny(name, {"_Znw", "_Zna"}) || IsAnyOf({"malloc", "calloc", "aligned_alloc"}, name))
    return Callee::kAllocates;
  if (StartsWithAny(name, {"_Zdl", "_Zda", "_ZNSaI"}) || IsAnyOf({"free", "realloc", "posix_memalign"}, name))
    return Callee::kWritesFirst;
  if (original->onlyReadsMemory() || IsNumeric(call, *original)) return Callee::kReads;
  if (StartsWithAny(name,
                    {"_ZSt29_Rb_tree_insert", "_ZSt28_Rb_tree_rebalance", "_ZNSt8__detail15_List_node_base"}))
    return Callee::kWritesArguments;
  if (name.starts_with("_ZNKSt8__detail20_Prime_rehash_policy")) return Callee::kWritesFirst;
  if (StartsWithAny(name, {"_ZNSt7__cxx1112basic_stringI", "_ZNKSt7__cxx1112basic_stringI"})) {
    if (name.contains("4swap") || name.contains("4copy") || name.contains("EOS4_"))
      return Callee::kWritesArguments;
    return name.starts_with("_ZNK") && !original->hasStructRetAttr() ? Callee::kReads : Callee::kWritesFirst;
  }
  return Callee::kUnknown;
}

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
