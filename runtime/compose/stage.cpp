#include "runtime/compose/stage.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "pbricks/errors.hpp"
#include "runtime/bind.hpp"
#include "runtime/compose/auto_run.hpp"

namespace pbricks::runtime {
namespace {

using detail::Argument;
using detail::BrickInfo;
using detail::BrickKind;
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

/// Gives every parameter of every kernel brick either the next argument or a link.
class Binder {
 public:
  Stages Run(const BrickInfo& brick, const Argument* arguments) && {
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
    BrickInfo brick;
    int first_slot = 0;
    std::optional<Shape> domain;
  };

  struct Slot {
    ParameterKind kind;
    int leaf = 0;
    int peer = -1;  ///< The slot at the other end of its link.
  };

  int Slots() const { return static_cast<int>(slots_.size()); }

  void Add(const BrickInfo& brick) {
    if (brick.kernel != nullptr) {
      const auto leaf = static_cast<int>(leaves_.size());
      leaves_.push_back({brick, Slots()});
      for (const auto& info : std::span(brick.kernel->parameters, brick.kernel->parameter_count))
        slots_.push_back({info.kind, leaf});
      return;
    }
    if (brick.kind != BrickKind::kPipe && brick.kind != BrickKind::kConcurrent)
      throw ArgumentError("a ClusterBrick cannot be part of another brick; put it around the whole");
    for (int part = 0, previous = 0; part < brick.part_count; ++part) {
      const int first = Slots();
      Add(brick.part(brick.object, part));
      if (brick.kind == BrickKind::kPipe && part > 0) Connect(previous, first);
      previous = first;
    }
  }

  /// Links the free outputs from `producer` up to `consumer` with the free inputs from there on.
  void Connect(int producer, int consumer) {
    const auto is_free = [&](int slot, ParameterKind kind) {
      return slots_[slot].kind == kind && slots_[slot].peer < 0;
    };
    for (int output = producer, input = consumer; output < consumer; ++output) {
      if (!is_free(output, ParameterKind::kOutput)) continue;
      while (input < Slots() && !is_free(input, ParameterKind::kInput)) ++input;
      if (input == Slots()) return;
      slots_[output].peer = input;
      slots_[input].peer = output;
    }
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
    for (bool spread = true; std::exchange(spread, false);) {
      for (const Slot& slot : slots_) {
        std::optional<Shape>& domain = leaves_[slot.leaf].domain;
        if (domain || slot.peer < 0) continue;
        domain = leaves_[slots_[slot.peer].leaf].domain;
        spread = spread || domain;
      }
    }
  }

  Stage BindLeaf(const Leaf& leaf, std::size_t number) {
    if (!leaf.domain) throw ArgumentError("nothing gives " + InStage(number) + " its domain; add an Item");
    Stage stage;
    for (int parameter = 0; parameter < leaf.brick.kernel->parameter_count; ++parameter) {
      const int slot = leaf.first_slot + parameter;
      if (slots_[slot].peer < 0) continue;
      const int output = std::min(slot, slots_[slot].peer);
      arguments_[slot].shape = *leaves_[slots_[output].leaf].domain;
      stage.ports.push_back({parameter, output, slot == output});
    }
    try {
      stage.job = Bind(leaf.brick, &arguments_[leaf.first_slot]);
    } catch (const ArgumentError& error) {
      if (leaves_.size() == 1) throw;
      throw ArgumentError(error.what() + (" (in " + InStage(number) + ")"));
    }
    stage.selection = &SelectionOf(leaf.brick);
    if (leaf.brick.kind == BrickKind::kAuto) {
      const Selection* fixed = FixedSelection(stage.job, *stage.selection);
      stage.is_auto = fixed == nullptr;
      if (fixed != nullptr) stage.selection = fixed;
    }
    return stage;
  }

  std::vector<Leaf> leaves_;
  std::vector<Slot> slots_;
  std::vector<Argument> arguments_;  ///< By slot.
};

void RequireSeparateWrites(const Stages& stages, std::size_t first, std::size_t second) {
  const Job& one = stages[first].job;
  const Job& other = stages[second].job;
  const auto is_written = [](const Operand& operand) {
    return operand.bytes > 0 && (operand.IsWritable() || operand.IsReduction());
  };
  for (int left = 0; left < std::ssize(one.operands); ++left) {
    for (int right = 0; is_written(one.operands[left]) && right < std::ssize(other.operands); ++right) {
      if (!is_written(other.operands[right]) || !ShareBytes(one.operands[left], other.operands[right]))
        continue;
      throw ArgumentError(one.Describe(left) + " of " + InStage(first) + " and " + other.Describe(right) +
                          " of " + InStage(second) + " are both written, and their bytes overlap");
    }
  }
}

}  // namespace

const Selection& SelectionOf(const BrickInfo& brick) {
  if (brick.kind == BrickKind::kSeq) return Selection::Seq();
  if (brick.kind == BrickKind::kMulticore) return Selection::Cpu();
  const std::string& provider = brick.options->provider;
  return provider.empty() ? Selection::Current() : Selection::Named(provider);
}

Stages BindStages(const BrickInfo& brick, const Argument* arguments) {
  RequireKnownVersion(brick.version);
  Stages stages = Binder().Run(brick, arguments);
  for (std::size_t second = 1; second < stages.size(); ++second) {
    for (std::size_t first = 0; first < second; ++first) RequireSeparateWrites(stages, first, second);
  }
  return stages;
}

const Port* FindPort(const Stage& stage, int link) {
  const auto found = std::ranges::find(stage.ports, link, &Port::link);
  return found != stage.ports.end() ? &*found : nullptr;
}

bool Overwrites(const Job& job, const Operand& reader) {
  if (reader.bytes == 0 || !reader.IsData() || reader.IsWritable()) return false;
  return std::ranges::any_of(job.operands, [&](const Operand& written) {
    return written.IsWritable() && ShareBytes(written, reader);
  });
}

}  // namespace pbricks::runtime
