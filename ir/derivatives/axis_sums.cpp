// Where an index is affine in the element's position and in a loop's trip, a slot can find its readers, and
// collects their terms in a later pass. For m(y, k) in a matrix product, y and k follow from the slot, which
// loops over x.
//
// The slot computes a cheap term again, and the main pass stages a dear one. For a term inside a loop, the
// slot runs that trip of the reader's loop itself. The main pass then stages only the values that the loop
// takes from outside, and the count of its trips unless that is constant.
#include <algorithm>
#include <utility>

#include "ir/analysis/counters.hpp"
#include "ir/derivatives/partial_sums.hpp"
#include "ir/derivatives/reader_visits.hpp"

namespace pbricks::ir::derivatives {
namespace {

/// A slot's loops may do this many times the work of the readers' own.
constexpr double kMostWaste = 8;
/// A few slots with longer sums would leave most lanes idle, and round badly.
constexpr double kLongestSumOfFew = 4096;
constexpr double kLongestSumPerSlot = 64;
/// So many partial sums keep the largest GPUs busy, even in tiles.
constexpr std::int64_t kEnoughSums = 1 << 20;
/// Fewer for each slot do not pay for their memory and launches.
constexpr std::int64_t kFewestSums = 8;
/// Shorter rows of slots leave lanes idle.
constexpr std::int64_t kNarrowRow = 16;

/// The terms of one target that have the same readers.
class Family {
 public:
  Family(Sums& sums, Target& target, Readers readers)
      : sums_(sums),
        kernel_(sums.main.kernel),
        target_(target),
        domain_(sums.question.shapes.at(kDomain)),
        readers_(std::move(readers)) {}

  void Add(const Term& term, std::int64_t member) {
    terms_.push_back(term);
    members_[term.Name()] = member;
  }

  const std::vector<Term>& Terms() const { return terms_; }

  bool TryPlan() {
    if (readers_.loop >= 0) return TryOutline();
    if (!IsAffordable()) return false;
    const std::optional<Region> slice = sums_.CheapSlice(terms_, members_, target_.object);
    slice ? Recompute(*slice) : Stage();
    return true;
  }

 private:
  /// True if a load moves less from one reader to the next than from one trip to the next, as m(k, x) does.
  bool LoadsAlongReaders(const Instruction& loop, const std::map<Reg, Induction>& counters) const {
    AffineForms forms(kernel_, &sums_.ranges);
    return Contains(kernel_.body, [&](const Instruction& outer) {
      return outer.op == Op::kLoop && outer.a == loop.a && Contains(outer, [&](const Instruction& load) {
               if (load.op != Op::kLoad) return false;
               std::int64_t by_reader = 0;
               std::int64_t by_trip = 0;
               for (const auto [reg, factor] : forms.Of(load.operands[0]).terms) {
                 const Definition place = forms.GetDefinitions()[reg];
                 if (place.op == Op::kIndex || (place.op == Op::kPosition && place.a == 0))
                   by_reader = factor;
                 if (counters.contains(reg)) by_trip = factor;
               }
               return by_reader > 0 && by_reader < by_trip;
             });
    });
  }

  /// Nothing if each slot should make the whole sum.
  std::optional<Split> SplitFor(const Pattern& pattern) const {
    const Triple lengths = SharingLengths(pattern);
    if (!sums_.question.may_fold || target_.slots.Size() == 0) return std::nullopt;
    const std::int64_t wish =
        std::min(kEnoughSums / target_.slots.Size(), Extents{lengths}.Size() / sums_.question.shortest_part);
    const bool has_lanes = loads_along_readers_ || target_.slots.lengths[0] < kNarrowRow;
    if (wish < (has_lanes ? std::max(kFewestSums, std::min(kLanes, lengths[0])) : kFewestSums))
      return std::nullopt;
    return SplitOf(lengths, wish, has_lanes);
  }

  bool IsAffordable() const {
    const auto slots = static_cast<double>(target_.slots.Size());
    return std::ranges::all_of(readers_.patterns, [&](const Pattern& pattern) {
      const Solution solution = Solve(pattern);
      double tries = slots;
      for (const int variable : solution.free)
        tries *= pattern.factors[variable] != 0 ? pattern.LikelyLength(variable) : 1;
      const double work = static_cast<double>(domain_.Size()) * pattern.LikelyLength(kTrip);
      const Split split = SplitFor(pattern).value_or(Split{});
      const auto shares = static_cast<double>(split.parts * split.lanes);
      return tries <= kMostWaste * std::max(work, slots) + kLongestSumOfFew &&
             solution.combinations / shares <=
                 std::max(kLongestSumOfFew, kLongestSumPerSlot * slots * shares);
    });
  }

