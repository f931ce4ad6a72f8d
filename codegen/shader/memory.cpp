// A shader has no pointer that can be cast, so each kind of memory is reached in a way of its own:
//
//   - A buffer is a 64-bit address, which becomes a pointer of the wanted type at each access.
//   - A private object is an array of one type, which TypeMemoryByWords has chosen.
//   - A group object is the same, unless the device has views. It then gets an array for each type that it is
//     accessed as, and all of these lie over each other.
#include "codegen/shader/memory.hpp"

#include <algorithm>
#include <bit>

#include "codegen/argument_table.hpp"
#include "codegen/shader/words.hpp"
#include "codegen/spirv_features.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::Instruction;
using ir::ObjectKind;
using ir::Op;
using ir::Type;
using spirv::Id;
using spirv::Pack;
using spv::Capability;
using spv::StorageClass;
using Order = spv::MemorySemanticsMask;

/// A vector holds at most four values, so bytes and halves travel packed in 32-bit words.
struct Packing {
  Type part;
  Type word;
  int per_word;
  int words;
};

Packing PackingOf(const ir::Kernel& kernel, const WideAccess& wide) {
  const Type part = ir::AccessType(kernel, *wide.place);
  const int per_word = std::max(4 / ByteWidth(part), 1);
  return {part, per_word > 1 ? Type::kI32 : part, per_word, static_cast<int>(wide.parts.size()) / per_word};
}

}  // namespace

MemoryWriter::MemoryWriter(const Program& program)
    : Writer(program.kernel, program, spirv::Dialect::kShader), direct_(DirectArguments(program)) {
  DeclarePushConstants();
  DeclareObjects();
}

void MemoryWriter::DeclarePushConstants() {
  const std::size_t count = kArgumentWords + std::min(direct_ + 1, program_.arguments.size());
  push_constants_ =
      module_.Variable(StorageClass::PushConstant, NewLayout(Words(count, TypeId(Type::kI64)), 0, 8));
}

void MemoryWriter::DeclareObjects() {
  std::set<std::int64_t> loaded;
  bool synchronizes = false;
  ir::Walk(kernel_.body, [&](const Instruction& access) {
    synchronizes = synchronizes || access.op == Op::kBarrier || access.op == Op::kFence;
    if (!ir::IsAccess(access)) return;
    const ir::Object& object = kernel_.objects[access.a];
    if (object.kind == ObjectKind::kBuffer) (access.op == Op::kLoad ? loaded : written_).insert(access.a);
    if (!IsWordArray(object, program_.target) || arrays_.contains(access.a)) return;
    const Type word = ir::AccessType(kernel_, access);
    const Id array =
        module_.Array(TypeId(word), std::max<std::int64_t>((object.size - 1) / ByteWidth(word) + 1, 1));
    arrays_[access.a] = object.kind == ObjectKind::kGroup
                            ? module_.Variable(StorageClass::Workgroup, array)
                            : Emit(spv::Op::OpVariable, module_.Pointer(StorageClass::Function, array),
                                   Pack(StorageClass::Function));
  });
  const auto is_read_back = [&](std::int64_t object) {
    const Argument::Kind kind = program_.arguments[kernel_.objects[object].parameter].kind;
    return kind != Argument::Kind::kStatus && (program_.aliased || loaded.contains(object));
  };
  // Two stores to one place, or a store and an atomic, must keep their order across a barrier too.
  shares_buffers_ = synchronizes && std::ranges::any_of(written_, [&](std::int64_t object) {
                      return is_read_back(object) || IsScattered(object);
                    });
}

bool MemoryWriter::InGroup(const Instruction& access) const {
  return kernel_.objects[access.a].kind == ObjectKind::kGroup;
}

bool MemoryWriter::IsScattered(std::int64_t object) const {
  const Argument& argument = program_.arguments[kernel_.objects[object].parameter];
  return argument.kind == Argument::Kind::kStream &&
         static_cast<std::size_t>(argument.index) < kernel_.parameters.size() &&
         kernel_.parameters[argument.index].kind != ir::ParameterKind::kOutput;
}

