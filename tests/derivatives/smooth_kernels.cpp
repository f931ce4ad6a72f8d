// The random kernels of tests/codegen treat floats as bits, so few of them have a derivative. These keep
// their values moderate, and use every kind of access and control flow that the derivatives tell apart.
#include "tests/derivatives/smooth_kernels.hpp"

#include <tuple>
#include <utility>

#include "ir/derivatives/draft.hpp"
#include "ir/derivatives/linear_reductions.hpp"
#include "ir/derivatives/rules.hpp"
#include "ir/format/verify.hpp"
#include "tests/codegen/random/random.hpp"

namespace pbricks::test {
namespace {

using ir::Combiner;
using ir::Label;
using ir::Op;
using ir::ParameterKind;
using ir::Reg;
using ir::Regs;
using ir::Type;

constexpr std::int64_t kTable = 60;
constexpr std::int64_t kLocals = 4;
constexpr std::int64_t kOwnSlots = 2;

class Writer {
 public:
  explicit Writer(std::uint64_t seed) : random_(seed), b_(launch_.kernel, launch_.kernel.body) {}

  SmoothLaunch Run() && {
    Declare();
    reals_ = {b_.Load(Type::kF64, input_, ad::OwnOffset(b_, input_)), Real(0.3)};
    integers_ = {b_.Emit(Op::kIndex, Type::kI64), b_.Emit(Op::kPosition, Type::kI64),
                 b_.Emit(Op::kPosition, Type::kI64, {}, 1)};
    for (std::int64_t slot = 0; slot < kLocals; ++slot) b_.Store(locals_, b_.I64(8 * slot), Pick());
    left_ = random_.Pick({2, 4, 8, 16, 40});
    Sequence(left_);
    if (random_.Percent(15)) reals_.push_back(Layer());
    if (random_.Percent(70)) b_.Store(output_, ad::OwnOffset(b_, output_), Mix());
    if (random_.Percent(25)) b_.Store(rows_, b_.With(Op::kMul, integers_[0], 8 * kOwnSlots), Mix());
    Reduce(Mix());
    ir::Verify(launch_.kernel);
    return std::move(launch_);
  }

 private:
  struct Exit {
    Label label;
    std::size_t values;
    Regs counter;  ///< Its next value, if the loop may be continued.
  };

  int AddParameter(ParameterKind kind, const ir::Extents& shape, std::int64_t doubles) {
    const auto parameter = static_cast<int>(launch_.state.size());
    launch_.kernel.parameters.push_back({kind, 8 * doubles});
    launch_.facts.shapes[parameter] = shape;
    const bool has_data = kind <= ParameterKind::kReduce;
    for (double& value : launch_.state.emplace_back(has_data ? shape.Size() * doubles : 0))
      value = static_cast<double>(random_.Between(-1'000'000, 1'000'000)) / 1'000'003;
    launch_.is_active.push_back(has_data && (parameter == 0 || random_.Percent(80)));
    return parameter;
  }

  int AddObject(ParameterKind kind, const ir::Extents& shape, std::int64_t doubles = 1) {
    const auto object = kind == ParameterKind::kGroupArray ? ir::ObjectKind::kGroup : ir::ObjectKind::kStream;
    return launch_.kernel.AddObject(
        {.kind = object, .parameter = AddParameter(kind, shape, doubles), .alignment = 8});
  }

  void Declare() {
    has_groups_ = random_.Percent(20);
    domain_ = {{random_.Between(1, 6), random_.Between(1, 4), random_.Pick({1, 1, 1, 2, 2, 9})}, 3};
    const ir::Extents group{{domain_.lengths[0], 1, 1}, 3};
    launch_.facts.shapes[ir::kDomain] = domain_;
    input_ = AddObject(ParameterKind::kInput, domain_, 2);
    output_ = AddObject(ParameterKind::kOutput, domain_, random_.Pick({1, 2}));
    table_ = AddObject(ParameterKind::kGather,
                       random_.Pick<ir::Extents>({{{kTable, 1, 1}}, {{6, 10, 1}, 2}, {{3, 2, 10}, 3}}));
    bins_ = AddObject(ParameterKind::kScatter, {{5, 1, 1}});
    rows_ = AddObject(ParameterKind::kScatter, {{kOwnSlots * domain_.Size(), 1, 1}});
    total_ = AddParameter(ParameterKind::kReduce, {}, 1);
    combiner_ =
        random_.Pick({Combiner::kAdd, Combiner::kAdd, Combiner::kMul, Combiner::kMin, Combiner::kMax});
    locals_ = launch_.kernel.AddObject({.size = 8 * kLocals, .alignment = 8});
    if (!has_groups_) return;
    AddParameter(ParameterKind::kGroupItem, group, 1);
    tile_ = AddObject(ParameterKind::kGroupArray, group);
  }

