// An object has the origins of all that is written to it, by cell. A cell's place is an offset and a stride,
// which keeps the members of an array of structs apart: a read gets the origins of the cells that it can
// overlap. A copy moves cells without merging them.
#include "frontend/contents.hpp"

#include <llvm/IR/Instructions.h>

#include <numeric>

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// The offsets of a repeating cell that lie in the first `bytes` bytes, if they are few.
SmallVector<Place> Within(const Place& place, std::int64_t cell_bytes, std::int64_t bytes) {
  constexpr std::int64_t kMostRepeats = 16;
  if (place.stride == 0 || cell_bytes > place.stride || bytes / place.stride > kMostRepeats) return {place};
  SmallVector<Place> places;
  for (std::int64_t offset = place.offset - place.stride; offset < bytes; offset += place.stride) {
    if (offset + cell_bytes > 0) places.push_back({offset});
  }
  return places;
}

/// Whether a struct declares a pointer at that offset, outside any union.
bool HasPointerAt(const DataLayout& layout, Type* type, std::int64_t offset) {
  APInt rest(64, offset, true);
  while (type->isAggregateType()) {
    const auto* record = dyn_cast<StructType>(type);
    if (record != nullptr && record->hasName() && record->getName().starts_with("union.")) return false;
    if (!layout.getGEPIndexForOffset(type, rest)) return false;
  }
  return type->isPointerTy() && rest.isZero();
}

Cell CellAt(const Origin& pointer, const Origin::Address& address, Cell access) {
  access.place = address.place + access.place;
  access.is_number &= access.place.stride != 0 || pointer.objects.size() > 1;
  return access;
}

}  // namespace

bool Contents::IsOutside(const Origin& pointer) const {
  for (const auto& [id, place] : pointer.objects) {
    const Storage* storage = unit_.Find(objects_[id]);
    if (storage != nullptr && storage->object.kind != ir::ObjectKind::kStack) return true;
  }
  return pointer.Has(Origin::kForeign | Origin::kLost);
}

bool Contents::Touch(unsigned id, const Cell& a, const Cell& b) const {
  if (!Overlap(a.place, a.bytes, b.place, b.bytes)) return false;
  const Cell& member = a.is_number ? b : a;
  if (a.is_number == b.is_number || member.place.stride != 0 || member.bytes != 8) return true;
  const auto* local = dyn_cast<AllocaInst>(objects_[id]);
  if (local == nullptr) return true;
  // LLVM makes up the types of the pieces into which it splits a union, and may move a pointer as a double.
  const Type* type = local->getAllocatedType();
  const bool is_declared = type->isStructTy() && cast<StructType>(type)->hasName();
  if (!is_declared && (a.is_number ? a : b).bytes == 8) return true;
  return !HasPointerAt(unit_.Layout(), local->getAllocatedType(), member.place.offset);
}

void Contents::ForEach(const Origin& pointer, const Cell& access,
                       function_ref<void(const Cell&, const Origin&)> visit) {
  if (pointer.Has(Origin::kHeap)) {
    for (const auto& [cell, origin] : cells_[kHeapId]) visit(cell, origin);
  }
  for (const Origin::Address& address : pointer.objects) {
    const Cell touched = CellAt(pointer, address, access);
    for (const auto& [cell, origin] : cells_[address.object]) {
      if (Touch(address.object, cell, touched))
        visit({cell.place + -address.place, cell.bytes, cell.is_number}, origin);
    }
  }
}

Origin Contents::Read(const Origin& pointer, const Cell& access) {
  Origin value;
  if (IsOutside(pointer)) value.flags = Origin::kForeign;
  ForEach(pointer, access, [&](const Cell& cell, Origin origin) {
    if (cell.bytes != access.bytes) origin.Move(Place::Anywhere());
    // A small number from the host may share a union with a pointer. It takes more to make an address.
    const bool fills_upper_half =
        cell.bytes < 8 && access.bytes >= 8 && Overlap(cell.place, cell.bytes, {4}, access.bytes - 4);
    if (origin.Has(Origin::kPiece) && fills_upper_half) origin.flags |= Origin::kForeign;
    value.Join(origin);
  });
  return value.In(access.bytes);
}

void Contents::Write(const Origin& pointer, const Cell& access, const Origin& value) {
  if (value.IsEmpty()) return;
  if (pointer.Has(Origin::kHeap)) has_grown_ |= cells_[kHeapId][{Place::Anywhere(), kAnySize}].Join(value);
  for (const Origin::Address& address : pointer.objects) {
    // Whatever is read from there counts as foreign anyway.
    const Storage* storage = unit_.Find(objects_[address.object]);
    if (storage == nullptr || storage->object.kind == ir::ObjectKind::kStack)
      has_grown_ |= cells_[address.object][CellAt(pointer, address, access)].Join(value);
  }
}

void Contents::Copy(const Origin& to, const Origin& from, std::int64_t bytes) {
  const Cell whole{.bytes = bytes};
  if (IsOutside(from)) Write(to, whole, Origin{.flags = Origin::kForeign}.In(whole.bytes));
  // A copy within one object, or of any length, could shift a cell again and again.
  Place drift;
  for (const Origin::Address& source : from.objects) {
    for (const Origin::Address& target : to.objects) {
      const Place shift = target.place + -source.place;
      if (whole.bytes == kAnySize || source.object == target.object)
        drift = drift + Place{0, std::gcd(shift.offset, shift.stride)};
    }
  }
  std::vector<std::pair<Cell, Origin>> moved;
  ForEach(from, whole, [&](const Cell& cell, const Origin& origin) {
    if (cell.bytes >= bytes) return void(moved.emplace_back(whole, origin));
    for (const Place& place : Within(cell.place, cell.bytes, bytes))
      moved.emplace_back(Cell{place + drift, cell.bytes, cell.is_number}, origin);
  });
  for (const auto& [cell, origin] : moved) Write(to, cell, origin);
}

}  // namespace pbricks::frontend
