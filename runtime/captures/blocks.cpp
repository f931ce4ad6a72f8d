#include "runtime/captures/blocks.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/captures/nested.hpp"
#include "runtime/job/host_memory.hpp"
#include "runtime/order/handles.hpp"
#include "runtime/support/shapes.hpp"

namespace pbricks::runtime {
namespace {

template <class T>
T ReadAt(std::int64_t address) {
  T value;
  std::memcpy(static_cast<void*>(&value), PointerTo(address), sizeof(T));
  return value;
}

class BlockFinder {
 public:
  BlockFinder(CapturePlan& plan, Job& job, const Residents& residents, bool is_copied)
      : plan_(plan),
        kernel_(plan.GetKernel().Ir()),
        map_(plan.GetKernel().GetHostMap()),
        job_(job),
        residents_(residents),
        is_copied_(is_copied),
        hosts_(LocateHostObjects(job)) {}

  Blocks Run(const Circumstances& launch, Counters& counters) && {
    for (int object = 0; object < std::ssize(kernel_.objects) && !residents_.IsEmpty(); ++object)
      residents_.BringHome(Shifted(map_.LoadedBytes(object), hosts_.starts[object]), false, counters);
    for (const int object : hosts_.damaged) NoteDamage(object);
    for (const CapturePlan::Shared& shared : plan_.GetShared()) {
      Block& block =
          found_.blocks.emplace_back(Block{shared.object, &shared, hosts_.starts[shared.capture->object]});
      if (!Follow(*shared.capture, block)) {
        found_.missing.push_back(static_cast<int>(shared.capture - kernel_.captures.data()));
        block = {.shared = &shared};
      }
    }
    spreads_ = plan_.FindSpreads(job_, launch.box);
    for (std::size_t index = 0; index < spreads_->size(); ++index)
      Bound(found_.blocks[index], (*spreads_)[index], launch.box);
    AddLateValues(launch);
    return std::move(found_);
  }

 private:
  /// Where only the end of an object is not there, the values before it are.
  void NoteDamage(int object) {
    const std::int64_t first = hosts_.starts[object] + map_.LoadedBytes(object).begin;
    if (IsMappable(hosts_.starts[object]) && IsReadable({first, first + 1})) return;
    for (int number = 0; number < std::ssize(kernel_.captures); ++number) {
      const ir::Capture& capture = kernel_.captures[number];
      if (capture.kind == ir::CaptureKind::kValue && capture.object == object)
        found_.missing.push_back(number);
    }
  }

  /// False if the capture is not there.
  bool Follow(const ir::Capture& capture, Block& block) {
    const std::int64_t pointer = hosts_.pointers[capture.object];
    if (capture.kind == ir::CaptureKind::kStream)
      return pointer != 0 && FollowStream(capture, pointer, block);
    if (capture.kind == ir::CaptureKind::kVector) {
      if (pointer == 0) return false;
      block.addresses = VectorAt(capture.object);
      if (is_copied_ && !map_.IsCertain(capture.object)) block.certainty = Captured::kHull;
    } else {
      if (!IsMappable(block.start)) return false;
      block.addresses = {block.start, block.start + capture.size};
    }
    Operand& operand = job_.operands[capture.parameter];
    if (Length(block.addresses) % operand.info->element_size != 0) {
      if (LiesOutsideAVector(kernel_.objects[capture.object])) return false;
      found_.has_other_type = true;
    }
    operand.extents.lengths[0] = Length(block.addresses) / operand.info->element_size;
    return true;
  }

  /// The pointer to the object must be readable.
  ByteRange VectorAt(int object) const {
    return VectorBetween(hosts_.starts[object],
                         ReadAt<std::int64_t>(hosts_.pointers[object] + sizeof(void*)));
  }

  /// True if the way to the object leads through an element that a vector does not have, as `rows[30]` may.
  bool LiesOutsideAVector(const ir::Object& object) const {
    return std::ranges::any_of(kernel_.captures, [&](const ir::Capture& capture) {
      if (capture.kind != ir::CaptureKind::kVector || capture.object < 0 ||
          hosts_.pointers[capture.object] == 0)
        return false;
      const ir::Object& outer = kernel_.objects[capture.object];
      const auto [rest, step] = std::ranges::mismatch(outer.path, object.path);
      return outer.parameter == object.parameter && rest == outer.path.end() && step != object.path.end() &&
             (*step < 0 || *step >= Length(VectorAt(capture.object)));
    });
  }

