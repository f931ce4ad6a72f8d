#include "ir/analysis/usage.hpp"

#include <algorithm>
#include <bitset>
#include <optional>
#include <set>

#include "ir/analysis/affine.hpp"
#include "ir/analysis/loops.hpp"

namespace pbricks::ir {
namespace {

constexpr std::int64_t kLargestTrackedSlot = 256;
constexpr double kTypicalTrips = 32;

/// By parameter, the bytes of the element's own slot that are sure to have been stored.
/// Nothing where control cannot be.
using Written = std::optional<std::vector<std::bitset<kLargestTrackedSlot>>>;

void Intersect(Written& into, const Written& other) {
  if (!other) return;
  if (!into) {
    into = other;
    return;
  }
  for (std::size_t i = 0; i < into->size(); ++i) (*into)[i] &= (*other)[i];
}

double Cost(const Region& region) {
  double total = 0;
  for (const Instruction& instruction : region) {
    if (Info(instruction.op).a == Immediate::kFunction) total += 15;
    if (instruction.op != Op::kConst && !IsBranch(instruction)) total += 1;
    for (const Region& inner : instruction.regions)
      total += Cost(inner) * (instruction.op == Op::kLoop ? kTypicalTrips : 1);
  }
  return std::min(total, 1e12);
}

class UsageFinder {
 public:
  explicit UsageFinder(const Kernel& kernel) : kernel_(kernel), forms_(kernel), arriving_(kernel.labels) {
    usage_.parameters.resize(kernel.parameters.size());
  }

  Usage Run() && {
    Written written(std::in_place, kernel_.parameters.size());
    Visit(kernel_.body, written);
    for (std::size_t i = 0; written && i < kernel_.parameters.size(); ++i) {
      const auto bytes = static_cast<std::int64_t>((*written)[i].count());
      usage_.parameters[i].always_written = bytes > 0 && bytes == kernel_.parameters[i].element_size;
    }
    usage_.has_neighbors = Uses(kernel_.body, Op::kNeighbor);
    usage_.has_loops = Uses(kernel_.body, Op::kLoop);
    usage_.has_long_loops = Contains(kernel_.body, [this](const Instruction& loop) {
      if (loop.op != Op::kLoop) return false;
      const std::optional<CountedLoop> count = FindCount(loop, forms_.GetDefinitions());
      return !count || count->trips > kTypicalTrips;
    });
    usage_.cost = std::max(1.0, Cost(kernel_.body));
    FindSteeringValues();
    return std::move(usage_);
  }

 private:
  bool IsStreamAccess(const Instruction& instruction) const {
    return IsAccess(instruction) && kernel_.objects[instruction.a].kind == ObjectKind::kStream;
  }

  void Visit(const Region& region, Written& written) {
    for (const Instruction& instruction : region) {
      if (IsStreamAccess(instruction)) NoteAccess(instruction, written);
      if (instruction.op == Op::kBreak) Intersect(arriving_[instruction.a], written);
      if (IsTerminator(instruction)) written.reset();
      if (instruction.regions.empty()) continue;
      if (instruction.op == Op::kLoop && !after_write_) {
        after_write_ = Contains(instruction, [this](const Instruction& inner) {
          return IsStreamAccess(inner) && inner.op != Op::kLoad;
        });
      }
      for (const Region& inner : instruction.regions) {
        Written on_entry = written;
        Visit(inner, on_entry);
      }
      written = std::move(arriving_[instruction.a]);
    }
  }

  void NoteAccess(const Instruction& access, Written& written) {
    const int parameter = kernel_.objects[access.a].parameter;
    ParameterUsage& usage = usage_.parameters[parameter];
    if (access.op == Op::kLoad) {
      usage.loads = true;
      usage.loads_after_write |= after_write_;
    } else if (access.op == Op::kStore) {
      usage.stores = after_write_ = true;
    } else {
      usage.atomics = after_write_ = true;
    }
    const Affine& offset = forms_.Of(access.operands[0]);
    const std::int64_t size = kernel_.parameters[parameter].element_size;
    const int width = ByteWidth(AccessType(kernel_, access));
    const bool own =
        offset.terms.size() == 1 && forms_.GetDefinitions()[offset.terms[0].reg].op == Op::kIndex &&
        offset.terms[0].factor == size && offset.constant >= 0 && offset.constant <= size - width;
    usage.own_element &= own;
    if (!own || access.op != Op::kStore || size > kLargestTrackedSlot || !written) return;
    for (int byte = 0; byte < width; ++byte) (*written)[parameter].set(offset.constant + byte);
  }

