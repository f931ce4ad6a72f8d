#include "runtime/tape/derived.hpp"

#include <algorithm>
#include <ranges>

#include "ir/builder.hpp"
#include "ir/definitions.hpp"
#include "pbricks/gradients/gradient_error.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/derived.hpp"
#include "runtime/job/key.hpp"
#include "runtime/support/intern_table.hpp"
#include "runtime/tape/rows.hpp"

namespace pbricks::runtime::tape {
namespace {

Operand OperandFor(const ir::Kernel& kernel, int parameter) {
  const auto [kind, element_size] = kernel.parameters[parameter];
  if (kind == ir::ParameterKind::kReduce) {
    ir::Type type = ir::Type::kF64;
    ir::Walk(kernel.body, [&](const ir::Instruction& reduce) {
      if (reduce.op == ir::Op::kReduce && reduce.a == parameter) type = kernel.TypeOf(reduce.operands[0]);
    });
    return MakeReduction(type, nullptr);
  }
  const auto object = std::ranges::find(kernel.objects, parameter, &ir::Object::parameter);
  return MakeOperand("of a derivative", kind, element_size,
                     object != kernel.objects.end() ? object->alignment : 1, {});
}

DerivedPass Enter(ad::Pass pass, const char* purpose, std::vector<bool>& needs) {
  pass.kernel.name += purpose;
  DerivedPass derived{&CachedKernel::Of(ir::Store(pass.kernel)), std::move(pass.sources), {}, pass.domain};
  for (const ad::Source& source : derived.sources) {
    derived.operands.push_back(OperandFor(pass.kernel, static_cast<int>(derived.operands.size())));
    if (source.kind == ad::Source::Kind::kValue) needs[source.index] = true;
    derived.has_log |= source.kind == ad::Source::Kind::kLog;
  }
  return derived;
}

ad::Question QuestionOf(const Casts& casts, bool may_reorder, const ir::Facts& facts) {
  ad::Question question{.may_reorder = may_reorder,
                        .shapes = facts.shapes,
                        .values = facts.values,
                        .may_fold = std::ranges::none_of(casts, &Cast::is_on_cluster)};
  for (const Cast& cast : casts) {
    question.roles.push_back({cast.active != nullptr ? cast.active->numbers : ad::Numbers(),
                              cast.declared != nullptr ? std::optional(cast.declared->numbers) : std::nullopt,
                              cast.in_rows, cast.is_seeded, cast.is_fresh});
  }
  return question;
}

struct Answer {
  Answer(const CachedKernel& original, bool is_reverse, bool may_reorder, const Casts& casts,
         const ir::Facts& facts)
      : original(&original), is_reverse(is_reverse), may_reorder(may_reorder), casts(casts), facts(facts) {
    const ir::Kernel& kernel = original.Ir();
    ad::Derivative& plan = derived.plan;
    try {
      for (std::size_t parameter = 0; parameter < casts.size(); ++parameter) {
        const Layout* active = casts[parameter].active;
        if (active != nullptr && active->element_size != kernel.parameters[parameter].element_size)
          throw ad::NoDerivative(
              "the kernel sees an active stream as elements of another size; index it by its own type");
      }
      plan = (is_reverse ? ad::Adjoint : ad::Tangent)(kernel, QuestionOf(casts, may_reorder, facts));
    } catch (const ad::NoDerivative& error) {
      refusal = Prefix(kernel.location) + error.what();
      return;
    }
    derived.needs.resize(casts.size());
    for (const ad::Numbers& numbers : plan.results) {
      const std::int64_t size = kernel.parameters[derived.results.size()].element_size;
      derived.results.push_back(numbers.empty() ? nullptr : &Layout::Of(size, numbers));
    }
    if (plan.count) derived.count = Enter(std::move(*plan.count), " (count)", derived.needs);
    for (ad::Pass& pass : std::exchange(plan.passes, {}))
      derived.passes.push_back(
          Enter(std::move(pass), is_reverse ? " (adjoint)" : " (tangent)", derived.needs));
    derived.is_reverse = is_reverse;
    for (std::size_t parameter = 0; parameter < casts.size(); ++parameter) {
      const bool is_increment =
          casts[parameter].in_rows && kernel.parameters[parameter].kind == ir::ParameterKind::kScatter;
      // Its slots start afresh, whatever the targets held.
      if (is_increment) derived.needs[parameter] = false;
      derived.row_numbers.push_back(is_increment ? derived.results[parameter] : casts[parameter].active);
    }
    // A pass that is left without instructions need not run.
    std::erase_if(derived.passes, [](const DerivedPass& pass) { return pass.kernel->Ir().body.empty(); });
  }

