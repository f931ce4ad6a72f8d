#include "ir/passes/simplify.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "ir/definitions.hpp"
#include "ir/evaluate.hpp"
#include "ir/passes/dead_code.hpp"

namespace pbricks::ir {
namespace {

/// What makes two instructions compute the same value.
struct Key {
  Op op;
  Type type;
  std::int64_t a;
  std::int64_t b;
  std::array<Reg, 3> operands;

  bool operator==(const Key&) const = default;
};

struct KeyHash {
  std::size_t operator()(const Key& key) const {
    constexpr std::size_t kPrime = 0x100000001b3;
    std::size_t hash = (static_cast<std::size_t>(key.op) * 8 + static_cast<std::size_t>(key.type)) * kPrime;
    hash = ((hash ^ key.a) * kPrime ^ key.b) * kPrime;
    for (const Reg operand : key.operands) hash = (hash ^ operand) * kPrime;
    return hash;
  }
};

bool IsCommutative(Op op) {
  constexpr std::array kCommutative = {Op::kAdd,  Op::kMul,  Op::kAnd,  Op::kOr, Op::kXor, Op::kSMin,
                                       Op::kSMax, Op::kUMin, Op::kUMax, Op::kEq, Op::kNe};
  return std::ranges::find(kCommutative, op) != kCommutative.end();
}

class Simplifier {
 public:
  explicit Simplifier(Kernel& kernel)
      : kernel_(kernel),
        definitions_(kernel, kernel.registers.size()),
        renamed_(kernel.registers.size()),
        breaks_(kernel.labels) {
    std::iota(renamed_.begin(), renamed_.end(), 0);
  }

  void Rebuild(Region& region) {
    const std::size_t scope = scope_.size();
    for (Instruction& instruction : std::exchange(region, {})) {
      if (Ended(region)) break;
      Visit(std::move(instruction), region);
    }
    CloseScope(scope);
  }

 private:
  static bool Ended(const Region& region) { return !region.empty() && IsTerminator(region.back()); }

  void CloseScope(std::size_t scope) {
    for (; scope_.size() > scope; scope_.pop_back()) available_.erase(scope_.back());
  }

  void Visit(Instruction instruction, Region& out) {
    for (Reg& operand : instruction.operands) operand = renamed_[operand];
    const bool repeatable =
        Info(instruction.op).effect == Effect::kPure ||
        (instruction.op == Op::kLoad && IsReadOnly(kernel_, kernel_.objects[instruction.a]));
    if (repeatable) {
      const Reg result = instruction.Result();
      renamed_[result] = Compute(std::move(instruction), out);
      return;
    }
    if (instruction.op == Op::kCheck && HasPassed(instruction.operands[0])) return;
    if (instruction.op == Op::kBreak) ++breaks_[instruction.a];
    if (instruction.op == Op::kIf) DecideBranch(instruction);
    if (instruction.op == Op::kBlock) {
      VisitBlock(std::move(instruction), out);
      return;
    }
    for (Region& inner : instruction.regions) Rebuild(inner);
    out.push_back(std::move(instruction));
  }

  /// True if the condition is known to hold. From here on it is, since a check is being made.
  bool HasPassed(Reg condition) {
    if (definitions_.Constant(condition) == 1) return true;
    const Key key{Op::kCheck, Type::kBool, 0, 0, {condition}};
    if (!available_.try_emplace(key, condition).second) return true;
    scope_.push_back(key);
    return false;
  }

  void DecideBranch(Instruction& branch) const {
    const auto taken = definitions_.Constant(branch.operands[0]);
    if (!taken) return;
    branch.regions.erase(branch.regions.begin() + *taken);
    branch.operands.clear();
    branch.op = Op::kBlock;
  }

  /// Only what lies from the first break on stays in the block, so that more is shared.
  void VisitBlock(Instruction block, Region& out) {
    std::size_t first = 0;
    std::size_t scope = 0;
    for (Instruction& instruction : std::exchange(block.regions[0], {})) {
      if (Ended(out)) break;
      if (breaks_[block.a] == 0) {
        first = out.size();
        scope = scope_.size();
      }
      Visit(std::move(instruction), out);
    }
    if (breaks_[block.a] == 0) return;
    if (breaks_[block.a] == 1 && out.back().op == Op::kBreak && out.back().a == block.a) {
      for (std::size_t i = 0; i < block.results.size(); ++i)
        renamed_[block.results[i]] = out.back().operands[i];
      out.pop_back();
      return;
    }
    const auto start = out.begin() + static_cast<std::ptrdiff_t>(first);
    block.regions[0].assign(std::make_move_iterator(start), std::make_move_iterator(out.end()));
    out.erase(start, out.end());
    out.push_back(std::move(block));
    CloseScope(scope);
  }

  Reg Constant(Type type, Bits bits, Region& out) {
    return Share(
        {.a = static_cast<std::int64_t>(Truncate(bits, type)), .results = {kernel_.NewRegister(type)}}, out);
  }

