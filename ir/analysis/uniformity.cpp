#include "ir/analysis/uniformity.hpp"

#include "ir/definitions.hpp"

namespace pbricks::ir {
namespace {

/// Starts with everything uniform and weakens until nothing changes.
class UniformityFinder {
 public:
  UniformityFinder(const Kernel& kernel, const std::function<Stride(const Instruction&)>& source)
      : kernel_(kernel),
        source_(source),
        definitions_(kernel),
        seen_(kernel.registers.size()),
        first_value_(kernel.registers.size(), kNoReg) {
    result_.strides.resize(kernel.registers.size(), kUniform);
    result_.splits.resize(kernel.labels);
    result_.leaks.resize(kernel.labels);
  }

  Uniformity Run() && {
    do {
      changed_ = false;
      Visit(kernel_.body);
    } while (changed_);
    return std::move(result_);
  }

 private:
  void Merge(Reg reg, Stride stride) {
    Stride& known = result_.strides[reg];
    if (!seen_[reg]) {
      seen_[reg] = true;
      known = stride;
    } else if (known && known != stride) {
      known = kVarying;
      changed_ = true;
    }
  }

  void Split(Label label) {
    changed_ |= !result_.splits[label];
    result_.splits[label] = true;
  }

  void Visit(const Region& region) {
    for (const Instruction& instruction : region) {
      if (IsBranch(instruction)) {
        VisitBranch(instruction);
      } else if (!instruction.regions.empty()) {
        VisitConstruct(instruction);
      } else if (!instruction.results.empty()) {
        Merge(instruction.Result(), Compute(instruction));
      }
    }
  }

  void VisitConstruct(const Instruction& construct) {
    if (construct.op == Op::kIf && !result_.IsUniform(construct.operands[0])) Split(construct.a);
    for (std::size_t i = 0; i < construct.parameters.size(); ++i) {
      Merge(construct.parameters[i], result_.strides[construct.operands[i]]);
    }
    open_.push_back(&construct);
    for (const Region& inner : construct.regions) Visit(inner);
    open_.pop_back();
  }

  void VisitBranch(const Instruction& branch) {
    bool partial = false;
    bool repeats = false;
    auto target = open_.rbegin();
    for (; (*target)->a != branch.a; ++target) {
      partial = partial || result_.splits[(*target)->a];
      repeats = repeats || (*target)->op == Op::kLoop;
      if (partial) result_.leaks[(*target)->a] = true;
    }
    if (partial) Split(branch.a);
    const Instruction& construct = **target;
    const bool is_break = branch.op == Op::kBreak;
    repeats = repeats || (is_break && construct.op == Op::kLoop);
    const std::vector<Reg>& receivers = is_break ? construct.results : construct.parameters;
    for (std::size_t i = 0; i < receivers.size(); ++i) {
      const Reg value = branch.operands[i];
      Reg& first = first_value_[receivers[i]];
      if (first == kNoReg) first = value;
      // Lanes that arrive apart agree only if they bring one register, from one trip of any loop.
      const bool apart = result_.splits[branch.a] && (first != value || repeats);
      Merge(receivers[i], apart ? kVarying : result_.strides[value]);
    }
  }

  Stride Compute(const Instruction& instruction) const {
    const auto& operands = instruction.operands;
    if (instruction.op == Op::kConst) return kUniform;
    if (operands.empty()) return source_(instruction);
    switch (instruction.op) {
      case Op::kAtomic:
      case Op::kCompareExchange:
      case Op::kInclusiveScan:
      case Op::kExclusiveScan: return kVarying;
      case Op::kBallot:
      case Op::kGroupReduce: return kUniform;
      case Op::kLoad:
        if (IsPrivate(kernel_.objects[instruction.a])) return kVarying;
        break;
      case Op::kNeighbor:
        if (source_(instruction) != kUniform) return kVarying;
        break;
      case Op::kShuffle:
      case Op::kBroadcast:
        if (result_.IsUniform(operands[1])) return kUniform;
        break;
      default: break;
    }
    bool uniform = true;
    for (const Reg operand : operands) {
      if (result_.IsVarying(operand)) return kVarying;
      uniform = uniform && result_.IsUniform(operand);
    }
    if (uniform) return kUniform;
    const Stride stride = Linear(instruction);
    return stride ? Stride(SignExtend(*stride, kernel_.TypeOf(instruction.Result()))) : kVarying;
  }

  /// No operand is varying, and one at least is not uniform.
  Stride Linear(const Instruction& instruction) const {
    const auto& operands = instruction.operands;
    const auto stride = [&](int i) { return static_cast<Bits>(result_.strides[operands[i]].value_or(0)); };
    const auto constant = definitions_.Constant(operands.back());
    switch (instruction.op) {
      case Op::kAdd: return stride(0) + stride(1);
      case Op::kSub: return stride(0) - stride(1);
      case Op::kMul: return constant ? Stride(stride(0) * *constant) : kVarying;
      case Op::kShl:
        return constant && *constant >= 0 && *constant < 64 ? Stride(stride(0) << *constant) : kVarying;
      case Op::kTrunc: return stride(0);
      case Op::kSelect: return stride(1) == stride(2) ? Stride(stride(1)) : kVarying;
      case Op::kSExt:
      case Op::kZExt: {
        // Other narrow values may wrap between two lanes.
        const Op source = definitions_[operands[0]].op;
        return source == Op::kWorker || source == Op::kLane ? Stride(stride(0)) : kVarying;
      }
      default: return kVarying;
    }
  }

  const Kernel& kernel_;
  const std::function<Stride(const Instruction&)>& source_;
  Definitions definitions_;
  Uniformity result_;
  std::vector<bool> seen_;
  std::vector<Reg> first_value_;
  std::vector<const Instruction*> open_;
  bool changed_ = false;
};

}  // namespace

Uniformity FindUniformity(const Kernel& kernel, const std::function<Stride(const Instruction&)>& source) {
  return UniformityFinder(kernel, source).Run();
}

Uniformity FindUniformityAlong(const Kernel& kernel, int axis) {
  return FindUniformity(kernel, [axis](const Instruction& source) -> Stride {
    return source.op == Op::kPosition && source.a == axis ? 1 : 0;
  });
}

}  // namespace pbricks::ir
