// A stencil's derivative is the mirrored stencil: a slot visits the elements that read it. Inside the
// domain one element reads it at each displacement. At an edge, where Neighbor clamps, a run of them does.
//
// Terms that are cheap are computed again at those elements, within the main pass. Others are staged: the
// main pass leaves them in a slot for each displacement, and a second pass collects them. If all that is dear
// in them is a common factor, only that is staged. Staging also serves displacements that are only known to
// be bounded.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ir/derivatives/rules.hpp"
#include "ir/derivatives/shared_factors.hpp"

namespace pbricks::ir::derivatives {
namespace {

constexpr std::int64_t kMostStagedBytes = 4096;
constexpr std::int64_t kFarthest = 1 << 20;
/// Up to this many readers at an edge are visited without a loop.
constexpr std::int64_t kMostUnrolled = 4;

/// The least and greatest displacement on each axis.
using Window = std::array<std::pair<std::int64_t, std::int64_t>, 3>;

std::int64_t Length(const Window& window, int axis) { return window[axis].second - window[axis].first + 1; }
std::int64_t Cells(const Window& window) { return Length(window, 0) * Length(window, 1) * Length(window, 2); }

struct Read {
  Term term;
  Target* target;
  std::int64_t member;
  Shift displacement;  ///< kNoReg for none.
};

/// Is given where an element lies, and whether its terms count.
using Visit = std::function<void(const Shift&, Reg counts)>;

void AddIf(Builder& builder, Reg counts, int object, Reg offset, Reg term) {
  const Reg nothing = Real(builder, builder.TypeOf(term), -0.0);
  builder.Atomic(Combiner::kAdd, object, offset, builder.Select(counts, term, nothing));
}

/// Visits the element `back` before the running one, whose terms count if it reads the running one's slot at
/// `displacement`. Only a harmless visit is made if they do not.
void IfReads(Builder& builder, const Window& window, const Shift& displacement, const Shift& back,
             bool is_harmless, const Visit& visit) {
  Reg reads = builder.Bool(true);
  Shift shift{};
  for (int axis = 0; axis < 3; ++axis) {
    shift[axis] = builder.Sub(builder.I64(0), back[axis]);
    if (window[axis] == std::pair<std::int64_t, std::int64_t>{0, 0}) continue;
    const Reg at = builder.Emit(Op::kPosition, Type::kI64, {}, axis);
    const Reg last = builder.With(Op::kAdd, builder.Extent(kDomain, static_cast<Measure>(axis)), -1);
    const Reg reader = builder.Add(at, shift[axis]);
    const Reg is_behind = builder.With(Op::kSLt, displacement[axis], 0);
    const Reg below_last = builder.Binary(Op::kSLe, reader, last);
    const Reg exists =
        builder.Select(is_behind, below_last, builder.Binary(Op::kSLe, builder.I64(0), reader));
    const Reg at_first = builder.With(Op::kSLe, at, 0);
    const Reg is_clamped = builder.Select(is_behind, at_first, builder.Binary(Op::kSLe, last, at));
    const Reg lands =
        builder.Binary(Op::kOr, is_clamped, builder.Binary(Op::kEq, back[axis], displacement[axis]));
    reads = builder.And(reads, builder.And(exists, lands));
  }
  // Without branches, a GPU's tiles reach the edges, and share their loads.
  if (is_harmless) return visit(shift, reads);
  builder.When(reads, [&] { visit(shift, builder.Bool(true)); });
}

/// Visits the readers at a displacement within `window`, nearest first.
void ForReaders(Builder& builder, const Window& window, const Shift& displacement, bool is_harmless,
                const Visit& visit) {
  std::int64_t count = 1;
  for (const auto& [low, high] : window) count *= std::max(-low, high) + 1;
  const bool is_unrolled = Cells(window) == 1 && count <= kMostUnrolled;
  Shift back{};
  const std::function<void(int)> along = [&](int axis) {
    if (axis < 0) return IfReads(builder, window, displacement, back, is_harmless, visit);
    const auto [low, high] = window[axis];
    if (is_unrolled || (low == 0 && high == 0)) {
      for (std::int64_t steps = 0; steps <= std::abs(low); ++steps) {
        back[axis] = builder.I64(low < 0 ? -steps : steps);
        along(axis - 1);
      }
      return;
    }
    const Reg is_behind = builder.With(Op::kSLt, displacement[axis], 0);
    const Reg sign = builder.Select(is_behind, builder.I64(-1), builder.I64(1));
    const Reg end = builder.With(Op::kAdd, builder.Mul(displacement[axis], sign), 1);
    const Reg begin = builder.I64(0);
    builder.For(begin, end, builder.I64(1), [&](Reg steps) {
      back[axis] = builder.Mul(steps, sign);
      along(axis - 1);
    });
  };
  if (is_unrolled) return along(2);
  Reg is_inside = builder.Bool(true);
  for (int axis = 0; axis < 3; ++axis) {
    const Reg at = builder.Emit(Op::kPosition, Type::kI64, {}, axis);
    const Reg last = builder.With(Op::kAdd, builder.Extent(kDomain, static_cast<Measure>(axis)), -1);
    if (window[axis].first < 0)
      is_inside = builder.And(is_inside, builder.Binary(Op::kSLt, builder.I64(0), at));
    if (window[axis].second > 0) is_inside = builder.And(is_inside, builder.Binary(Op::kSLt, at, last));
  }
  builder.Either(
      is_inside, [&] { IfReads(builder, window, displacement, displacement, is_harmless, visit); },
      [&] { along(2); });
}

/// Visits each cell of a window with its displacement.
void ForCells(Builder& builder, const Window& window, const std::function<void(const Shift&)>& visit) {
  Shift displacement{};
  const std::function<void(int)> along = [&](int axis) {
    if (axis < 0) return visit(displacement);
    const auto next = [&](Reg value) {
      displacement[axis] = value;
      along(axis - 1);
    };
    const Reg begin = builder.I64(window[axis].first);
    if (Length(window, axis) == 1) return next(begin);
    const Reg end = builder.I64(window[axis].second + 1);
    builder.For(begin, end, builder.I64(1), next);
  };
  along(2);
}

Reg CellOf(Builder& builder, const Window& window, const Shift& displacement) {
  Reg cell = builder.I64(0);
  for (const int axis : {2, 1, 0}) {
    if (Length(window, axis) == 1) continue;
    cell = builder.With(Op::kMul, cell, Length(window, axis));
    cell = builder.Add(cell, builder.With(Op::kAdd, displacement[axis], -window[axis].first));
  }
  return cell;
}

class StencilPlanner {
 public:
  explicit StencilPlanner(Sums& sums)
      : sums_(sums), kernel_(sums.main.kernel), slots_(sums.SlotsOf(kernel_)) {}

