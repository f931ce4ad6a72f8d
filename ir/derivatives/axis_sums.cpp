// Where an index is a sum of multiples of the element's position and of a loop's trip, a slot can find its
// readers. Some of those variables follow from the slot's index as the digits of a number do, and the slot
// loops over the others. For m(y, k) in a matrix product, y and k are digits and x is free.
//
// A term outside a loop is staged. For one inside, the slot runs that trip of the reader's loop itself, and
// the main pass stages only the count of trips and the values that the loop takes from outside.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ir/derivatives/inductions.hpp"
#include "ir/derivatives/terms.hpp"

namespace pbricks::ir::derivatives {
namespace {

constexpr int kTrip = 3;
constexpr std::int64_t kUnbounded = std::int64_t{1} << 31;
/// A slot's loops may do this many times the work of the readers' own.
constexpr double kMostWaste = 8;
/// A few slots with longer sums would leave most lanes idle, and round badly.
constexpr double kLongestSumOfFew = 4096;
constexpr double kLongestSumPerSlot = 64;

/// x, y, z and the trip.
using Variables = std::array<std::int64_t, 4>;

/// An element's index in a stream.
struct Pattern {
  Variables factors{};
  std::int64_t base = 0;
  std::vector<std::pair<Reg, std::int64_t>> uniform;

  auto operator<=>(const Pattern&) const = default;
};

struct Match {
  Pattern pattern;
  Variables lengths{};
  Label loop = -1;  ///< The one whose trip counts.
  std::int64_t member = 0;
};

class Matcher {
 public:
  Matcher(const Sums& sums, const Target& target)
      : sums_(sums),
        size_(sums.main.kernel.parameters[target.parameter].element_size),
        domain_(sums.question.shapes.at(kDomain).lengths),
        forms_(sums.main.kernel, &sums.ranges),
        counters_(FindInductions(sums.main.kernel, sums.ranges)) {}

  std::optional<Match> Find(const Term& term) {
    Match match{.lengths = {domain_[0], domain_[1], domain_[2], 1}};
    Affine rest = term.offset;
    for (const auto [reg, factor] : term.offset.terms) {
      const auto counter = counters_.find(reg);
      if (counter == counters_.end()) continue;
      if (!AddCounter(term, reg, counter->second, factor, match)) return std::nullopt;
      rest = forms_.Substitute(rest, reg, counter->second.first);
    }
    Pattern& pattern = match.pattern;
    for (const auto [reg, factor] : rest.terms) {
      if (!AddRegister(reg, factor, pattern)) return std::nullopt;
    }
    for (int variable = 0; variable <= kTrip; ++variable) {
      std::int64_t& factor = pattern.factors[variable];
      if (match.lengths[variable] == 1) factor = 0;
      if (factor % size_ != 0 || !Interval::Of(factor / size_).Within({-kUnbounded, kUnbounded}))
        return std::nullopt;
      factor /= size_;
    }
    match.member = (rest.constant % size_ + size_) % size_;
    pattern.base = (rest.constant - match.member) / size_;
    return match.member + ByteWidth(term.type) <= size_ ? std::optional(match) : std::nullopt;
  }

 private:
  bool AddCounter(const Term& term, Reg reg, const Induction& counter, std::int64_t factor,
                  Match& match) const {
    if (!counter.is_exact || (match.loop >= 0 && match.loop != counter.loop) || !term.bounds.contains(reg) ||
        !Interval::Of(factor).Within({-kUnbounded, kUnbounded})) {
      return false;
    }
    const Interval moved =
        Bound(Op::kSub, Type::kI64, Type::kI64, term.bounds.at(reg), term.bounds.at(counter.first), false);
    const std::int64_t last =
        counter.step > 0 ? moved.high / counter.step : std::max(moved.low, -INT64_MAX) / counter.step;
    const std::int64_t trips = std::clamp<std::int64_t>(last, 0, kUnbounded - 1) + 1;
    match.lengths[kTrip] = match.loop < 0 ? trips : std::min(match.lengths[kTrip], trips);
    match.loop = counter.loop;
    match.pattern.factors[kTrip] += factor * counter.step;
    return true;
  }

  bool AddRegister(Reg reg, std::int64_t factor, Pattern& pattern) const {
    if (sums_.IsUniform(reg))
      return pattern.uniform.emplace_back(reg, factor / size_).second * size_ == factor;
    const auto found = sums_.definitions.find(reg);
    if (found == sums_.definitions.end() || !Interval::Of(factor).Within({-kUnbounded, kUnbounded}))
      return false;
    if (found->second.op == Op::kPosition) {
      pattern.factors[found->second.a] += factor;
      return true;
    }
    if (found->second.op != Op::kIndex || domain_[0] * domain_[1] > kUnbounded) return false;
    pattern.factors[0] += factor;
    pattern.factors[1] += factor * domain_[0];
    pattern.factors[2] += factor * domain_[0] * domain_[1];
    return true;
  }

