#include "tests/codegen/random/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "ir/builder.hpp"
#include "ir/error.hpp"
#include "ir/evaluate.hpp"
#include "ir/format/literal.hpp"
#include "ir/format/text.hpp"
#include "ir/passes/dead_code.hpp"

namespace pbricks::test {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Outcome;
using std::to_string;

std::string Mismatch(const std::string& what, ir::Type type, ir::Bits expected, ir::Bits actual) {
  const auto is_nan = [&](ir::Bits bits) { return IsFloat(type) && std::isnan(ToDouble(type, bits)); };
  if (expected == actual || (is_nan(expected) && is_nan(actual))) return "";
  return what + " is " + PrintLiteral(type, actual) + ", not " + PrintLiteral(type, expected);
}

ir::Bits At(const std::vector<std::byte>& bytes, std::size_t offset, ir::Type type) {
  ir::Bits bits = 0;
  std::memcpy(&bits, &bytes[offset], ByteWidth(type));
  return bits;
}

std::string MemoryDifference(const Trial& trial, const Memory& expected, const Memory& actual) {
  for (std::size_t parameter = 0; parameter < expected.size(); ++parameter) {
    const ir::Type type = trial.types[parameter];
    if (expected[parameter] == actual[parameter]) continue;
    for (std::size_t offset = 0; offset < expected[parameter].size(); offset += ByteWidth(type)) {
      const std::string place = "element " +
                                to_string(offset / trial.kernel.parameters[parameter].element_size) +
                                " (byte " + to_string(offset) + ") of $" + to_string(parameter);
      std::string flaw =
          Mismatch(place, type, At(expected[parameter], offset, type), At(actual[parameter], offset, type));
      if (!flaw.empty()) return flaw;
    }
  }
  return "";
}

std::string ReductionDifference(const Trial& trial, const Outcome& expected, const Outcome& actual) {
  auto keys = expected.reductions;
  keys.insert(actual.reductions.begin(), actual.reductions.end());
  for (const auto& entry : keys) {
    const auto key = entry.first;
    const ir::Type type = trial.types[key.first];
    const auto find = [&](const Outcome& outcome) {
      return outcome.reductions.contains(key) ? outcome.reductions.at(key)
                                              : Outcome::Reduction{Identity(key.second, type), INT64_MAX};
    };
    const std::string name = "reduction $" + to_string(key.first);
    std::string flaw = Mismatch(name, type, find(expected).value, find(actual).value);
    if (flaw.empty() && find(actual).first_use != INT64_MAX) {
      flaw = Mismatch("the first use of " + name, ir::Type::kI64, find(expected).first_use,
                      find(actual).first_use);
    }
    if (!flaw.empty()) return flaw;
  }
  for (const auto& [parameter, bytes] : expected.accumulators) {
    const auto found = actual.accumulators.find(parameter);
    if (bytes != (found == actual.accumulators.end() ? trial.memory[parameter] : found->second))
      return "a custom reduction differs";
  }
  return "";
}

std::string Describe(const std::optional<Outcome::Event>& fault) {
  if (!fault) return "no fault";
  return "a fault of element " + to_string(fault->index) + " at !" + to_string(fault->site) + " with " +
         PrintLiteral(ir::Type::kI64, fault->values[0]);
}

std::string Describe(const Trial& trial) {
  std::string text;
  for (const auto& [parameter, shape] : trial.facts.shapes) {
    text += parameter == ir::kDomain ? "; domain:" : "; $" + to_string(parameter) + ":";
    for (int axis = 0; axis < shape.rank; ++axis) text += " " + to_string(shape.lengths[axis]);
    text += '\n';
  }
  if (trial.alias >= 0)
    text += "; $" + to_string(trial.alias) + " shares the memory of $" + to_string(trial.alias_target) + '\n';
  return text + Print(trial.kernel);
}

std::map<std::int64_t, std::vector<Outcome::Event>> ByElement(const std::vector<Outcome::Event>& prints) {
  std::map<std::int64_t, std::vector<Outcome::Event>> sorted;
  for (const Outcome::Event& print : prints) sorted[print.index].push_back(print);
  return sorted;
}

/// False if the kernel could become undefined without the instruction.
bool IsRemovable(const Trial& trial, const Instruction& instruction) {
  const ir::Effect effect = Info(instruction.op).effect;
  if (effect == ir::Effect::kTerminator || instruction.op == Op::kConst || instruction.op == Op::kBarrier)
    return false;
  if (effect == ir::Effect::kConstruct && trial.essential.contains(instruction.a)) return false;
  if (instruction.op == Op::kStore && trial.kernel.objects[instruction.a].kind != ir::ObjectKind::kStream)
    return false;
  return instruction.op == Op::kAtomic ||
         std::ranges::all_of(instruction.results, [&](ir::Reg reg) { return trial.arbitrary.contains(reg); });
}

/// Replaces by constants the removable instruction that has `skip` others after it.
bool Remove(const Trial& trial, ir::Region& region, int& skip) {
  for (auto at = region.end(); at != region.begin();) {
    --at;
    if (IsRemovable(trial, *at) && skip-- == 0) {
      const ir::Regs results = at->results;
      at = region.erase(at);
      for (const ir::Reg reg : results) {
        const ir::Type type = trial.kernel.TypeOf(reg);
        at = region.insert(
            at, {.a = static_cast<std::int64_t>(IsFloat(type) ? FromDouble(type, 1) : 1), .results = {reg}});
      }
      return true;
    }
    if (std::ranges::any_of(at->regions, [&](ir::Region& inner) { return Remove(trial, inner, skip); }))
      return true;
  }
  return false;
}

}  // namespace

