// Drivers do not join a worker's neighbouring accesses. Without that, a buffer is a quarter slower, and a
// matrix product spends half its time on group memory.
//
// Straight code is cut into runs for each object. A run holds only loads, or only stores to different
// places, so its order does not matter. Within a run, accesses with one base register are sorted by their
// constants, and each that claims a wide alignment takes those that follow it.
#include "codegen/shader/wide_accesses.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "codegen/shader/words.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::Instruction;
using ir::Op;

class Finder {
 public:
  Finder(const Program& program, const ir::Definitions& definitions)
      : program_(program), definitions_(definitions) {}

  void Visit(const ir::Region& region) {
    for (const Instruction& instruction : region) {
      const bool is_plain = instruction.op == Op::kLoad || instruction.op == Op::kStore;
      if (!is_plain && Info(instruction.op).effect != ir::Effect::kPure) EndRuns();
      for (const ir::Region& inner : instruction.regions) Visit(inner);
      if (is_plain && !IsWordArray(program_.kernel.objects[instruction.a], program_.target)) Add(instruction);
    }
    EndRuns();
  }

  std::unordered_map<const Instruction*, WideAccess> found;

 private:
  using Run = std::vector<const Instruction*>;

  ir::Type TypeOf(const Instruction& access) const { return ir::AccessType(program_.kernel, access); }

  bool MayPass(const Instruction& access, const Instruction& earlier) const {
    if (access.op != earlier.op) return false;
    if (access.op == Op::kLoad) return true;
    const Offset a = SplitOffset(definitions_, access);
    const Offset b = SplitOffset(definitions_, earlier);
    return access.a == earlier.a && a.base == b.base && a.bytes != b.bytes &&
           TypeOf(access) == TypeOf(earlier);
  }

  void Add(const Instruction& access) {
    for (auto& [object, run] : runs_) {
      if (object != access.a && !program_.aliased) continue;
      if (!std::ranges::all_of(run, [&](const Instruction* earlier) { return MayPass(access, *earlier); }))
        End(run);
    }
    runs_[access.a].push_back(&access);
  }

  void EndRuns() {
    for (auto& [object, run] : runs_) End(run);
    runs_.clear();
  }

  void End(Run& run) {
    std::map<std::pair<ir::Reg, ir::Type>, std::map<std::int64_t, const Instruction*>> rows;
    for (const Instruction* access : run) {
      const Offset offset = SplitOffset(definitions_, *access);
      rows[{offset.base, TypeOf(*access)}].emplace(offset.bytes, access);
    }
    for (const auto& [key, row] : rows) {
      for (const auto& [start, first] : row) {
        if (!found.contains(first)) Widen(row, start, *first);
      }
    }
    run.clear();
  }

  void Widen(const std::map<std::int64_t, const Instruction*>& row, std::int64_t start,
             const Instruction& first) {
    const int width = ByteWidth(TypeOf(first));
    WideAccess wide;
    for (std::int64_t at = 0; at < std::min<std::int64_t>(first.b, 16) && row.contains(start + at);
         at += width)
      wide.parts.push_back(row.at(start + at));
    wide.parts.resize(std::bit_floor(wide.parts.size()));
    if (wide.parts.size() < 2 || wide.parts.size() * width < 4) return;
    wide.place = first.op == Op::kLoad ? std::ranges::min(wide.parts) : std::ranges::max(wide.parts);
    for (const Instruction* part : wide.parts) found[part] = wide;
  }

  const Program& program_;
  const ir::Definitions& definitions_;
  std::map<std::int64_t, Run> runs_;  ///< By object.
};

}  // namespace

Offset SplitOffset(const ir::Definitions& definitions, const Instruction& access) {
  const ir::Reg offset = access.operands[0];
  if (const auto bytes = definitions.Constant(offset)) return {ir::kNoReg, *bytes};
  const ir::Definition sum = definitions[offset];
  const auto bytes = sum.op == Op::kAdd ? definitions.Constant(sum.operands[1]) : std::nullopt;
  return bytes ? Offset{sum.operands[0], *bytes} : Offset{offset, 0};
}

std::unordered_map<const Instruction*, WideAccess> FindWideAccesses(const Program& program,
                                                                    const ir::Definitions& definitions) {
  Finder finder(program, definitions);
  finder.Visit(program.kernel.body);
  return std::move(finder.found);
}

}  // namespace pbricks::codegen::shader
