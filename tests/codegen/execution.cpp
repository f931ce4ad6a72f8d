// Launches a lowered program as the runtime would, from the contract in codegen/program.hpp alone.
#include <algorithm>
#include <cstring>

#include "codegen/compile.hpp"
#include "ir/builder.hpp"
#include "ir/evaluate.hpp"
#include "tests/codegen/comparison.hpp"
#include "tests/codegen/random/random.hpp"

namespace pbricks::test {
namespace {

using codegen::Argument;
using codegen::Partial;
using Bytes = std::vector<std::byte>;

ir::Bits Read(const Bytes& bytes, std::int64_t offset, std::int64_t size = 8) {
  ir::Bits bits = 0;
  std::memcpy(&bits, &bytes.at(offset + size - 1) + 1 - size, size);
  return bits;
}

/// Cuts along one axis, and sometimes cuts a single slice along the next, so that each box holds
/// consecutive elements. Groups stay whole.
void Cut(Random& random, ir::Box box, int axis, const ir::Triple& group, std::vector<ir::Box>& boxes) {
  const std::int64_t end = box.end[axis];
  for (int piece = 0; box.begin[axis] < end; ++piece) {
    const bool descends = axis > 0 && piece < 2 && random.Percent(30);
    const std::int64_t left = (end - box.begin[axis]) / group[axis];
    box.end[axis] = box.begin[axis] + group[axis] * (descends    ? 1
                                                     : piece < 2 ? random.Between(1, left)
                                                                 : left);
    descends ? Cut(random, box, axis - 1, group, boxes) : boxes.push_back(box);
    box.begin[axis] = box.end[axis];
  }
}

std::vector<ir::Box> Boxes(const Trial& trial, std::uint64_t cuts) {
  const ir::Box whole{.end = trial.Domain().lengths};
  if (cuts == 0) return {whole};
  Random random(cuts);
  std::vector<ir::Box> boxes;
  Cut(random, whole, trial.Domain().rank - 1,
      trial.HasGroups() ? trial.facts.shapes.at(0).lengths : ir::Triple{1, 1, 1}, boxes);
  return boxes;
}

class Execution {
 public:
  Execution(const Trial& trial, const codegen::Program& program)
      : trial_(trial), program_(program), result_{trial.memory, {}}, tables_(program.table_bytes) {
    for (const codegen::Table& table : program.tables) {
      const auto source = trial.memory[table.source.parameter].begin() + table.source.offset;
      std::copy_n(source, table.source.size, tables_.begin() + table.offset);
    }
  }

  Result Run(const Variation& variation, Machine& machine) {
    std::vector<codegen::Dispatch> dispatches;
    for (const ir::Box& box : Boxes(trial_, variation.cuts))
      std::ranges::copy(PlanDispatches(program_, trial_.Domain(), box), std::back_inserter(dispatches));
    for (const codegen::Dispatch& dispatch : dispatches) {
      status_.assign(sizeof(codegen::Status), std::byte{0xff});
      partials_.assign(program_.partial_bytes * dispatch.TeamCount(), std::byte{0xcd});
      std::vector<Binding> arguments;
      for (const Argument& argument : program_.arguments)
        arguments.push_back(Bind(argument, dispatch, variation.aligned));
      machine.Run(dispatch, arguments);
      if (TakeFault(dispatch)) break;
      for (std::int64_t team = 0; team < dispatch.TeamCount(); ++team) {
        for (const Partial& partial : program_.partials)
          TakePartial(partial, team * program_.partial_bytes + partial.offset);
      }
    }
    if (!prints_.empty()) TakePrints();
    return std::move(result_);
  }

