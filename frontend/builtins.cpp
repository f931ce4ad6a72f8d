#include "frontend/builtins.hpp"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/Local.h>

namespace pbricks::frontend {
using namespace llvm;
namespace {

Module& ModuleOf(Builder& builder) { return *builder.GetInsertBlock()->getModule(); }

enum class Behaviour : std::uint8_t { kPure, kOrdered, kAtomic, kFence, kBarrier, kPrint, kStops };

void Describe(Function& function, Behaviour behaviour) {
  function.setDoesNotThrow();
  if (behaviour != Behaviour::kStops) function.setWillReturn();
  if (behaviour == Behaviour::kPure) {
    function.setDoesNotAccessMemory();
    function.setSpeculatable();
    return;
  }
  function.addFnAttr(Attribute::NoMerge);
  if (behaviour == Behaviour::kBarrier) function.setConvergent();
  if (behaviour == Behaviour::kAtomic || behaviour == Behaviour::kPrint) {
    function.setOnlyAccessesInaccessibleMemOrArgMem();
  } else if (behaviour != Behaviour::kFence && behaviour != Behaviour::kBarrier) {
    function.setOnlyAccessesInaccessibleMemory();
  }
}

/// Every builtin is variadic, so one declaration serves a name, a behaviour and a result type.
CallInst* Call(Builder& builder, StringRef stem, Behaviour behaviour, Type* result,
               ArrayRef<Value*> arguments) {
  std::string name;
  raw_string_ostream(name) << "pb." << stem << '.' << static_cast<int>(behaviour) << '.' << *result;
  Function* function = ModuleOf(builder).getFunction(name);
  if (function == nullptr) {
    function =
        Function::Create(FunctionType::get(result, true), Function::ExternalLinkage, name, ModuleOf(builder));
    Describe(*function, behaviour);
  }
  return builder.CreateCall(function, arguments);
}

Behaviour BehaviourOf(ir::Op op) {
  if (op == ir::Op::kAtomic || op == ir::Op::kCompareExchange) return Behaviour::kAtomic;
  if (op == ir::Op::kFence) return Behaviour::kFence;
  if (op == ir::Op::kPrint) return Behaviour::kPrint;
  // Native code meets at a collective as it does at a barrier, so accesses stay on their side.
  if (ir::Info(op).effect == ir::Effect::kConvergent) return Behaviour::kBarrier;
  return ir::Info(op).effect == ir::Effect::kPure ? Behaviour::kPure : Behaviour::kOrdered;
}

Value* Number(Builder& builder, Value* value, std::int64_t otherwise) {
  return value == nullptr ? builder.getInt32(otherwise)
                          : builder.CreateSExtOrTrunc(value, builder.getInt32Ty());
}

}  // namespace

Builtin BuiltinOf(const Value* value) {
  const auto* call = dyn_cast<CallInst>(value);
  const Function* callee = call == nullptr ? nullptr : call->getCalledFunction();
  if (callee == nullptr) return Builtin::kNone;
  return StringSwitch<Builtin>(callee->getName())
      .StartsWith("pb.op.", Builtin::kOp)
      .StartsWith("pb.check.", Builtin::kCheck)
      .StartsWith("pb.base.", Builtin::kBase)
      .StartsWith("pb.slot.", Builtin::kSlot)
      .StartsWith("pb.stream.", Builtin::kStream)
      .StartsWith("pb.streamextent.", Builtin::kStreamExtent)
      .StartsWith("pb.obstacle.", Builtin::kObstacle)
      .StartsWith("pb.lost.", Builtin::kLostCallee)
      .Default(Builtin::kNone);
}

std::optional<ir::Op> OpOf(const Value* value) {
  if (BuiltinOf(value) != Builtin::kOp) return std::nullopt;
  return static_cast<ir::Op>(*ConstantOf(cast<CallInst>(value)->getArgOperand(kOpCode)));
}

CallInst* CreateOp(Builder& builder, ir::Op op, Type* type, ArrayRef<Value*> operands, Value* a, Value* b) {
  SmallVector<Value*> arguments{builder.getInt32(static_cast<int>(op)), Number(builder, a, 0),
                                Number(builder, b, 0)};
  append_range(arguments, operands);
  // LLVM may join the operands of equal callees in a phi, so each opcode has a callee of its own.
  return Call(builder, "op." + std::string(ir::Info(op).text), BehaviourOf(op), type, arguments);
}

CallInst* CreateCheck(Builder& builder, const Check& check) {
  const auto pointer = [&](Value* value) {
    return value != nullptr ? value : ConstantPointerNull::get(builder.getPtrTy());
  };
  Value* value = check.value == nullptr ? builder.getInt64(0)
                                        : builder.CreateSExtOrTrunc(check.value, builder.getInt64Ty());
  return Call(
      builder, "check", Behaviour::kStops, builder.getVoidTy(),
      {check.holds != nullptr ? check.holds : builder.getFalse(), value,
       builder.getInt32(static_cast<int>(check.kind)), Number(builder, check.parameter, ir::kDomain),
       pointer(check.text), pointer(check.other_text), pointer(check.file), Number(builder, check.line, 0)});
}

Value* CreateBase(Builder& builder, Value* parameter) {
  return Call(builder, "base", Behaviour::kPure, builder.getPtrTy(), {parameter});
}

Value* CreateSlot(Builder& builder, Value* base, Value* flat, Value* size) {
  return builder.CreateInBoundsPtrAdd(
      base, Call(builder, "slot", Behaviour::kPure, builder.getInt64Ty(), {flat, size}));
}

Value* CreateStreamUse(Builder& builder, Value* handle, Value* size, Value* measure) {
  if (measure == nullptr)
    return Call(builder, "stream", Behaviour::kPure, builder.getPtrTy(), {handle, size});
  return Call(builder, "streamextent", Behaviour::kPure, builder.getInt64Ty(), {handle, size, measure});
}

void CreateObstacle(Builder& builder, Unit& unit, Obstacle obstacle) {
  Call(builder, "obstacle", Behaviour::kStops, builder.getVoidTy(),
       {builder.getInt32(unit.obstacles.size())});
  unit.obstacles.push_back(std::move(obstacle));
}

void CreateLostCallee(Builder& builder, Value* pointer) {
  Call(builder, "lost", Behaviour::kStops, builder.getVoidTy(), {pointer});
}

void CreateNote(Builder& builder, StringRef tag, ArrayRef<Value*> values) {
  builder.CreateAssumption(builder.getTrue(), OperandBundleDef(tag.str(), values));
}

Value* CreateText(Builder& builder, StringRef text) { return builder.CreateGlobalString(text); }

void CreateFault(Instruction& from, const Check& check, const DebugLoc& location) {
  Builder builder(&from);
  builder.SetCurrentDebugLocation(location);
  CreateCheck(builder, check);
  changeToUnreachable(&from);
}

GlobalVariable* CreateStorage(Unit& unit, Storage storage) {
  // LLVM may load from the first word of a host object early. Nothing else has a known size yet.
  const bool is_host = storage.object.kind == ir::ObjectKind::kHost;
  Type* type = ArrayType::get(Type::getInt8Ty(unit.module->getContext()), is_host ? 8 : 0);
  auto* global =
      new GlobalVariable(*unit.module, type, false, GlobalValue::ExternalLinkage, nullptr, "pb.object");
  // Or LLVM would take two references for different addresses.
  if (is_host && (storage.variable == nullptr || !storage.object.path.empty()))
    global->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
  global->setAlignment(Align(storage.object.alignment));
  unit.storage[global] = std::move(storage);
  return global;
}

AllocaInst* CreateLocal(Function& function, Type* type, Align alignment) {
  return new AllocaInst(type, 0, nullptr, alignment, "", function.getEntryBlock().begin());
}

std::optional<std::int64_t> ConstantOf(const Value* value) {
  const auto* constant = dyn_cast<ConstantInt>(value);
  return constant == nullptr ? std::nullopt : constant->getValue().trySExtValue();
}

std::optional<StringRef> TextOf(const Value* value) {
  StringRef text;
  if (!value->getType()->isPointerTy() || !getConstantStringInfo(value, text)) return std::nullopt;
  return text;
}

Displaced StripOffset(Value* pointer, const DataLayout& layout) {
  APInt offset(64, 0);
  Value* base = pointer->stripAndAccumulateConstantOffsets(layout, offset, true);
  return {base, offset.getSExtValue()};
}

std::uint64_t MemberOffset(const DataLayout& layout, Type* type, unsigned index) {
  if (auto* record = dyn_cast<StructType>(type))
    return layout.getStructLayout(record)->getElementOffset(index);
  return index * layout.getTypeAllocSize(type->getContainedType(0));
}

void Replace(Instruction& instruction, Value* value) {
  if (!instruction.use_empty()) instruction.replaceAllUsesWith(value);
  instruction.eraseFromParent();
}

}  // namespace pbricks::frontend
