#include "tests/codegen/random/trial.hpp"

#include <algorithm>

#include "ir/format/verify.hpp"
#include "tests/codegen/random/accesses.hpp"

namespace pbricks::test {
namespace {

using ir::Label;
using ir::Op;
using ir::Reg;
using ir::Regs;
using ir::Type;

/// Roughly how many instructions a statement takes.
constexpr std::int64_t kStatementSteps = 12;
/// With more elements, prints could fill their buffer.
constexpr std::int64_t kMostPrinters = 500;

ir::Extents RandomDomain(Random& random, std::int64_t most) {
  for (;;) {
    ir::Extents domain{.rank = random.Pick({1, 2, 2, 2, 3})};
    for (int axis = 0; axis < domain.rank; ++axis) {
      domain.lengths[axis] = random.Percent(50) ? random.Pick({1, 2, 4, 8, 16, 32, 48, 64, 128, 256})
                                                : random.Between(1, axis == 0 ? 150 : 40);
    }
    if (domain.rank == 1) domain.lengths[0] *= random.Pick({1, 1, 7, 16, 64, 101});
    if (domain.Size() <= most) return domain;
  }
}

Features RandomFeatures(Random& random, std::int64_t elements) {
  const int common = random.Pick({25, 50, 80});
  const int rare = common / 2;
  Features features{.positions = random.Percent(75),
                    .neighbors = random.Percent(rare),
                    .gathers = random.Percent(common + 15),
                    .scatters = random.Percent(rare),
                    .tables = random.Percent(rare),
                    .privates = random.Percent(rare),
                    .atomics = random.Percent(rare),
                    .reductions = random.Percent(rare),
                    .prints = random.Percent(rare) && elements <= kMostPrinters,
                    .faults = random.Percent(rare),
                    .branches = random.Percent(common),
                    .uniform_loops = random.Percent(common + 15),
                    .divergent_loops = random.Percent(common),
                    .jumps = random.Percent(common),
                    .groups = random.Percent(8)};
  return features;
}

/// The kind of kernel that gets tiled: short, regular, and on a domain with room for tiles.
Features DenseFeatures(Random& random, std::int64_t steps, ir::Extents& domain) {
  const bool loops = random.Percent(45);
  Features features{.positions = loops || random.Percent(85),
                    .neighbors = !loops && random.Percent(50),
                    .scatters = random.Percent(15),
                    .privates = random.Percent(8),
                    .reductions = random.Percent(15),
                    .branches = random.Percent(30),
                    .uniform_loops = loops,
                    .jumps = random.Percent(10),
                    .dense = true};
  features.gathers = loops || (features.positions && random.Percent(60));
  const auto length = [&] {
    return random.Percent(50) ? random.Pick({16, 32, 48, 64, 128}) : random.Between(12, 140);
  };
  const std::int64_t most = std::max<std::int64_t>(steps / kStatementSteps, 1000);
  do {
    features.inner_length = loops ? random.Pick({2, 5, 8, 16, 19, 32, 64}) : 1;
    domain = {{length(), length(), 1}, 2};
    if (random.Percent(12)) domain = {{length(), length(), 2}, 3};
    if (!loops && random.Percent(25)) domain = {{random.Between(1024, 1500), random.Between(1, 3), 1}, 2};
  } while (domain.Size() * (features.inner_length + 3) > 2 * most);
  return features;
}

/// Rounds the domain up to whole groups, and declares their size as parameter 0.
void AddGroups(Trial& trial, Random& random) {
  ir::Extents& domain = trial.facts.shapes[ir::kDomain];
  ir::Extents group{.rank = domain.rank};
  for (int axis = 0; axis < domain.rank; ++axis) {
    const std::int64_t size = axis == 0 ? random.Pick({1, 3, 8, 16, 20, 32, 64}) : random.Between(1, 2);
    group.lengths[axis] = size;
    domain.lengths[axis] = std::max<std::int64_t>(domain.lengths[axis] / size, 1) * size;
  }
  trial.facts.shapes[0] = group;
  trial.kernel.parameters.push_back({ir::ParameterKind::kGroupItem});
  trial.memory.emplace_back();
  trial.types.push_back(Type::kI8);
}

/// Writes random control flow.
class Statements {
 public:
  Statements(Trial& trial, const Features& features, Random& random)
      : trial_(trial),
        features_(features),
        random_(random),
        builder_(trial.kernel, trial.kernel.body),
        values_(trial, builder_, random),
        accesses_(trial, features, builder_, values_, random) {}