  const CachedKernel* original;
  bool is_reverse;
  bool may_reorder;
  Casts casts;
  ir::Facts facts;

  Derived derived;
  std::string refusal;
};

/// The shapes, and the steering integers that could be margins, radii, lengths or strides: those near zero or
/// a length, and those that divide a size. Others may change at every launch, and each value would cost a
/// compilation.
ir::Facts SizesOf(const Job& job, int parameters) {
  constexpr std::int64_t kWidestMargin = 3;
  constexpr std::int64_t kLongestRadius = 11;
  ir::Facts facts{.shapes = {{ir::kDomain, job.domain}}};
  for (int parameter = 0; parameter < parameters; ++parameter) {
    if (job.operands[parameter].kind < ir::ParameterKind::kConstant && !job.operands[parameter].mapped)
      facts.shapes[parameter] = job.operands[parameter].extents;
  }
  if (job.script) return facts;
  for (const ir::HostValue& value : job.kernel->GetUsage().steering_values) {
    const ir::Bits bits = ReadValue(job, value);
    const std::int64_t number = ir::SignExtend(bits, value.type);
    const auto suits = [&](const ir::Extents& shape) {
      return shape.Size() % number == 0 || std::ranges::any_of(shape.lengths, [&](std::int64_t length) {
               return std::abs(length - number) <= 2 * kWidestMargin;
             });
    };
    if (number >= -kWidestMargin &&
        (number <= kLongestRadius || std::ranges::any_of(std::views::values(facts.shapes), suits)))
      facts.values[value] = bits;
  }
  return facts;
}

struct Replay {
  explicit Replay(CachedKernel& original) : original(&original) {
    ir::Kernel silent = original.Ir();
    const auto exchanges = [](const ir::Instruction& atomic) {
      return atomic.op == ir::Op::kCompareExchange ||
             (atomic.op == ir::Op::kAtomic && static_cast<ir::Combiner>(atomic.b) == ir::Combiner::kExchange);
    };
    if (ad::UsesAtomicResults(silent) || ir::Contains(silent.body, exchanges)) return;
    kernel = &original;
    if (!ir::Uses(silent.body, ir::Op::kPrint)) return;
    ir::Expand(silent, [](ir::Builder&, const ir::Instruction& print, ir::Reg&) {
      return print.op == ir::Op::kPrint;
    });
    kernel = &CachedKernel::Of(ir::Store(silent));
  }

  const CachedKernel* original;
  CachedKernel* kernel = nullptr;
};

constinit InternTable<Answer, 1024> answers;
constinit InternTable<Replay, 256> replays;

const Derived& Ask(const Job& job, const CachedKernel& kernel, bool is_reverse, const Casts& casts,
                   const ir::Facts& facts) {
  const bool may_reorder = job.settings.math == codegen::MathMode::kFast;
  const auto matches = [&](const Answer& known) {
    return known.original == &kernel && known.is_reverse == is_reverse && known.may_reorder == may_reorder &&
           std::ranges::equal(known.casts, casts) && known.facts == facts;
  };
  const std::size_t hash = kernel.GetDigest()[0] + (facts.shapes.empty() ? 0 : job.domain.Size());
  const Answer& answer = answers.Get(hash, matches, kernel, is_reverse, may_reorder, casts, facts);
  if (!answer.refusal.empty()) throw GradientError(answer.refusal);
  return answer.derived;
}

}  // namespace

const Derived& Derive(const Job& job, bool is_reverse, Casts casts) {
  const CachedKernel& kernel = job.script ? UseRows(job, casts) : *job.kernel;
  const Derived& general = Ask(job, kernel, is_reverse, casts, {});
  const auto suits = [&](const ad::Table& table) {
    return table.Suits(job.operands[table.parameter].extents, job.domain);
  };
  if (!general.plan.wants_shapes && std::ranges::none_of(general.plan.tables, suits)) return general;
  return Ask(job, kernel, is_reverse, casts, SizesOf(job, static_cast<int>(casts.size())));
}

CachedKernel* ReplayOf(CachedKernel& kernel) {
  return replays
      .Get(
          kernel.GetDigest()[0], [&](const Replay& known) { return known.original == &kernel; }, kernel)
      .kernel;
}

}  // namespace pbricks::runtime::tape
