// To first order a product, minimum or maximum is a sum of its terms with passive weights, which earlier
// passes find. The target's old value joins as the first term of element 0.
//
// A product's pass gives the product P of the factors that are not zero, and the number of zeros. A factor
// v has the weight P / v without zeros, P if it is the only zero, and else none. If P has underflowed or
// overflowed, P / v may still be an ordinary number, so it then comes from a sum of logarithms.
//
// An extreme's first pass finds it again, since the launch's own result may have been rounded differently.
// The second finds the lowest element that gave it, whose first such term has the weight 1.
#include "ir/derivatives/linear_reductions.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>

#include "ir/derivatives/rules.hpp"

namespace pbricks::ir::derivatives {
namespace {

constexpr auto kSum = static_cast<std::int64_t>(Combiner::kAdd);

Reg GroupExtent(Builder& builder, Measure measure) {
  const auto& parameters = builder.GetKernel().parameters;
  const auto item = std::ranges::find(parameters, ParameterKind::kGroupItem, &Parameter::kind);
  return builder.Extent(static_cast<int>(item - parameters.begin()), measure);
}

/// A NaN wins any extreme.
Reg Attains(Builder& builder, Reg value, Reg extreme) {
  const Reg equal = builder.Binary(Op::kFEq, value, extreme);
  return builder.Binary(Op::kOr, equal, builder.Binary(Op::kFNe, value, value));
}

Reg Apply(Builder& builder, MathFunction function, Reg value) {
  return builder.Emit(Op::kMath1, builder.TypeOf(value), {value}, static_cast<std::int64_t>(function));
}

Reg Magnitude(Builder& builder, Reg value) { return builder.Emit(Op::kFAbs, builder.TypeOf(value), {value}); }

/// True for zero, subnormal numbers and infinities.
Reg IsOutOfRange(Builder& builder, Reg value) {
  const Type type = builder.TypeOf(value);
  const Reg size = Magnitude(builder, value);
  const Reg is_tiny =
      builder.Binary(Op::kFLt, size, Real(builder, type, type == Type::kF32 ? FLT_MIN : DBL_MIN));
  const Reg is_huge = builder.Binary(Op::kFEq, size, Real(builder, type, HUGE_VAL));
  return builder.Binary(Op::kOr, is_tiny, is_huge);
}

/// Rises as the index falls, and is positive.
Reg Precedence(Builder& builder) {
  const Reg size = builder.Extent(kDomain, Measure::kSize);
  return builder.Sub(size, builder.Emit(Op::kIndex, Type::kI64));
}

class Linearizer {
 public:
  Linearizer(Primal& primal, std::vector<Role>& roles)
      : primal_(primal), draft_(primal.draft), kernel_(draft_.kernel), roles_(roles) {}

  std::set<Reg> Run() && {
    std::map<int, Combiner> combiners;
    Walk(kernel_.body, [&](const Instruction& reduce) {
      if (reduce.op != Op::kReduce || primal_.derivative.results[reduce.a].empty()) return;
      const auto combiner = static_cast<Combiner>(reduce.b);
      if (combiners.try_emplace(static_cast<int>(reduce.a), combiner).first->second != combiner)
        throw NoDerivative("the kernel has two operators on one active Reduce; give each its own kernel");
    });
    std::erase_if(combiners, [](const auto& entry) { return entry.second == Combiner::kAdd; });
    for (const auto [parameter, combiner] : combiners) JoinOldValue(parameter, combiner);
    std::map<int, Weigher> weighers;
    for (const auto [parameter, combiner] : combiners)
      weighers[parameter] =
          combiner == Combiner::kMul ? PlanProduct(parameter) : PlanExtreme(parameter, combiner);
    Expand(kernel_, [&](Builder& builder, const Instruction& instruction, Reg& replacement) {
      if (instruction.op == Op::kReduce && weighers.contains(static_cast<int>(instruction.a))) {
        const Reg term = weighers[static_cast<int>(instruction.a)](builder, instruction.operands[0]);
        builder.Do(Op::kReduce, {term}, instruction.a, kSum);
        return true;
      }
      if (instruction.op == Op::kGroupReduce && instruction.b != kSum &&
          primal_.IsActive(instruction.Result()))
        replacement = SumOfWinner(builder, instruction);
      return replacement != kNoReg;
    });
    for (const int flag : flags_)
      draft_.Prepend([&](Builder& builder) { builder.Store(flag, builder.I64(0), builder.I32(0)); });
    Promote(kernel_, flags_);
    roles_.resize(kernel_.parameters.size());
    return std::move(detached_);
  }

