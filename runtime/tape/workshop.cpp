#include "runtime/tape/workshop.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "ir/derivatives/elementwise.hpp"
#include "runtime/cluster/launch.hpp"
#include "runtime/graph/bind.hpp"
#include "runtime/graph/launch.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/derived.hpp"
#include "runtime/job/overlaps.hpp"
#include "runtime/order/copies.hpp"
#include "runtime/support/intern_table.hpp"

namespace pbricks::runtime::tape {
namespace {

constexpr std::size_t kMostPending = 4096;
/// A miss means that the pool's sizes are out of fashion, unless it is small.
constexpr std::size_t kSmallPool = 32;

using KernelMaker = Workshop::KernelMaker;

struct Elementwise {
  Elementwise(KernelMaker make, const Layout& layout)
      : make(make),
        layout(&layout),
        kernel(&CachedKernel::Of(ir::Store(make(layout.element_size, layout.numbers)))) {}

  KernelMaker make;
  const Layout* layout;
  CachedKernel* kernel;
};

constinit InternTable<Elementwise, 16> elementwise;

CachedKernel& KernelOf(KernelMaker make, const Layout& layout) {
  const auto matches = [&](const Elementwise& known) {
    return known.make == make && known.layout == &layout;
  };
  return *elementwise.Get(layout.element_size, matches, make, layout).kernel;
}

/// A storage does not know its shape, and one axis will do.
ir::Extents ShapeOf(const Data& data, const Layout& layout) {
  return data.piece ? data.piece->extents
                    : ir::Extents{{data.storage->All().end / layout.element_size, 1, 1}};
}

/// The one device of a selection, or null.
Accelerator* DeviceOf(const Selection& selection) {
  return selection.Places().empty() || selection.IsJoined() ? nullptr : selection.Places().front().device;
}

}  // namespace

const Selection& CompiledSelection(const Selection& selection) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): selections are never destroyed
  return selection.GetTier() == Tier::kJit ? selection : Selection::Cpu();
}

void Attach(Stage& stage, int parameter, const Data& data) {
  Operand& operand = stage.job.operands[parameter];
  operand.storage = data.storage;
  operand.host = nullptr;
  operand.foreign = nullptr;
  operand.overlaps = false;
  operand.twin = -1;
  if (stage.ranks.transport == nullptr) return;
  stage.ranks.pieces.resize(stage.job.operands.size());
  stage.ranks.pieces[parameter] = data.piece.get();
}

Workshop::Workshop() : selection_(&CompiledSelection(Selection::Current())) {}

Workshop Workshop::Dry() {
  Workshop dry;
  dry.dummy_ = Data::Make({1});
  return dry;
}

Data Workshop::FromPool(const Form& form) {
  // The latest is the likeliest to be in a cache.
  const auto found =
      std::find_if(pool_.rbegin(), pool_.rend(), [&](const auto& spare) { return spare.first.Suits(form); });
  if (found == pool_.rend()) {
    if (pool_.size() > kSmallPool) pool_.erase(pool_.begin());
    return {};
  }
  Data data = std::move(found->second);
  pool_.erase(std::next(found).base());
  return data;
}

Data Workshop::Allocate(const Form& form) {
  if (form.distributed) return Data::Make(form);
  Data data{
      std::make_shared<Storage>(HostBlock::Spare(form.bytes, form.alignment), form.bytes, form.alignment)};
  // A launch can be queued only if its streams have their places on the device.
  Accelerator* device = memory_limit_ == 0 ? DeviceOf(*selection_) : nullptr;
  if (device == nullptr || !device->Trouble().empty()) return data;
  const Pin pin(data.storage);
  try {
    data.storage->Place(*device, data.storage->All(), {}, true, counters_);
  } catch (const DriverError&) {
    // The launch meets the same trouble, with more ways out.
  }
  return data;
}

Data Workshop::Blank(const Form& form) {
  if (IsDry()) return dummy_;
  Data data = FromPool(form);
  return data ? data : Allocate(form);
}

Data Workshop::Zeros(const Form& form) {
  if (IsDry()) return dummy_;
  Data data = FromPool(form);
  if (!data) return Data::Make(form);
  const std::vector<std::byte> zeros(data.piece ? data.piece->type.size : 1);
  Fill(data, zeros);
  return data;
}

Data Workshop::Clone(const Data& data) {
  if (!data) return {};
  Data copy = Blank(data.GetForm());
  Copy(copy, data);
  return copy;
}