  const Sums& sums_;
  const std::int64_t size_;
  const Triple domain_;
  AffineForms forms_;
  const std::map<Reg, Induction> counters_;
};

struct Solution {
  std::vector<int> digits;  ///< The greatest factor first.
  std::vector<int> free;
  double combinations = 1;  ///< Of the free variables.
};

bool AreDigits(const std::vector<int>& digits, const Variables& factors, const Variables& lengths) {
  double span = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    const auto factor = static_cast<double>(std::abs(factors[*digit]));
    const bool is_open = lengths[*digit] == kUnbounded;
    if (factor <= span || (is_open && (factors[*digit] < 0 || *digit != digits.front()))) return false;
    span += factor * static_cast<double>(lengths[*digit] - 1);
  }
  return true;
}

/// The digits that leave the fewest combinations.
Solution Solve(const Variables& factors, const Variables& lengths) {
  std::optional<Solution> best;
  for (unsigned chosen = 0; chosen < 1U << factors.size(); ++chosen) {
    Solution solution;
    for (int variable = kTrip; variable >= 0; --variable) {
      const bool is_digit = (chosen >> variable & 1) != 0;
      if (lengths[variable] != 1) (is_digit ? solution.digits : solution.free).push_back(variable);
      if (!is_digit) solution.combinations *= static_cast<double>(lengths[variable]);
    }
    std::ranges::sort(solution.digits, std::greater{},
                      [&](int variable) { return std::abs(factors[variable]); });
    if (AreDigits(solution.digits, factors, lengths) && (!best || solution.combinations < best->combinations))
      best = solution;
  }
  return best.value_or(Solution{});
}

using Values = std::array<Reg, 4>;

/// The terms of one target that have one pattern, in one loop or in none.
class Family {
 public:
  Family(Sums& sums, Target& target) : sums_(sums), kernel_(sums.main.kernel), target_(target) {}

  void Add(const Term& term, const Match& match) {
    const std::int64_t trips = std::max(match_.lengths[kTrip], match.lengths[kTrip]);
    match_ = match;
    match_.lengths[kTrip] = trips;
    terms_.push_back(term);
    members_[term.Name()] = {match.member, term.type};
  }

  const std::vector<Term>& Terms() const { return terms_; }

  bool TryPlan() {
    solution_ = Solve(match_.pattern.factors, match_.lengths);
    const Extents& domain = sums_.question.shapes.at(kDomain);
    const auto slots = static_cast<double>(
        target_.HasDomainShape() ? domain.Size() : sums_.question.shapes.at(target_.parameter).Size());
    const double work = static_cast<double>(domain.Size()) * static_cast<double>(match_.lengths[kTrip]);
    if (slots * solution_.combinations > kMostWaste * work + kLongestSumOfFew ||
        solution_.combinations > std::max(kLongestSumOfFew, kLongestSumPerSlot * slots) ||
        (match_.lengths[kTrip] == kUnbounded && std::ranges::count(solution_.free, kTrip) > 0)) {
      return false;
    }
    if (match_.loop >= 0) return TryOutline();
    Stage();
    return true;
  }

 private:
  Reg Flat(Builder& builder, const Values& at) const {
    const Reg row = builder.Add(builder.With(Op::kMul, at[2], match_.lengths[1]), at[1]);
    return builder.Add(builder.With(Op::kMul, row, match_.lengths[0]), at[0]);
  }

  Reg StagedSlot(Builder& builder, int staging, const Values& at) const {
    return builder.With(Op::kMul, Flat(builder, at), sums_.main.ParameterOf(staging).element_size);
  }

  /// Finds the digits of `rest`, and visits if they are all in range.
  void WithDigits(Builder& builder, Reg rest, Values at,
                  const std::function<void(const Values&)>& visit) const {
    const Variables& factors = match_.pattern.factors;
    for (const int digit : solution_.digits) {
      if (factors[digit] < 0)
        rest = builder.With(Op::kAdd, rest, -factors[digit] * (match_.lengths[digit] - 1));
    }
    Reg fits = builder.Binary(Op::kSLe, builder.I64(0), rest);
    for (const int digit : solution_.digits) {
      at[digit] = builder.With(Op::kUDiv, rest, std::abs(factors[digit]));
      rest = builder.With(Op::kURem, rest, std::abs(factors[digit]));
      if (match_.lengths[digit] != kUnbounded)
        fits = builder.And(fits, builder.With(Op::kULt, at[digit], match_.lengths[digit]));
      if (factors[digit] < 0) at[digit] = builder.Sub(builder.I64(match_.lengths[digit] - 1), at[digit]);
    }
    builder.When(builder.And(fits, builder.With(Op::kEq, rest, 0)), [&] { visit(at); });
  }