  Reg LoadStaged(Builder& builder, int staging, const Reader& at, const Number& number) const {
    const Reg slot = builder.With(Op::kMul, sums_.FlatIndex(builder, at.position),
                                  sums_.main.ParameterOf(staging).element_size);
    return builder.Load(number.type, staging, builder.With(Op::kAdd, slot, number.offset));
  }

  /// `visit` adds a reader's terms to the running element's slot in `sums`.
  void Collect(const std::function<void(Builder&, const Reader&, int sums)>& visit) {
    for (const Pattern& pattern : readers_.patterns) {
      const std::optional<Split> split = SplitFor(pattern);
      PartialSums* partial = split ? &PartialSumsOf(sums_, target_, *split) : nullptr;
      Builder builder(kernel_, partial != nullptr ? partial->code : target_.collector);
      const Reg most =
          most_trips_ >= 0 ? builder.Load(Type::kI64, most_trips_, builder.I64(0)) : builder.I64(INT64_MAX);
      VisitReaders(builder, sums_, target_.slots, pattern, split, most, [&](const Reader& at) {
        visit(builder, at, partial != nullptr ? partial->object : target_.object);
      });
    }
  }

  void Stage() {
    std::set<Number> members;
    for (const Term& term : terms_) members.insert({members_[term.Name()], term.type});
    const int staging = sums_.AddStaging({members.begin(), members.end()},
                                         kernel_.parameters[target_.parameter].element_size);
    for (const Term& term : terms_) {
      sums_.replacements[term.Name()] = [=, member = members_[term.Name()]](Builder& builder) {
        builder.Atomic(Combiner::kAdd, staging, OwnOffset(builder, staging, member), term.access.operands[1]);
      };
    }
    Collect([&](Builder& builder, const Reader& at, int sums) {
      for (const Number& member : members) {
        const Reg term = LoadStaged(builder, staging, at, member);
        builder.Atomic(Combiner::kAdd, sums, OwnOffset(builder, sums, member.offset), term);
      }
    });
  }

