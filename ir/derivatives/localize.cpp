#include "ir/derivatives/localize.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/analysis/affine.hpp"
#include "ir/derivatives/draft.hpp"
#include "ir/splice.hpp"

namespace pbricks::ir::derivatives {
namespace {

/// `numbers`, and the widest aligned integers that fill the gaps.
Numbers Tiling(const Numbers& numbers, std::int64_t size, std::int64_t alignment) {
  Numbers tiles;
  auto next = numbers.begin();
  for (std::int64_t at = 0; at < size; at += ByteWidth(tiles.back().type)) {
    const std::int64_t room = (next != numbers.end() ? next->offset : size) - at;
    if (room == 0) {
      tiles.push_back(*next++);
      continue;
    }
    const auto aligned = Bits{1} << std::countr_zero(static_cast<Bits>(at | size | alignment | 8));
    const Bits width = std::min(aligned, std::bit_floor(static_cast<Bits>(room)));
    tiles.push_back({at, IntegerOfBytes(static_cast<std::int64_t>(width))});
  }
  return tiles;
}

}  // namespace

void Localize(Kernel& kernel, int object, const Numbers& numbers, bool starts_as_zeros) {
  const std::int64_t size = kernel.parameters[kernel.objects[object].parameter].element_size;
  const std::int64_t alignment = kernel.objects[object].alignment;
  const int copy = kernel.AddObject({.size = size, .alignment = alignment});
  AffineForms forms(kernel);
  Expand(kernel, [&](Builder& builder, const Instruction& access, Reg&) {
    if (!IsAccess(access) || access.a != object) return false;
    Affine member = forms.Of(access.operands[0]);
    const bool is_plain = std::erase_if(member.terms, [&](const Affine::Term& term) {
                            return forms.GetDefinitions()[term.reg].op == Op::kIndex && term.factor == size;
                          }) == 1;
    Instruction moved = access;
    moved.a = copy;
    moved.operands[0] = !is_plain              ? builder.Sub(access.operands[0], OwnOffset(builder, object))
                        : member.terms.empty() ? builder.I64(member.constant)
                                               : Materialize(builder, member);
    if (access.op == Op::kAtomic) {
      AddInPlace(builder, copy, moved.operands[0], moved.operands[1]);
    } else {
      builder.Append(std::move(moved));
    }
    return true;
  });

  Region body = std::exchange(kernel.body, {});
  Builder builder(kernel, kernel.body);
  const Numbers tiles = Tiling(numbers, size, alignment);
  for (const auto [offset, type] : tiles) {
    const Reg first = starts_as_zeros
                          ? builder.Const(type, static_cast<std::int64_t>(Identity(Combiner::kAdd, type)))
                          : builder.Load(type, object, OwnOffset(builder, object, offset));
    builder.Store(copy, builder.I64(offset), first);
  }
  Enclose(builder, std::move(body));
  for (const auto [offset, type] : tiles)
    builder.Store(object, OwnOffset(builder, object, offset), builder.Load(type, copy, builder.I64(offset)));
  Promote(kernel, {copy});
}

}  // namespace pbricks::ir::derivatives
