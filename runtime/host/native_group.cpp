#include "runtime/host/native_group.hpp"

#include <algorithm>
#include <cstring>
#include <exception>

#include "pbricks/detail/group_primitives.hpp"
#include "pbricks/errors.hpp"
#include "runtime/host/native_fault.hpp"
#include "runtime/job/faults.hpp"

namespace pbricks::detail {
namespace {

/// Each item may need a stack.
constexpr std::int64_t kMostItems = 1 << 20;

std::int64_t ArrayBytes(const runtime::Operand& operand) {
  return operand.kind == ir::ParameterKind::kGroupArray ? operand.extents.Size() * operand.info->element_size
                                                        : 0;
}

}  // namespace

NativeGroup::NativeGroup(const runtime::Job& job, Binding* bindings, RaceDetector* races)
    : job_(job), bindings_(bindings), races_(races), lengths_(job.operands[job.group_item].extents.lengths) {
  const std::int64_t size = job.operands[job.group_item].extents.Size();
  if (size > kMostItems) {
    throw ProviderError("a group has " + std::to_string(size) + " items, and no provider allows more than " +
                        std::to_string(kMostItems));
  }
  members_.resize(size);
  group_values_.resize(size);
  scratch_.resize(size);
  idle_.reserve(size);
  for (int parameter = 0; parameter < job.native->parameter_count; ++parameter) {
    const runtime::Operand& operand = job.operands[parameter];
    std::byte* data = arrays_.emplace_back(ArrayBytes(operand), operand.info->alignment).Data();
    if (operand.kind != ir::ParameterKind::kGroupArray) continue;
    bindings[parameter].data = data;
    if (races != nullptr) races->Watch(parameter, data);
  }
}

NativeGroup::~NativeGroup() {
  Abandon();
  closing_ = true;
  for (const auto& fiber : fibers_) fiber->Resume();
}

void NativeGroup::Run(const ir::Triple& position, runtime::Outcome& outcome) {
  position_ = position;
  outcome_ = &outcome;
  for (std::size_t parameter = 0; parameter < arrays_.size(); ++parameter) {
    if (std::byte* data = arrays_[parameter].Data())
      std::memset(data, 0, ArrayBytes(job_.operands[parameter]));
  }
  std::ranges::fill(members_, Member{});
  while (RunToBarrier()) {
    std::ranges::transform(members_, group_values_.begin(), &Member::offered);
    if (races_ != nullptr) races_->PassBarrier();
  }
  Abandon();
  if (races_ != nullptr) races_->EndGroup();
}

bool NativeGroup::RunToBarrier() {
  for (std::size_t first = 0; first < members_.size(); first += kNativeSubGroupSize) {
    const std::size_t count = std::min<std::size_t>(kNativeSubGroupSize, members_.size() - first);
    if (!RunSubGroup(std::span(members_).subspan(first, count))) return false;
  }
  return Agree(members_) && members_[0].stage == Stage::kAtBarrier;
}

bool NativeGroup::RunSubGroup(std::span<Member> lanes) {
  for (;;) {
    for (const Member& lane : lanes) {
      Resume(static_cast<int>(&lane - members_.data()));
      if (outcome_->HasFault()) return false;
    }
    if (std::ranges::count(lanes, Stage::kAtExchange, &Member::stage) == 0) return true;
    if (!Agree(lanes)) return false;
    lane_values_ = {};
    std::ranges::transform(lanes, lane_values_.begin(), &Member::offered);
  }
}

/// Unless all have ended or wait at one place, it blames the first that is not with the first to wait.
bool NativeGroup::Agree(std::span<const Member> members) {
  const auto waiter =
      std::ranges::find_if(members, [](const Member& member) { return member.stage != Stage::kEnded; });
  if (waiter == members.end()) return true;
  const auto stray = std::ranges::find_if(members, [&](const Member& member) {
    return member.stage != waiter->stage || member.line != waiter->line ||
           (member.file != waiter->file && std::strcmp(member.file, waiter->file) != 0);
  });
  if (stray == members.end()) return true;
  const bool at_barrier = waiter->stage == Stage::kAtBarrier;
  const std::string instead =
      stray->stage == Stage::kEnded ? "ended" : "went on to line " + std::to_string(stray->line);
  const std::string deed =
      instead + " while element " + std::to_string(waiter->index) + " waits at this " +
      (at_barrier ? "barrier, which the whole group" : "exchange, which the whole sub-group") + " must reach";
  outcome_->AddFault(stray->index, DescribeFault(job_, stray->index, {waiter->file, waiter->line}, deed));
  return false;
}

/// An item that ends without waiting leaves its fiber to the next.
runtime::Fiber* NativeGroup::IdleFiber() {
  if (idle_.empty()) {
    const std::size_t number = fibers_.size();
    return fibers_.emplace_back(std::make_unique<runtime::Fiber>([this, number] { Serve(*fibers_[number]); }))
        .get();
  }
  runtime::Fiber* fiber = idle_.back();
  idle_.pop_back();
  return fiber;
}

void NativeGroup::Resume(int local) {
  Member& member = members_[local];
  if (member.stage == Stage::kUnstarted) member.fiber = IdleFiber();
  member.stage = Stage::kRunning;
  running_ = local;
  member.fiber->Resume();
  if (member.stage == Stage::kEnded) idle_.push_back(member.fiber);
  if (races_ == nullptr || abandoned_ || outcome_->HasFault()) return;
  try {
    races_->EndTurn(member.index);
  } catch (const runtime::NativeFault&) {
    AddCurrentException(job_, member.index, *outcome_);
  }
}

void NativeGroup::Serve(runtime::Fiber& fiber) {
  while (!closing_) {
    RunItem();
    fiber.Suspend();
  }
}

void NativeGroup::RunItem() {
  Member& member = members_[running_];
  Context context{.bindings = bindings_, .races = races_, .group = this};
  ir::Triple position{};
  std::int64_t rest = running_;
  for (int axis = 0; axis < 3; ++axis) {
    context.group_position[axis] = position_[axis];
    context.local_position[axis] = rest % lengths_[axis];
    context.position[axis] = position[axis] = position_[axis] * lengths_[axis] + context.local_position[axis];
    rest /= lengths_[axis];
  }
  context.index = member.index = job_.FlatIndex(position);
  try {
    CallKernel(job_, context, member.index + 1);
  } catch (...) {
    if (!abandoned_) AddCurrentException(job_, member.index, *outcome_);
  }
  member.stage = Stage::kEnded;
}

/// Unwinds the items that still wait, so that their destructors run.
void NativeGroup::Abandon() {
  abandoned_ = true;
  for (int local = 0; local < std::ssize(members_); ++local) {
    const Stage stage = members_[local].stage;
    if (stage == Stage::kAtBarrier || stage == Stage::kAtExchange) Resume(local);
  }
  abandoned_ = false;
}

const std::uint64_t* NativeGroup::Meet(bool sub_group, std::uint64_t value, const char* file, int line) {
  if (!abandoned_) {
    Member& member = members_[running_];
    member = {
        sub_group ? Stage::kAtExchange : Stage::kAtBarrier, member.fiber, member.index, value, file, line};
    member.fiber->Suspend();
  }
  if (abandoned_ && std::uncaught_exceptions() == 0) runtime::LeaveElement();
  return sub_group ? lane_values_.data() : group_values_.data();
}

std::uint64_t* NativeGroup::Membership(int& self, int& members) {
  self = running_;
  members = static_cast<int>(members_.size());
  return scratch_.data();
}

const std::uint64_t* Rendezvous(NativeGroup* group, bool sub_group, std::uint64_t value, const char* file,
                                int line) {
  return group->Meet(sub_group, value, file, line);
}

std::uint64_t* GroupMembership(NativeGroup* group, int& self, int& members) {
  return group->Membership(self, members);
}

}  // namespace pbricks::detail
