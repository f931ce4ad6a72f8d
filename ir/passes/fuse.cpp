#include "ir/passes/fuse.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ir/analysis/slots.hpp"
#include "ir/analysis/usage.hpp"
#include "ir/builder.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/promote.hpp"
#include "ir/passes/simplify.hpp"
#include "ir/splice.hpp"

namespace pbricks::ir {
namespace {

bool CanFuse(const Kernel& kernel) {
  // A print's place among the others would change, and its strings name objects by number.
  return kernel.reach == Reach::kAnywhere && !Uses(kernel.body, Op::kPrint) &&
         std::ranges::count(kernel.parameters, ParameterKind::kGroupItem, &Parameter::kind) == 0;
}

/// Gives each link a private slot for every place at which the producer runs, then promotes the slots.
class Fuser {
 public:
  Fuser(const Kernel& producer, const Kernel& consumer, std::span<const Link> links)
      : producer_cost_(FindUsage(producer).cost), links_(static_cast<int>(links.size())) {
    kernel_.name = producer.name + " | " + consumer.name;
    kernel_.location = producer.location;
    producer_ = Adopt(kernel_, producer);
    consumer_ = Adopt(kernel_, consumer);
    for (int link = 0; link < links_; ++link) {
      NoteLink(links[link].output, link);
      NoteLink(links[link].input + static_cast<int>(producer.parameters.size()), link);
    }
  }

  std::optional<Fused> Run() && {
    if (!Locate(producer_) || !places_.empty() || !Locate(consumer_)) return std::nullopt;
    if (!places_.empty() && !RecomputingPays()) return std::nullopt;
    const auto first_slot = static_cast<int>(kernel_.objects.size());
    Region body;
    Builder builder(kernel_, body);
    // This copy does the producer's other work, and meets the element's own faults.
    Consume(consumer_, {{kOwnPlace, Produce(builder, kOwnPlace)}});
    builder.Append(std::move(consumer_));
    kernel_.body = std::move(body);
    PromoteToRegisters(kernel_, first_slot);
    RemoveLinkedObjects();
    Simplify(kernel_);
    return Fused{std::move(kernel_), !places_.empty()};
  }

 private:
  void NoteLink(int parameter, int link) {
    traffic_ += static_cast<double>(kernel_.parameters[parameter].element_size);
    for (int object = 0; object < std::ssize(kernel_.objects); ++object) {
      const Object& declared = kernel_.objects[object];
      if (declared.kind == ObjectKind::kStream && declared.parameter == parameter) link_of_[object] = link;
    }
  }

  bool IsLinked(const Instruction& instruction) const {
    return IsAccess(instruction) && link_of_.contains(instruction.a);
  }

  void Rewrite(Region& region, const Expander& expand) {
    std::swap(kernel_.body, region);
    Expand(kernel_, expand);
    std::swap(kernel_.body, region);
  }

  /// Makes the offset of each linked access one within its slot. False if some slot is not known.
  bool Locate(Region& region) {
    std::swap(kernel_.body, region);
    SlotFinder finder(kernel_);
    std::swap(kernel_.body, region);
    bool located = true;
    Rewrite(region, [&](Builder& builder, const Instruction& access, Reg&) {
      if (!IsLinked(access)) return false;
      const std::optional<Slot> slot = finder.Find(access);
      located = located && slot && (access.op == Op::kLoad || access.op == Op::kStore);
      if (!located) return false;
      Instruction moved = access;
      moved.operands[0] = builder.I64(slot->offset);
      if (access.op == Op::kLoad)
        read_.insert({link_of_[access.a], slot->offset, AccessType(kernel_, access)});
      if (slot->place != kOwnPlace) places_[slot->place] = slot->positions;
      place_of_[moved.operands[0]] = slot->place;
      builder.Append(std::move(moved));
      return true;
    });
    return located;
  }

  bool RecomputingPays() const {
    const auto has_effect = [this](const Instruction& instruction) {
      if (Info(instruction.op).effect != Effect::kWrite || instruction.op == Op::kCheck) return false;
      if (!IsAccess(instruction)) return true;
      const ObjectKind kind = kernel_.objects[instruction.a].kind;
      return !IsLinked(instruction) && kind != ObjectKind::kPrivate && kind != ObjectKind::kStack;
    };
    double runs = 0;
    for (const auto& [place, positions] : places_) runs += positions;
    return !Contains(producer_, has_effect) && (runs - 1) * producer_cost_ <= kOperationsPerByte * traffic_;
  }

  /// Runs the producer at a place. Gives the object of the first link's slot; the others follow it.
  int Produce(Builder& builder, const Place& place) {
    const auto slots = static_cast<int>(kernel_.objects.size());
    kernel_.objects.resize(slots + links_);
    for (const auto& [link, offset, type] : read_)
      builder.Store(slots + link, builder.I64(offset), builder.Const(type, 0));
    Regs renamed;
    Region copy = Clone(kernel_, producer_, renamed);
    Walk(copy, [&](Instruction& access) {
      if (IsLinked(access)) access.a = slots + link_of_[access.a];
    });
    if (place != kOwnPlace) {
      Rewrite(copy, [&](Builder& inner, const Instruction& instruction, Reg& replacement) {
        replacement = SeenFrom(inner, place, instruction);
        return replacement != kNoReg;
      });
    }
    Enclose(builder, std::move(copy));
    return slots;
  }

  /// `produced` has the slots of the places that control has been through.
  void Consume(Region& region, std::map<Place, int> produced) {
    Builder builder(kernel_, region);
    for (Instruction& instruction : std::exchange(region, {})) {
      for (Region& inner : instruction.regions) Consume(inner, produced);
      if (IsLinked(instruction)) {
        const Place& place = place_of_[instruction.operands[0]];
        if (!produced.contains(place)) produced[place] = Produce(builder, place);
        instruction.a = produced[place] + link_of_[instruction.a];
      }
      builder.Append(std::move(instruction));
    }
  }

  /// Pointers keep their tags, which code compares only with the tags of its own stage.
  void RemoveLinkedObjects() {
    Walk(kernel_.body, [&](Instruction& access) {
      if (IsAccess(access)) access.a -= std::distance(link_of_.begin(), link_of_.lower_bound(access.a));
    });
    for (auto linked = link_of_.rbegin(); linked != link_of_.rend(); ++linked)
      kernel_.objects.erase(kernel_.objects.begin() + linked->first);
  }

  Kernel kernel_;
  Region producer_;
  Region consumer_;
  const double producer_cost_;
  const int links_;
  double traffic_ = 0;                   ///< The bytes an element that fusing saves.
  std::map<std::int64_t, int> link_of_;  ///< By object.
  /// The link, offset and type of every load, so of all that must start as zero.
  std::set<std::tuple<int, std::int64_t, Type>> read_;
  std::map<Reg, Place> place_of_;   ///< By a linked access's offset.
  std::map<Place, double> places_;  ///< The neighbours, each with Slot::positions.
};

}  // namespace

std::optional<Fused> Fuse(const Kernel& producer, const Kernel& consumer, std::span<const Link> links) {
  if (!CanFuse(producer) || !CanFuse(consumer)) return std::nullopt;
  return Fuser(producer, consumer, links).Run();
}

}  // namespace pbricks::ir