  /// A Stream is its handle and then its shape.
  bool FollowStream(const ir::Capture& capture, std::int64_t pointer, Block& block) {
    Operand& operand = job_.operands[capture.parameter];
    const auto shape = ReadAt<Shape>(pointer + sizeof(void*));
    if (shape.Rank() < 1 || shape.Rank() > 3) return false;
    operand.extents = ExtentsOf(shape);
    if (block.start == 0) return std::ranges::count(operand.extents.lengths, 0) > 0;
    const bool is_there = IsMappable(block.start) &&
                          (map_.IsCertain(capture.object) ||
                           IsReadable({block.start, block.start + std::int64_t{sizeof(detail::Counted)}}));
    const auto* handle = reinterpret_cast<const detail::Counted*>(PointerTo(block.start));
    if (!is_there || !handle->IsAlive() || !handle->storage) return false;
    block.storage = handle->storage;
    block.is_stream = true;
    block.start = AddressOf(block.storage->OwnHostMemory());
    block.addresses = Shifted(block.storage->All(), block.start);
    return Length(block.addresses) == operand.extents.Size() * operand.info->element_size;
  }

  /// Finds the extent of a raw pointer.
  void Bound(Block& block, const Spread& spread, const ir::Box& box) const {
    const ir::Capture& capture = *block.shared->capture;
    if (capture.kind != ir::CaptureKind::kPointer || capture.size != 0 || block.object < 0) return;
    block.certainty = Captured::kHull;
    if (IsOwnElement(block)) {
      const std::int64_t last = job_.FlatIndex({box.end[0] - 1, box.end[1] - 1, box.end[2] - 1});
      const std::int64_t size = kernel_.parameters[capture.parameter].element_size;
      block.addresses = {block.start + job_.FlatIndex(box.begin) * size, block.start + (last + 1) * size};
    } else if (spread.is_bounded) {
      block.addresses = Shifted(spread.used, block.start);
    } else if (const ResidentRange* resident = residents_.Find({block.start, block.start + 1})) {
      block.addresses = resident->addresses;
      block.is_presumed = true;
    } else {
      block.certainty = Captured::kUnbounded;
    }
  }

  bool IsOwnElement(const Block& block) const {
    return plan_.GetKernel().GetUsage().parameters[block.shared->capture->parameter].own_element;
  }

  /// Whether the block of that number is known to be written at some of the addresses.
  bool IsWrittenAt(std::size_t number, ByteRange addresses) const {
    const Block& block = found_.blocks[number];
    if (!block.Writes() || block.IsUnbounded() || !Overlap(block.addresses, addresses)) return false;
    const Spread& spread = (*spreads_)[number];
    // A struct's members lie between its arrays.
    return block.shared->capture->kind != ir::CaptureKind::kPointer || block.shared->capture->size != 0 ||
           IsOwnElement(block) || !spread.is_bounded ||
           std::ranges::any_of(spread.written, [&](ByteRange bytes) {
             return Overlap(Shifted(bytes, block.start), addresses);
           });
  }

  void AddLateValues(const Circumstances& launch) {
    const auto writes_anywhere = [](const Block& block) { return block.Writes() && block.IsUnbounded(); };
    const bool is_open = (plan_.GetMemory() && plan_.GetMemory()->writes) ||
                         std::ranges::any_of(found_.blocks, writes_anywhere);
    for (const CapturePlan::LateValues& values : plan_.GetLateValues(launch.is_rehearsal)) {
      const ir::Object& object = kernel_.objects[values.object];
      const std::int64_t start = hosts_.starts[values.object];
      if (std::ranges::count(hosts_.damaged, values.object) > 0) continue;
      const ByteRange addresses = Shifted(values.bytes, start);
      // Only the body itself can change its captures, and then only mutable ones.
      const bool is_constant =
          object.path.empty() && kernel_.parameters[object.parameter].kind != ir::ParameterKind::kGlobal;
      bool is_written = false;
      for (std::size_t number = 0; number < spreads_->size(); ++number)
        is_written = is_written || (IsWrittenAt(number, addresses) &&
                                    (!is_constant || found_.blocks[number].start == start));
      const bool cannot_change = is_constant || (values.are_read_by_all && launch.box.Size() > 1);
      if (!is_written && (!is_open || cannot_change)) continue;
      found_.blocks.push_back(
          {.object = values.object, .start = start, .addresses = addresses, .certainty = Captured::kHull});
      if (is_written && values.steers) ForgetSpreads();
    }
  }

  /// They rest on a value that the kernel may change.
  void ForgetSpreads() {
    for (Block& block : found_.blocks) {
      const bool is_raw = block.shared != nullptr &&
                          block.shared->capture->kind == ir::CaptureKind::kPointer &&
                          block.shared->capture->size == 0;
      if (is_raw && block.object >= 0 && !IsOwnElement(block) && !plan_.HasConstantSpreads())
        block.certainty = Captured::kUnbounded;
    }
  }

  CapturePlan& plan_;
  const ir::Kernel& kernel_;
  const HostMap& map_;
  Job& job_;
  const Residents& residents_;
  bool is_copied_;
  HostAddresses hosts_;
  std::shared_ptr<const std::vector<Spread>> spreads_;
  Blocks found_;
};

}  // namespace

Blocks FindBlocks(CapturePlan& plan, Job& job, const Circumstances& launch, const Residents& residents,
                  bool is_copied, Counters& counters) {
  return BlockFinder(plan, job, residents, is_copied).Run(launch, counters);
}

}  // namespace pbricks::runtime
