// An array whose index differs between lanes takes a gather on a CPU, and slow memory on a GPU. But the loops
// of an insertion sort, or of a list of the best few, have bounded counters. Once they are unrolled, nearly
// all indices are constants. An access at any other index becomes a select for each slot that it can reach.
#include "ir/passes/small_arrays.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ir/analysis/counters.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/passes/promote.hpp"
#include "ir/passes/range_folding.hpp"
#include "ir/passes/simplify.hpp"
#include "ir/passes/unroll.hpp"

namespace pbricks::ir {
namespace {

/// These bound the code that unrolling makes.
constexpr std::int64_t kMostTrips = 80;
constexpr std::int64_t kLargestKernel = 3000;
constexpr int kDeepestNest = 3;
constexpr int kMostArrays = 4;
/// So few selects cost less than any access to memory.
constexpr std::int64_t kFewSlots = 6;
constexpr double kTypicalTrips = 8;

/// The registers from which the offsets into the array are computed.
std::set<Reg> FindIndices(const Kernel& kernel, int array) {
  std::multimap<Reg, Reg> sources;
  std::map<Label, const Instruction*> constructs;
  Regs pending;
  const auto pass = [&](const Regs& receivers, const Regs& values) {
    for (std::size_t i = 0; i < receivers.size(); ++i) sources.emplace(receivers[i], values[i]);
  };
  Walk(kernel.body, [&](const Instruction& instruction) {
    if (IsAccess(instruction) && instruction.a == array) pending.push_back(instruction.operands[0]);
    if (!instruction.regions.empty()) constructs[instruction.a] = &instruction;
    pass(instruction.parameters, instruction.operands);
    if (instruction.op == Op::kBreak) pass(constructs[instruction.a]->results, instruction.operands);
    if (instruction.op == Op::kContinue) pass(constructs[instruction.a]->parameters, instruction.operands);
    if (Info(instruction.op).effect != Effect::kPure) return;
    for (const Reg operand : instruction.operands) {
      if (kernel.TypeOf(operand) != Type::kBool) sources.emplace(instruction.Result(), operand);
    }
  });
  std::set<Reg> indices;
  while (!pending.empty()) {
    const Reg reg = pending.back();
    pending.pop_back();
    if (!indices.insert(reg).second) continue;
    for (auto [source, end] = sources.equal_range(reg); source != end; ++source)
      pending.push_back(source->second);
  }
  return indices;
}

class ArrayPromoter {
 public:
  ArrayPromoter(Kernel kernel, const Facts& facts, const Box& box, int array)
      : kernel_(std::move(kernel)), facts_(facts), box_(box), array_(array) {}

  std::optional<Kernel> Run() && {
    for (int depth = 0; depth < kDeepestNest && UnrollOutermost(); ++depth) {
      Simplify(kernel_);
      FoldByRanges(kernel_, facts_, box_);
      if (CountInstructions(kernel_.body) > kLargestKernel) return std::nullopt;
    }
    const Ranges ranges = FindRanges(kernel_, facts_, box_);
    if (!Survey(kernel_.body, ranges, 1) || selects_ > 2 * constant_accesses_) return std::nullopt;
    const int copy = kernel_.AddObject(kernel_.objects[array_]);
    auto slots = slots_.begin();
    Expand(kernel_, [&](Builder& builder, const Instruction& access, Reg& replacement) {
      if (!IsAccess(access) || access.a != array_) return false;
      replacement = EmitAccess(builder, access, copy, *slots++);
      return true;
    });
    SimplifyAndPromote(kernel_, copy);
    return std::move(kernel_);
  }