  void ForReaders(Builder& builder, const std::function<void(const Values&)>& visit) const {
    const Pattern& pattern = match_.pattern;
    Reg index = builder.With(Op::kAdd, builder.Emit(Op::kIndex, Type::kI64), -pattern.base);
    for (const auto [reg, factor] : pattern.uniform)
      index = builder.Sub(
          index, builder.With(Op::kMul, builder.Resize(sums_.RepeatUniform(builder, reg), Type::kI64, true),
                              factor));
    const Reg zero = builder.I64(0);
    const std::function<void(std::size_t, Reg, Values)> along = [&](std::size_t level, Reg rest, Values at) {
      if (level == solution_.free.size()) return WithDigits(builder, rest, at, visit);
      const int variable = solution_.free[level];
      const Reg end = builder.I64(match_.lengths[variable]);
      builder.For(zero, end, builder.I64(1), [&](Reg value) {
        at[variable] = value;
        along(level + 1, builder.Sub(rest, builder.With(Op::kMul, value, pattern.factors[variable])), at);
      });
    };
    along(0, index, {zero, zero, zero, zero});
  }

  void Stage() {
    std::set<Number> members;
    for (const auto& [name, member] : members_) members.insert(member);
    const int staging = sums_.AddStaging({members.begin(), members.end()},
                                         kernel_.parameters[target_.parameter].element_size);
    for (const Term& term : terms_) {
      sums_.replacements[term.Name()] = [=, member = members_[term.Name()].offset](Builder& builder) {
        builder.Atomic(Combiner::kAdd, staging, OwnOffset(builder, staging, member), term.access.operands[1]);
      };
    }
    Builder builder(kernel_, target_.collector);
    ForReaders(builder, [&](const Values& at) {
      for (const auto [offset, type] : members) {
        const Reg term =
            builder.Load(type, staging, builder.With(Op::kAdd, StagedSlot(builder, staging, at), offset));
        builder.Atomic(Combiner::kAdd, target_.object, OwnOffset(builder, target_.object, offset), term);
      }
    });
  }

  /// True for what costs less to compute again than to stage.
  bool IsCheap(Reg reg) const {
    const auto found = defined_.find(reg);
    if (found == defined_.end() || !sums_.IsMovable({*found->second}, target_.object)) return false;
    return std::ranges::all_of(found->second->operands, [this](Reg operand) {
      return !IsFloat(kernel_.TypeOf(operand)) && IsCheap(operand);
    });
  }

  /// Makes a register from outside the loop available to `trip_`.
  void Import(Reg reg) {
    if (!known_.insert(reg).second) return;
    if (!IsCheap(reg)) return staged_.push_back(reg);
    for (const Reg operand : defined_[reg]->operands) Import(operand);
    trip_.push_back(*defined_[reg]);
  }

  /// Makes `trip_` the code of one trip, whose number is `number`.
  void Outline(Instruction loop, const std::map<Reg, Induction>& counters, Reg number) {
    Builder builder(kernel_, trip_);
    known_.insert(loop.parameters.begin(), loop.parameters.end());
    Walk(loop.regions[0], [&](Instruction& instruction) {
      if (instruction.op == Op::kAtomic)
        known_.insert(instruction.operands[0] = builder.I64(members_[instruction.Result()].offset));
      if (IsBranch(instruction) && instruction.a == loop.a) instruction = {.op = Op::kBreak, .a = loop.a};
      for (const Reg operand : instruction.operands) Import(operand);
      known_.insert(instruction.results.begin(), instruction.results.end());
      known_.insert(instruction.parameters.begin(), instruction.parameters.end());
    });
    for (std::size_t i = 0; i < loop.parameters.size(); ++i) {
      const Reg parameter = loop.parameters[i];
      Import(loop.operands[i]);
      const Reg moved = builder.With(Op::kMul, builder.Resize(number, kernel_.TypeOf(parameter), true),
                                     counters.at(parameter).step);
      builder.Append(
          Instruction{.op = Op::kAdd, .results = {parameter}, .operands = {loop.operands[i], moved}});
    }
    builder.Append(Instruction{.op = Op::kBlock, .a = loop.a, .regions = std::move(loop.regions)});
  }

