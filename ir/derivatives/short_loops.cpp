// A slot finds its readers at constant displacements, or along one loop's counter. A filter that loops over
// Neighbor has neither, and nor has a nest of loops over a gather. So a loop of the first kind is unrolled
// whole, and so are the inner loops of the second. The copies of the trip lie in a block with the loop's
// label, and the last is left at its test:
//
//   %y = loop ^l (%k = 0) {            %y = block ^l {
//     if %k >= 2 { break ^l }     ->     if 0 >= 2 { break ^l }  trip(0)
//     trip(%k)                           if 1 >= 2 { break ^l }  trip(1)
//     continue ^l %k + 1                 if 2 >= 2 { break ^l }  ...
//   }                                  }
#include "ir/derivatives/short_loops.hpp"

#include <algorithm>

#include "ir/analysis/counters.hpp"
#include "ir/passes/simplify.hpp"
#include "ir/passes/unroll.hpp"

namespace pbricks::ir::derivatives {
namespace {

/// A window of 11 by 11, or 5 by 5 by 5. The time to compile grows with them.
constexpr std::int64_t kMostNeighbors = 128;
/// Each slot of a gather tests all of these.
constexpr std::int64_t kMostGathers = 32;
constexpr std::int64_t kMostInstructions = 8000;

class Unroller {
 public:
  enum class Goal : std::uint8_t { kReaders, kCopies };

  Unroller(Draft& draft, const Question& question, Goal goal)
      : draft_(draft), kernel_(draft.kernel), question_(question), goal_(goal), definitions_(kernel_) {}

  bool Visit(Region& region, bool is_in_loop) {
    bool has_changed = false;
    for (Instruction& one : region) {
      if (one.op == Op::kLoop && Gains(one, is_in_loop)) {
        // One more copy holds the test that ends the loop.
        one = Unrolled(kernel_, one, TripsOf(one).value_or(0) + 1);
        has_changed = true;
        continue;
      }
      for (Region& inner : one.regions) has_changed |= Visit(inner, is_in_loop || one.op == Op::kLoop);
    }
    return has_changed;
  }

 private:
  /// What some code holds once its loops are unrolled.
  struct Size {
    double instructions = 0;
    double neighbors = 0;
    double gathers = 0;
  };

  std::optional<std::int64_t> TripsOf(const Instruction& loop) const {
    const std::optional<Counter> counter = FindCounter(loop, kernel_, definitions_);
    return counter ? ConstantTrips(*counter, definitions_) : std::nullopt;
  }

  bool LoadsActive(const Instruction& load, ParameterKind kind) const {
    if (load.op != Op::kLoad || kernel_.objects[load.a].kind != ObjectKind::kStream) return false;
    return draft_.ParameterOf(load.a).kind == kind &&
           !question_.roles[kernel_.objects[load.a].parameter].active.empty();
  }

  /// False if the count of a loop is not known.
  bool Measure(const Instruction& one, double times, Size& size) const {
    size.instructions += times;
    if (LoadsActive(one, ParameterKind::kInput)) size.neighbors += times;
    if (LoadsActive(one, ParameterKind::kGather)) size.gathers += times;
    const std::optional<std::int64_t> trips = one.op == Op::kLoop ? TripsOf(one) : 1;
    return trips && std::ranges::all_of(one.regions, [&](const Region& region) {
             return std::ranges::all_of(region, [&](const Instruction& inner) {
               return Measure(inner, times * static_cast<double>(*trips), size);
             });
           });
  }

  /// True for an innermost loop that stores words just as it has loaded them.
  bool CopiesWords(const Instruction& loop) const {
    return !Uses(loop.regions[0], Op::kLoop) && Contains(loop.regions[0], [this](const Instruction& one) {
      return one.op == Op::kStore && !IsFloat(kernel_.TypeOf(one.operands[1])) &&
             definitions_[one.operands[1]].op == Op::kLoad;
    });
  }

  bool Gains(const Instruction& loop, bool is_in_loop) const {
    Size size;
    if (!Measure(loop, 1, size) || size.instructions > kMostInstructions) return false;
    if (goal_ == Goal::kCopies) return CopiesWords(loop);
    if (size.neighbors > 0 && Uses(loop.regions[0], Op::kNeighbor)) return size.neighbors <= kMostNeighbors;
    return is_in_loop && size.gathers > 0 && size.gathers <= kMostGathers;
  }

  Draft& draft_;
  Kernel& kernel_;
  const Question& question_;
  const Goal goal_;
  const Definitions definitions_;
};

}  // namespace

void UnrollShortLoops(Draft& draft, const Question& question) {
  while (Unroller(draft, question, Unroller::Goal::kReaders).Visit(draft.kernel.body, false))
    Simplify(draft.kernel);
}

void UnrollCopies(Draft& draft, const Question& question) {
  if (Unroller(draft, question, Unroller::Goal::kCopies).Visit(draft.kernel.body, false))
    Simplify(draft.kernel);
}

}  // namespace pbricks::ir::derivatives