  /// `budget` is how many statements an element may run.
  void Write(std::int64_t budget) {
    accesses_.Prologue();
    left_ = features_.dense ? random_.Pick({2, 3, 6}) : random_.Pick({3, 6, 12, 25, 50});
    if (features_.dense) features_.uniform_loops ? Loop(3 * features_.inner_length + 2) : Loads();
    Sequence(budget, left_);
    accesses_.Epilogue();
  }

 private:
  /// A construct that a jump may name.
  struct Target {
    Label label = 0;
    std::vector<Type> types;
    Reg next_counter = ir::kNoReg;  ///< Of a loop that may be continued from anywhere.
  };

  std::vector<Type> RandomTypes() {
    std::vector<Type> types(random_.Pick({0, 1, 1, 1, 2, 3}));
    for (Type& type : types) type = random_.Percent(10) ? Type::kBool : values_.AnyType();
    return types;
  }

  void AddAll(const Regs& regs) {
    for (const Reg reg : regs) values_.Add(reg);
  }

  void Loads() {
    for (int count = features_.dense ? random_.Between(2, 4) : random_.Pick({0, 1, 1}); count > 0; --count)
      accesses_.Load();
  }

  void Sequence(std::int64_t budget, int most) {
    for (int count = 1 + most / 2 + random_.Below(most / 2 + 1); count > 0 && budget > 0 && left_ > 0;
         --count) {
      --left_;
      budget -= Statement(budget);
    }
  }

  /// Returns the budget that it took.
  std::int64_t Statement(std::int64_t budget) {
    const int kind = random_.Below(20);
    const bool may_nest = depth_ < 5 && budget >= 4;
    if (kind < 3 && may_nest && (features_.uniform_loops || features_.divergent_loops)) {
      Loop(budget * 3 / 4);
      return budget / 2;
    }
    if (kind < 6 && may_nest && features_.branches) {
      Branch(budget / 2);
      return std::min<std::int64_t>(budget / 2, 5);
    }
    if (kind < 8 && features_.jumps && !targets_.empty()) {
      builder_.When(values_.Condition(), [&] { values_.Scoped([&] { Jump(); }); });
    } else if (kind < 10 && features_.groups && is_converged_) {
      accesses_.Cooperate();
    } else if (kind >= 10 && kind < 12 && features_.faults) {
      Fault();
    } else if (kind >= 17) {
      accesses_.Effect();
    } else if (kind >= 13 || random_.Percent(20)) {
      accesses_.Load();
    } else {
      values_.Compute();
    }
    return 1;
  }

  void Jump() {
    if (random_.Percent(30)) accesses_.Effect();
    const Target target = random_.Pick(targets_);
    Regs values = values_.Pick(target.types);
    if (target.next_counter != ir::kNoReg && random_.Percent(40)) {
      values.push_back(target.next_counter);
      builder_.Continue(target.label, values);
    } else {
      builder_.Break(target.label, values);
    }
  }

  void Fault() {
    const Reg seldom = builder_.With(Op::kEq, values_.Small(Type::kI32, random_.Pick({15, 255, 4095})), 13);
    const int site = accesses_.NewSite(
        random_.Pick({ir::SiteKind::kThrow, ir::SiteKind::kAssert, ir::SiteKind::kDivision}));
    if (random_.Percent(50)) {
      builder_.Do(Op::kCheck, {builder_.Not(seldom), values_.Pick(Type::kI64)}, site);
    } else {
      builder_.When(seldom, [&] { builder_.Do(Op::kFault, {values_.Pick(Type::kI64)}, site); });
    }
  }

  /// Runs `body` within a construct. Jumps may name it unless the group is to stay together there.
  void Inside(const Target& target, bool stays_converged, const std::function<void()>& body) {
    const bool was_converged = std::exchange(is_converged_, is_converged_ && stays_converged);
    if (!is_converged_) targets_.push_back(target);
    ++depth_;
    values_.Scoped(body);
    --depth_;
    if (!is_converged_) targets_.pop_back();
    is_converged_ = was_converged;
  }