 private:
  using Weigher = std::function<Reg(Builder&, Reg term)>;

  /// A number that a pass reduces to, and that later ones read.
  struct Total {
    Source source;
    Type type;
    Combiner combiner;
    int object;

    Reg Load(Builder& builder) const { return builder.Load(type, object, builder.I64(0)); }
  };

  Type TypeOf(int parameter) const { return primal_.derivative.results[parameter][0].type; }

  void JoinOldValue(int parameter, Combiner combiner) {
    const Type type = TypeOf(parameter);
    const int old = draft_.AddStream(ParameterKind::kGather, ByteWidth(type), ByteWidth(type),
                                     {Source::Kind::kValue, parameter});
    roles_.resize(kernel_.parameters.size());
    roles_.back() = roles_[parameter];
    draft_.Prepend([&](Builder& builder) {
      builder.When(builder.With(Op::kEq, builder.Emit(Op::kIndex, Type::kI64), 0), [&] {
        builder.Do(Op::kReduce, {builder.Load(type, old, builder.I64(0))}, parameter,
                   static_cast<std::int64_t>(combiner));
      });
    });
    primal_.derivative.efforts[parameter] = Effort::kAdds;
  }

  Total AddTotal(Type type, Combiner combiner) {
    const Source source =
        AddTemporary(primal_.derivative, {ByteWidth(type), kSingle, Identity(combiner, type)});
    return {source, type, combiner,
            draft_.AddStream(ParameterKind::kGather, ByteWidth(type), ByteWidth(type), source)};
  }

  /// A pass that reduces `convert(term)`, for each term of the parameter's reduction, to the totals.
  void AddPass(int parameter, const std::vector<Total>& totals,
               const std::function<Regs(Builder&, Reg)>& convert) {
    Draft pass = StartDerived(primal_);
    pass.kernel.body = kernel_.body;
    const auto first = static_cast<int>(pass.sources.size());
    for (const Total& total : totals)
      pass.AddParameter(ParameterKind::kReduce, ByteWidth(total.type), total.source);
    Expand(pass.kernel, [&](Builder& builder, const Instruction& instruction, Reg&) {
      if (instruction.op == Op::kStore) return primal_.IsOutput(instruction.a);
      if (instruction.op != Op::kReduce || instruction.a != parameter) return instruction.op == Op::kReduce;
      const Regs terms = convert(builder, instruction.operands[0]);
      for (int i = 0; i < std::ssize(totals); ++i)
        builder.Do(Op::kReduce, {terms[i]}, first + i, static_cast<std::int64_t>(totals[i].combiner));
      return true;
    });
    primal_.derivative.passes.push_back(Finish(std::move(pass)));
    primal_.derivative.must_repeat = true;
  }

  Weigher PlanProduct(int parameter) {
    const Type type = TypeOf(parameter);
    const Total product = AddTotal(type, Combiner::kMul);
    const Total zeros = AddTotal(Type::kI64, Combiner::kAdd);
    const Total logarithm = AddTotal(type, Combiner::kAdd);
    const auto split = [type](Builder& builder, Reg factor) {
      const Reg is_zero = builder.Binary(Op::kFEq, factor, builder.Const(type, 0));
      const Reg kept = builder.Select(is_zero, Real(builder, type, 1), factor);
      return Regs{kept, builder.Resize(is_zero, Type::kI64, false),
                  Apply(builder, MathFunction::kLog2, Magnitude(builder, kept))};
    };
    AddPass(parameter, {product, zeros, logarithm}, split);
    return [=, this](Builder& builder, Reg factor) {
      const Regs own = split(builder, factor);
      const Reg whole = product.Load(builder);
      const Reg quotient = builder.Binary(Op::kFDiv, whole, own[0]);
      const Reg size =
          Apply(builder, MathFunction::kExp2, builder.Binary(Op::kFSub, logarithm.Load(builder), own[2]));
      const Reg rescued = builder.Binary(Op::kCopySign, size, quotient);
      const Reg others = builder.Select(IsOutOfRange(builder, whole), rescued, quotient);
      const Reg counts = builder.Binary(Op::kEq, zeros.Load(builder), own[1]);
      const Reg weight = builder.Select(counts, others, builder.Const(type, 0));
      detached_.insert(weight);
      return builder.Binary(Op::kFMul, factor, weight);
    };
  }

