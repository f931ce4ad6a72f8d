// Scalar promotion, for sums that the source keeps in their output:
//
//   for (k = 0; k < n; ++k)              if (0 < n) {
//     c[i] += a[k] * b[k];        =>       sum = c[i];
//                                          for (k = 0; k < n; ++k) sum += a[k] * b[k];
//                                          c[i] = sum;
//                                        }
//
// The new code touches no slot that the old one left alone. So the load waits until the first trip is sure to
// get to it, unless the element has been at the slot before. A slot that may not have been stored to is
// stored only if its bits have changed.
#include "ir/passes/held_slots.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ir/analysis/affine.hpp"
#include "ir/analysis/counters.hpp"
#include "ir/passes/promote.hpp"

namespace pbricks::ir {
namespace {

/// Of one stream in one loop.
constexpr std::size_t kMostSlots = 16;

struct Slot {
  std::int64_t object = 0;
  Affine offset;
  Type type = Type::kI32;

  bool operator==(const Slot&) const = default;
  bool IsApartFrom(const Slot& other) const {
    const Bits gap = static_cast<Bits>(other.offset.constant) - static_cast<Bits>(offset.constant);
    return object != other.object ||
           (offset.terms == other.offset.terms && gap >= static_cast<Bits>(ByteWidth(type)) &&
            -gap >= static_cast<Bits>(ByteWidth(other.type)));
  }
};

/// A slot at which the element has been, on every way to some place.
struct Touch {
  Slot slot;
  bool stored = false;
  Reg value = kNoReg;  ///< If it is known to be there still.
};
using Touches = std::vector<Touch>;

struct Held {
  Touch touch;  ///< Before the loop or, for `stored`, in its first trip.
  std::int64_t alignment = 1;
  bool changes = false;
};

class SlotHolder {
 public:
  explicit SlotHolder(Kernel& kernel) : kernel_(kernel), forms_(kernel) {}

  bool Run() {
    const int first = static_cast<int>(kernel_.objects.size());
    Rebuild(kernel_.body, {});
    if (std::ssize(kernel_.objects) == first) return false;
    PromoteToRegisters(kernel_, first);
    return true;
  }

 private:
  bool IsWritable(const Instruction& access) const {
    return IsAccess(access) && kernel_.objects[access.a].kind == ObjectKind::kStream &&
           !IsReadOnly(kernel_, kernel_.objects[access.a]);
  }
  static bool IsPlain(const Instruction& access) { return access.op == Op::kLoad || access.op == Op::kStore; }
  Slot SlotOf(const Instruction& access) {
    return {access.a, forms_.Of(access.operands[0]), AccessType(kernel_, access)};
  }

  void Rebuild(Region& region, Touches touches) {
    Builder builder(kernel_, region);
    for (Instruction& instruction : std::exchange(region, {})) {
      const Touches before = instruction.regions.empty() ? Touches{} : touches;
      Forget(instruction, touches);
      if (IsWritable(instruction) && instruction.op == Op::kStore)
        touches.push_back({SlotOf(instruction), true, instruction.operands[1]});
      if (IsWritable(instruction) && instruction.op == Op::kLoad) touches.push_back({SlotOf(instruction)});
      if (instruction.op == Op::kLoop && Hold(builder, instruction, before)) continue;
      for (Region& inner : instruction.regions)
        Rebuild(inner, instruction.op == Op::kLoop ? touches : before);
      builder.Append(std::move(instruction));
    }
  }

  void Forget(const Instruction& instruction, Touches& touches) {
    Contains(instruction, [&](const Instruction& part) {
      if (part.op != Op::kFence && (!IsWritable(part) || part.op == Op::kLoad)) return false;
      for (Touch& touch : touches) {
        if (part.op == Op::kFence || !touch.slot.IsApartFrom(SlotOf(part))) touch.value = kNoReg;
      }
      return false;
    });
  }

  /// By object: the slots that the loop accesses, if they are the same in all trips and it stores to one.
  std::map<std::int64_t, std::vector<Held>> FindSlots(const Instruction& loop) {
    const Definitions& definitions = forms_.GetDefinitions();
    const auto is_invariant = [&](const Affine::Term& term) {
      return definitions[term.reg].order < definitions[loop.parameters[0]].order;
    };
    std::map<std::int64_t, std::vector<Held>> slots;
    std::set<std::int64_t> refused;
    Walk(loop.regions[0], [&](const Instruction& access) {
      if (!IsWritable(access) || refused.contains(access.a)) return;
      const Slot slot = SlotOf(access);
      std::vector<Held>& list = slots[access.a];
      const auto agrees = [&](const Held& held) {
        return held.touch.slot == slot || held.touch.slot.IsApartFrom(slot);
      };
      auto own = std::ranges::find_if(list, [&](const Held& held) { return held.touch.slot == slot; });
      if (own == list.end()) own = list.insert(own, {{slot}, access.b});
      own->alignment = std::min(own->alignment, access.b);
      own->changes = own->changes || access.op == Op::kStore;
      if (!IsPlain(access) || !std::ranges::all_of(slot.offset.terms, is_invariant) ||
          !std::ranges::all_of(list, agrees) || list.size() > kMostSlots)
        refused.insert(access.a);
    });
    std::erase_if(slots, [&](const auto& entry) {
      return refused.contains(entry.first) || std::ranges::none_of(entry.second, &Held::changes);
    });
    return slots;
  }

