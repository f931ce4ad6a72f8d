// Until now the program's pointers have been plain values that LLVM knows nothing about, so it has kept
// their accesses in order. This pass traces each access to its referent and points it at one of three things:
//
//   a value       bytes at a constant offset that the kernel does not write. No element may change what all
//                 elements read, so the launch reads them once, and they can become constants.
//   a parameter   a hidden gather or scatter for a pointer that all elements share, with offsets from there.
//   the memory    one hidden parameter, indexed by address, for pointers that differ between elements.
//
//   %begin = load ptr, ptr %v                     %size = extent $p
//   %end = load ptr, ptr %v + 8           =>      check %i < %size
//   check %i < (%end - %begin) / 8                store %x, ptr @p + 8 %i
//   store %x, ptr %begin + 8 %i
//
// The original pointers stay where their own values are needed, so the kernel sees true addresses. Two
// referents may be the same memory, which only the runtime can tell.
#include "frontend/captures.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "frontend/expand.hpp"
#include "frontend/projection.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/shared_updates.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// A value that lies further from its pointer would make the launch copy all that is between.
constexpr std::int64_t kFarthestValue = 1 << 16;

struct Access {
  Instruction* instruction;
  unsigned operand;
  std::int64_t bytes;
  bool writes;

  Value* Pointer() const { return instruction->getOperand(operand); }
};

std::vector<Access> FindAccesses(const Unit& unit) {
  std::vector<Access> accesses;
  for (Instruction* instruction : All(*unit.entry)) {
    const std::optional<ir::Op> op = OpOf(instruction);
    const bool is_store = isa<StoreInst>(instruction);
    const bool is_atomic = op == ir::Op::kAtomic || op == ir::Op::kCompareExchange;
    if (!is_store && !is_atomic && !isa<LoadInst>(instruction)) continue;
    Type* type = is_store ? getLoadStoreType(instruction) : instruction->getType();
    accesses.push_back({instruction, is_atomic ? unsigned{kOpFirst} : unsigned{is_store},
                        static_cast<std::int64_t>(unit.Layout().getTypeStoreSize(type)),
                        is_store || is_atomic});
  }
  return accesses;
}

/// True if the 64-bit integer may be a pointer that is only being moved.
bool MayBePointer(const Value* word, int depth = 4) {
  if (isa<LoadInst, PtrToIntInst>(word)) return true;
  return isa<PHINode, SelectInst, FreezeInst>(word) &&
         (depth == 0 || any_of(cast<User>(word)->operands(), [&](const Value* choice) {
            return choice->getType() == word->getType() && MayBePointer(choice, depth - 1);
          }));
}

bool CopiesPointer(const Access& access) {
  const auto* store = dyn_cast<StoreInst>(access.instruction);
  return store != nullptr && store->getValueOperand()->getType()->isIntegerTy(64) &&
         MayBePointer(store->getValueOperand());
}

[[noreturn]] void Refuse(const Instruction& at, std::string what, std::string remedy) {
  throw Obstacle{ir::Reach::kNative, std::move(what), std::move(remedy), at.getDebugLoc()};
}

class Binder {
 public:
  Binder(Unit& unit, Referents& referents, PointsTo::Classify classify)
      : unit_(unit),
        classify_(classify),
        accesses_(FindAccesses(unit)),
        tracer_(unit, referents, FindUnstableLoads()),
        projector_(tracer_),
        hidden_(unit, referents) {}

  std::vector<PendingCapture> Run() {
    FindStreams();
    for (const Access& access : accesses_) {
      if (!access.writes) continue;
      for (const Lead& lead : tracer_.Of(access.Pointer()).leads) {
        hidden_.NoteWrite(lead, access.bytes);
        if (CopiesPointer(access)) hidden_.NoteCopy(lead);
      }
    }
    // The tracer needs the original pointers, so nothing is replaced until all has been planned.
    std::vector<std::pair<Access, Plan>> plans;
    for (const Access& access : accesses_) plans.emplace_back(access, PlanAccess(access));
    for (Instruction* instruction : All(*unit_.entry)) PlanArithmetic(*instruction);
    for (const auto& [access, plan] : plans) Redirect(access, plan);
    for (const auto& [original, replacement] : replacements_) Replace(*original, replacement);
    return hidden_.Finish();
  }

