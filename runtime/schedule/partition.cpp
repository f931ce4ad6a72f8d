#include "runtime/schedule/partition.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "runtime/jit/kernel_cache.hpp"
#include "runtime/support/workers.hpp"

namespace pbricks::runtime {
namespace {

/// Large enough for a transfer to reach full speed, small enough for many to overlap.
constexpr std::int64_t kPieceBytes = 8 << 20;
/// Pieces grow past kPieceBytes to stay below this number, if memory allows.
constexpr std::int64_t kEnoughPieces = 256;
constexpr std::int64_t kMostPieces = 1 << 17;
/// Stands for any size that the device cannot allocate. Sums of it do not overflow.
constexpr std::int64_t kImpossible = std::int64_t{1} << 52;

class Planner {
 public:
  Planner(const Job& job, const Portion& portion, const Accelerator& device, const Code& code,
          std::int64_t budget)
      : job_(job),
        box_(portion.box),
        device_(device),
        code_(code),
        budget_(budget),
        is_tight_(portion.is_tight) {
    plan_.whole = portion.reaches;
    plan_.travels.resize(Count());
    plan_.slot_bytes.resize(Count());
  }

  Partition Plan() {
    if (!is_tight_ && !OnePieceWillDo()) plan_.whole = Find(box_);
    if (OnePieceWillDo()) return OnePiece();
    fits_ = Need(PartialBytes(box_)) <= budget_;
    FindCuttable();
    const auto slots =
        static_cast<int>(std::clamp<std::int64_t>(budget_ / (2 * kPieceBytes), 2, TransferThreads()));
    if (Search(slots)) return std::move(plan_);
    if (fits_) return OnePiece();
    if (Search(1)) return std::move(plan_);
    throw OutOfMemory(Excuse());
  }

 private:
  std::size_t Count() const { return job_.operands.size(); }

  Reaches Find(const ir::Box& box) {
    if (!finder_) finder_.emplace(job_);
    return (*finder_)(box);
  }

  static std::int64_t BytesOf(const Reach& reach) { return Length(AlignedDown(reach.held)); }

  std::int64_t Cost(std::int64_t bytes) const {
    const bool possible = std::cmp_less_equal(bytes, device_.Description().largest_allocation);
    return possible ? Accelerator::Rounded(bytes) : kImpossible;
  }

  bool IsAtHome(std::size_t index) const {
    return job_.operands[index].storage && job_.operands[index].storage->Home() == &device_;
  }

  std::int64_t PartialBytes(const ir::Box& box) const {
    if (code_.program.partial_bytes == 0) return 0;
    const codegen::Dispatches dispatches = codegen::PlanDispatches(code_.program, job_.domain, box);
    return code_.program.partial_bytes *
           std::ranges::max(dispatches, {}, &codegen::Dispatch::TeamCount).TeamCount();
  }

  /// The device memory that the plan takes as it stands.
  std::int64_t Need(std::int64_t partial_bytes) const {
    std::int64_t shared = Cost(code_.program.table_bytes);
    std::int64_t each = Cost(partial_bytes) + Cost(code_.has_prints ? codegen::kPrintWords * 8 : 0) +
                        Cost(sizeof(codegen::Status));
    for (std::size_t index = 0; index < Count(); ++index) {
      if (plan_.travels[index]) {
        each += Cost(plan_.slot_bytes[index]);
      } else if (!IsAtHome(index)) {
        shared += Cost(BytesOf(plan_.whole[index]));
      }
    }
    return shared + plan_.slots * each;
  }

  std::int64_t BorrowedBytes() const {
    std::int64_t bytes = 0;
    for (std::size_t index = 0; index < Count(); ++index) {
      if (!job_.operands[index].storage) bytes += BytesOf(plan_.whole[index]);
    }
    return bytes;
  }

  bool OnePieceWillDo() const {
    // Cutting only for speed would change the bits of a floating sum.
    const bool may_overlap = BorrowedBytes() >= 2 * kPieceBytes && !job_.kernel->IsOrderSensitive();
    return !may_overlap && !job_.settings.progress && Need(PartialBytes(box_)) <= budget_;
  }

  Partition OnePiece() {
    // Small transfers share the kernel's queue; large ones go apart, on several threads.
    const bool small = BorrowedBytes() < 2 * kPieceBytes;
    for (std::size_t index = 0; index < Count(); ++index) {
      plan_.travels[index] = small && job_.operands[index].host != nullptr;
      plan_.slot_bytes[index] = BytesOf(plan_.whole[index]);
    }
    plan_.boxes = {box_};
    plan_.reaches = {plan_.whole};
    plan_.slots = 1;
    plan_.partial_bytes = PartialBytes(box_);
    return std::move(plan_);
  }

