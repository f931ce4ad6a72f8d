#include "frontend/projection.hpp"

#include <llvm/IR/Operator.h>

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// A select or phi like `choice`, over what `project` makes of its operands. `made` is set before any of
/// those is asked for, since they may lead back here. An operand that gives null is never chosen.
Value* Mirror(Instruction& choice, Type* type, function_ref<void(Value*)> made,
              function_ref<Value*(Value*)> project) {
  if (auto* select = dyn_cast<SelectInst>(&choice)) {
    Value* yes = project(select->getTrueValue());
    Value* no = project(select->getFalseValue());
    if (yes == nullptr || no == nullptr || yes == no) return yes != nullptr ? yes : no;
    return Builder(select).CreateSelect(select->getCondition(), yes, no);
  }
  auto& phi = cast<PHINode>(choice);
  PHINode* mirror = Builder(&phi).CreatePHI(type, phi.getNumIncomingValues());
  made(mirror);
  for (const Use& use : phi.incoming_values()) {
    Value* value = project(use.get());
    mirror->addIncoming(value != nullptr ? value : PoisonValue::get(type), phi.getIncomingBlock(use));
  }
  auto* only = dyn_cast_or_null<Constant>(mirror->hasConstantValue());
  return only != nullptr ? static_cast<Value*>(only) : mirror;
}

}  // namespace

Value* Projector::Rebase(Value* pointer, Start start, Memory& memory) {
  if (isa<UndefValue>(pointer)) return nullptr;
  if (const auto known = memory.find(pointer); known != memory.end()) return known->second;
  const auto rebase = [&](Value* source) { return Rebase(source, start, memory); };
  const SmallVector<Value*, 2> sources = Tracer::SourcesOf(pointer);
  Value* result = nullptr;
  if (sources.empty()) {
    result = start(pointer);
  } else if (isa<SelectInst, PHINode>(pointer)) {
    result = Mirror(
        *cast<Instruction>(pointer), pointer->getType(), [&](Value* phi) { memory[pointer] = phi; }, rebase);
  } else {
    result = rebase(sources[0]);
    // The way round a loop may have led here.
    if (const auto known = memory.find(pointer); known != memory.end()) return known->second;
    if (auto* address = dyn_cast<GetElementPtrInst>(pointer); address != nullptr && result != nullptr) {
      Instruction* copy = address->clone();
      copy->setOperand(0, result);
      result = Builder(address).Insert(copy);
    } else if (auto* constant = dyn_cast<ConstantExpr>(pointer); constant != nullptr && result != nullptr) {
      SmallVector<Constant*> operands(map_range(constant->operands(), CastTo<Constant>));
      operands[0] = cast<Constant>(result);
      result = constant->getWithOperands(operands);
    }
  }
  return memory[pointer] = result;
}

Value* Projector::Which(Value* pointer, Way way_of) {
  ways_.clear();
  return Which(pointer, {}, way_of);
}

Value* Projector::Which(Value* pointer, Steps steps, Way way_of) {
  if (isa<UndefValue>(pointer)) return nullptr;
  const std::pair key(pointer, steps);
  if (const auto known = ways_.find(key); known != ways_.end()) return known->second;
  Type* type = Type::getInt32Ty(pointer->getContext());
  if (isa<SelectInst, PHINode>(pointer)) {
    Value* choice = Mirror(
        *cast<Instruction>(pointer), type, [&](Value* phi) { ways_[key] = phi; },
        [&](Value* source) { return Which(source, steps, way_of); });
    return ways_[key] = choice;
  }
  if (const SmallVector<Value*, 2> sources = Tracer::SourcesOf(pointer); !sources.empty()) {
    if (isa<GEPOperator>(pointer) && !steps.empty()) steps.back() += tracer_.ConstantStepOf(pointer);
    return Which(sources[0], std::move(steps), way_of);
  }
  const Trail& trail = tracer_.Of(pointer);
  if (trail.leads.size() > 1) {
    steps.push_back(0);
    return Which(Tracer::LoadOf(pointer)->getPointerOperand(), std::move(steps), way_of);
  }
  Referent* referent = trail.leads.empty() ? nullptr : trail.leads[0].referent;
  for (const std::int64_t step : reverse(steps)) referent = tracer_.Behind({referent, step});
  return ConstantInt::get(type, way_of(referent, pointer));
}

}  // namespace pbricks::frontend