  void Recompute(const Region& slice) {
    sums_.Drop(terms_);
    Collect([&](Builder& builder, const Reader& at, int sums) { RunAs(builder, at, sums, slice, {}); });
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
        known_.insert(instruction.operands[0] = builder.I64(members_[instruction.Result()]));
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

  /// How often every element starts a trip of the loop, if constants decide that.
  std::optional<std::int64_t> CountTrips(const Region& slice, const Instruction& loop) const {
    if (std::ranges::none_of(slice, [&](const Instruction& one) { return &one == &loop; }))
      return std::nullopt;
    Definitions definitions(kernel_, kernel_.registers.size());
    Walk(slice, [&](const Instruction& one) { definitions.Add(one); });
    const std::optional<Counter> counter = FindCounter(loop, kernel_, definitions);
    const auto whole_trips = counter ? ConstantTrips(*counter, definitions) : std::nullopt;
    return whole_trips ? std::optional(*whole_trips + 1) : std::nullopt;
  }

  /// Lets the main pass leave the values in `staged_`, and then perhaps its count of trips, in a stream.
  /// Gives its object, and their places.
  std::pair<int, Numbers> StageImports(bool counts) {
    Numbers places;
    for (const Reg reg : staged_) places.push_back({0, StoredType(kernel_.TypeOf(reg))});
    if (counts) places.push_back({0, Type::kI64});
    if (places.empty()) return {};
    std::int64_t size = 0;
    Numbers sorted;
    for (const int width : {8, 4}) {
      for (Number& place : places) {
        if (ByteWidth(place.type) == width)
          sorted.push_back(place = {std::exchange(size, size + width), place.type});
      }
    }
    const int staging = sums_.AddStaging(sorted, size == 4 ? size : (size + 7) / 8 * 8);
    sums_.prologues.emplace(readers_.loop, [=, staged = staged_](Builder& before, Builder& trip) {
      for (std::size_t i = 0; i < staged.size(); ++i)
        before.Store(staging, OwnOffset(before, staging, places[i].offset),
                     Convert(before, staged[i], places[i].type));
      if (!counts) return;
      const Reg count = OwnOffset(trip, staging, places.back().offset);
      trip.Store(staging, count, trip.With(Op::kAdd, trip.Load(Type::kI64, staging, count), 1));
    });
    if (counts) FindMostTrips(staging, places.back());
    return {staging, places};
  }

  /// The slots' loops end with the longest of the readers'.
  void FindMostTrips(int staging, const Number& count) {
    const Source most = AddTemporary(sums_.derivative, {8, kSingle, 0});
    Builder builder(kernel_, sums_.epilogue);
    builder.Do(Op::kReduce, {builder.Load(count.type, staging, OwnOffset(builder, staging, count.offset))},
               sums_.main.AddParameter(ParameterKind::kReduce, 8, most),
               static_cast<std::int64_t>(Combiner::kMax));
    most_trips_ = sums_.main.AddStream(ParameterKind::kGather, 8, 8, most);
  }

  bool TryOutline() {
    const Region slice = sums_.Slice(terms_);
    const Instruction* loop = nullptr;
    Walk(slice, [&](const Instruction& instruction) {
      if (instruction.op == Op::kLoop && instruction.a == readers_.loop) loop = &instruction;
      if (instruction.regions.empty() && !instruction.results.empty())
        defined_[instruction.Result()] = &instruction;
    });
    const std::map<Reg, Induction> counters = FindInductions(kernel_, sums_.ranges);
    if (loop == nullptr || !sums_.IsMovable(loop->regions[0], target_.object) ||
        !std::ranges::all_of(loop->parameters, [&](Reg reg) { return counters.contains(reg); })) {
      return false;
    }
    const std::optional<std::int64_t> trips = CountTrips(slice, *loop);
    for (Pattern& pattern : readers_.patterns) pattern.likely_trips = trips.value_or(kTypicalTrips);
    loads_along_readers_ = LoadsAlongReaders(*loop, counters);
    if (!IsAffordable()) return false;
    const Reg number = kernel_.NewRegister(Type::kI64);
    Outline(*loop, counters, number);
    const auto [staging, places] = StageImports(!trips);
    sums_.Drop(terms_);
    Collect([&](Builder& builder, const Reader& at, int sums) {
      const Reg count = trips ? builder.I64(*trips) : LoadStaged(builder, staging, at, places.back());
      builder.When(builder.Binary(Op::kSLt, at.trip, count), [&] {
        Regs renamed(kernel_.registers.size(), kNoReg);
        renamed[number] = at.trip;
        for (std::size_t i = 0; i < staged_.size(); ++i)
          renamed[staged_[i]] =
              Convert(builder, LoadStaged(builder, staging, at, places[i]), kernel_.TypeOf(staged_[i]));
        RunAs(builder, at, sums, trip_, renamed);
      });
    });
    return true;
  }

  /// Emits a reader's code, in which the offset of each term is its member. They go to the running slot.
  void RunAs(Builder& outer, const Reader& at, int sums, const Region& code, const Regs& renamed) const {
    outer.Append(sums_.AsElement(at.position, code, renamed, [&](Builder& builder, Reg member, Reg term) {
      builder.Atomic(Combiner::kAdd, sums, builder.Add(OwnOffset(builder, sums), member), term);
    }));
  }

  Sums& sums_;
  Kernel& kernel_;
  Target& target_;
  const Extents domain_;
  Readers readers_;
  std::vector<Term> terms_;
  std::map<Reg, std::int64_t> members_;  ///< By a term's name.

  std::map<Reg, const Instruction*> defined_;  ///< In the slice.
  std::set<Reg> known_;
  Regs staged_;
  Region trip_;
  bool loads_along_readers_ = false;
  int most_trips_ = -1;  ///< The object with the greatest count of trips, unless that is constant.
};

}  // namespace

void SumAlongAxes(Sums& sums, Target& target) {
  if (target.terms.empty()) return;
  const Extents shape = target.slots;
  const bool may_fold = shape.rank == 1 && !target.HasDomainShape() && sums.question.may_fold;
  ReaderFinder finder(sums, target);
  std::map<std::pair<Label, std::vector<Pattern>>, Family> families;
  std::erase_if(target.terms, [&](const Term& term) {
    const std::optional<Readers> readers = finder.Find(term);
    if (!readers || (readers->loop >= 0 && term.loops != std::vector{readers->loop})) return false;
    for (const Pattern& pattern : readers->patterns) {
      if (may_fold && FoldLine(shape.Size(), pattern).rank > target.slots.rank)
        target.slots = FoldLine(shape.Size(), pattern);
    }
    families.try_emplace({readers->loop, readers->patterns}, sums, target, *readers)
        .first->second.Add(term, readers->member);
    return true;
  });
  for (auto& [key, family] : families) {
    if (!family.TryPlan())
      target.terms.insert(target.terms.end(), family.Terms().begin(), family.Terms().end());
  }
  target.is_folded = target.slots != shape;
}

}  // namespace pbricks::ir::derivatives