  Reg Real(double value) { return ad::Real(b_, Type::kF64, value); }
  Reg Pick() { return random_.Percent(50) ? reals_.back() : random_.Pick(reals_); }
  Reg Mix() { return b_.Binary(Op::kFAdd, reals_.back(), random_.Pick(reals_)); }
  Reg Call(ir::MathFunction function, Reg x) {
    return b_.Emit(Op::kMath1, Type::kF64, {x}, static_cast<std::int64_t>(function));
  }
  Regs Picks(std::size_t count) {
    Regs values(count);
    for (Reg& value : values) value = Pick();
    return values;
  }

  /// An integer below `end`, which data may decide.
  Reg Below(std::int64_t end) {
    Reg value = random_.Pick(integers_);
    if (random_.Percent(30)) {
      const Reg size = b_.Emit(Op::kFAbs, Type::kF64, {Call(ir::MathFunction::kSin, Pick())});
      value = b_.Emit(Op::kFloatToSigned, Type::kI64, {b_.Binary(Op::kFMul, size, Real(7.3))});
    }
    return b_.With(Op::kURem, b_.With(Op::kAdd, value, random_.Below(7)), end);
  }

  Reg Condition() {
    if (random_.Percent(50)) return b_.With(Op::kEq, Below(3), 0);
    const Reg value = Pick();
    return b_.Binary(Op::kFLt, value, Real(0.1234));
  }

  Reg Compute() {
    const Reg x = Pick();
    const Reg y = Pick();
    switch (random_.Below(9)) {
      case 0: return b_.Binary(Op::kFAdd, x, y);
      case 1: return b_.Binary(Op::kFSub, x, y);
      case 2: return Call(random_.Pick({ir::MathFunction::kSin, ir::MathFunction::kTanh}), x);
      case 3: return b_.Binary(Op::kFDiv, x, b_.Emit(Op::kFma, Type::kF64, {y, y, Real(1)}));
      case 4: return b_.Select(Condition(), x, y);
      case 5: return b_.Binary(random_.Pick({Op::kFMin, Op::kFMax}), x, y);
      case 6: return b_.FromWord(b_.With(Op::kXor, b_.ToWord(x), INT64_MIN), Type::kF64);
      default: return b_.Binary(Op::kFMul, Call(ir::MathFunction::kAtan, x), y);
    }
  }

  Reg NeighborOffset() {
    Reg flat = ir::kNoReg;
    for (const int axis : {2, 1, 0}) {
      const Reg delta = random_.Percent(15) ? b_.With(Op::kAdd, Below(3), -1)
                                            : b_.I64(random_.Pick({0, 0, 0, 1, -1, 2, -3}));
      const Reg at = b_.Emit(Op::kNeighbor, Type::kI64, {delta}, axis);
      flat =
          axis == 2 ? at : b_.Add(b_.Mul(flat, b_.Extent(ir::kDomain, static_cast<ir::Measure>(axis))), at);
    }
    return b_.With(Op::kAdd, b_.With(Op::kMul, flat, 16), random_.Pick({0, 8}));
  }

  /// A neighbour of x that wraps, reflects or stops at the ends of its row.
  Reg Wrapped() {
    const std::int64_t width = domain_.lengths[0];
    const Reg moved = b_.With(Op::kAdd, integers_[1], random_.Pick({-1, 1}));
    switch (random_.Below(4)) {
      case 0: return b_.With(Op::kSRem, b_.With(Op::kAdd, moved, width), width);
      case 1: return b_.With(Op::kAnd, moved, 3);
      case 2: return b_.Select(b_.With(Op::kULt, moved, width), moved, b_.I64(width / 2));
      default: return b_.With(Op::kSMin, b_.With(Op::kSMax, moved, 0), width - 1);
    }
  }

