// Reverse mode, in three steps. The element is reversed, with an atomic addition for each load of active
// data. Its log gets memory. Then sums in a fixed order replace the atomics.
#include <utility>

#include "ir/derivatives/reversal.hpp"
#include "ir/derivatives/sums.hpp"

namespace pbricks::ir::derivatives {
namespace {

using enum Source::Kind;

class AdjointWriter {
 public:
  AdjointWriter(Primal primal, const Reversible& plan, const Question& question)
      : question_(question),
        primal_(std::move(primal)),
        plan_(plan),
        derivative_(primal_.derivative),
        draft_(StartDerived(primal_)) {
    draft_.kernel.registers = plan_.kernel.registers;
    draft_.kernel.labels = plan_.kernel.labels;
  }

  Derivative Run() && {
    for (int parameter = 0; parameter < std::ssize(derivative_.results); ++parameter) AddSeed(parameter);
    for (int object = 0; object < std::ssize(primal_.contents.objects); ++object)
      shadows_.objects.push_back(primal_.contents.objects[object] ? AddShadow(object) : Shadow{});
    Log log(draft_);
    EmitReversal(primal_, plan_, shadows_, draft_, log);
    log.LayOut(primal_, plan_.loops, derivative_);
    OrderSums(std::move(draft_), std::move(targets_), question_, derivative_);
    return std::move(derivative_);
  }

 private:
  bool IsSeeded(int parameter) const {
    return question_.roles[parameter].is_seeded && !derivative_.results[parameter].empty();
  }

  /// Unless more is found out, what a launch writes to keeps its old value too.
  void AddSeed(int parameter) {
    Effort& effort = derivative_.efforts[parameter];
    effort = effort == Effort::kNone && IsSeeded(parameter) ? Effort::kContinues : Effort::kNone;
    if (!IsSeeded(parameter) || draft_.kernel.parameters[parameter].kind != ParameterKind::kReduce) return;
    const int width = ByteWidth(derivative_.results[parameter][0].type);
    shadows_.reductions[parameter] =
        draft_.AddStream(ParameterKind::kGather, width, width, {kGiven, parameter});
  }

  Shadow AddShadow(int object) {
    if (draft_.kernel.objects[object].kind != ObjectKind::kStream) {
      const int scratch = AddScratchShadow(draft_, object);
      return {scratch, scratch};
    }
    const int parameter = draft_.SourceOf(object).index;
    const ParameterKind kind = draft_.ParameterOf(object).kind;
    const bool is_scatter = kind == ParameterKind::kScatter;
    if (is_scatter && !IsSeeded(parameter) && !primal_.is_loaded[object]) return {};
    const int wanted = draft_.AddLike(object, ParameterKind::kScatter, {kWanted, parameter});
    derivative_.efforts[parameter] = is_scatter ? Effort::kContinues : Effort::kNone;
    targets_.push_back({wanted, parameter, kind});
    if (is_scatter) return {wanted, wanted};
    const bool has_seed = primal_.IsOutput(object) && IsSeeded(parameter);
    return {wanted, has_seed ? draft_.AddLike(object, ParameterKind::kInput, {kGiven, parameter}) : -1};
  }

  const Question& question_;
  Primal primal_;
  const Reversible& plan_;
  Derivative& derivative_;
  Draft draft_;
  Shadows shadows_;
  std::vector<Target> targets_;
};

double CostOf(const Derivative& derivative) {
  double cost = 0;
  for (const Pass& pass : derivative.passes) cost += derivatives::CostOf(pass.kernel, pass.kernel.body);
  return cost;
}

}  // namespace

Derivative Adjoint(const Kernel& kernel, const Question& question) {
  const Primal primal = Prepare(kernel, question, true);
  const Facts facts{.shapes = question.shapes};
  const Reversible plain = PlanReversal(primal, facts, false);
  const Reversible sloped = PlanReversal(primal, facts, true);
  Derivative derivative = AdjointWriter(primal, plain, question).Run();
  // The shapes would change which loops are left.
  if (sloped.links.size() == plain.links.size() || derivative.wants_shapes) return derivative;
  Derivative other = AdjointWriter(primal, sloped, question).Run();
  return std::move(CostOf(other) < CostOf(derivative) ? other : derivative);
}

}  // namespace pbricks::ir::derivatives
