#include "frontend/hidden_parameters.hpp"

#include <numeric>

#include "frontend/source.hpp"

namespace pbricks::frontend {
using namespace llvm;
using ir::CaptureKind;

void HiddenParameters::NoteStream(Referent* referent, std::int64_t element_size) {
  streams_[referent] = element_size;
}

void HiddenParameters::NoteWrite(const Spot& spot, std::int64_t bytes) {
  writes_[spot.referent].emplace_back(spot, bytes);
}

bool HiddenParameters::IsWrittenAt(const Spot& spot, std::int64_t bytes) const {
  const auto found = writes_.find(spot.referent);
  return found != writes_.end() && any_of(found->second, [&](const auto& write) {
           const auto& [at, width] = write;
           return at.stride == 0 && at.offset < spot.offset + bytes && spot.offset < at.offset + width;
         });
}

Container HiddenParameters::ContainerOf(Referent* referent) const {
  const auto stream = streams_.find(referent);
  return stream != streams_.end() ? Container{CaptureKind::kStream, stream->second}
                                  : referents_.ContainerAt(referent->pointer);
}

bool HiddenParameters::HasElements(Referent* referent) const {
  const CaptureKind kind = ContainerOf(referent).kind;
  return kind == CaptureKind::kVector || kind == CaptureKind::kStream;
}

bool HiddenParameters::IsTraceable(Referent* referent) const {
  Referent* holder = referent->Holder();
  const Spot& pointer = referent->pointer;
  const auto may_replace = [&](const Spot& copy) {
    const std::int64_t period = std::gcd(copy.stride, pointer.stride);
    return copy.referent == holder && period != 0 && (copy.offset - pointer.offset) % period == 0;
  };
  return holder == nullptr || (!IsWrittenAt(pointer, sizeof(void*)) && none_of(copies_, may_replace) &&
                               !streams_.contains(holder) && IsTraceable(holder));
}

bool HiddenParameters::IsShared(Referent* referent) const {
  Referent* holder = referent->Holder();
  if (holder == nullptr) return true;
  // A store to any element of a vector may replace the pointer in its first.
  const bool may_change = HasElements(holder) && writes_.contains(holder);
  return referent->pointer.stride == 0 && referent->pointer.offset >= 0 && !may_change &&
         IsTraceable(referent) && IsShared(holder);
}

bool HiddenParameters::IsTable(Referent* referent) const {
  // A loop's global array may be large, and on the host needs no copy.
  if (writes_.contains(referent) || (unit_.is_loop && referent->variable != nullptr)) return false;
  return any_of(unit_.storage, [&](const auto& entry) {
    const Storage& storage = entry.second;
    return storage.object.kind == ir::ObjectKind::kHost && storage.object.size != 0 &&
           referents_.Of(storage) == referent;
  });
}

GlobalVariable* HiddenParameters::ValuesOf(Referent* referent) {
  if (GlobalVariable* known = values_.lookup(referent)) return known;
  Storage storage{{.kind = ir::ObjectKind::kHost, .parameter = referent->parameter}, referent->variable};
  for (const Referent* step = referent; step->Holder() != nullptr; step = step->Holder())
    storage.object.path.insert(storage.object.path.begin(), step->pointer.offset);
  return values_[referent] = CreateStorage(unit_, std::move(storage));
}

GlobalVariable* HiddenParameters::AddParameter(std::int64_t element_size, bool is_checked) {
  const auto parameter = static_cast<int>(unit_.parameters.size());
  unit_.parameters.push_back({ir::ParameterKind::kGather, element_size});
  return CreateStorage(unit_,
                       {{.kind = ir::ObjectKind::kStream, .parameter = parameter}, nullptr, is_checked});
}

GlobalVariable* HiddenParameters::Memory() {
  if (memory_ == nullptr) memory_ = AddParameter(1, false);
  return memory_;
}

HiddenParameters::Entry& HiddenParameters::EntryOf(Referent* referent) {
  if (const auto known = entries_.find(referent); known != entries_.end()) return known->second;
  const Container container = ContainerOf(referent);
  PendingCapture pending{{.kind = container.kind}};
  ir::Capture& capture = pending.capture;
  Entry entry;
  if (IsShared(referent)) {
    // A span's pointer may be used beyond its count, and its checks bound the other accesses.
    if (!HasElements(referent)) capture.kind = CaptureKind::kPointer;
    if (referent->Holder() == nullptr) {
      Type* type = referent->variable != nullptr ? referent->variable->getValueType() : nullptr;
      capture.size = type == nullptr   ? unit_.parameters[referent->parameter].element_size
                     : type->isSized() ? static_cast<std::int64_t>(unit_.Layout().getTypeAllocSize(type))
                                       : 0;
    }
    pending.object = ValuesOf(referent);
    entry.object = AddParameter(std::max<std::int64_t>(container.element_size, 1),
                                HasElements(referent) || capture.size != 0);
  } else {
    capture.holder = EntryOf(referent->Holder()).number;
    capture.offset = referent->pointer.offset;
    capture.stride = referent->pointer.stride;
    capture.size = container.kind == CaptureKind::kSpan ? container.element_size : 0;
    entry.object = Memory();
  }
  capture.parameter = unit_.Find(entry.object)->object.parameter;
  entry.number = static_cast<int>(captures_.size());
  captures_.push_back(std::move(pending));
  return entries_[referent] = entry;
}

GlobalVariable* HiddenParameters::ParameterOf(Referent* referent) { return EntryOf(referent).object; }

void HiddenParameters::Record(ir::Capture& capture, const Instruction& access, bool writes) {
  ir::ParameterKind& kind = unit_.parameters[capture.parameter].kind;
  const bool is_first_write = writes && kind == ir::ParameterKind::kGather;
  const ir::Location location = UserLocation(unit_, access.getDebugLoc());
  if (location.line != 0 && (capture.location.line == 0 || is_first_write)) capture.location = location;
  if (writes) kind = ir::ParameterKind::kScatter;
}

GlobalVariable* HiddenParameters::Use(const Spot& spot, const Instruction& access, std::int64_t bytes,
                                      bool writes) {
  if (!IsTraceable(spot.referent)) return UseUnknown(access, writes);
  Entry& entry = EntryOf(spot.referent);
  entry.stride = std::gcd(entry.stride, spot.stride);
  const bool is_member = entry.end && spot.stride == 0 && spot.offset >= 0;
  entry.end = is_member ? std::optional(std::max(*entry.end, spot.offset + bytes)) : std::nullopt;
  Record(captures_[entry.number].capture, access, writes);
  const bool is_plain = isa<LoadInst, StoreInst>(access);
  std::int64_t& alignment = unit_.storage[entry.object].object.alignment;
  alignment = std::max(
      alignment, is_plain ? std::min<std::int64_t>(getLoadStoreAlignment(&access).value(), bytes) : bytes);
  return entry.object;
}

GlobalVariable* HiddenParameters::UseUnknown(const Instruction& access, bool writes) {
  if (!unknown_) {
    unknown_ = captures_.size();
    captures_.push_back(
        {{.kind = CaptureKind::kUnknown, .parameter = unit_.Find(Memory())->object.parameter}});
  }
  Record(captures_[*unknown_].capture, access, writes);
  return memory_;
}

Value* HiddenParameters::ExtentOf(Builder& builder, Referent* referent, Value* measure) {
  const int parameter = unit_.Find(ParameterOf(referent))->object.parameter;
  return CreateOp(builder, ir::Op::kExtent, builder.getInt64Ty(), {}, builder.getInt32(parameter), measure);
}

Value* HiddenParameters::BytesOf(Builder& builder, Referent* referent) {
  Value* count = ExtentOf(builder, referent, builder.getInt32(static_cast<int>(ir::Measure::kSize)));
  const std::uint64_t size = std::max<std::int64_t>(ContainerOf(referent).element_size, 1);
  // In this form the division that gives a vector's size cancels.
  return isPowerOf2_64(size) ? builder.CreateShl(count, Log2_64(size), "", true, true)
                             : builder.CreateMul(count, builder.getInt64(size), "", true, true);
}

std::vector<PendingCapture> HiddenParameters::Finish() {
  for (const auto& [referent, entry] : entries_) {
    ir::Capture& capture = captures_[entry.number].capture;
    if (capture.kind != CaptureKind::kPointer) continue;
    if (IsMemory(entry.object)) {
      capture.size = entry.end.value_or(0);
    } else {
      const std::int64_t size = std::gcd(
          entry.stride != 0 ? entry.stride : unit_.Find(entry.object)->object.alignment, capture.size);
      unit_.parameters[capture.parameter].element_size = size;
    }
  }
  for (const auto& [referent, object] : values_) captures_.push_back({{.kind = CaptureKind::kValue}, object});
  return std::move(captures_);
}

}  // namespace pbricks::frontend
