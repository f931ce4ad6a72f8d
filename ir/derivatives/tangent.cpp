// Forward mode. Every active register gets a second one for its derivative, which passes through the same
// constructs, and every active object a second object. The kernel's own results are not written again.
//
//   %x = load @in %at                %x = load @in %at
//   %y = fmul %x, %x            ->   %dx = load @given %at
//   store @out %at, %y               %dy = fadd (fmul %dx, %x), (fmul %x, %dx)
//                                    store @wanted %at, %dy
#include <utility>

#include "ir/derivatives/primal.hpp"
#include "ir/derivatives/rules.hpp"

namespace pbricks::ir::derivatives {
namespace {

class TangentWriter {
 public:
  explicit TangentWriter(Primal primal)
      : primal_(std::move(primal)),
        derivative_(primal_.derivative),
        draft_(StartDerived(primal_)),
        kernel_(draft_.kernel),
        definitions_(primal_.draft.kernel),
        tangents_(kernel_.registers.size(), kNoReg),
        receivers_(kernel_.labels) {}

  Derivative Run() && {
    for (std::size_t parameter = 0; parameter < derivative_.results.size(); ++parameter) {
      if (!derivative_.results[parameter].empty() && derivative_.efforts[parameter] == Effort::kNone)
        derivative_.efforts[parameter] = Effort::kContinues;
    }
    for (int object = 0; object < std::ssize(primal_.contents.objects); ++object) AddShadows(object);
    Region body = primal_.draft.kernel.body;
    Rebuild(body);
    draft_.AtEnd().Append(std::move(body));
    derivative_.passes.push_back(Finish(std::move(draft_)));
    return std::move(derivative_);
  }

 private:
  /// The objects for the derivatives that are loaded and stored, or -1.
  struct Shadows {
    int loaded = -1;
    int stored = -1;
  };
  struct Receivers {
    Regs results;
    Regs parameters;
  };

  void AddShadows(int object) {
    using enum Source::Kind;
    Shadows& shadows = shadows_.emplace_back();
    if (!primal_.contents.objects[object]) return;
    if (kernel_.objects[object].kind != ObjectKind::kStream) {
      shadows.loaded = shadows.stored = AddScratchShadow(draft_, object);
      return;
    }
    const int parameter = draft_.SourceOf(object).index;
    const ParameterKind kind = draft_.ParameterOf(object).kind;
    if (kind == ParameterKind::kScatter) {
      shadows.loaded = shadows.stored = draft_.AddLike(object, kind, {kWanted, parameter});
      return;
    }
    shadows.loaded = draft_.AddLike(object, kind, {kGiven, parameter});
    if (!primal_.IsOutput(object) || derivative_.results[parameter].empty()) return;
    shadows.stored = draft_.AddLike(object, ParameterKind::kOutput, {kWanted, parameter});
    derivative_.efforts[parameter] = Effort::kWrites;
  }

  Reg TangentOf(Builder& builder, Reg reg) const {
    return tangents_[reg] != kNoReg ? tangents_[reg] : builder.Const(kernel_.TypeOf(reg), 0);
  }

  void AddOperands(Builder& builder, Instruction& instruction, const Regs& receivers) const {
    for (std::size_t i = 0; i < receivers.size(); ++i) {
      if (primal_.IsActive(receivers[i]))
        instruction.operands.push_back(TangentOf(builder, instruction.operands[i]));
    }
  }

  void AddReceivers(Regs& receivers) {
    for (const Reg reg : Regs(receivers)) {
      if (primal_.IsActive(reg))
        tangents_[reg] = receivers.emplace_back(kernel_.NewRegister(kernel_.TypeOf(reg)));
    }
  }

  void Rebuild(Region& region) {
    Builder builder(kernel_, region);
    for (Instruction& instruction : std::exchange(region, {})) {
      if (!instruction.regions.empty()) {
        receivers_[instruction.a] = {instruction.results, instruction.parameters};
        AddOperands(builder, instruction, instruction.parameters);
        AddReceivers(instruction.parameters);
        AddReceivers(instruction.results);
        for (Region& inner : instruction.regions) Rebuild(inner);
        builder.Append(std::move(instruction));
      } else if (IsBranch(instruction)) {
        const Receivers& target = receivers_[instruction.a];
        AddOperands(builder, instruction, instruction.op == Op::kBreak ? target.results : target.parameters);
        builder.Append(std::move(instruction));
      } else {
        Visit(builder, instruction);
      }
    }
  }

  void Visit(Builder& builder, const Instruction& instruction) {
    const Op op = instruction.op;
    if (op == Op::kReduce) return Reduce(builder, instruction);
    if (op != Op::kStore || !primal_.IsOutput(instruction.a)) builder.Append(instruction);
    if (op == Op::kStore || op == Op::kAtomic) return Write(builder, instruction);
    if (instruction.results.empty() || !primal_.IsActive(instruction.Result())) return;
    Reg& tangent = tangents_[instruction.Result()];
    const Type type = kernel_.TypeOf(instruction.Result());
    Regs operands = instruction.operands;
    if (op == Op::kLoad) {
      tangent = builder.Emit(op, type, operands, shadows_[instruction.a].loaded, instruction.b);
    } else if (Info(op).effect == Effect::kConvergent || op == Op::kFloatToFloat) {
      operands[0] = TangentOf(builder, operands[0]);
      tangent = builder.Emit(op, type, operands, instruction.a, instruction.b);
    } else {
      tangent = ChainRule(builder, instruction);
    }
  }

  Reg ChainRule(Builder& builder, const Instruction& instruction) const {
    Reg sum = kNoReg;
    for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
      const Reg change = tangents_[instruction.operands[i]];
      const Reg term =
          change == kNoReg ? kNoReg : Scale(builder, instruction, i, change, definitions_, std::identity{});
      if (term != kNoReg) sum = sum == kNoReg ? term : builder.Binary(Op::kFAdd, sum, term);
    }
    return sum;
  }

  void Write(Builder& builder, const Instruction& write) const {
    const int shadow = shadows_[write.a].stored;
    const Reg value = write.operands[1];
    if (shadow < 0) return;
    if (write.op == Op::kStore) {
      builder.Do(Op::kStore, {write.operands[0], TangentOf(builder, value)}, shadow, write.b);
    } else if (tangents_[value] != kNoReg) {
      builder.Atomic(Combiner::kAdd, shadow, write.operands[0], tangents_[value]);
    }
  }

  void Reduce(Builder& builder, const Instruction& reduce) {
    const Reg tangent = tangents_[reduce.operands[0]];
    if (tangent == kNoReg) return;
    const auto [sum, is_new] = sums_.try_emplace(reduce.a);
    if (is_new) {
      sum->second = draft_.AddParameter(ParameterKind::kReduce, ByteWidth(kernel_.TypeOf(tangent)),
                                        {Source::Kind::kWanted, static_cast<int>(reduce.a)});
    }
    builder.Do(Op::kReduce, {tangent}, sum->second, reduce.b);
  }

  Primal primal_;
  Derivative& derivative_;
  Draft draft_;
  Kernel& kernel_;
  const Definitions definitions_;
  Regs tangents_;                     ///< By register; kNoReg for zero.
  std::vector<Shadows> shadows_;      ///< By object.
  std::vector<Receivers> receivers_;  ///< By label, as they were.
  std::map<std::int64_t, int> sums_;  ///< The parameter for each reduction's derivative.
};

}  // namespace

Derivative Tangent(const Kernel& kernel, const Question& question) {
  return TangentWriter(Prepare(kernel, question)).Run();
}

}  // namespace pbricks::ir::derivatives