  /// The operands of which a smaller piece uses less. Streams stay on the device while all fits.
  void FindCuttable() {
    const Reaches probe = Find(Cut(job_, box_, box_.Size() / 64).Typical());
    cuttable_.resize(Count());
    for (std::size_t index = 0; index < Count(); ++index) {
      const std::int64_t whole = Length(plan_.whole[index].held);
      cuttable_[index] = whole > 0 && Length(probe[index].held) <= whole / 4 * 3 && !IsAtHome(index) &&
                         !(fits_ && job_.operands[index].storage);
      if (cuttable_[index]) moving_ += whole;
    }
  }

  /// Shrinks the pieces until the plan fits. A typical piece is tried before all are.
  bool Search(int slots) {
    const std::int64_t piece_bytes =
        std::min(std::max(kPieceBytes, moving_ / kEnoughPieces), budget_ / slots);
    const double part =
        moving_ > piece_bytes ? static_cast<double>(piece_bytes) / static_cast<double>(moving_) : 1;
    std::int64_t elements = static_cast<std::int64_t>(part * static_cast<double>(box_.Size()));
    elements = std::clamp<std::int64_t>(elements, 1, Progress::TaskLimit(job_, box_));
    for (std::int64_t tried = 0; elements > 0; elements -= elements / 8 + 1) {
      const Cut cut(job_, box_, elements);
      if (cut.Count() > kMostPieces) break;
      if (std::exchange(tried, cut.Count()) == cut.Count()) continue;
      plan_.slots = static_cast<int>(std::min<std::int64_t>(slots, cut.Count()));
      plan_.travels = cuttable_;
      plan_.boxes = {cut.Typical()};
      if (!Measure()) continue;
      plan_.boxes.clear();
      for (std::int64_t index = 0; index < cut.Count(); ++index) plan_.boxes.push_back(cut[index]);
      Measure();
      if (KeepWhatShouldStay()) return true;
      if (fits_) break;
    }
    return false;
  }

  /// Sizes the slots for the plan's boxes, and tells whether they fit.
  bool Measure() {
    plan_.reaches.clear();
    std::ranges::fill(plan_.slot_bytes, 0);
    plan_.partial_bytes = 0;
    for (const ir::Box& box : plan_.boxes) {
      const Reaches& reaches = plan_.reaches.emplace_back(moving_ > 0 ? Find(box) : plan_.whole);
      for (std::size_t index = 0; index < Count(); ++index) {
        plan_.slot_bytes[index] = std::max(plan_.slot_bytes[index], BytesOf(reaches[index]));
      }
      plan_.partial_bytes = std::max(plan_.partial_bytes, PartialBytes(box));
    }
    return Need(plan_.partial_bytes) <= budget_;
  }

  /// An operand stays, if there is room, when pieces would collide on it or carry it several times.
  /// Colliding pieces otherwise run one at a time. Tells whether the plan fits.
  bool KeepWhatShouldStay() {
    for (std::size_t index = 0; index < Count(); ++index) {
      if (!plan_.travels[index]) continue;
      std::int64_t carried = 0;
      for (const Reaches& reaches : plan_.reaches) carried += Length(reaches[index].held);
      const bool collides = Collide(plan_.reaches, index);
      if (!collides && carried <= Length(plan_.whole[index].held) * 3 / 2) continue;
      plan_.travels[index] = false;
      if (Need(plan_.partial_bytes) <= budget_) continue;
      plan_.travels[index] = true;
      if (collides) plan_.slots = 1;
    }
    return Need(plan_.partial_bytes) <= budget_;
  }

  std::string Excuse() const {
    std::size_t worst = 0;
    const auto weight = [&](std::size_t index) {
      return std::pair(!cuttable_[index] && Cost(BytesOf(plan_.whole[index])) > budget_ / 2,
                       BytesOf(plan_.whole[index]));
    };
    for (std::size_t index = 1; index < Count(); ++index) {
      if (weight(index) > weight(worst)) worst = index;
    }
    const std::string room = "the " + std::to_string(budget_) + " bytes that it may use";
    if (BytesOf(plan_.whole[worst]) == 0) return "the kernel's own buffers exceed " + room;
    return "the data cannot be cut to fit " + room + "; " + job_.Describe(static_cast<int>(worst)) +
           " needs " + std::to_string(Length(plan_.whole[worst].held));
  }

  const Job& job_;
  const ir::Box box_;
  const Accelerator& device_;
  const Code& code_;
  const std::int64_t budget_;
  const bool is_tight_;
  std::optional<ReachFinder> finder_;
  Partition plan_;
  bool fits_ = false;
  std::vector<bool> cuttable_;
  std::int64_t moving_ = 0;
};

}  // namespace

Partition PlanPartition(const Job& job, const Portion& portion, const Accelerator& device, const Code& code,
                        std::int64_t budget) {
  return Planner(job, portion, device, code, std::min(budget, kImpossible - 1)).Plan();
}

}  // namespace pbricks::runtime