 private:
  /// The pointers that stand for one access's, and the number of the one to use if there are several.
  struct Plan {
    SmallVector<WeakTrackingVH, 1> pointers;
    WeakTrackingVH choice;
    /// Of the way to the memory: its number, and the pointer that must not be null.
    int memory_way = -1;
    WeakTrackingVH base;
  };

  PointsTo& Analysis() { return points_to_ ? *points_to_ : points_to_.emplace(unit_, classify_); }

  bool ReachesHost(const Targets& targets) const {
    return any_of(targets.objects,
                  [&](const Value* object) { return unit_.Is(object, ir::ObjectKind::kHost); });
  }

  /// The loads that may give a pointer which the element has just stored, under any name.
  SmallPtrSet<const Value*, 8> FindUnstableLoads() {
    SmallPtrSet<const Value*, 8> unstable;
    for (const Access& store : accesses_) {
      if (!unit_.is_loop || !isa<StoreInst>(store.instruction) ||
          !getLoadStoreType(store.instruction)->isPointerTy())
        continue;
      const Targets targets = Analysis().Of(store.Pointer());
      if (!targets.foreign && !ReachesHost(targets)) continue;
      for (const Access& load : accesses_) {
        if (load.writes || !isPotentiallyReachable(store.instruction, load.instruction)) continue;
        const Storage* storage = unit_.Find(StripOffset(load.Pointer(), unit_.Layout()).base);
        const bool is_constant = storage != nullptr && storage->variable == nullptr;
        if (!is_constant) unstable.insert(load.instruction);
      }
    }
    return unstable;
  }

  void FindStreams() {
    for (CallInst* call : All<CallInst>(*unit_.entry)) {
      if (BuiltinOf(call) != Builtin::kStream && BuiltinOf(call) != Builtin::kStreamExtent) continue;
      const Trail& trail = tracer_.Of(call->getArgOperand(0));
      for (const Lead& lead : trail.leads)
        hidden_.NoteStream(lead.referent, ConstantOf(call->getArgOperand(1)).value_or(1));
      const auto is_shared = [&](const Lead& lead) { return hidden_.IsShared(lead.referent); };
      if (!trail.others.empty() || trail.leads.empty() || !all_of(trail.leads, is_shared))
        RefuseStream(*call);
    }
  }

  [[noreturn]] static void RefuseStream(const Instruction& at) {
    Refuse(at, "picks a Stream by a run-time index", "choose the Stream before the launch, and capture that");
  }

  /// The object that the access uses where its pointer leads to the referent. Null keeps the pointer.
  GlobalVariable* TargetOf(const Access& access, const Trail& trail, Referent* referent) {
    const auto leads = to_vector(
        make_filter_range(trail.leads, [&](const Lead& lead) { return lead.referent == referent; }));
    const auto is_unchanged = [&](const Lead& lead) {
      return lead.stride == 0 && lead.offset >= 0 && !hidden_.IsWrittenAt(lead, access.bytes);
    };
    if (!access.writes && !access.instruction->isAtomic()) {
      const bool are_named = all_of(leads, [](const Lead& lead) { return lead.is_named; });
      if (are_named && (all_of(leads, is_unchanged) || hidden_.IsTable(referent))) return nullptr;
      if (leads.size() == 1 && is_unchanged(leads[0]) && leads[0].offset < kFarthestValue &&
          hidden_.IsShared(referent) && (!hidden_.HasElements(referent) || IsFollowed(access, leads[0])))
        return hidden_.ValuesOf(referent);
    }
    GlobalVariable* object = nullptr;
    for (const Lead& lead : leads)
      object = hidden_.Use(lead, *access.instruction, access.bytes, access.writes);
    return object;
  }