  Weigher PlanExtreme(int parameter, Combiner combiner) {
    const Type type = TypeOf(parameter);
    const Total extreme = AddTotal(type, combiner);
    const Total winner = AddTotal(Type::kI64, Combiner::kMax);
    AddPass(parameter, {extreme}, [](Builder&, Reg term) { return Regs{term}; });
    AddPass(parameter, {winner}, [&](Builder& builder, Reg term) {
      const Reg attains = Attains(builder, term, extreme.Load(builder));
      const Reg precedence = Precedence(builder);
      return Regs{builder.Select(attains, precedence, builder.I64(0))};
    });
    const int has_won = flags_.emplace_back(kernel_.AddObject({.size = 4, .alignment = 4}));
    return [=](Builder& builder, Reg term) {
      const Reg precedence = Precedence(builder);
      const Reg is_lowest = builder.Binary(Op::kEq, precedence, winner.Load(builder));
      const Reg attains = builder.And(is_lowest, Attains(builder, term, extreme.Load(builder)));
      const Reg at = builder.I64(0);
      const Reg before = builder.Load(Type::kI32, has_won, at);
      builder.Store(has_won, at, builder.Select(attains, builder.I32(1), before));
      const Reg wins = builder.And(attains, builder.With(Op::kEq, before, 0));
      return builder.Select(wins, term, builder.Const(type, 0));
    };
  }

  /// A group's extreme is the sum in which only its lowest winner has a term.
  Reg SumOfWinner(Builder& builder, const Instruction& extreme) {
    const Reg term = extreme.operands[0];
    const Type type = kernel_.TypeOf(term);
    const Reg found = builder.Emit(Op::kGroupReduce, type, {term}, 0, extreme.b);
    detached_.insert(found);
    const Reg own = LocalIndex(builder);
    const Reg attains = Attains(builder, term, found);
    const Reg candidate = builder.Select(attains, own, builder.I32(INT32_MAX));
    const Reg lowest =
        builder.Emit(Op::kGroupReduce, Type::kI32, {candidate}, 0, static_cast<std::int64_t>(Combiner::kMin));
    const Reg wins = builder.Binary(Op::kEq, own, lowest);
    return builder.Emit(Op::kGroupReduce, type, {builder.Select(wins, term, Real(builder, type, -0.0))}, 0,
                        kSum);
  }

  Primal& primal_;
  Draft& draft_;
  Kernel& kernel_;
  std::vector<Role>& roles_;
  std::vector<int> flags_;
  std::set<Reg> detached_;
};

}  // namespace

Reg LocalIndex(Builder& builder) {
  Reg flat = builder.Emit(Op::kLocalPosition, Type::kI64, {}, 2);
  for (const int axis : {1, 0}) {
    flat = builder.Mul(flat, GroupExtent(builder, static_cast<Measure>(axis)));
    flat = builder.Add(flat, builder.Emit(Op::kLocalPosition, Type::kI64, {}, axis));
  }
  return builder.Resize(flat, Type::kI32, true);
}

Reg GroupSize(Builder& builder) {
  return builder.Resize(GroupExtent(builder, Measure::kSize), Type::kI32, true);
}

std::set<Reg> MakeReductionsLinear(Primal& primal, std::vector<Role>& roles) {
  return Linearizer(primal, roles).Run();
}

}  // namespace pbricks::ir::derivatives