  void Branch(std::int64_t budget) {
    const std::vector<Type> types = RandomTypes();
    const auto arm = [&](Label label) {
      Inside({label, types}, false, [&] {
        if (random_.Percent(85)) Sequence(budget, 4);
        features_.jumps&& random_.Percent(12) ? Jump() : builder_.Break(label, values_.Pick(types));
      });
    };
    AddAll(features_.jumps && random_.Percent(25) ? builder_.Block(types, arm)
                                                  : builder_.If(values_.Condition(), types, arm, arm));
  }

  /// Folds fresh values into those that the loop carries, as a sum does.
  Regs Carry(Regs carried) {
    for (Reg& value : carried) {
      const Type type = builder_.TypeOf(value);
      const Reg fresh =
          type == Type::kBool || random_.Percent(40) ? values_.Pick(type) : values_.Digest(type);
      const Op op = type == Type::kBool ? Op::kXor : IsFloat(type) ? Op::kFAdd : Op::kAdd;
      value = random_.Percent(70) ? builder_.Binary(op, value, fresh) : fresh;
    }
    return carried;
  }

  void Loop(std::int64_t budget) {
    const bool diverges = features_.divergent_loops && (!features_.uniform_loops || random_.Percent(50));
    const std::int64_t mask = budget >= 16 ? 7 : 1;
    const Values::Index count = diverges ? Values::Index{values_.Small(Type::kI32, mask), 0, mask}
                                         : accesses_.UniformCount(std::max<std::int64_t>(budget / 3, 1));
    const bool tests_first = random_.Percent(60);
    const std::int64_t step = random_.Pick({1, 1, 1, 1, 2, 3});
    std::vector<Type> types = RandomTypes();
    if (features_.dense && types.empty()) types = {values_.AnyType()};
    Regs initial = values_.Pick(types);
    initial.push_back(diverges && random_.Percent(25) ? values_.Small(Type::kI32, 1) : builder_.I32(0));
    const std::int64_t last = std::max<std::int64_t>(count.high - 1, diverges ? 1 : 0);
    AddAll(builder_.Loop(initial, types, [&](Label label, const Regs& parameters) {
      const Reg counter = parameters.back();
      Regs carried(parameters.begin(), parameters.end() - 1);
      if (tests_first) ExitUnless(counter, count.reg, label, carried);
      const Reg next = values_.NoWrap(Op::kAdd, counter, builder_.I32(step));
      Inside({label, types, tests_first ? next : ir::kNoReg}, features_.groups && !diverges, [&] {
        values_.AddIndex({counter, 0, last, Values::kCounter});
        AddAll(carried);
        Loads();
        Sequence(budget / (last + 1), 6);
        carried = Carry(carried);
        if (!tests_first) ExitUnless(next, count.reg, label, carried);
        carried.push_back(next);
        builder_.Continue(label, carried);
      });
    }));
  }

  void ExitUnless(Reg counter, Reg count, Label loop, const Regs& results) {
    const auto leave = [&] { builder_.Break(loop, results); };
    trial_.essential.insert(trial_.kernel.labels);
    if (random_.Percent(50)) {
      builder_.When(builder_.Binary(Op::kSLe, count, counter), leave);
    } else {
      builder_.Either(builder_.Binary(random_.Pick({Op::kSLt, Op::kULt}), counter, count), [] {}, leave);
    }
  }

  Trial& trial_;
  const Features& features_;
  Random& random_;
  ir::Builder builder_;
  Values values_;
  Accesses accesses_;
  std::vector<Target> targets_;
  bool is_converged_ = true;
  int depth_ = 0;
  int left_ = 0;  ///< How many more statements to write.
};

}  // namespace

Trial GenerateTrial(std::uint64_t seed, std::int64_t steps) {
  constexpr std::int64_t kLeastStatements = 8;
  Random random(seed);
  Trial trial;
  trial.kernel.name = "seed " + std::to_string(seed);
  trial.facts.stack_limit = 3;
  trial.facts.size_bits = 31;
  ir::Extents& domain = trial.facts.shapes[ir::kDomain];
  domain = RandomDomain(random, steps / kStatementSteps / kLeastStatements);
  const Features features =
      random.Percent(40) ? DenseFeatures(random, steps, domain) : RandomFeatures(random, domain.Size());
  if (features.groups) AddGroups(trial, random);
  Statements(trial, features, random)
      .Write(std::clamp<std::int64_t>(steps / kStatementSteps / domain.Size(), 3, 400));
  ir::Verify(trial.kernel);
  return trial;
}

}  // namespace pbricks::test