  Reg Compute(Instruction instruction, Region& out) {
    if (const auto bits = Fold(instruction))
      return Constant(kernel_.TypeOf(instruction.Result()), *bits, out);
    auto& operands = instruction.operands;
    if (IsCommutative(instruction.op) && definitions_.Constant(operands[0]))
      std::swap(operands[0], operands[1]);
    // LLVM writes `n - 1 - i` with a complement, whose range and stride show only as a difference.
    if (instruction.op == Op::kXor && definitions_.Constant(operands[1]) == -1) {
      instruction.op = Op::kSub;
      instruction.no_signed_wrap = true;
      std::swap(operands[0], operands[1]);
    }
    if (instruction.op == Op::kAdd) JoinAddends(instruction, out);
    if (const Reg same = Equivalent(instruction); same != kNoReg) return same;
    return Share(std::move(instruction), out);
  }

  std::optional<Bits> Fold(const Instruction& instruction) const {
    // The host's math library would give a specialised kernel other bits than the general one.
    if (instruction.operands.empty() || Info(instruction.op).a != Immediate::kNone) return std::nullopt;
    std::array<Bits, 3> bits{};
    for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
      const Definition operand = definitions_[instruction.operands[i]];
      if (operand.op != Op::kConst) return std::nullopt;
      bits[i] = operand.a;
    }
    return Evaluate(kernel_, instruction, std::span(bits).first(instruction.operands.size()));
  }

  /// (x + a) + b becomes x + (a + b), so that the elements of a tile name a neighbour alike.
  void JoinAddends(Instruction& sum, Region& out) {
    const Definition inner = definitions_[sum.operands[0]];
    const auto outer_addend = definitions_.Constant(sum.operands[1]);
    const auto inner_addend = definitions_.Constant(inner.operands[1]);
    if (inner.op != Op::kAdd || !outer_addend || !inner_addend) return;
    const Type type = kernel_.TypeOf(sum.Result());
    std::int64_t total = 0;
    const bool wraps =
        __builtin_add_overflow(*outer_addend, *inner_addend, &total) || SignExtend(total, type) != total;
    sum.no_signed_wrap = sum.no_signed_wrap && inner.no_signed_wrap && !wraps;
    sum.operands = {inner.operands[0], Constant(type, total, out)};
  }

  /// A register that already holds the result, or kNoReg.
  Reg Equivalent(const Instruction& instruction) const {
    const auto& operands = instruction.operands;
    if (instruction.op == Op::kSelect) {
      if (const auto condition = definitions_.Constant(operands[0])) return operands[*condition != 0 ? 1 : 2];
      return operands[1] == operands[2] ? operands[1] : kNoReg;
    }
    const Type type = kernel_.TypeOf(instruction.Result());
    if (instruction.op == Op::kTrunc) {
      const Definition wide = definitions_[operands[0]];
      const bool extended = wide.op == Op::kSExt || wide.op == Op::kZExt;
      return extended && kernel_.TypeOf(wide.operands[0]) == type ? wide.operands[0] : kNoReg;
    }
    const auto right = operands.size() == 2 ? definitions_.Constant(operands[1]) : std::nullopt;
    if (!right) return kNoReg;
    const bool zero = *right == 0;
    const bool ones = Truncate(~*right, type) == 0;
    switch (instruction.op) {
      case Op::kAdd:
      case Op::kSub:
      case Op::kXor:
      case Op::kShl:
      case Op::kLShr:
      case Op::kAShr: return zero ? operands[0] : kNoReg;
      case Op::kSDiv:
      case Op::kUDiv: return *right == 1 ? operands[0] : kNoReg;
      case Op::kMul: return Choose(operands, *right == 1, zero);
      case Op::kAnd: return Choose(operands, ones, zero);
      case Op::kOr: return Choose(operands, zero, ones);
      default: return kNoReg;
    }
  }

  static Reg Choose(const std::vector<Reg>& operands, bool left, bool right) {
    if (left) return operands[0];
    return right ? operands[1] : kNoReg;
  }

  Reg Share(Instruction instruction, Region& out) {
    const Reg result = instruction.Result();
    Key key{instruction.op, kernel_.TypeOf(result), instruction.a, instruction.b, {}};
    std::ranges::copy(instruction.operands, key.operands.begin());
    // A promise not to wrap must not spread to a use that never made it.
    if (instruction.no_signed_wrap) key.b = 1;
    const auto [entry, is_new] = available_.try_emplace(key, result);
    if (!is_new) return entry->second;
    scope_.push_back(key);
    definitions_.Add(instruction);
    out.push_back(std::move(instruction));
    return result;
  }

  Kernel& kernel_;
  Definitions definitions_;
  std::vector<Reg> renamed_;
  std::vector<int> breaks_;
  std::unordered_map<Key, Reg, KeyHash> available_;
  std::vector<Key> scope_;
};

}  // namespace

void Simplify(Kernel& kernel) {
  Simplifier(kernel).Rebuild(kernel.body);
  RemoveDeadCode(kernel);
}

}  // namespace pbricks::ir
