#include "codegen/llvm/memory.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include <algorithm>

#include "codegen/llvm/record_access.hpp"
#include "codegen/llvm/team.hpp"
#include "codegen/scratch.hpp"

namespace pbricks::codegen {
namespace {

using ir::ObjectKind;
using ir::Op;
using llvm::Value;

/// NVIDIA and AMD number these alike.
constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kGroupSpace = 3;
constexpr int kMostLanesUnrolled = 16;

llvm::AtomicRMWInst::BinOp AtomicOperation(ir::Combiner combiner, bool is_float) {
  using Rmw = llvm::AtomicRMWInst;
  switch (combiner) {
    case ir::Combiner::kAdd: return is_float ? Rmw::FAdd : Rmw::Add;
    case ir::Combiner::kMin: return Rmw::Min;
    case ir::Combiner::kMax: return Rmw::Max;
    case ir::Combiner::kUMin: return Rmw::UMin;
    case ir::Combiner::kUMax: return Rmw::UMax;
    case ir::Combiner::kAnd: return Rmw::And;
    case ir::Combiner::kOr: return Rmw::Or;
    case ir::Combiner::kXor: return Rmw::Xor;
    default: return Rmw::Xchg;
  }
}

/// Unless told that the memory is the GPU's own, LLVM makes most of AMD's atomics loops.
void AllowAmdAtomic(llvm::AtomicRMWInst& atomic, const Program& program) {
  if (program.borrowed) return;
  llvm::MDNode* yes = llvm::MDNode::get(atomic.getContext(), {});
  atomic.setMetadata("amdgpu.no.fine.grained.memory", yes);
  if (program.math == MathMode::kFast) atomic.setMetadata("amdgpu.ignore.denormal.mode", yes);
}

}  // namespace

Memory::Memory(Lanes& lanes, llvm::Function& function, Value* scratch)
    : lanes_(lanes),
      records_(FindRecords(lanes)),
      bases_(lanes.Kernel().objects.size()),
      granules_(bases_.size(), 1) {
  const ir::Kernel& kernel = lanes.Kernel();
  for (const Record& record : records_) {
    for (const auto& [place, access] : record.fields) record_of_[access] = &record;
  }
  const Scratch placed = scratch != nullptr ? PlaceScratch(lanes.GetProgram()) : Scratch{};
  ir::Walk(kernel.body, [&](const ir::Instruction& access) {
    if (!ir::IsAccess(access)) return;
    const ir::Object& object = kernel.objects[access.a];
    const int width = ir::ByteWidth(ir::AccessType(kernel, access));
    // An access that may straddle two pieces needs the lane's copy whole.
    const bool straddles = ir::Info(access.op).b == ir::Immediate::kAlignment && access.b < width;
    const auto whole = static_cast<std::int64_t>((object.size + 7) / 8 * 8);
    granules_[access.a] = std::max<std::int64_t>(granules_[access.a], straddles ? whole : width);
    if (bases_[access.a] != nullptr) return;
    const auto offset = placed.offsets.find(static_cast<int>(access.a));
    bases_[access.a] = offset != placed.offsets.end()
                           ? lanes.Builder().CreatePtrAdd(scratch, lanes.Builder().getInt64(offset->second))
                           : Allocate(object, function);
  });
}

Value* Memory::Allocate(const ir::Object& object, llvm::Function& function) {
  llvm::IRBuilder<>& builder = lanes_.Builder();
  const bool is_cpu = lanes_.GetIsa() == Isa::kCpu;
  if (object.kind == ObjectKind::kBuffer) return function.getArg(object.parameter);
  const llvm::Align alignment(std::max<std::int64_t>(object.alignment, 16));
  const auto global = [&](llvm::Constant* content, unsigned space) {
    auto* variable = new llvm::GlobalVariable(*function.getParent(), content->getType(), space != kGroupSpace,
                                              llvm::GlobalValue::InternalLinkage, content, "data", nullptr,
                                              llvm::GlobalValue::NotThreadLocal, space);
    variable->setAlignment(alignment);
    return variable;
  };
  if (object.kind == ObjectKind::kConstant) {
    return global(llvm::ConstantDataArray::getString(builder.getContext(), object.data, false),
                  is_cpu ? 0 : kGlobalSpace);
  }
  llvm::Type* bytes = llvm::ArrayType::get(builder.getInt8Ty(),
                                           is_cpu ? TeamBytes(lanes_.GetProgram(), object) : object.size);
  if (object.kind == ObjectKind::kGroup && !is_cpu) return global(llvm::UndefValue::get(bytes), kGroupSpace);
  llvm::AllocaInst* slot = lanes_.NewSlot(bytes);
  slot->setAlignment(is_cpu ? std::max(alignment, llvm::Align(64)) : alignment);
  return slot;
}

/// The constant goes into an address of its own, so that neighbouring accesses share the rest.
Value* Memory::ScalarAddress(const ir::Instruction& access) {
  llvm::IRBuilder<>& builder = lanes_.Builder();
  const ir::Definition sum = lanes_.GetDefinitions()[access.operands[0]];
  if (sum.op != Op::kAdd || !lanes_.GetDefinitions().Constant(sum.operands[1])) {
    return builder.CreatePtrAdd(bases_[access.a], lanes_.Get(access.operands[0]));
  }
  return builder.CreatePtrAdd(builder.CreatePtrAdd(bases_[access.a], lanes_.Get(sum.operands[0])),
                              lanes_.Get(sum.operands[1]));
}

/// The processor's own prefetcher does not follow a loop that goes down a column ("column-sums").
std::int64_t Memory::ColumnLookahead(ir::Reg offset) {
  constexpr std::int64_t kTrips = 16, kShortestRow = 1024;
  if (!lanes_.GetProgram().hints.prefetches || !lanes_.GetProgram().workload.uneven) return 0;
  std::int64_t row = 0;
  for (const ir::Affine::Term& term : forms_.Of(offset).terms) {
    if (lanes_.GetDefinitions()[term.reg].op == Op::kBlock) row = term.factor;
  }
  return row >= kShortestRow && row <= INT32_MAX ? kTrips * row : 0;
}

Addresses Memory::SharedAddresses(const ir::Instruction& access) {
  ir::Reg offset = access.operands[0];
  const ir::Uniformity& uniformity = lanes_.GetUniformity();
  if (!uniformity.IsVarying(offset)) {
    const std::vector<int>& streamed = lanes_.GetProgram().hints.streamed;
    return {.base = ScalarAddress(access),
            .stride = uniformity.strides[offset],
            .streamed = std::ranges::count(streamed, access.a) > 0,
            .ahead = ColumnLookahead(offset)};
  }
  // A gather adds a scaled 32-bit index to one pointer, so take those parts out of the offset.
  const ir::Definitions& definitions = lanes_.GetDefinitions();
  Addresses addresses{.base = bases_[access.a]};
  while (definitions[offset].op == Op::kAdd) {
    const auto [left, right, unused] = definitions[offset].operands;
    if (!uniformity.IsUniform(left) && !uniformity.IsUniform(right)) break;
    addresses.base =
        lanes_.Builder().CreatePtrAdd(addresses.base, lanes_.Get(uniformity.IsUniform(left) ? left : right));
    offset = uniformity.IsUniform(left) ? right : left;
  }
  const std::int64_t factor = definitions.Constant(definitions[offset].operands[1]).value_or(0);
  if (definitions[offset].op == Op::kMul && (factor == 2 || factor == 4 || factor == 8)) {
    addresses.scale = factor;
    offset = definitions[offset].operands[0];
  }
  const ir::Definition extension = definitions[offset];
  if (extension.op == Op::kSExt && lanes_.Kernel().TypeOf(extension.operands[0]) == ir::Type::kI32)
    offset = extension.operands[0];
  addresses.indices = lanes_.Vector(offset);
  return addresses;
}

Addresses Memory::PrivateAddresses(const ir::Instruction& access) {
  llvm::IRBuilder<>& builder = lanes_.Builder();
  const std::int64_t granule = granules_[access.a];
  const bool uniform = lanes_.GetUniformity().IsUniform(access.operands[0]);
  Value* offset = uniform ? lanes_.Get(access.operands[0])
                          : builder.CreateTrunc(lanes_.Vector(access.operands[0]),
                                                lanes_.VectorType(builder.getInt32Ty()));
  const auto constant = [&](std::int64_t value) { return llvm::ConstantInt::get(offset->getType(), value); };
  if (granule < lanes_.Kernel().objects[access.a].size) {
    const bool whole_piece = granule == ir::ByteWidth(ir::AccessType(lanes_.Kernel(), access));
    Value* within = whole_piece ? constant(0) : builder.CreateAnd(offset, constant(granule - 1));
    offset = builder.CreateAdd(builder.CreateMul(builder.CreateSub(offset, within), constant(lanes_.Count())),
                               within);
  }
  if (uniform)
    return {.base = builder.CreatePtrAdd(bases_[access.a], offset), .stride = granule, .owned = true};
  return {.base = bases_[access.a],
          .indices = builder.CreateAdd(offset, lanes_.Steps(builder.getInt32Ty(), granule))};
}

/// True if no other thread can touch the memory, so that an atomic needs no lock. One thread runs a CPU team.
bool Memory::IsUnshared(const ir::Instruction& access) const {
  return lanes_.GetIsa() == Isa::kCpu &&
         (lanes_.Kernel().objects[access.a].kind != ObjectKind::kBuffer ||
          std::ranges::count(lanes_.GetProgram().hints.unshared, access.a) > 0);
}

/// `operands` are the access's, with a pointer in place of the offset.
Value* Memory::EmitScalar(const ir::Instruction& access, llvm::ArrayRef<Value*> operands) {
  llvm::IRBuilder<>& builder = lanes_.Builder();
  const ir::Type type = ir::AccessType(lanes_.Kernel(), access);
  const ir::Object& object = lanes_.Kernel().objects[access.a];
  const bool is_cpu = lanes_.GetIsa() == Isa::kCpu;
  if (access.op == Op::kLoad || access.op == Op::kStore) {
    const llvm::Align alignment(is_cpu ? 1 : access.b);
    if (access.op == Op::kLoad)
      return builder.CreateAlignedLoad(lanes_.ScalarType(type), operands[0], alignment);
    builder.CreateAlignedStore(operands[1], operands[0], alignment);
    return nullptr;
  }
  constexpr auto kRelaxed = llvm::AtomicOrdering::Monotonic;
  const llvm::Align alignment(ir::ByteWidth(type));
  const bool in_group = object.kind != ObjectKind::kBuffer;
  const llvm::SyncScope::ID scope =
      IsUnshared(access) ? llvm::SyncScope::ID{llvm::SyncScope::SingleThread} : SyncScope(lanes_, in_group);
  if (access.op == Op::kCompareExchange) {
    return builder.CreateExtractValue(builder.CreateAtomicCmpXchg(operands[0], operands[1], operands[2],
                                                                  alignment, kRelaxed, kRelaxed, scope),
                                      0);
  }
  const auto operation = AtomicOperation(static_cast<ir::Combiner>(access.b), ir::IsFloat(type));
  if (scope != llvm::SyncScope::SingleThread) {
    auto* atomic = builder.CreateAtomicRMW(operation, operands[0], operands[1], alignment, kRelaxed, scope);
    if (lanes_.GetIsa() == Isa::kAmdgcn) AllowAmdAtomic(*atomic, lanes_.GetProgram());
    return atomic;
  }
  Value* old = builder.CreateLoad(operands[1]->getType(), operands[0]);
  builder.CreateStore(llvm::buildAtomicRMWValue(operation, builder, old, operands[1]), operands[0]);
  return old;
}

/// All lanes add to one slot, as when each claims a place in a list. One atomic serves them all.
Value* Memory::EmitSharedAdd(const ir::Instruction& atomic) {
  llvm::IRBuilder<>& builder = lanes_.Builder();
  const int count = lanes_.Count();
  Value* values = lanes_.Vector(atomic.operands[1]);
  Value* zero = llvm::Constant::getNullValue(values->getType());
  values = builder.CreateSelect(lanes_.Mask(), values, zero);
  Value* sums = values;
  for (int gap = 1; gap < count; gap *= 2) {
    sums = builder.CreateAdd(
        sums, builder.CreateShuffleVector(zero, sums, llvm::createSequentialMask(count - gap, count, 0)));
  }
  Value* old = EmitScalar(atomic, {ScalarAddress(atomic), builder.CreateExtractElement(sums, count - 1)});
  return builder.CreateAdd(builder.CreateVectorSplat(count, old), builder.CreateSub(sums, values));
}

/// A loop over the lanes would cost more than the updates themselves.
Value* Memory::EmitUnsharedAtomic(const ir::Instruction& atomic, const Addresses& addresses) {
  Value* olds = llvm::PoisonValue::get(lanes_.TypeOf(atomic.Result()));
  const LaneValues pointer = LanePointers(lanes_, addresses);
  const LaneValues value = TakeApart(lanes_, lanes_.Vector(atomic.operands[1]));
  for (int lane = 0; lane < lanes_.Count(); ++lane)
    olds = lanes_.Builder().CreateInsertElement(olds, EmitScalar(atomic, {pointer(lane), value(lane)}), lane);
  return olds;
}

/// The addresses of the record's first field, from those of one of its accesses.
Addresses Memory::RecordAddresses(const Record& record, const ir::Instruction& access) {
  const auto field = std::ranges::find(record.fields, &access, [](const auto& each) { return each.second; });
  Addresses addresses = SharedAddresses(access);
  addresses.base =
      lanes_.Builder().CreatePtrAdd(addresses.base, lanes_.Builder().getInt64(-field->first * record.width));
  return addresses;
}

/// The leader makes all the record's accesses.
Value* Memory::EmitField(const Record& record, const ir::Instruction& access) {
  llvm::IRBuilder<>& builder = lanes_.Builder();
  const auto type_of = [&](const ir::Instruction* field) {
    return lanes_.ScalarType(ir::AccessType(lanes_.Kernel(), *field));
  };
  if (&access == record.leader && access.op == Op::kLoad) {
    const std::vector<Value*> values =
        LoadRecords(lanes_, type_of(&access), record.Length(), RecordAddresses(record, access));
    for (const auto& [place, load] : record.fields)
      lanes_.Set(load->Result(), builder.CreateBitCast(values[place], lanes_.VectorType(type_of(load))));
  } else if (&access == record.leader) {
    std::vector<Value*> values;
    for (const auto& [place, store] : record.fields)
      values.push_back(
          builder.CreateBitCast(lanes_.Vector(store->operands[1]), lanes_.VectorType(type_of(&access))));
    StoreRecords(lanes_, values, RecordAddresses(record, access));
  }
  return access.op == Op::kLoad ? lanes_.Get(access.Result()) : nullptr;
}

Value* Memory::Emit(const ir::Instruction& access) {
  if (const auto found = record_of_.find(&access); found != record_of_.end())
    return EmitField(*found->second, access);
  const bool is_private = ir::IsPrivate(lanes_.Kernel().objects[access.a]);
  const bool plain = access.op == Op::kLoad || access.op == Op::kStore;
  llvm::SmallVector<Value*, 3> operands;
  if (lanes_.Count() == 1 || (plain && !is_private && lanes_.GetUniformity().IsUniform(access.operands[0]))) {
    operands.push_back(ScalarAddress(access));
    for (const ir::Reg reg : llvm::drop_begin(access.operands)) {
      const bool uniform = lanes_.GetUniformity().IsUniform(reg);
      // Different values for one slot are a race, which any active lane may win.
      operands.push_back(
          uniform ? lanes_.Get(reg)
                  : lanes_.Builder().CreateExtractElement(lanes_.Vector(reg), lanes_.FirstActive()));
    }
    return EmitScalar(access, operands);
  }
  if (access.op == Op::kAtomic && static_cast<ir::Combiner>(access.b) == ir::Combiner::kAdd && !is_private &&
      ir::IsInteger(ir::AccessType(lanes_.Kernel(), access)) &&
      lanes_.GetUniformity().IsUniform(access.operands[0]))
    return EmitSharedAdd(access);
  const Addresses addresses = is_private ? PrivateAddresses(access) : SharedAddresses(access);
  llvm::Type* element = lanes_.ScalarType(ir::AccessType(lanes_.Kernel(), access));
  if (access.op == Op::kLoad) return LoadLanes(lanes_, element, addresses);
  if (access.op == Op::kStore) {
    StoreLanes(lanes_, lanes_.Vector(access.operands[1]), addresses);
    return nullptr;
  }
  if (access.op == Op::kAtomic && IsUnshared(access) && addresses.stride == BytesOf(element)) {
    Value* olds = LoadLanes(lanes_, element, addresses);
    const auto operation = AtomicOperation(static_cast<ir::Combiner>(access.b), element->isFloatingPointTy());
    StoreLanes(
        lanes_,
        llvm::buildAtomicRMWValue(operation, lanes_.Builder(), olds, lanes_.Vector(access.operands[1])),
        addresses);
    return olds;
  }
  if (access.op == Op::kAtomic && IsUnshared(access) && lanes_.AllActive() &&
      lanes_.Count() <= kMostLanesUnrolled)
    return EmitUnsharedAtomic(access, addresses);
  operands.push_back(Pointers(lanes_, addresses));
  for (const ir::Reg reg : llvm::drop_begin(access.operands)) operands.push_back(lanes_.Vector(reg));
  return lanes_.ForEachActive(operands, element,
                              [&](llvm::ArrayRef<Value*> lane) { return EmitScalar(access, lane); });
}

}  // namespace pbricks::codegen