  /// Whether the access loads a pointer that the launch will follow.
  bool IsFollowed(const Access& access, const Lead& lead) const {
    return access.instruction->getType()->isPointerTy() && hidden_.IsShared(tracer_.Behind(lead));
  }

  /// The same for a trail that ends at no referent.
  GlobalVariable* TargetOf(const Access& access, Value* start) {
    if (isa<AllocaInst, GlobalValue, ConstantPointerNull>(start)) return nullptr;
    const Targets targets = Analysis().Of(start);
    if ((targets.foreign && !targets.objects.empty()) || (access.writes && ReachesHost(targets))) {
      Refuse(*access.instruction,
             "keeps the addresses of its own and of the program's variables in one array",
             "keep indices there, or choose the pointer with `?:`");
    }
    return targets.foreign ? hidden_.UseUnknown(*access.instruction, access.writes) : nullptr;
  }

  Value* Rebase(Value* pointer, Referent* referent, GlobalVariable* object) {
    const auto start = [&](Value* value) -> Value* {
      const Trail& trail = tracer_.Of(value);
      const auto* lead = find_if(trail.leads, [&](const Lead& one) { return one.referent == referent; });
      if (lead == trail.leads.end()) return nullptr;
      if (lead->stride == 0) return object;
      Builder builder(cast<Instruction>(value));
      return builder.CreateInBoundsPtrAdd(object, hidden_.BytesOf(builder, referent));
    };
    return projector_.Rebase(pointer, start, rebased_[object]);
  }

  Plan PlanAccess(const Access& access) {
    Value* pointer = access.Pointer();
    const Trail& trail = tracer_.Of(pointer);
    // By object: some referent that is bound to it.
    SmallMapVector<GlobalVariable*, Referent*, 2> ways;
    DenseMap<const void*, GlobalVariable*> targets;
    for (const Lead& lead : trail.leads)
      ways.insert({targets[lead.referent] = TargetOf(access, trail, lead.referent), lead.referent});
    for (Value* start : trail.others) ways.insert({targets[start] = TargetOf(access, start), nullptr});
    if (ways.empty() || (ways.size() == 1 && ways.front().first == nullptr)) return {};

    const auto target_of = [&](Referent* referent, Value* start) {
      return targets.lookup(referent != nullptr ? static_cast<const void*>(referent) : start);
    };
    const auto keep = [&](Value* start) -> Value* {
      const Trail& own = tracer_.Of(start);
      const bool is_kept = own.leads.size() <= 1 &&
                           target_of(own.leads.empty() ? nullptr : own.leads[0].referent, start) == nullptr;
      return is_kept ? start : nullptr;
    };
    Plan plan;
    Builder builder(access.instruction);
    for (const auto& [object, referent] : ways) {
      if (Projector::Memory memory; object == nullptr) {
        plan.pointers.emplace_back(projector_.Rebase(pointer, keep, memory));
      } else if (hidden_.IsMemory(object)) {
        plan.memory_way = static_cast<int>(plan.pointers.size());
        plan.pointers.emplace_back(
            builder.CreatePtrAdd(object, builder.CreatePtrToInt(pointer, builder.getInt64Ty())));
      } else {
        plan.pointers.emplace_back(Rebase(pointer, referent, object));
      }
    }
    const auto may_be_null = [&](const Lead& lead) { return !hidden_.HasElements(lead.referent); };
    if (!trail.others.empty() || any_of(trail.leads, may_be_null)) {
      for (plan.base = pointer; isa<GEPOperator>(plan.base);)
        plan.base = cast<User>(plan.base)->getOperand(0);
    }
    if (ways.size() == 1) return plan;
    plan.choice = projector_.Which(pointer, [&](Referent* referent, Value* start) {
      return static_cast<int>(ways.find(target_of(referent, start)) - ways.begin());
    });
    return plan;
  }