  /// How much of the first trip must run to show that the slot may be loaded. Nothing if none shows it.
  std::optional<std::size_t> Justify(const Instruction& loop, const Touches& touches, Held& held) {
    const auto has_effect = [&](const Instruction& part) {
      return part.op == Op::kLoop || (part.op == Op::kContinue && part.a == loop.a) ||
             (Info(part.op).effect == Effect::kWrite && part.op != Op::kCheck);
    };
    std::optional<std::size_t> needed;
    for (const Touch& touch : touches) {
      if (touch.slot != held.touch.slot) continue;
      needed = 0;
      held.touch.stored = held.touch.stored || touch.stored;
      if (touch.value != kNoReg) held.touch.value = touch.value;
    }
    const Region& trip = loop.regions[0];
    std::size_t lead = 0;
    bool is_harmless = true;
    for (std::size_t place = 0; place < trip.size() && !held.touch.stored; ++place) {
      const Instruction& instruction = trip[place];
      is_harmless = is_harmless && !Contains(instruction, has_effect);
      if (CanLeave(instruction) || Contains(instruction, CanFault)) {
        if (!is_harmless) break;
        lead = place + 1;
      }
      if (!IsWritable(instruction) || SlotOf(instruction) != held.touch.slot) continue;
      held.touch.stored = instruction.op == Op::kStore;
      if (!needed || held.touch.stored) needed = lead;
    }
    return needed;
  }

  bool Hold(Builder& builder, const Instruction& loop, const Touches& touches) {
    if (loop.parameters.empty() || CanLeave(loop) || Uses(loop.regions[0], Op::kFence)) return false;
    std::vector<Held> held;
    std::size_t lead = 0;
    for (auto& [object, list] : FindSlots(loop)) {
      std::size_t longest = 0;
      const auto is_justified = [&](Held& one) {
        const std::optional<std::size_t> needed = Justify(loop, touches, one);
        longest = std::max(longest, needed.value_or(0));
        return needed.has_value();
      };
      if (!std::ranges::all_of(list, is_justified)) continue;
      held.insert(held.end(), list.begin(), list.end());
      lead = std::max(lead, longest);
    }
    if (held.empty()) return false;

    // The block takes the loop's label, so that the copy of the first trip leaves it.
    Instruction block{.op = Op::kBlock, .a = loop.a, .results = loop.results, .regions = {{}}};
    Builder inner(kernel_, block.regions[0]);
    Regs names(kernel_.registers.size(), kNoReg);
    for (std::size_t i = 0; i < loop.parameters.size(); ++i) names[loop.parameters[i]] = loop.operands[i];
    inner.Append(Clone(kernel_, std::span(loop.regions[0]).first(lead), names));
    inner.Break(block.a, EmitOnCopies(inner, loop, held));
    builder.Append(std::move(block));
    return true;
  }

  /// Runs the loop on private copies of the slots, and gives its results.
  Regs EmitOnCopies(Builder& builder, Instruction loop, const std::vector<Held>& held) {
    const int copies = kernel_.AddObject({.size = 8 * std::ssize(held), .alignment = 8});
    Regs places, offsets, initial;
    for (const auto& [touch, alignment, changes] : held) {
      places.push_back(builder.I64(8 * std::ssize(places)));
      offsets.push_back(Materialize(builder, touch.slot.offset));
      initial.push_back(touch.value != kNoReg ? touch.value
                                              : builder.Emit(Op::kLoad, touch.slot.type, {offsets.back()},
                                                             touch.slot.object, alignment));
      builder.Store(copies, places.back(), initial.back());
    }
    Walk(loop.regions[0], [&](Instruction& access) {
      if (!IsWritable(access)) return;
      const auto own =
          std::ranges::find(held, SlotOf(access), [](const Held& one) { return one.touch.slot; });
      if (own == held.end()) return;
      access.a = copies;
      access.operands[0] = places[own - held.begin()];
    });
    Regs names;
    Region copy = Clone(kernel_, {&loop, 1}, names);
    Regs results = copy[0].results;
    builder.Append(std::move(copy));
    for (std::size_t i = 0; i < held.size(); ++i) {
      if (!held[i].changes) continue;
      const Slot& slot = held[i].touch.slot;
      const Reg value = builder.Load(slot.type, copies, places[i]);
      const Reg wanted = held[i].touch.stored
                             ? builder.Bool(true)
                             : builder.Binary(Op::kNe, builder.ToWord(value), builder.ToWord(initial[i]));
      builder.When(wanted,
                   [&] { builder.Do(Op::kStore, {offsets[i], value}, slot.object, held[i].alignment); });
    }
    return results;
  }

  Kernel& kernel_;
  AffineForms forms_;
};

}  // namespace

bool HoldSlots(Kernel& kernel) { return SlotHolder(kernel).Run(); }

}  // namespace pbricks::ir