  void Take(Target& target) {
    const std::int64_t size = sums_.main.ParameterOf(target.object).element_size;
    std::erase_if(target.terms, [&](const Term& term) {
      const std::optional<Slot> slot = slots_.Find(term.access);
      if (!slot) return false;
      Read read{term, &target, slot->offset, {kNoReg, kNoReg, kNoReg}};
      Window window{};
      for (int axis = 0; axis < 3; ++axis) {
        if (slot->place[axis] == kNoReg) continue;
        read.displacement[axis] = sums_.definitions.at(slot->place[axis]).operands[0];
        const Interval reach = sums_.ranges.operands[slot->place[axis]][0];
        if (reach.Empty() || !reach.Within({-kFarthest / 2, kFarthest / 2})) return false;
        window[axis] = {reach.low, reach.high};
      }
      if (Cells(window) > 1 && Cells(window) > kMostStagedBytes / size) return false;
      members_[term.Name()] = read.member;
      reads_[{&target, window}].push_back(std::move(read));
      return true;
    });
  }

  void Plan() {
    std::vector<const Group*> dear;
    for (const Group& group : reads_) {
      const auto& [key, reads] = group;
      if (key.second == Window{}) {
        for (const Read& read : reads) Redirect(read, read.target->object, {}, read.member, 0);
      } else if (Cells(key.second) > 1) {
        Stage(key.second, reads);
      } else if (!TryRecompute(group)) {
        dear.push_back(&group);
      }
    }
    std::vector<std::vector<Term>> terms;
    for (const Group* group : dear) terms.push_back(TermsOf(*group));
    const std::vector<Region> codes = StageSharedFactors(sums_, terms, members_);
    for (std::size_t i = 0; i < dear.size(); ++i) {
      const auto& [key, reads] = *dear[i];
      codes.empty() ? Stage(key.second, reads) : Recompute(*dear[i], codes[i], true, key.first->collector);
    }
  }

 private:
  /// The targets lie in one vector, so their order is that of their parameters.
  using Groups = std::map<std::pair<Target*, Window>, std::vector<Read>>;
  using Group = Groups::value_type;

  static std::vector<Term> TermsOf(const Group& group) {
    std::vector<Term> terms;
    for (const Read& read : group.second) terms.push_back(read.term);
    return terms;
  }

  /// The term goes to that place in a cell of the element's own slot in `object`.
  void Redirect(const Read& read, int object, const Window& window, std::int64_t place,
                std::int64_t cell_size) {
    sums_.replacements[read.term.Name()] = [=](Builder& builder) {
      Reg offset = OwnOffset(builder, object, place);
      if (Cells(window) > 1)
        offset = builder.Add(offset,
                             builder.With(Op::kMul, CellOf(builder, window, read.displacement), cell_size));
      builder.Atomic(Combiner::kAdd, object, offset, read.term.access.operands[1]);
    };
  }