void Workshop::Recycle(Data data) {
  if (!data || IsDry()) return;
  Form form = data.GetForm();
  pool_.emplace_back(std::move(form), std::move(data));
}

void Workshop::Fill(const Data& data, std::span<const std::byte> pattern) {
  if (IsDry()) return;
  if (data.piece) return data.piece->Fill(pattern.data());
  std::unique_ptr<Work> work = MakeFill(data.storage, pattern);
  Operation::Enter({{data.storage.get(), true}})->Submit(std::move(work), {});
}

void Workshop::Copy(const Data& to, const Data& from) {
  if (IsDry()) return;
  if (to.piece) return to.piece->CopyFrom(*from.piece);
  std::unique_ptr<Work> work = MakeCopy(to.storage, from.storage);
  Operation::Enter({{to.storage.get(), true}, {from.storage.get(), false}})->Submit(std::move(work), {});
}

void Workshop::Track(std::shared_ptr<Operation> operation) {
  pending_.push_back(std::move(operation));
  while (pending_.size() > kMostPending) {
    const std::shared_ptr<Operation> oldest = std::move(pending_.front());
    pending_.pop_front();
    AddCounters(counters_, oldest->Wait());
  }
}

void Workshop::Launch(Stage stage) {
  if (IsDry()) return;
  WorkBeside(stage);
  if (stage.ranks.transport != nullptr) return AddCounters(counters_, RunAcrossRanks(std::move(stage)));
  FindOverlaps(stage.job);
  Stages stages;
  stages.push_back(std::move(stage));
  Planned launch = Plan(std::move(stages));
  // The host's cores gain nothing from a hand-over to another thread.
  if (DeviceOf(*selection_) == nullptr) return AddCounters(counters_, Run(std::move(launch)));
  Track(Submit(std::move(launch)));
}

void Workshop::WorkBeside(const Stage& stage) {
  selection_ = &CompiledSelection(*stage.selection);
  memory_limit_ = stage.job.settings.memory_limit;
}

void Workshop::Apply(CachedKernel& kernel, const ir::Extents& domain, std::span<const Data> arguments) {
  const auto distributed =
      std::ranges::find_if(arguments, [](const Data& data) { return data.piece != nullptr; });
  std::vector<Operand> operands;
  for (const ir::Parameter& parameter : kernel.Ir().parameters) {
    const Data& data = arguments[operands.size()];
    operands.push_back(parameter.kind == ir::ParameterKind::kReduce
                           ? MakeReduction(ir::Type::kF64, data.storage)
                           : MakeOperand("a derivative", parameter.kind, parameter.element_size,
                                         data.GetForm().alignment, domain, data.storage));
  }
  Stage stage =
      MakeStage(MakeJob(kernel, {.memory_limit = memory_limit_}, domain, std::move(operands)), *selection_);
  if (distributed != arguments.end()) stage.ranks.transport = &distributed->piece->transport;
  for (int parameter = 0; parameter < std::ssize(arguments); ++parameter)
    Attach(stage, parameter, arguments[parameter]);
  Launch(std::move(stage));
}

void Workshop::Join(KernelMaker make, const Data& to, const Data& from, const Layout& layout) {
  if (!IsDry()) Apply(KernelOf(make, layout), ShapeOf(from.piece ? from : to, layout), std::array{from, to});
}

void Workshop::Add(const Data& to, const Data& from, const Layout& layout) {
  Join(ad::Addition, to, from, layout);
}

Workshop::Difference Workshop::Compare(const Data& now, const Data& before, const Layout& layout) {
  const std::array arguments{now, before, Zeros({sizeof(double)}), Zeros({sizeof(double)})};
  Apply(KernelOf(ad::Comparison, layout), ShapeOf(now, layout), arguments);
  Difference difference;
  std::memcpy(&difference.change, Read(arguments[2]), sizeof(double));
  std::memcpy(&difference.largest, Read(arguments[3]), sizeof(double));
  Recycle(arguments[2]);
  Recycle(arguments[3]);
  return difference;
}

const std::byte* Workshop::Read(const Data& data) {
  Operation::AwaitUsers(*data.storage, false);
  Counters ignored;
  return data.storage->Fetch(data.storage->All(), ignored);
}

Counters Workshop::Finish() {
  Counters counters = std::exchange(counters_, {});
  for (const std::shared_ptr<Operation>& operation : std::exchange(pending_, {}))
    AddCounters(counters, operation->Wait());
  return counters;
}

}  // namespace pbricks::runtime::tape