  /// The container whose elements the pointer is sure to address, or null.
  Referent* ContainerOf(Value* pointer) {
    if (!pointer->getType()->isPointerTy()) return nullptr;
    const Trail& trail = tracer_.Of(pointer);
    if (!trail.others.empty() || trail.leads.empty()) return nullptr;
    Referent* referent = trail.leads[0].referent;
    const bool is_one = all_of(trail.leads, [&](const Lead& lead) { return lead.referent == referent; });
    return is_one && hidden_.IsShared(referent) && hidden_.HasElements(referent) ? referent : nullptr;
  }

  /// Within one container, sizes and comparisons need no addresses, and ranges can then bound them.
  void PlanArithmetic(Instruction& instruction) {
    if (BuiltinOf(&instruction) == Builtin::kStreamExtent)
      return PlanStreamExtent(cast<CallInst>(instruction));
    if (ChoosesCopyDirection(instruction) && PlanCopyDirection(cast<ICmpInst>(instruction))) return;
    const bool subtracts =
        instruction.getOpcode() == Instruction::Sub && instruction.getType()->isIntegerTy(64);
    if (!subtracts && !isa<ICmpInst>(instruction)) return;
    const auto operand = [&](unsigned index) {
      auto* number = dyn_cast<PtrToIntInst>(instruction.getOperand(index));
      return number != nullptr && subtracts ? number->getPointerOperand() : instruction.getOperand(index);
    };
    Referent* referent = ContainerOf(operand(0));
    if (referent == nullptr || referent != ContainerOf(operand(1))) return;
    GlobalVariable* object = hidden_.ParameterOf(referent);
    Value* left = Rebase(operand(0), referent, object);
    Value* right = Rebase(operand(1), referent, object);
    Builder builder(&instruction);
    const auto* step = dyn_cast<GetElementPtrInst>(left);
    const bool is_size = right == object && step != nullptr && step->getPointerOperand() == object &&
                         step->getSourceElementType()->isIntegerTy(8) &&
                         step->getOperand(1)->getType()->isIntegerTy(64);
    Value* result = !subtracts ? builder.CreateICmp(cast<ICmpInst>(instruction).getPredicate(), left, right)
                    : is_size  ? step->getOperand(1)
                               : builder.CreatePtrDiff(builder.getInt8Ty(), left, right);
    replacements_.emplace_back(&instruction, result);
  }

  /// Containers and locals overlap only if they are one and the same, so offsets can stand for addresses.
  bool PlanCopyDirection(ICmpInst& test) {
    const auto is_local = [&](Value* end) {
      const Trail& trail = tracer_.Of(end);
      return trail.leads.empty() && all_of(trail.others, IsaPred<AllocaInst>);
    };
    Referent* to = ContainerOf(test.getOperand(0));
    Referent* from = ContainerOf(test.getOperand(1));
    if (to == from) return false;
    Builder builder(&test);
    if (to == nullptr || from == nullptr) {
      if (!is_local(test.getOperand(to == nullptr ? 0 : 1))) return false;
      replacements_.emplace_back(&test, builder.getFalse());
      return true;
    }
    const auto offset_of = [&](Value* end, Referent* container) {
      GlobalVariable* object = hidden_.ParameterOf(container);
      return builder.CreatePtrDiff(builder.getInt8Ty(), Rebase(end, container, object), object);
    };
    Value* written = offset_of(test.getOperand(0), to);
    replacements_.emplace_back(&test, builder.CreateICmpSGT(written, offset_of(test.getOperand(1), from)));
    return true;
  }

  void PlanStreamExtent(CallInst& call) {
    Value* handle = call.getArgOperand(0);
    const SmallVector<Lead, 2>& leads = tracer_.Of(handle).leads;
    Value* choice = projector_.Which(handle, [&](Referent* referent, Value* /*start*/) {
      return static_cast<int>(find_if(leads, [&](const Lead& lead) { return lead.referent == referent; }) -
                              leads.begin());
    });
    Builder builder(&call);
    Value* result = nullptr;
    for (const auto [way, lead] : enumerate(leads)) {
      Value* extent = hidden_.ExtentOf(builder, lead.referent, call.getArgOperand(2));
      result = way == 0 ? extent
                        : builder.CreateSelect(builder.CreateICmpEQ(choice, builder.getInt32(way)), extent,
                                               result);
    }
    replacements_.emplace_back(&call, result);
  }