  /// Positions are below 6, and counters at most 4.
  Reg AffineIndex() {
    Reg index = b_.I64(20);
    if (random_.Percent(30)) index = b_.Add(b_.I64(20), Wrapped());
    for (const Reg variable :
         {integers_[1], integers_[2], integers_.size() > 3 ? integers_.back() : b_.I64(1)})
      index = b_.Add(
          index, b_.With(Op::kMul, variable,
                         variable == integers_[2] ? random_.Pick({0, 6, -3}) : random_.Pick({0, 1, 1, -1})));
    return index;
  }

  Reg RowOffset() {
    const Reg row = b_.With(Op::kMul, integers_[0], kOwnSlots);
    return b_.With(Op::kMul, b_.Add(row, random_.Percent(50) ? Below(kOwnSlots) : b_.I64(0)), 8);
  }

  Reg Load() {
    const auto slot = [&](int object, Reg index) {
      return b_.Load(Type::kF64, object, b_.With(Op::kMul, index, 8));
    };
    switch (random_.Below(10)) {
      case 0:
        return b_.Load(Type::kF64, input_, b_.Add(ad::OwnOffset(b_, input_), b_.With(Op::kMul, Below(2), 8)));
      case 1:
      case 2: return b_.Load(Type::kF64, input_, NeighborOffset());
      case 3: return b_.FromWord(b_.Load(Type::kI64, output_, ad::OwnOffset(b_, output_)), Type::kF64);
      case 4: return slot(table_, b_.I64(random_.Below(3)));
      case 5:
      case 6: return slot(table_, AffineIndex());
      case 7: return slot(table_, Below(kTable));
      case 8: return slot(locals_, Below(kLocals));
      default: return b_.Load(Type::kF64, rows_, RowOffset());
    }
  }

  /// A dear function of a weighted sum of neighbours.
  Reg Layer() {
    Reg sum = Pick();
    for (int count = random_.Between(2, 7); count > 0; --count) {
      const Reg weight = random_.Percent(70) ? b_.Load(Type::kF64, table_, b_.I64(8 * count)) : Pick();
      sum = b_.Emit(Op::kFma, Type::kF64, {weight, b_.Load(Type::kF64, input_, NeighborOffset()), sum});
    }
    for (int depth = 0; depth < 5; ++depth) sum = Call(ir::MathFunction::kSin, sum);
    return sum;
  }

  void Reduce(Reg value) {
    if (combiner_ == Combiner::kMul)
      value = b_.Emit(Op::kFma, Type::kF64, {Call(ir::MathFunction::kSin, value), Real(0.1), Real(1)});
    b_.Do(Op::kReduce, {value}, total_, static_cast<std::int64_t>(combiner_));
  }

  void Effect() {
    const Reg value = Pick();
    switch (random_.Below(5)) {
      case 0: return b_.Store(output_, ad::OwnOffset(b_, output_), b_.ToWord(value));
      case 1: return b_.Store(locals_, b_.With(Op::kMul, Below(kLocals), 8), value);
      case 2: return b_.Store(rows_, RowOffset(), value);
      case 3: b_.Atomic(Combiner::kAdd, bins_, b_.With(Op::kMul, Below(5), 8), value); return;
      default: return Reduce(value);
    }
  }

  Reg Cooperate() {
    const Reg value = Pick();
    const Reg other = Below(domain_.lengths[0]);
    switch (random_.Below(6)) {
      case 0:
        return b_.Emit(Op::kGroupReduce, Type::kF64, {value}, 0,
                       static_cast<std::int64_t>(random_.Pick({Combiner::kAdd, Combiner::kMax})));
      case 1: return b_.Emit(random_.Pick({Op::kInclusiveScan, Op::kExclusiveScan}), Type::kF64, {value});
      case 2:
        return b_.Emit(Op::kBroadcast, Type::kF64,
                       {value, random_.Percent(50) ? b_.I32(0) : b_.Resize(other, Type::kI32, true)});
      default: break;
    }
    b_.Store(tile_, b_.With(Op::kMul, b_.Resize(ad::LocalIndex(b_), Type::kI64, true), 8), value);
    b_.Do(Op::kBarrier);
    const Reg loaded = b_.Load(Type::kF64, tile_, b_.With(Op::kMul, other, 8));
    b_.Do(Op::kBarrier);
    return loaded;
  }

