// Forward mode. Every active register gets a second one for its derivative, which passes through the same
// constructs, and every active object a second object. The kernel's own results are not written again.
//
//   %x = load @in %at                %x = load @in %at
//   %y = fmul %x, %x            ->   %dx = load @given %at
//   store @out %at, %y               %dy = fadd (fmul %dx, %x), (fmul %x, %dx)
//                                    store @wanted %at, %dy
#include <utility>

#include "ir/derivatives/repairs.hpp"
#include "ir/derivatives/tangents.hpp"

namespace pbricks::ir::derivatives {
namespace {

class TangentWriter {
 public:
  explicit TangentWriter(Primal primal)
      : primal_(std::move(primal)),
        derivative_(primal_.derivative),
        draft_(StartDerived(primal_)),
        kernel_(draft_.kernel),
        tangents_(primal_, kernel_) {}

  Derivative Run() && {
    for (std::size_t parameter = 0; parameter < derivative_.results.size(); ++parameter) {
      if (!derivative_.results[parameter].empty() && derivative_.efforts[parameter] == Effort::kNone)
        derivative_.efforts[parameter] = Effort::kContinues;
    }
    for (int object = 0; object < std::ssize(primal_.contents.objects); ++object) AddShadows(object);
    Region body = primal_.draft.kernel.body;
    tangents_.AddTo(body, [this](Builder& builder, const Instruction& one) { return Take(builder, one); });
    draft_.AtEnd().Append(std::move(body));
    AddWithRepair(derivative_, std::move(draft_));
    return std::move(derivative_);
  }

 private:
  /// The objects for the derivatives that are loaded and stored, or -1.
  struct Shadows {
    int loaded = -1;
    int stored = -1;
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

  bool Take(Builder& builder, const Instruction& instruction) {
    const Op op = instruction.op;
    if (op == Op::kReduce) {
      Reduce(builder, instruction);
      return true;
    }
    if (!IsAccess(instruction)) return false;
    if (op != Op::kStore || !primal_.IsOutput(instruction.a)) builder.Append(instruction);
    if (op == Op::kStore || op == Op::kAtomic) Write(builder, instruction);
    if (op == Op::kLoad && primal_.IsActive(instruction.Result())) {
      tangents_[instruction.Result()] =
          builder.Emit(op, kernel_.TypeOf(instruction.Result()), instruction.operands,
                       shadows_[instruction.a].loaded, instruction.b);
    }
    return true;
  }

  void Write(Builder& builder, const Instruction& write) {
    const int shadow = shadows_[write.a].stored;
    const Reg value = write.operands[1];
    if (shadow < 0) return;
    if (write.op == Op::kStore) {
      builder.Do(Op::kStore, {write.operands[0], tangents_.OrZero(builder, value)}, shadow, write.b);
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
  Tangents tangents_;
  std::vector<Shadows> shadows_;      ///< By object.
  std::map<std::int64_t, int> sums_;  ///< The parameter for each reduction's derivative.
};

}  // namespace

Derivative Tangent(const Kernel& kernel, const Question& question) {
  return TangentWriter(Prepare(kernel, question)).Run();
}

}  // namespace pbricks::ir::derivatives