  bool TryOutline() {
    const Region slice = sums_.Slice(terms_);
    const Instruction* loop = nullptr;
    Walk(slice, [&](const Instruction& instruction) {
      if (instruction.op == Op::kLoop && instruction.a == match_.loop) loop = &instruction;
      if (instruction.regions.empty() && !instruction.results.empty())
        defined_[instruction.Result()] = &instruction;
    });
    const std::map<Reg, Induction> counters = FindInductions(kernel_, sums_.ranges);
    if (loop == nullptr || !sums_.IsMovable(loop->regions[0], target_.object) ||
        !std::ranges::all_of(loop->parameters, [&](Reg reg) { return counters.contains(reg); })) {
      return false;
    }
    const Reg number = kernel_.NewRegister(Type::kI64);
    Outline(*loop, counters, number);

    // A word for the count of trips, and one for each value.
    const int staging = sums_.AddStaging({}, 8 * (1 + std::ssize(staged_)));
    sums_.prologues.emplace(match_.loop, [staging, staged = staged_](Builder& before, Builder& trip) {
      for (std::int64_t i = 0; i < std::ssize(staged); ++i)
        before.Store(staging, OwnOffset(before, staging, 8 + 8 * i), before.ToWord(staged[i]));
      const Reg count = OwnOffset(trip, staging);
      trip.Store(staging, count, trip.With(Op::kAdd, trip.Load(Type::kI64, staging, count), 1));
    });
    for (const Term& term : terms_) sums_.replacements[term.Name()] = [](Builder&) {};
    Builder builder(kernel_, target_.collector);
    ForReaders(builder, [&](const Values& at) {
      const Reg slot = StagedSlot(builder, staging, at);
      const auto word = [&](std::int64_t i) {
        return builder.Load(Type::kI64, staging, builder.With(Op::kAdd, slot, 8 * i));
      };
      builder.When(builder.Binary(Op::kSLt, at[kTrip], word(0)), [&] {
        Regs renamed(kernel_.registers.size(), kNoReg);
        renamed[number] = at[kTrip];
        for (std::int64_t i = 0; i < std::ssize(staged_); ++i)
          renamed[staged_[i]] = builder.FromWord(word(1 + i), kernel_.TypeOf(staged_[i]));
        builder.Append(
            sums_.Transplant(trip_, renamed, [&](Builder& inner, const Instruction& one, Reg& replacement) {
              return Relocate(inner, one, at, replacement);
            }));
      });
    });
    return true;
  }

  /// Makes an instruction that of the reader. Its terms go to the running slot.
  bool Relocate(Builder& builder, const Instruction& instruction, const Values& at, Reg& replacement) const {
    const auto& operands = instruction.operands;
    switch (instruction.op) {
      case Op::kAtomic:
        builder.Atomic(Combiner::kAdd, target_.object,
                       builder.Add(OwnOffset(builder, target_.object), operands[0]), operands[1]);
        return true;
      case Op::kIndex: replacement = Flat(builder, at); return true;
      case Op::kPosition: replacement = at[instruction.a]; return true;
      case Op::kNeighbor: {
        const std::int64_t length = match_.lengths[instruction.a];
        const Reg moved = builder.Add(at[instruction.a], builder.With(Op::kSMin, operands[0], length));
        replacement = builder.With(Op::kSMin, builder.With(Op::kSMax, moved, 0), length - 1);
        return true;
      }
      default: return false;
    }
  }

  Sums& sums_;
  Kernel& kernel_;
  Target& target_;
  Match match_;
  Solution solution_;
  std::vector<Term> terms_;
  std::map<Reg, Number> members_;  ///< By a term's name.

  std::map<Reg, const Instruction*> defined_;  ///< In the slice.
  std::set<Reg> known_;
  Regs staged_;
  Region trip_;
};

}  // namespace

bool IsOneToOne(const Sums& sums, const Target& target) {
  if (sums.question.shapes.empty() || target.terms.empty()) return false;
  Matcher matcher(sums, target);
  std::optional<Match> all;
  for (const Term& term : target.terms) {
    const std::optional<Match> match = matcher.Find(term);
    if (!match || (all && all->pattern != match->pattern)) return false;
    if (!all || match->lengths[kTrip] > all->lengths[kTrip]) all = match;
  }
  return all && Solve(all->pattern.factors, all->lengths).free.empty();
}

void SumAlongAxes(Sums& sums, Target& target) {
  if (target.terms.empty()) return;
  Matcher matcher(sums, target);
  std::map<std::pair<Label, Pattern>, Family> families;
  std::erase_if(target.terms, [&](const Term& term) {
    const std::optional<Match> match = matcher.Find(term);
    if (!match || (match->loop >= 0 && term.loops != std::vector{match->loop})) return false;
    families.try_emplace({match->loop, match->pattern}, sums, target).first->second.Add(term, *match);
    return true;
  });
  for (auto& [key, family] : families) {
    if (!family.TryPlan())
      target.terms.insert(target.terms.end(), family.Terms().begin(), family.Terms().end());
  }
}

}  // namespace pbricks::ir::derivatives