// A struct that is laid out as the host would, from members of `size` bytes.
Id MemoryWriter::NewLayout(const Words& members, std::int64_t start, int size) {
  const Id block = module_.NewStruct(members);
  module_.Decorate(block, spv::Decoration::Block);
  for (std::size_t i = 0; i < members.size(); ++i)
    module_.DecorateMember(block, i, spv::Decoration::Offset, Pack(start + i * size));
  return block;
}

Id MemoryWriter::Pushed(std::size_t word) {
  const Id type = TypeId(Type::kI64);
  const Id pointer = module_.Pointer(StorageClass::PushConstant, type);
  return Emit(spv::Op::OpLoad, type,
              {Emit(spv::Op::OpAccessChain, pointer, {push_constants_, module_.U32(word)})});
}

Id MemoryWriter::ArgumentWord(std::size_t number) {
  if (number < direct_) return Pushed(kArgumentWords + number);
  const Id type = TypeId(Type::kI64);
  const Id address =
      Plus(Pushed(kArgumentWords + direct_), static_cast<std::int64_t>(8 * (number - direct_)));
  return Emit(spv::Op::OpLoad, type, Pack(PointerTo(type, address, true), spv::MemoryAccessMask::Aligned, 8));
}

Id MemoryWriter::Disguise(Id value, Type type) {
  const Id bits = module_.Integer(BitWidth(type));
  Id zero = Emit(spv::Op::OpShiftRightLogical, TypeId(Type::kI64), {Pushed(kFirstTeamWord), module_.U32(32)});
  if (BitWidth(type) != 64) zero = Emit(spv::Op::OpUConvert, bits, {zero});
  if (IsInteger(type)) return Emit(spv::Op::OpBitwiseXor, bits, {value, zero});
  const Id mixed = Emit(spv::Op::OpBitwiseXor, bits, {Emit(spv::Op::OpBitcast, bits, {value}), zero});
  return Emit(spv::Op::OpBitcast, TypeId(type), {mixed});
}

// A zero that the driver takes to differ between lanes.
Id MemoryWriter::ZeroOfLane() {
  const Id zero = Emit(
      spv::Op::OpBitwiseAnd, TypeId(Type::kI32),
      {Coordinate(spv::BuiltIn::LocalInvocationId, Type::kI32, 0), Disguise(module_.U32(0), Type::kI32)});
  return Emit(spv::Op::OpUConvert, TypeId(Type::kI64), {zero});
}

Id MemoryWriter::Synchronize(Op op) {
  const Order memory = shares_buffers_ || op == Op::kFence ? Order::WorkgroupMemory | Order::UniformMemory
                                                           : Order::WorkgroupMemory;
  const Id order = Semantics(Order::AcquireRelease | Order::MakeAvailable | Order::MakeVisible | memory);
  const Id group = Scope(spv::Scope::Workgroup);
  if (op == Op::kBarrier) Do(spv::Op::OpControlBarrier, {group, group, order});
  if (op == Op::kFence) Do(spv::Op::OpMemoryBarrier, {Scope(spv::Scope::QueueFamily), order});
  return 0;
}

Id MemoryWriter::Plus(Id word, std::int64_t bytes) {
  return bytes == 0 ? word : Emit(spv::Op::OpIAdd, TypeId(Type::kI64), {word, module_.U64(bytes)});
}

// Only the member of a block can say that it is never written, which lets a GPU use its read-only cache.
Id MemoryWriter::PointerTo(Id type, Id address, bool is_read_only) {
  Id& block = blocks_[{type, is_read_only}];
  if (block == 0) {
    block = NewLayout({type}, 0, 0);
    if (is_read_only) module_.DecorateMember(block, 0, spv::Decoration::NonWritable);
    if (is_read_only) module_.DecorateMember(block, 0, spv::Decoration::Restrict);
  }
  constexpr StorageClass kStorage = StorageClass::PhysicalStorageBuffer;
  const Id pointer = Emit(spv::Op::OpConvertUToPtr, module_.Pointer(kStorage, block), {address});
  return Emit(spv::Op::OpAccessChain, module_.Pointer(kStorage, type), {pointer, module_.U32(0)});
}

