#include "ir/analysis/wrapping.hpp"

#include <algorithm>
#include <optional>

#include "ir/signature.hpp"

namespace pbricks::ir {
namespace {

Interval Sum(Interval left, Interval right) {
  return Bound(Op::kAdd, Type::kI64, Type::kI64, left, right, false);
}

/// An index that equals `near` plus the int that `far` wraps to.
struct Parts {
  Affine near;
  Affine far;
};

/// `index` holds modulo 2^32, and the true value lies in `range`.
std::optional<Parts> Separate(const Affine& index, Interval range, const Bounds& bounds) {
  const Interval ints = Interval::Full(Type::kI32);
  for (const std::int64_t reach : {std::int64_t{INT32_MAX}, std::int64_t{1} << 30}) {
    Parts parts;
    Interval near = Interval::Of(0);
    for (const Affine::Term& term : index.terms) {
      const Interval value =
          Bound(Op::kMul, Type::kI64, Type::kI64, bounds(term.reg), Interval::Of(term.factor), false);
      const bool is_near = value.Within({-reach, reach});
      (is_near ? parts.near : parts.far).terms.push_back(term);
      if (is_near) near = Sum(near, value);
    }

    // Neighbouring accesses share the far part unless the constant has to go there.
    const std::int64_t whole = SignExtend(index.constant, Type::kI32);
    for (const std::int64_t constant : {whole, std::int64_t{0}}) {
      const Interval rest =
          Bound(Op::kSub, Type::kI64, Type::kI64, range, Sum(near, Interval::Of(constant)), false);
      if (!rest.Within(ints)) continue;
      parts.near.constant = constant;
      parts.far.constant = whole - constant;
      return parts;
    }
  }
  return std::nullopt;
}

}  // namespace

std::unordered_map<const Instruction*, SplitOffset> SplitWrappingOffsets(const Kernel& kernel,
                                                                         const Facts& facts, const Box& box,
                                                                         AffineForms& forms) {
  const auto may_split = [&](const Affine::Term& term) {
    const Definition definition = forms.GetDefinitions()[term.reg];
    if (definition.op == Op::kZExt) return kernel.TypeOf(definition.operands[0]) == Type::kI32;
    return MayCarryNoSignedWrap(definition.op) && kernel.TypeOf(term.reg) == Type::kI32;
  };
  const auto has_candidates = [&](const Instruction& access) {
    return IsAccess(access) && std::ranges::any_of(forms.Of(access.operands[0]).terms, may_split);
  };
  std::unordered_map<const Instruction*, SplitOffset> offsets;
  if (!Contains(kernel.body, has_candidates)) return offsets;
  AffineForms modular = AffineForms::Modular(kernel);
  FindRanges(kernel, facts, box, [&](const Instruction& access, const Bounds& bounds) {
    const Affine whole = forms.Of(access.operands[0]);
    SplitOffset offset{whole};
    for (const Affine::Term& term : whole.terms) {
      if (!may_split(term)) continue;
      const std::optional<Parts> parts = Separate(modular.Of(term.reg), bounds(term.reg), bounds);
      if (!parts) continue;
      offset.plain = forms.AddScaled(std::move(offset.plain), {{term}}, -1);
      offset.plain = forms.AddScaled(std::move(offset.plain), parts->near, term.factor);
      offset.wrapped.push_back({parts->far, term.factor});
    }
    offsets.erase(&access);
    if (!offset.wrapped.empty()) offsets.emplace(&access, std::move(offset));
  });
  return offsets;
}

Reg Materialize(Builder& builder, const SplitOffset& offset) {
  Reg start = builder.I64(0);
  for (const SplitOffset::Wrapped& part : offset.wrapped) {
    Reg sum = builder.I32(part.sum.constant);
    for (const Affine::Term& term : part.sum.terms)
      sum = builder.Add(sum, builder.With(Op::kMul, builder.Resize(term.reg, Type::kI32, true), term.factor));
    start = builder.Add(start, builder.With(Op::kMul, builder.Resize(sum, Type::kI64, true), part.factor));
  }
  return builder.With(Op::kAdd, builder.Add(start, Materialize(builder, Affine{offset.plain.terms})),
                      offset.plain.constant);
}

}  // namespace pbricks::ir
