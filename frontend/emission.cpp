#include "frontend/emission.hpp"

#include <llvm/IR/Constants.h>

#include <cstring>

#include "frontend/builtins.hpp"
#include "frontend/source.hpp"

namespace pbricks::frontend {
using namespace llvm;

ir::Type Emission::TypeOf(const Type* type) const {
  if (type->isPointerTy()) return ir::Type::kI64;
  if (type->isBFloatTy()) return ir::Type::kI16;
  if (type->isHalfTy()) return ir::Type::kF16;
  if (type->isFloatTy()) return ir::Type::kF32;
  if (type->isDoubleTy()) return ir::Type::kF64;
  for (const ir::Type integer :
       {ir::Type::kBool, ir::Type::kI8, ir::Type::kI16, ir::Type::kI32, ir::Type::kI64}) {
    if (type->isIntegerTy(ir::BitWidth(integer))) return integer;
  }
  std::string name;
  raw_string_ostream(name) << *type;
  Refuse("uses the type " + name + ", which devices lack", "use a standard number type");
}

ir::Reg Emission::Get(Value* value) { return GetLike(value, value); }

ir::Reg Emission::GetIn(Value* value, Value* object) {
  const ir::Type type = TypeOf(value->getType());
  if (isa<UndefValue>(value)) return builder.Const(type, 0);
  if (value == object) return builder.I64(0);
  if (isa<AllocaInst>(value)) return builder.I64(TagOf(value) - TagOf(object));
  if (auto* constant = dyn_cast<Constant>(value))
    return builder.Const(type, Evaluate(constant) - TagOf(object));
  const auto found = registers_.find(value);
  if (found == registers_.end()) throw std::logic_error("a value is used before its definition");
  const ir::Reg reg = found->second;
  Value* home = HomeOf(value);
  return home == object ? reg : builder.With(ir::Op::kAdd, reg, TagOf(home) - TagOf(object));
}

void Emission::BindTagged(Value* value, ir::Reg reg) {
  Value* home = HomeOf(value);
  Bind(value, home == nullptr ? reg : builder.With(ir::Op::kSub, reg, TagOf(home)));
}

std::int64_t Emission::TagOf(Value* object) {
  return object == nullptr ? 0 : std::int64_t{ObjectOf(object) + 1} << ir::kPointerTagShift;
}

std::int64_t Emission::Evaluate(Constant* constant) {
  if (isa<UndefValue>(constant) || constant->isNullValue()) return 0;
  if (const auto* integer = dyn_cast<ConstantInt>(constant)) return integer->getSExtValue();
  if (const auto* real = dyn_cast<ConstantFP>(constant))
    return real->getValue().bitcastToAPInt().getSExtValue();
  if (isa<GlobalValue>(constant)) return TagOf(constant);
  const auto operand = [&](unsigned index) {
    return static_cast<std::uint64_t>(Evaluate(cast<Constant>(constant->getOperand(index))));
  };
  switch (Operator::getOpcode(constant)) {
    case Instruction::GetElementPtr: {
      APInt offset(64, 0);
      if (!cast<GEPOperator>(constant)->accumulateConstantOffset(unit.Layout(), offset)) break;
      return operand(0) + offset.getZExtValue();
    }
    case Instruction::PtrToInt:
    case Instruction::PtrToAddr:
    case Instruction::IntToPtr:
    case Instruction::Trunc: return operand(0);
    case Instruction::Add: return operand(0) + operand(1);
    case Instruction::Sub: return operand(0) - operand(1);
    case Instruction::Xor: return operand(0) ^ operand(1);
    default: break;
  }
  RefuseAsUnsupported();
}

void Emission::Serialize(Constant* constant, std::string& bytes, std::uint64_t offset) {
  const DataLayout& layout = unit.Layout();
  if (isa<UndefValue>(constant) || constant->isNullValue()) return;
  if (const auto* data = dyn_cast<ConstantDataSequential>(constant)) {
    llvm::copy(data->getRawDataValues(), bytes.begin() + offset);
  } else if (isa<ConstantAggregate>(constant)) {
    for (unsigned index = 0; index < constant->getNumOperands(); ++index) {
      Serialize(constant->getAggregateElement(index), bytes,
                offset + MemberOffset(layout, constant->getType(), index));
    }
  } else {
    const auto* real = dyn_cast<ConstantFP>(constant);
    const auto* integer = dyn_cast<ConstantInt>(constant);
    const APInt bits = real != nullptr      ? real->getValue().bitcastToAPInt()
                       : integer != nullptr ? integer->getValue()
                                            : APInt(64, Evaluate(constant));
    if (constant->getType()->isVectorTy()) RefuseAsUnsupported();
    std::memcpy(&bytes[offset], bits.getRawData(), layout.getTypeStoreSize(constant->getType()));
  }
}

ir::Object Emission::Describe(Value* object) {
  if (const auto* local = dyn_cast<AllocaInst>(object)) {
    return {.kind = ir::ObjectKind::kPrivate,
            .size = std::max<std::int64_t>(
                1, local->getAllocationSize(unit.Layout()).value_or(TypeSize::getZero())),
            .alignment = static_cast<std::int64_t>(local->getAlign().value())};
  }
  if (const Storage* storage = unit.Find(object)) {
    ir::Object described = storage->object;
    if (!described.path.empty()) described.size = 0;
    if (storage->variable == nullptr) return described;
    if (!is_contained(globals, storage->variable)) {
      globals.push_back(storage->variable);
      Type* type = storage->variable->getValueType();
      kernel.parameters.push_back(
          {ir::ParameterKind::kGlobal,
           type->isSized() ? static_cast<std::int64_t>(unit.Layout().getTypeAllocSize(type)) : 0});
    }
    described.parameter =
        static_cast<int>(unit.parameters.size() + (find(globals, storage->variable) - globals.begin()));
    return described;
  }
  // A function needs only an address of its own.
  const auto* table = dyn_cast<GlobalVariable>(object);
  const std::int64_t size =
      table == nullptr ? 1 : std::max<std::int64_t>(1, unit.Layout().getTypeAllocSize(table->getValueType()));
  return {
      .kind = ir::ObjectKind::kConstant,
      .size = size,
      .alignment = table == nullptr ? 1 : static_cast<std::int64_t>(table->getAlign().valueOrOne().value()),
      .data = std::string(size, '\0')};
}

int Emission::ObjectOf(Value* object) {
  if (const auto found = objects_.find(object); found != objects_.end()) return found->second;
  constexpr std::size_t kMaxObjects = (std::size_t{1} << (63 - ir::kPointerTagShift)) - 2;
  if (kernel.objects.size() >= kMaxObjects) Refuse("has too many arrays", "split it into several kernels");
  const int index = kernel.AddObject(Describe(object));
  objects_[object] = index;
  auto* table = dyn_cast<GlobalVariable>(object);
  if (table != nullptr && table->hasInitializer()) {
    std::string bytes = kernel.objects[index].data;
    // Of a type's description only the name is read. The rest belongs to the C++ runtime.
    if (table->getName().starts_with("_ZTI")) {
      Serialize(table->getInitializer()->getAggregateElement(1), bytes, sizeof(void*));
    } else {
      Serialize(table->getInitializer(), bytes, 0);
    }
    kernel.objects[index].data = std::move(bytes);
  }
  return index;
}

int Emission::SiteOf(ir::Site site) {
  if (site.location.line == 0) site.location = UserLocation(unit, current->getDebugLoc());
  if (site.location.line == 0) site.location = kernel.location;
  const auto [entry, is_new] = sites_.try_emplace(
      {site.kind, site.parameter, site.text, site.location.file, site.location.line}, kernel.sites.size());
  if (is_new) kernel.sites.push_back(std::move(site));
  return entry->second;
}

ir::Reg Emission::Arithmetic(ir::Op op, ir::Reg left, ir::Reg right, bool no_signed_wrap) {
  const ir::Reg result = kernel.NewRegister(kernel.TypeOf(left));
  builder.Append(ir::Instruction{
      .op = op, .no_signed_wrap = no_signed_wrap, .results = {result}, .operands = {left, right}});
  return result;
}

void Emission::Refuse(std::string what, std::string remedy) const {
  throw Obstacle{ir::Reach::kNative, std::move(what), std::move(remedy),
                 current == nullptr ? DebugLoc() : current->getDebugLoc()};
}

void Emission::RefuseAsUnsupported() const {
  const auto* call = dyn_cast<CallInst>(current);
  const std::string name =
      call != nullptr ? call->getCalledOperand()->getName().str() : current->getOpcodeName();
  Refuse("uses " + name + " in a way that devices lack", "write it in portable C++");
}

}  // namespace pbricks::frontend