  void Jump() {
    const Exit exit = random_.Pick(exits_);
    Regs values = Picks(exit.values);
    if (exit.counter.empty() || random_.Percent(50)) return b_.Break(exit.label, values);
    values.push_back(exit.counter[0]);
    b_.Continue(exit.label, values);
  }

  void Sequence(int most) {
    for (int count = random_.Between(1, most); count > 0 && left_ > 0; --count) {
      --left_;
      const int kind = random_.Below(20);
      if (kind < 3 && depth_ < 3) {
        Loop();
      } else if (kind < 5 && depth_ < 4) {
        Branch();
      } else if (kind < 7 && !exits_.empty()) {
        b_.When(Condition(), [&] { Jump(); });
      } else if (kind < 10 && has_groups_ && is_converged_) {
        reals_.push_back(Cooperate());
      } else if (kind >= 17) {
        Effect();
      } else {
        reals_.push_back(kind >= 12 ? Load() : Compute());
      }
    }
  }

  void Inside(const Exit& exit, bool stays_converged, const std::function<void()>& body) {
    const auto saved = std::tuple(reals_, integers_, exits_, is_converged_, depth_++);
    is_converged_ &= stays_converged;
    if (!is_converged_) exits_.push_back(exit);
    body();
    std::tie(reals_, integers_, exits_, is_converged_, depth_) = saved;
  }

  void Branch() {
    const std::vector<Type> types(random_.Below(3), Type::kF64);
    const auto side = [&](Label label) {
      Inside({label, types.size(), {}}, false, [&] {
        Sequence(4);
        random_.Percent(15) ? Jump() : b_.Break(label, Picks(types.size()));
      });
    };
    for (const Reg result :
         random_.Percent(20) ? b_.Block(types, side) : b_.If(Condition(), types, side, side))
      reals_.push_back(result);
  }

  void Loop() {
    const bool diverges = random_.Percent(50);
    const bool tests_first = random_.Percent(60);
    const bool only_adds = random_.Percent(50);
    const bool is_closed = random_.Percent(25);
    const Reg count = diverges ? Below(5) : b_.I64(random_.Between(1, 4));
    const std::vector<Type> types(random_.Between(1, 2), Type::kF64);
    Regs first = Picks(types.size());
    first.push_back(b_.I64(0));
    const Regs results = b_.Loop(first, types, [&](Label label, const Regs& parameters) {
      Regs carried(parameters.begin(), parameters.end() - 1);
      const Reg next = b_.With(Op::kAdd, parameters.back(), 1);
      const auto leave_at = [&](Reg trips) {
        b_.When(b_.Binary(Op::kSLe, count, trips), [&] { b_.Break(label, carried); });
      };
      if (tests_first) leave_at(parameters.back());
      Inside({label, types.size(), tests_first ? Regs{next} : Regs{}}, !diverges && random_.Percent(70), [&] {
        integers_.push_back(parameters.back());
        if (!only_adds) reals_.insert(reals_.end(), carried.begin(), carried.end());
        reals_.push_back(is_closed ? Compute() : Load());
        if (!is_closed) Sequence(5);
        if (is_closed && !is_converged_ && random_.Percent(40)) b_.When(Condition(), [&] { Jump(); });
        for (Reg& value : carried)
          value = only_adds ? b_.Binary(Op::kFAdd, value, Pick()) : Call(ir::MathFunction::kSin, Mix());
        if (!tests_first) leave_at(next);
        carried.push_back(next);
        b_.Continue(label, carried);
      });
    });
    reals_.insert(reals_.end(), results.begin(), results.end());
  }

  SmoothLaunch launch_;
  Random random_;
  ir::Builder b_;
  ir::Extents domain_;
  bool has_groups_ = false;
  Combiner combiner_ = Combiner::kAdd;
  int input_ = 0, output_ = 0, table_ = 0, bins_ = 0, rows_ = 0, locals_ = 0, tile_ = 0;  ///< Objects.
  int total_ = 0;                                                                         ///< A parameter.

  Regs reals_;
  Regs integers_;
  std::vector<Exit> exits_;
  bool is_converged_ = true;
  int depth_ = 0;
  int left_ = 0;
};

}  // namespace

SmoothLaunch GenerateSmoothLaunch(std::uint64_t seed) { return Writer(seed).Run(); }

}  // namespace pbricks::test