  /// Gives the access a copy for each way but the last, under a test of the choice.
  static void Redirect(const Access& access, const Plan& plan) {
    Instruction& original = *access.instruction;
    for (int way = 0; way < std::ssize(plan.pointers); ++way) {
      Instruction* instance = &original;
      if (way + 1 < std::ssize(plan.pointers)) {
        Builder builder(&original);
        instance = CloneIf(builder.CreateICmpEQ(plan.choice, builder.getInt32(way)), original);
      }
      instance->setOperand(access.operand, plan.pointers[way]);
      if (way != plan.memory_way || plan.base == nullptr) continue;
      Builder builder(instance);
      CreateCheck(builder, {.kind = ir::SiteKind::kMisuse,
                            .holds = builder.CreateIsNotNull(plan.base),
                            .text = CreateText(builder, "followed a null pointer")});
    }
  }

  /// Runs a copy in place of the instruction if the condition holds, and gives the copy.
  static Instruction* CloneIf(Value* condition, Instruction& instruction) {
    Instruction* then = nullptr;
    Instruction* otherwise = nullptr;
    SplitBlockAndInsertIfThenElse(condition, instruction.getIterator(), &then, &otherwise);
    Instruction* copy = instruction.clone();
    copy->insertBefore(then->getIterator());
    if (!instruction.getType()->isVoidTy()) {
      PHINode* result = Builder(&instruction).CreatePHI(instruction.getType(), 2);
      instruction.replaceAllUsesWith(result);
      result->addIncoming(copy, then->getParent());
      result->addIncoming(&instruction, otherwise->getParent());
    }
    instruction.moveBefore(otherwise->getIterator());
    return copy;
  }

  Unit& unit_;
  PointsTo::Classify classify_;
  std::optional<PointsTo> points_to_;
  std::vector<Access> accesses_;
  Tracer tracer_;
  Projector projector_;
  HiddenParameters hidden_;
  std::map<GlobalVariable*, Projector::Memory> rebased_;
  std::vector<std::pair<Instruction*, WeakTrackingVH>> replacements_;
};

/// Lets the error of an index that is checked against a parameter's size give that size.
void NameContainers(ir::Kernel& kernel) {
  const ir::Definitions definitions(kernel);
  std::map<ir::Reg, int> sizes;
  ir::Walk(kernel.body, [&](ir::Instruction& instruction) {
    if (instruction.op == ir::Op::kExtent && static_cast<ir::Measure>(instruction.b) == ir::Measure::kSize)
      sizes[instruction.Result()] = static_cast<int>(instruction.a);
    if (instruction.op != ir::Op::kCheck || kernel.sites[instruction.a].kind != ir::SiteKind::kContainer)
      return;
    const ir::Definition test = definitions[instruction.operands[0]];
    if (test.op != ir::Op::kULt || !sizes.contains(test.operands[1])) return;
    ir::Site site = kernel.sites[instruction.a];
    site.parameter = sizes[test.operands[1]];
    instruction.a = find(kernel.sites, site) - kernel.sites.begin();
    if (instruction.a == std::ssize(kernel.sites)) kernel.sites.push_back(std::move(site));
  });
}

}  // namespace

std::vector<PendingCapture> BindCaptures(Unit& unit, Referents& referents, PointsTo::Classify classify) {
  return Binder(unit, referents, classify).Run();
}

void EmitCaptures(Emission& out, const std::vector<PendingCapture>& captures) {
  for (auto [capture, object] : captures) {
    // No capture is held by a value, and values come last, so the numbers of the others stay.
    if (capture.kind == ir::CaptureKind::kValue && object->use_empty()) continue;
    if (object != nullptr) capture.object = out.ObjectOf(object);
    out.kernel.captures.push_back(std::move(capture));
  }
  if (out.kernel.captures.empty()) return;
  NameContainers(out.kernel);
  if (out.unit.is_loop) ir::GuardSharedUpdates(out.kernel);
}

}  // namespace pbricks::frontend