 private:
  Binding Bind(const Argument& argument, const codegen::Dispatch& dispatch, bool aligned) {
    const codegen::HostBytes& source = argument.source;
    switch (argument.kind) {
      case Argument::Kind::kStream:
        return {.buffer = &result_.memory[trial_.Owner(argument.index)],
                .alignment = aligned ? 16U : ByteWidth(trial_.types[argument.index])};
      case Argument::Kind::kTables: return {&tables_};
      case Argument::Kind::kStatus: return {&status_};
      case Argument::Kind::kAlarm: alarm_.assign(1, std::byte{0}); return {&alarm_};
      case Argument::Kind::kPartials: return {&partials_};
      case Argument::Kind::kPrints: prints_.resize(codegen::kPrintWords * 8); return {&prints_};
      case Argument::Kind::kHostValue:
        return {nullptr, Read(trial_.memory[source.parameter], source.offset, source.size)};
      case Argument::Kind::kExtent: {
        const auto& shapes = trial_.facts.shapes;
        const ir::Extents& shape =
            shapes.contains(argument.index) ? shapes.at(argument.index) : trial_.Domain();
        return {nullptr, static_cast<std::uint64_t>(shape.Get(argument.measure))};
      }
      default: return {nullptr, static_cast<std::uint64_t>(dispatch.words.at(argument.index))};
    }
  }

  bool TakeFault(const codegen::Dispatch& dispatch) {
    if (!alarm_.empty() && alarm_[0] == std::byte{0}) return false;
    codegen::Status status;
    std::memcpy(status.words.data(), status_.data(), status_.size());
    const auto fault = status.Decode(dispatch);
    if (fault) result_.outcome.fault = {fault->index, fault->site, {static_cast<ir::Bits>(fault->value)}};
    return fault.has_value();
  }

  /// The custom reductions of trials add up arrays of i32.
  void TakeCustom(const Partial& partial, std::int64_t offset) {
    const std::int64_t size = trial_.kernel.parameters[partial.parameter].element_size;
    Bytes& total = result_.outcome.accumulators[partial.parameter];
    total.resize(size);
    for (std::int64_t at = 0; at < size * partial.count; at += 4) {
      const ir::Bits sum = Read(total, at % size, 4) + Read(partials_, offset + at, 4);
      std::memcpy(&total[at % size], &sum, 4);
    }
  }

  void TakePartial(const Partial& partial, std::int64_t offset) {
    if (partial.role == Partial::Role::kCustom) {
      TakeCustom(partial, offset);
      return;
    }
    const ir::Outcome::Reduction unused{Identity(partial.combiner, trial_.types[partial.parameter]),
                                        INT64_MAX};
    auto& total =
        result_.outcome.reductions.try_emplace({partial.parameter, partial.combiner}, unused).first->second;
    const ir::Bits bits = Read(partials_, offset, ByteWidth(partial.type));
    if (partial.role == Partial::Role::kValue) {
      total.value = Combine(partial.combiner, partial.type, total.value, bits);
    } else {
      total.first_use = std::min(total.first_use, static_cast<std::int64_t>(bits));
    }
  }

  void TakePrints() {
    const auto word = [&](std::int64_t index) { return Read(prints_, 8 * index); };
    const auto end = static_cast<std::int64_t>(word(0)) + 1;
    for (std::int64_t at = 1; at < end;) {
      const ir::Bits head = word(at++);
      auto& print = result_.outcome.prints.emplace_back();
      print.site = static_cast<int>(head);
      print.index = static_cast<std::int64_t>(word(at++));
      while (print.values.size() < head >> 32) print.values.push_back(word(at++));
    }
  }

  const Trial& trial_;
  const codegen::Program& program_;
  Result result_;
  Bytes tables_;
  Bytes status_;
  Bytes alarm_;
  Bytes partials_;
  Bytes prints_;
};

}  // namespace

Result RunCompiled(const Trial& trial, const codegen::Program& program, const Variation& variation,
                   Machine& machine) {
  machine.Load(program, codegen::Emit(program));
  return Execution(trial, program).Run(variation, machine);
}

}  // namespace pbricks::test