// A group object as an array of `element`. All such blocks lie at one place, so each object has an offset.
Id MemoryWriter::View(std::int64_t object, Id element, int element_bytes) {
  Id& view = views_[{object, element}];
  if (view != 0) return view;
  module_.RequireExtension("SPV_KHR_workgroup_memory_explicit_layout");
  module_.Require(Capability::WorkgroupMemoryExplicitLayoutKHR);
  if (element_bytes == 1) module_.Require(Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR);
  if (element_bytes == 2) module_.Require(Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR);
  const std::int64_t bytes = std::max<std::int64_t>((kernel_.objects[object].size + 15) / 16 * 16, 16);
  const auto [start, is_new] = group_starts_.try_emplace(object, group_bytes_);
  if (is_new) group_bytes_ += bytes;
  const Id array = module_.NewArray(element, bytes / element_bytes);
  module_.Decorate(array, spv::Decoration::ArrayStride, Pack(element_bytes));
  view = module_.Variable(StorageClass::Workgroup, NewLayout({array}, start->second, 0));
  module_.Decorate(view, spv::Decoration::Aliased);
  return view;
}

// A pointer to `count` values of `type`. The constant is added last, so that it can be an immediate.
Id MemoryWriter::Address(const Instruction& access, Type type, int count) {
  const ir::Object& object = kernel_.objects[access.a];
  const Offset offset = SplitOffset(definitions_, access);
  if (arrays_.contains(access.a)) {
    const StorageClass storage =
        object.kind == ObjectKind::kGroup ? StorageClass::Workgroup : StorageClass::Function;
    return Emit(spv::Op::OpAccessChain, module_.Pointer(storage, TypeId(type)),
                {arrays_.at(access.a), Index(offset, ByteWidth(type), InGroup(access))});
  }
  const Id pointee = count == 1 ? TypeId(type) : Vector(type, count);
  if (InGroup(access)) {
    const int bytes = ByteWidth(type) * count;
    return Emit(spv::Op::OpAccessChain, module_.Pointer(StorageClass::Workgroup, pointee),
                {View(access.a, pointee, bytes), module_.U32(0), Index(offset, bytes, true)});
  }
  if (ByteWidth(type) == 1) module_.Require(Capability::StorageBuffer8BitAccess);
  if (ByteWidth(type) == 2) module_.Require(Capability::StorageBuffer16BitAccess);
  const bool is_constant = object.kind == ObjectKind::kConstant;
  Id address = is_constant ? Plus(Pushed(kConstantsWord), constants_.offsets.at(access.a))
                           : ArgumentWord(object.parameter);
  if (offset.base != ir::kNoReg)
    address = Emit(spv::Op::OpIAdd, TypeId(Type::kI64), {address, values_[offset.base]});
  const bool is_sure = offset.base == ir::kNoReg &&
                       (is_constant || program_.arguments[object.parameter].kind != Argument::Kind::kStream);
  if (access.op == Op::kLoad && !is_sure && HasFeature(program_.target, spirv::kIdleLoads))
    address = Emit(spv::Op::OpIAdd, TypeId(Type::kI64), {address, ZeroOfLane()});
  return PointerTo(pointee, Plus(address, offset.bytes),
                   is_constant || (!program_.aliased && !written_.contains(access.a)));
}