 private:
  bool UnrollOutermost() {
    const Ranges ranges = FindRanges(kernel_, facts_, box_);
    const Definitions definitions(kernel_);
    const std::set<Reg> indices = FindIndices(kernel_, array_);
    // Much of each copy folds away.
    std::int64_t room = 4 * kLargestKernel;
    bool changed = false;
    const auto visit = [&](const auto& self, Region& region) -> void {
      for (Instruction& loop : region) {
        const bool is_wanted =
            std::ranges::any_of(loop.parameters, [&](Reg reg) { return indices.contains(reg); });
        const auto counter = is_wanted ? FindCounter(loop, kernel_, definitions) : std::nullopt;
        if (counter && ranges.values[counter->reg].Within({-(1 << 30), 1 << 30})) {
          const Interval values = ranges.values[counter->reg];
          const std::int64_t trips = (values.high - values.low) / std::abs(counter->step) + 1;
          const std::int64_t size = trips * CountInstructions(loop.regions[0]);
          if (trips <= kMostTrips + 1 && size <= room) {
            room -= size;
            loop = Unrolled(kernel_, loop, trips);
            changed = true;
            continue;
          }
        }
        for (Region& inner : loop.regions) self(self, inner);
      }
    };
    visit(visit, kernel_.body);
    return changed;
  }

  /// Finds the slots of each access, which runs about `times` times. False if one is of no use to registers.
  bool Survey(const Region& region, const Ranges& ranges, double times) {
    return std::ranges::all_of(region, [&](const Instruction& access) {
      if (!IsAccess(access) || access.a != array_) {
        return std::ranges::all_of(access.regions, [&](const Region& inner) {
          return Survey(inner, ranges, access.op == Op::kLoop ? times * kTypicalTrips : times);
        });
      }
      const std::int64_t width = ByteWidth(AccessType(kernel_, access));
      const auto found = ranges.offsets.find(&access);
      Interval offsets{0, kernel_.objects[array_].size - width};
      if (found != ranges.offsets.end()) offsets = offsets.Meet(found->second);
      if ((access.op != Op::kLoad && access.op != Op::kStore) || offsets.Empty()) return false;
      if (!offsets.Single()) offsets = {offsets.low / width * width, offsets.high / width * width};
      slots_.push_back(offsets);
      const std::int64_t count = (offsets.high - offsets.low) / width + 1;
      if (count == 1) constant_accesses_ += times;
      if (count > kFewSlots) selects_ += times * static_cast<double>(count);
      return count <= kMostTrips &&
             (access.b >= width || (found != ranges.offsets.end() && found->second.Single()));
    });
  }

  /// Gives a load's result.
  Reg EmitAccess(Builder& builder, const Instruction& access, int copy, Interval slots) const {
    const Type type = AccessType(kernel_, access);
    Reg value = kNoReg;
    for (std::int64_t slot = slots.low; slot <= slots.high; slot += ByteWidth(type)) {
      const Reg offset = builder.I64(slot), old = builder.Load(type, copy, offset);
      const Reg is_meant =
          slots.Single() ? builder.Bool(true)
                         : builder.With(Op::kEq, builder.Resize(access.operands[0], Type::kI32, true), slot);
      if (access.op == Op::kStore) {
        builder.Store(copy, offset, builder.Select(is_meant, access.operands[1], old));
      } else {
        value = value == kNoReg ? old : builder.Select(is_meant, old, value);
      }
    }
    return value;
  }

  Kernel kernel_;
  const Facts& facts_;
  const Box& box_;
  int array_;
  std::vector<Interval> slots_;  ///< The first and last offset of each access, in the order of the text.
  double constant_accesses_ = 0;
  double selects_ = 0;
};

}  // namespace

void PromoteSmallArrays(Kernel& kernel, const Facts& facts, const Box& box, std::int64_t most_bytes) {
  std::set<int> arrays;
  Walk(kernel.body, [&](const Instruction& access) {
    if (!IsAccess(access)) return;
    const Object& object = kernel.objects[access.a];
    if (object.kind == ObjectKind::kPrivate && object.size <= most_bytes)
      arrays.insert(static_cast<int>(access.a));
  });
  if (arrays.size() > kMostArrays || CountInstructions(kernel.body) > kLargestKernel) return;
  for (const int array : arrays) {
    if (std::optional<Kernel> promoted = ArrayPromoter(kernel, facts, box, array).Run())
      kernel = std::move(*promoted);
  }
}

}  // namespace pbricks::ir