  /// Follows integer arithmetic back from addresses, checks, divisors and the conditions in loops.
  void FindSteeringValues() {
    std::vector<Reg> pending;
    Walk(kernel_.body, [&](const Instruction& instruction) {
      const Op op = instruction.op;
      if (IsAccess(instruction) || op == Op::kCheck || (op == Op::kIf && usage_.has_loops))
        pending.push_back(instruction.operands[0]);
      if (op == Op::kSDiv || op == Op::kUDiv || op == Op::kSRem || op == Op::kURem)
        pending.push_back(instruction.operands[1]);
      if (op == Op::kLoop || op == Op::kContinue)
        pending.insert(pending.end(), instruction.operands.begin(), instruction.operands.end());
    });
    const Definitions& definitions = forms_.GetDefinitions();
    std::vector<bool> visited(kernel_.registers.size());
    std::set<HostValue> values;
    while (!pending.empty()) {
      const Reg reg = pending.back();
      pending.pop_back();
      if (reg == kNoReg || visited[reg] || IsFloat(kernel_.TypeOf(reg))) continue;
      visited[reg] = true;
      const Definition definition = definitions[reg];
      pending.insert(pending.end(), definition.operands.begin(), definition.operands.end());
      const auto offset = definitions.Constant(definition.operands[0]);
      if (definition.op == Op::kLoad && offset && kernel_.objects[definition.a].kind == ObjectKind::kHost &&
          !IsOutside(kernel_.objects[definition.a], *offset, kernel_.TypeOf(reg))) {
        values.insert({static_cast<int>(definition.a), *offset, kernel_.TypeOf(reg)});
      }
    }
    usage_.steering_values.assign(values.begin(), values.end());
  }

  const Kernel& kernel_;
  AffineForms forms_;
  Usage usage_;

  std::vector<Written> arriving_;
  bool after_write_ = false;
};

}  // namespace

Usage FindUsage(const Kernel& kernel) { return UsageFinder(kernel).Run(); }

std::vector<bool> FindUsedRegisters(const Kernel& kernel) {
  std::vector<bool> used(kernel.registers.size());
  Walk(kernel.body, [&](const Instruction& user) {
    for (const Reg operand : user.operands) used[operand] = true;
  });
  return used;
}

bool HasOrderedReduction(const Kernel& kernel) {
  const auto rounds = [&](const Instruction& reduce) {
    return reduce.op == Op::kReduce && IsFloat(kernel.TypeOf(reduce.operands[0])) &&
           static_cast<Combiner>(reduce.b) <= Combiner::kMul;
  };
  return Contains(kernel.body, rounds) ||
         std::ranges::count(kernel.parameters, ParameterKind::kCustomReduce, &Parameter::kind) > 0;
}

bool ReducesOncePerElement(const Kernel& kernel) {
  std::set<std::int64_t> parameters;
  return !Contains(kernel.body, [&](const Instruction& instruction) {
    if (instruction.op == Op::kLoop) return Uses(instruction.regions[0], Op::kReduce);
    return instruction.op == Op::kReduce && !parameters.insert(instruction.a).second;
  });
}

bool IsRepeatable(const Kernel& kernel) {
  const std::vector<bool> used = FindUsedRegisters(kernel);
  return !Contains(kernel.body, [&](const Instruction& access) {
    if (!IsAccess(access) || access.results.empty() || !used[access.Result()]) return false;
    return !IsPrivate(kernel.objects[access.a]) && !IsReadOnly(kernel, kernel.objects[access.a]);
  });
}

bool FaultsBeforeWriting(const Kernel& kernel) {
  const auto writes = [&](const Instruction& instruction) {
    return Info(instruction.op).effect == Effect::kWrite && instruction.op != Op::kCheck &&
           !(IsAccess(instruction) && kernel.objects[instruction.a].kind == ObjectKind::kPrivate);
  };
  bool written = false;
  return !Contains(kernel.body, [&](const Instruction& instruction) {
    written = written || (instruction.op == Op::kLoop ? Contains(instruction, writes) : writes(instruction));
    return written && CanFault(instruction);
  });
}

std::vector<std::optional<Update>> FindSoleUpdates(const Kernel& kernel) {
  const std::vector<bool> used = FindUsedRegisters(kernel);
  std::vector<std::optional<Update>> updates(kernel.parameters.size());
  std::vector<bool> seen(kernel.parameters.size());
  Walk(kernel.body, [&](const Instruction& access) {
    if (!IsAccess(access) || kernel.objects[access.a].kind != ObjectKind::kStream) return;
    const int parameter = kernel.objects[access.a].parameter;
    const Update update{static_cast<Combiner>(access.b), AccessType(kernel, access)};
    const bool blind = access.op == Op::kAtomic && !used[access.Result()] &&
                       update.combiner != Combiner::kExchange &&
                       kernel.parameters[parameter].element_size % ByteWidth(update.type) == 0;
    const bool alike = !seen[parameter] || updates[parameter] == update;
    updates[parameter] = blind && alike ? std::optional(update) : std::nullopt;
    seen[parameter] = true;
  });
  return updates;
}

}  // namespace pbricks::ir