Id MemoryWriter::Index(const Offset& offset, int width, bool in_group) {
  const int shift = std::countr_zero(static_cast<unsigned>(width));
  // The base makes up for any odd bytes of the constant. It is rounded down, and the constant up.
  const Id constant = module_.U32(static_cast<std::uint32_t>((offset.bytes + width - 1) >> shift));
  if (offset.base == ir::kNoReg) return constant;
  const Id type = TypeId(Type::kI32);
  const Id bytes = Emit(spv::Op::OpUConvert, type, {values_[offset.base]});
  Id base = Emit(spv::Op::OpShiftRightArithmetic, type, {bytes, module_.U32(shift)});
  // A driver that sees the shift masks each sum again, where the constant could be an immediate (product).
  if (in_group && shift != 0 && offset.bytes != 0) base = Disguise(base, Type::kI32);
  return Emit(spv::Op::OpIAdd, type, {base, constant});
}

// Loads, or stores `value` if it is not 0.
Id MemoryWriter::Move(const Instruction& access, Type type, int count, Id value) {
  Words operands{Address(access, type, count)};
  if (value != 0) operands.push_back(value);
  using Mask = spv::MemoryAccessMask;
  if (InGroup(access)) {
    operands.push_back(static_cast<std::uint32_t>(Mask::NonPrivatePointer));
  } else if (!arrays_.contains(access.a)) {
    const bool is_shared = shares_buffers_ && (program_.aliased || written_.contains(access.a));
    const Words how =
        Pack(is_shared ? Mask::Aligned | Mask::NonPrivatePointer : Mask::Aligned, ByteWidth(type) * count);
    operands.insert(operands.end(), how.begin(), how.end());
  }
  if (value == 0) return Emit(spv::Op::OpLoad, count == 1 ? TypeId(type) : Vector(type, count), operands);
  Do(spv::Op::OpStore, operands);
  return 0;
}

Id MemoryWriter::Access(const Instruction& access) {
  const bool loads = access.op == Op::kLoad;
  const auto wide = wide_.find(&access);
  if (wide == wide_.end())
    return Move(access, ir::AccessType(kernel_, access), 1, loads ? 0 : values_[access.operands[1]]);
  if (&access == wide->second.place) loads ? LoadWide(wide->second) : StoreWide(wide->second);
  return loads ? values_[access.Result()] : 0;
}

void MemoryWriter::LoadWide(const WideAccess& wide) {
  const auto [part, word, per_word, words] = PackingOf(kernel_, wide);
  const Id all = Move(*wide.parts[0], word, words, 0);
  for (int i = 0; i < words * per_word; ++i) {
    Id value = words == 1 ? all : Emit(spv::Op::OpCompositeExtract, TypeId(word), Pack(all, i / per_word));
    if (per_word > 1) {
      value = Emit(spv::Op::OpBitcast, Vector(part, per_word), {value});
      value = Emit(spv::Op::OpCompositeExtract, TypeId(part), Pack(value, i % per_word));
    }
    values_[wide.parts[i]->Result()] = value;
  }
}

void MemoryWriter::StoreWide(const WideAccess& wide) {
  const auto [part, word, per_word, words] = PackingOf(kernel_, wide);
  Words all;
  Words packed;
  for (const Instruction* store : wide.parts) {
    (per_word > 1 ? packed : all).push_back(values_[store->operands[1]]);
    if (std::ssize(packed) < per_word) continue;
    const Id vector = Emit(spv::Op::OpCompositeConstruct, Vector(part, per_word), std::exchange(packed, {}));
    all.push_back(Emit(spv::Op::OpBitcast, TypeId(word), {vector}));
  }
  Move(*wide.parts[0], word, words,
       words == 1 ? all[0] : Emit(spv::Op::OpCompositeConstruct, Vector(word, words), all));
}

Id MemoryWriter::Update(const Instruction& atomic, const Words& operands) {
  return Atomic(atomic, Address(atomic, kernel_.TypeOf(atomic.Result()), 1),
                InGroup(atomic) ? spv::Scope::Workgroup : spv::Scope::QueueFamily, operands);
}

}  // namespace pbricks::codegen::shader
