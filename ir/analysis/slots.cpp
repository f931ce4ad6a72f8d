#include "ir/analysis/slots.hpp"

#include <algorithm>

namespace pbricks::ir {

SlotFinder::SlotFinder(const Kernel& kernel, const std::optional<Extents>& domain)
    : kernel_(kernel), domain_(domain), forms_(kernel) {
  if (!Uses(kernel.body, Op::kNeighbor)) return;
  NoteNeighbors(kernel.body, FindRanges(kernel, {}, DomainBounds({})), false);
}

void SlotFinder::NoteNeighbors(const Region& region, const Ranges& ranges, bool in_loop) {
  for (const Instruction& instruction : region) {
    if (instruction.op == Op::kExtent && ShapeOwner(kernel_, static_cast<int>(instruction.a)) == kDomain)
      lengths_[instruction.Result()] = instruction.b;
    if (instruction.op == Op::kNeighbor) {
      const Interval reach = ranges.operands[instruction.Result()][0];
      const double width = static_cast<double>(reach.high) - static_cast<double>(reach.low) + 1;
      positions_[instruction.Result()] = in_loop ? std::max(width, 1.0) : 1;
    }
    for (const Region& inner : instruction.regions)
      NoteNeighbors(inner, ranges, in_loop || instruction.op == Op::kLoop);
  }
}

std::optional<Slot> SlotFinder::Find(const Instruction& access) {
  const std::int64_t size = kernel_.parameters[kernel_.objects[access.a].parameter].element_size;
  const Affine offset = forms_.Of(access.operands[0]);
  Slot slot{.offset = offset.constant};
  if (slot.offset < 0 || slot.offset > size - ByteWidth(AccessType(kernel_, access))) return std::nullopt;
  const bool is_own = offset.terms.size() == 1 && offset.terms[0].factor == size &&
                      forms_.GetDefinitions()[offset.terms[0].reg].op == Op::kIndex;
  if (is_own || MatchStrides(offset, size, slot) || Match(offset, size, 0, slot)) return slot;
  return std::nullopt;
}

/// A flat index is a neighbour on each axis of a known domain, times that axis's stride.
bool SlotFinder::MatchStrides(const Affine& flat, std::int64_t size, Slot& slot) {
  if (!domain_ || flat.terms.empty()) return false;
  const Triple& lengths = domain_->lengths;
  const Triple strides{size, size * lengths[0], size * lengths[0] * lengths[1]};
  Slot found = slot;
  for (const auto [reg, factor] : flat.terms) {
    const Definition neighbor = forms_.GetDefinitions()[reg];
    if (neighbor.op != Op::kNeighbor || factor != strides[neighbor.a] || found.place[neighbor.a] != kNoReg)
      return false;
    found.place[neighbor.a] = reg;
    found.positions *= positions_[reg];
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (found.place[axis] == kNoReg && lengths[axis] > 1) return false;
  }
  slot = found;
  return true;
}

/// A flat index is a neighbour on this axis, and perhaps the axis's length times one of the slower axes.
bool SlotFinder::Match(const Affine& flat, std::int64_t factor, int axis, Slot& slot) {
  Reg slower = kNoReg;
  for (const Affine::Term& term : flat.terms) {
    if (term.factor != factor) return false;
    const Definition definition = forms_.GetDefinitions()[term.reg];
    if (definition.op == Op::kNeighbor && definition.a == axis && slot.place[axis] == kNoReg) {
      slot.place[axis] = term.reg;
      slot.positions *= positions_[term.reg];
      continue;
    }
    if (definition.op != Op::kMul || slower != kNoReg || axis == 2) return false;
    for (const int side : {0, 1}) {
      const auto length = lengths_.find(definition.operands[side]);
      if (length != lengths_.end() && length->second == axis) slower = definition.operands[1 - side];
    }
    if (slower == kNoReg) return false;
  }
  if (slot.place[axis] == kNoReg) return false;
  if (slower == kNoReg) return true;
  const Affine row = forms_.Of(slower);
  return row.constant == 0 && Match(row, 1, axis + 1, slot);
}

Reg SeenFrom(Builder& builder, const Place& place, const Instruction& instruction) {
  const auto at = [&](std::int64_t axis) { return place[axis] != kNoReg ? place[axis] : builder.I64(0); };
  const auto length = [&](std::int64_t axis) { return builder.Extent(kDomain, static_cast<Measure>(axis)); };
  if (instruction.op == Op::kPosition) return at(instruction.a);
  if (instruction.op == Op::kIndex) {
    Reg flat = at(2);
    for (const int axis : {1, 0}) {
      flat = builder.Mul(flat, length(axis));
      flat = builder.Add(flat, at(axis));
    }
    return flat;
  }
  if (instruction.op != Op::kNeighbor) return kNoReg;
  constexpr std::int64_t kFar = (std::int64_t{1} << 62) - 1;
  const Reg delta = builder.With(Op::kSMin, instruction.operands[0], kFar);
  const Reg moved = builder.With(Op::kSMax, builder.Add(at(instruction.a), delta), 0);
  return builder.Binary(Op::kSMin, moved, builder.With(Op::kAdd, length(instruction.a), -1));
}

}  // namespace pbricks::ir
