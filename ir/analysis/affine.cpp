#include "ir/analysis/affine.hpp"

#include <algorithm>
#include <utility>

namespace pbricks::ir {
namespace {

constexpr std::size_t kMostTerms = 8;
constexpr int kDeepest = 64;

std::int64_t MultiplyAdd(std::int64_t a, std::int64_t b, std::int64_t c) {
  return static_cast<std::int64_t>(static_cast<Bits>(a) * static_cast<Bits>(b) + static_cast<Bits>(c));
}

}  // namespace

const Affine& AffineForms::Of(Reg reg, int depth) {
  if (const auto found = forms_.find(reg); found != forms_.end()) return found->second;
  Affine sum = depth < kDeepest ? Decompose(reg, depth + 1) : Affine{{{reg, 1}}};
  if (sum.terms.size() > kMostTerms) sum = {{{reg, 1}}};
  return forms_[reg] = std::move(sum);
}

Affine AffineForms::AddScaled(Affine sum, const Affine& addend, std::int64_t factor) const {
  sum.constant = MultiplyAdd(addend.constant, factor, sum.constant);
  for (const Affine::Term& term : addend.terms) {
    auto same = std::ranges::find(sum.terms, term.reg, &Affine::Term::reg);
    if (same == sum.terms.end()) same = sum.terms.insert(same, {term.reg, 0});
    same->factor = MultiplyAdd(term.factor, factor, same->factor);
  }
  std::erase_if(sum.terms, [](const Affine::Term& term) { return term.factor == 0; });
  std::ranges::sort(sum.terms, {}, [this](const Affine::Term& term) {
    return std::pair(definitions_[term.reg].order, term.reg);
  });
  return sum;
}

Affine AffineForms::Substitute(Affine sum, Reg reg, Reg value) {
  const auto term = std::ranges::find(sum.terms, reg, &Affine::Term::reg);
  if (term == sum.terms.end()) return sum;
  const std::int64_t factor = std::exchange(term->factor, 0);
  return AddScaled(std::move(sum), Of(value), factor);
}

Affine AffineForms::Decompose(Reg reg, int depth) {
  if (const auto constant = definitions_.Constant(reg)) return {{}, *constant};
  const Definition definition = definitions_[reg];
  const Reg left = definition.operands[0];
  const Reg right = definition.operands[1];
  if (definition.op == Op::kSExt && IsInteger(kernel_.TypeOf(left))) return Of(left, depth);
  if (definition.op == Op::kTrunc && ranges_ != nullptr &&
      ranges_->operands[reg][0].Within(Interval::Full(kernel_.TypeOf(reg)))) {
    return Of(left, depth);
  }
  const auto keeps_low_word = [&](Reg value) { return modular_ && kernel_.TypeOf(value) == Type::kI32; };
  if ((definition.op == Op::kTrunc && keeps_low_word(reg)) ||
      (definition.op == Op::kZExt && keeps_low_word(left)))
    return Of(left, depth);
  if (kernel_.TypeOf(reg) == Type::kI64 || definition.no_signed_wrap || keeps_low_word(reg)) {
    const auto constant = definitions_.Constant(right);
    if (definition.op == Op::kAdd || definition.op == Op::kSub) {
      Affine first = Of(left, depth);
      return AddScaled(std::move(first), Of(right, depth), definition.op == Op::kAdd ? 1 : -1);
    }
    if (definition.op == Op::kMul && constant) return AddScaled({}, Of(left, depth), *constant);
    if (definition.op == Op::kShl && constant && *constant >= 0 &&
        *constant < BitWidth(kernel_.TypeOf(reg)) - 1) {
      return AddScaled({}, Of(left, depth), std::int64_t{1} << *constant);
    }
  }
  return {{{reg, 1}}};
}

Reg Materialize(Builder& builder, const Affine& sum) {
  Reg total = builder.I64(0);
  for (const Affine::Term& term : sum.terms) {
    total =
        builder.Add(total, builder.With(Op::kMul, builder.Resize(term.reg, Type::kI64, true), term.factor));
  }
  return builder.With(Op::kAdd, total, sum.constant);
}

}  // namespace pbricks::ir