Result Interpreted(const Trial& trial) {
  Result result{trial.memory, {}};
  result.outcome = Interpret(trial.kernel, trial.Invoke(result.memory));
  return result;
}

ir::Facts WithHostValues(const Trial& trial) {
  ir::Facts facts = trial.facts;
  for (int i = 0; i < std::ssize(trial.kernel.objects); ++i) {
    const ir::Object& object = trial.kernel.objects[i];
    if (object.kind != ir::ObjectKind::kHost) continue;
    const ir::Type type = trial.types[object.parameter];
    facts.values[{i, 0, type}] = At(trial.memory[object.parameter], 0, type);
  }
  return facts;
}

std::string Difference(const Trial& trial, const Result& expected, const Result& actual) {
  // Which member of a group faults first may vary.
  if (trial.HasGroups() && expected.outcome.fault && actual.outcome.fault) return "";
  if (expected.outcome.fault != actual.outcome.fault) {
    return "there is " + Describe(actual.outcome.fault) + " in place of " + Describe(expected.outcome.fault);
  }
  if (expected.outcome.fault) return "";
  if (ByElement(expected.outcome.prints) != ByElement(actual.outcome.prints)) return "the prints differ";
  const std::string flaw = MemoryDifference(trial, expected.memory, actual.memory);
  return flaw.empty() ? ReductionDifference(trial, expected.outcome, actual.outcome) : flaw;
}

std::string Diagnose(Trial trial, const FlawFinder& find_flaw) {
  const auto flaw_of = [&](const Trial& candidate) {
    const Result expected = Interpreted(candidate);
    try {
      return find_flaw(candidate, expected);
    } catch (const std::exception& error) {
      return std::string("it threw: ") + error.what();
    }
  };
  std::string flaw = flaw_of(trial);
  if (flaw.empty()) return flaw;
  for (int kept = 0;; ++kept) {
    Trial smaller = trial;
    int skip = kept;
    if (!Remove(trial, smaller.kernel.body, skip)) return flaw + '\n' + Describe(trial);
    RemoveDeadCode(smaller.kernel);
    try {
      const std::string remaining = flaw_of(smaller);
      if (remaining.empty()) continue;
      flaw = remaining;
      trial = std::move(smaller);
      --kept;
    } catch (const ir::InvalidKernel&) {
      // The kernel needed the check that was removed.
    }
  }
}

std::vector<std::uint64_t> Seeds(std::uint64_t usual) {
  const char* const setting = std::getenv("PBRICKS_TEST_SEEDS");
  const std::string text = setting != nullptr ? setting : to_string(usual);
  const std::size_t plus = text.find('+');
  const bool has_first = plus != std::string::npos;
  std::vector<std::uint64_t> seeds(std::stoull(has_first ? text.substr(plus + 1) : text));
  std::iota(seeds.begin(), seeds.end(), has_first ? std::stoull(text) : 0);
  return seeds;
}

}  // namespace pbricks::test
