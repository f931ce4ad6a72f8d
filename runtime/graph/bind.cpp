#include "runtime/graph/bind.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "pbricks/errors.hpp"
#include "runtime/graph/bind_job.hpp"
#include "runtime/graph/boxes.hpp"
#include "runtime/graph/hazards.hpp"

namespace pbricks::runtime {
namespace {

using detail::Argument;
using detail::ParameterKind;

/// The domain of groups. Bind refuses groups that have none.
Shape DomainOf(const Shape& count, const Shape& size) {
  std::array<std::int64_t, 3> lengths{};
  for (int axis = 0; axis < count.Rank() && count.Rank() == size.Rank(); ++axis) {
    if (__builtin_mul_overflow(count[axis], size[axis], &lengths[axis])) return {};
  }
  if (count.Rank() == 1) return Shape{lengths[0]};
  return count.Rank() == 2 ? Shape{lengths[0], lengths[1]} : Shape{lengths[0], lengths[1], lengths[2]};
}

std::string InStage(std::size_t stage) { return "stage " + std::to_string(stage + 1); }

/// It fills the stage in place, since moving one takes a tenth of the smallest launch.
void BindKernel(const Brick& brick, const Argument* arguments, Stage& stage) {
  stage.job = BindJob(brick, arguments);
  stage.box = BoxOf(stage.job, arguments);
  stage.selection = brick.selection;
  stage.is_auto = brick.kind == Brick::Kind::kAuto;
}

/// Gives every parameter of every kernel brick either the next argument or a link.
class Binder {
 public:
  Stages Run(const Brick& brick, const Argument* arguments) && {
    Add(brick);
    arguments_.resize(slots_.size());
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      if (slots_[slot].peer < 0) arguments_[slot] = *arguments++;
    }
    FindDomains();
    Stages stages;
    stages.reserve(leaves_.size());
    for (const Leaf& leaf : leaves_) stages.push_back(BindLeaf(leaf, stages.size()));
    return stages;
  }

 private:
  struct Leaf {
    const Brick* brick;
    int first_slot = 0;
    std::optional<Shape> domain;
  };

  struct Slot {
    ParameterKind kind;
    int leaf = 0;
    int peer = -1;  ///< The slot at the other end of its link.
  };

  int Slots() const { return static_cast<int>(slots_.size()); }

  /// The slots of a brick that no link has taken, in order.
  struct Ends {
    std::vector<int> inputs;
    std::vector<int> outputs;
  };

  Ends Add(const Brick& brick) {
    Ends ends;
    if (brick.IsKernel()) {
      const auto leaf = static_cast<int>(leaves_.size());
      leaves_.push_back({&brick, Slots()});
      for (const auto& info : std::span(brick.kernel.parameters, brick.kernel.parameter_count)) {
        if (info.kind == ParameterKind::kInput) ends.inputs.push_back(Slots());
        if (info.kind == ParameterKind::kOutput) ends.outputs.push_back(Slots());
        slots_.push_back({info.kind, leaf});
      }
      return ends;
    }
    std::vector<int> previous;  // The outputs of the part before.
    for (const Brick& part : brick.parts) {
      Ends own = Add(part);
      const std::size_t links =
          brick.kind == Brick::Kind::kPipe ? std::min(previous.size(), own.inputs.size()) : 0;
      for (std::size_t link = 0; link < links; ++link) {
        slots_[previous[link]].peer = own.inputs[link];
        slots_[own.inputs[link]].peer = previous[link];
      }
      Append(ends.outputs, std::span(previous).subspan(links));
      Append(ends.inputs, std::span(own.inputs).subspan(links));
      previous = std::move(own.outputs);
    }
    Append(ends.outputs, previous);
    return ends;
  }

  static void Append(std::vector<int>& to, std::span<const int> slots) {
    to.insert(to.end(), slots.begin(), slots.end());
  }

  /// A stage that no argument gives a domain has that of the stages it is linked to.
  void FindDomains() {
    using enum ParameterKind;
    for (const ParameterKind kind : {kGroupItem, kItem, kOutput, kInput}) {
      for (int slot = 0; slot < Slots(); ++slot) {
        std::optional<Shape>& domain = leaves_[slots_[slot].leaf].domain;
        if (slots_[slot].kind != kind || slots_[slot].peer >= 0 || domain) continue;
        const Argument& argument = arguments_[slot];
        domain = kind == kGroupItem ? DomainOf(argument.shape, argument.group_size) : argument.shape;
      }
    }
    for (int slot = 0; slot < Slots(); ++slot) {
      if (arguments_[slot].kind == Argument::Kind::kMapped)
        leaves_[slots_[slot].leaf].domain = arguments_[slot].shape;
    }
    std::vector<int> known;
    for (int leaf = 0; leaf < std::ssize(leaves_); ++leaf) {
      if (leaves_[leaf].domain) known.push_back(leaf);
    }
    // The earliest stage that has a domain passes it on first.
    std::ranges::reverse(known);
    while (!known.empty()) {
      const Leaf& leaf = leaves_[known.back()];
      known.pop_back();
      for (const Slot& slot :
           std::span(slots_).subspan(leaf.first_slot, leaf.brick->kernel.parameter_count)) {
        if (slot.peer < 0 || leaves_[slots_[slot.peer].leaf].domain) continue;
        leaves_[slots_[slot.peer].leaf].domain = leaf.domain;
        known.push_back(slots_[slot.peer].leaf);
      }
    }
  }

  Stage BindLeaf(const Leaf& leaf, std::size_t number) {
    if (!leaf.domain) throw ArgumentError("nothing gives " + InStage(number) + " its domain; add an Item");
    Stage stage;
    for (int parameter = 0; parameter < leaf.brick->kernel.parameter_count; ++parameter) {
      const int slot = leaf.first_slot + parameter;
      if (slots_[slot].peer < 0) continue;
      const int output = std::min(slot, slots_[slot].peer);
      arguments_[slot].shape = *leaves_[slots_[output].leaf].domain;
      stage.ports.push_back({parameter, output, slot == output});
    }
    try {
      BindKernel(*leaf.brick, &arguments_[leaf.first_slot], stage);
      return stage;
    } catch (const ArgumentError& error) {
      if (leaves_.size() == 1) throw;
      throw ArgumentError(error.what() + (" (in " + InStage(number) + ")"));
    }
  }

  std::vector<Leaf> leaves_;
  std::vector<Slot> slots_;
  std::vector<Argument> arguments_;  ///< By slot.
};

}  // namespace

Stages Bind(const Brick& brick, const Argument* arguments) {
  if (brick.IsKernel()) {
    Stages stages(1);
    BindKernel(brick, arguments, stages[0]);
    return stages;
  }
  Stages stages = Binder().Run(brick, arguments);
  RequireSeparateWrites(stages);
  return stages;
}

Stage MakeStage(Job job, const Selection& selection, bool is_auto) {
  const ir::Box box = job.Whole();
  return {std::move(job), box, &selection, is_auto};
}

}  // namespace pbricks::runtime