  bool AreHarmless(const Region& code) const {
    Draft alone = sums_.main.Blank();
    alone.kernel.body = code;
    const Definitions definitions(alone.kernel);
    SlotFinder slots = sums_.SlotsOf(alone.kernel);
    return std::ranges::all_of(
        code, [&](const Instruction& one) { return IsHarmless(alone, one, definitions, slots); });
  }

  bool TryRecompute(const Group& group) {
    const std::optional<Region> slice = sums_.CheapSlice(TermsOf(group), members_, group.first.first->object);
    if (slice) Recompute(group, *slice, AreHarmless(*slice), sums_.epilogue);
    return slice.has_value();
  }

  void Recompute(const Group& group, const Region& slice, bool is_harmless, Region& where) {
    const Window& window = group.first.second;
    Builder builder(kernel_, where);
    ForCells(builder, window, [&](const Shift& displacement) {
      ForReaders(builder, window, displacement, is_harmless, [&](const Shift& shift, Reg counts) {
        builder.Append(
            sums_.Transplant(slice, {}, [&](Builder& inner, const Instruction& one, Reg& replacement) {
              return Relocate(inner, one, shift, counts, replacement);
            }));
      });
    });
    sums_.Drop(TermsOf(group));
  }

  /// Makes an instruction that of the element at `shift`. Its terms come here.
  static bool Relocate(Builder& builder, const Instruction& instruction, const Shift& shift, Reg counts,
                       Reg& replacement) {
    const auto& operands = instruction.operands;
    switch (instruction.op) {
      case Op::kAtomic: {
        const auto object = static_cast<int>(instruction.a);
        AddIf(builder, counts, object, builder.Add(OwnOffset(builder, object), operands[0]), operands[1]);
        return true;
      }
      case Op::kIndex: replacement = IndexAt(builder, shift); return true;
      case Op::kPosition:
      case Op::kNeighbor: {
        Reg distance = shift[instruction.a];
        if (!operands.empty()) {
          constexpr std::int64_t kFar = std::int64_t{1} << 62;
          distance = builder.Add(builder.With(Op::kSMax, builder.With(Op::kSMin, operands[0], kFar), -kFar),
                                 distance);
        }
        replacement = builder.Emit(Op::kNeighbor, Type::kI64, {distance}, instruction.a);
        return true;
      }
      default: return false;
    }
  }

  void Stage(const Window& window, const std::vector<Read>& reads) {
    Target& target = *reads[0].target;
    // A cell has room only for the members that are read there.
    std::map<Number, std::int64_t> places;
    std::int64_t width = 0;
    for (const Read& read : reads) {
      places[{read.member, read.term.type}] = 0;
      width = std::max<std::int64_t>(width, ByteWidth(read.term.type));
    }
    std::int64_t size = 0;
    for (auto& [member, place] : places) place = std::exchange(size, size + width);
    Numbers numbers;
    for (std::int64_t cell = 0; cell < Cells(window); ++cell) {
      for (const auto& [member, place] : places) numbers.push_back({cell * size + place, member.type});
    }
    const int staging = sums_.AddStaging(numbers, Cells(window) * size);
    for (const Read& read : reads)
      Redirect(read, staging, window, places[{read.member, read.term.type}], size);

    Builder builder(kernel_, target.collector);
    ForCells(builder, window, [&](const Shift& displacement) {
      const Reg cell = builder.With(Op::kMul, CellOf(builder, window, displacement), size);
      ForReaders(builder, window, displacement, true, [&](const Shift& shift, Reg counts) {
        const Reg slot =
            builder.Add(builder.With(Op::kMul, IndexAt(builder, shift), Cells(window) * size), cell);
        for (const auto& [member, place] : places) {
          const Reg term = builder.Load(member.type, staging, builder.With(Op::kAdd, slot, place));
          AddIf(builder, counts, target.object, OwnOffset(builder, target.object, member.offset), term);
        }
      });
    });
  }

  Sums& sums_;
  Kernel& kernel_;
  SlotFinder slots_;
  Groups reads_;
  std::map<Reg, std::int64_t> members_;  ///< By a term's name.
};

}  // namespace

void SumStencils(Sums& sums, std::vector<Target>& targets) {
  StencilPlanner planner(sums);
  for (Target& target : targets) {
    if (target.kind == ParameterKind::kInput) planner.Take(target);
  }
  planner.Plan();
}

}  // namespace pbricks::ir::derivatives
