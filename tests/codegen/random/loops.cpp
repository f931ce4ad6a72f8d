#include "tests/codegen/random/loops.hpp"

#include <bit>
#include <cstring>

#include "ir/format/verify.hpp"
#include "tests/codegen/random/values.hpp"

namespace pbricks::test {
namespace {

using ir::Op;
using ir::ParameterKind;
using ir::Reg;
using ir::Regs;
using ir::Type;

/// Writes kernels as the front end would. A stream's object and site have its parameter's number.
class LoopWriter {
 public:
  LoopWriter(Trial& trial, std::uint64_t seed)
      : trial_(trial),
        random_(seed),
        b_(trial.kernel, trial.kernel.body),
        type_(random_.Pick({Type::kF32, Type::kF32, Type::kF64, Type::kI32, Type::kI16})),
        trips_(Length(random_.Pick({40, 150}))) {}

  void Write(std::uint64_t kind) {
    switch (kind) {
      case 0: return Lines(false);
      case 1: return Lines(true);
      case 2:
      case 3: return Product(kind == 3);
      case 4:
      case 5: return Normalize(kind == 5);
      case 6:
      case 7: return SparseRows(kind == 7);
      case 8: return Planes();
      case 9: return Images();
      case 10: return Centres();
      default: return Structs();
    }
  }

 private:
  /// Half of them fill whole accesses and tiles.
  std::int64_t Length(std::int64_t most) {
    const std::int64_t length = random_.Between(most * 4 / 5, most);
    return random_.Percent(50) ? length / 8 * 8 : length;
  }

  void SetDomain(const ir::Extents& domain) {
    trial_.facts.shapes[ir::kDomain] = domain;
    x_ = b_.Emit(Op::kPosition, Type::kI64, {}, 0);
    y_ = b_.Emit(Op::kPosition, Type::kI64, {}, 1);
  }

  int AddStream(ParameterKind kind, Type type, const std::vector<ir::Bits>& values, int members = 1) {
    const int parameter = static_cast<int>(trial_.memory.size());
    const int width = ir::ByteWidth(type);
    trial_.kernel.parameters.push_back({kind, width * members});
    trial_.kernel.AddObject({.kind = ir::ObjectKind::kStream, .parameter = parameter, .alignment = width});
    trial_.kernel.sites.push_back({ir::SiteKind::kFlatIndex, parameter});
    if (kind != ParameterKind::kOutput) trial_.facts.shapes[parameter] = {{std::ssize(values), 1, 1}};
    trial_.types.push_back(type);
    std::vector<std::byte>& bytes = trial_.memory.emplace_back(values.size() * width);
    for (std::size_t i = 0; i < values.size(); ++i) std::memcpy(&bytes[i * width], &values[i], width);
    return parameter;
  }

  /// Finite numbers of many sizes, so that the order of a sum shows.
  std::vector<ir::Bits> Numbers(std::int64_t count) {
    std::vector<ir::Bits> numbers;
    for (; count > 0; --count) {
      const double value =
          static_cast<double>(random_.Between(-9999, 9999)) / static_cast<double>(random_.Between(1, 999));
      numbers.push_back(type_ == Type::kF64   ? std::bit_cast<ir::Bits>(value)
                        : type_ == Type::kF32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                                              : random_.Next());
    }
    return numbers;
  }

  /// Some are too short, so that elements fault.
  int Gather(std::int64_t count) {
    return AddStream(ParameterKind::kGather, type_, Numbers(count - (random_.Percent(8) ? 9 : 0)));
  }
  int Output(int members = 1) {
    return AddStream(ParameterKind::kOutput, type_, Numbers(trial_.Domain().Size() * members), members);
  }

  Reg Offset(int stream, Reg index) {
    b_.Do(Op::kCheck, {b_.Binary(Op::kULt, index, b_.Extent(stream, ir::Measure::kSize)), index}, stream);
    return b_.With(Op::kMul, index, ir::ByteWidth(trial_.types[stream]));
  }
  Reg At(Reg row, std::int64_t width, Reg column) { return b_.Add(b_.With(Op::kMul, row, width), column); }
  Reg Load(int stream, Reg index) { return b_.Load(trial_.types[stream], stream, Offset(stream, index)); }
  Reg OwnSlot(int output, int member = 0) {
    const Reg slot =
        b_.With(Op::kMul, b_.Emit(Op::kIndex, Type::kI64), trial_.kernel.parameters[output].element_size);
    return b_.With(Op::kAdd, slot, member * ir::ByteWidth(type_));
  }

  /// Sometimes it adds to what the output holds.
  void Finish(Reg value) {
    const int output = Output();
    if (random_.Percent(40)) value = Plus(value, b_.Load(type_, output, OwnSlot(output)));
    b_.Store(output, OwnSlot(output), value);
  }

  Reg Plus(Reg left, Reg right) { return b_.Combine(ir::Combiner::kAdd, left, right); }
  Reg Times(Reg left, Reg right) { return b_.Combine(ir::Combiner::kMul, left, right); }

  /// `for (k = first; k < limit; ++k) value = trip(k, value)`, with an int for k.
  Reg Fold(Reg first, Reg limit, Reg value, const std::function<Reg(Reg, Reg)>& trip) {
    return b_.Loop({first, value}, {type_}, [&](ir::Label loop, const Regs& now) {
      trial_.essential.insert(trial_.kernel.labels);
      b_.When(b_.Binary(Op::kSLe, limit, now[0]), [&] { b_.Break(loop, {now[1]}); });
      const Reg next = trip(b_.Resize(now[0], Type::kI64, true), now[1]);
      b_.Continue(loop, {Increment(now[0]), next});
    })[0];
  }
  Reg Sum(const std::function<Reg(Reg)>& term) {
    return Fold(b_.I32(0), b_.I32(trips_), b_.Const(type_, 0),
                [&](Reg k, Reg sum) { return Plus(sum, term(k)); });
  }
  Reg Increment(Reg counter) {
    const Reg next = trial_.kernel.NewRegister(Type::kI32);
    b_.Append(ir::Instruction{
        .op = Op::kAdd, .no_signed_wrap = true, .results = {next}, .operands = {counter, b_.I32(1)}});
    return next;
  }

  void Lines(bool columns) {
    SetDomain(random_.Percent(70) ? ir::Extents{{Length(70), 1, 1}} : ir::Extents{{Length(20), 3, 1}, 2});
    const std::int64_t lines = trial_.Domain().Size();
    const int matrix = Gather(lines * trips_), vector = Gather(trips_);
    const Reg line = At(y_, trial_.Domain().lengths[0], x_);
    const Reg limit = random_.Percent(25)
                          ? b_.With(Op::kSMin, b_.With(Op::kMul, b_.Resize(x_, Type::kI32, true), 3), trips_)
                          : b_.I32(trips_);
    const auto sum = [&] {
      return Fold(b_.I32(0), limit, b_.Const(type_, 0), [&](Reg k, Reg before) {
        const Reg entry = Load(matrix, columns ? At(k, lines, line) : At(line, trips_, k));
        return Plus(before, Times(entry, Load(vector, k)));
      });
    };
    const Reg is_wanted = b_.With(Op::kNe, b_.With(Op::kAnd, x_, 3), 1);
    if (random_.Percent(60)) return Finish(sum());
    if (random_.Percent(50)) return b_.When(is_wanted, [&] { Finish(sum()); });
    Finish(b_.If(
        is_wanted, {type_}, [&](ir::Label end) { b_.Break(end, {sum()}); },
        [&](ir::Label end) { b_.Break(end, {b_.Const(type_, 0)}); })[0]);
  }

  /// A sum over the rows and columns of an image, or of all but its last column.
  void Images() {
    SetDomain({{Length(30), 1, 1}});
    const std::int64_t height = Length(10), width = Length(20), margin = random_.Percent(20) ? 1 : 0;
    const int images =
        AddStream(ParameterKind::kGather, type_, Numbers(trial_.Domain().Size() * height * width));
    Finish(Fold(b_.I32(0), b_.I32(height), b_.Const(type_, 0), [&](Reg row, Reg before) {
      return Fold(b_.I32(0), b_.I32(width - margin), before,
                  [&](Reg k, Reg sum) { return Plus(sum, Load(images, At(At(x_, height, row), width, k))); });
    }));
  }

  void Product(bool transposed) {
    trips_ = Length(42);
    const std::int64_t width = Length(44), height = Length(42);
    SetDomain({{width, height, 1}, 2});
    const int left = Gather(height * trips_), right = Gather(trips_ * width);
    Finish(Sum([&](Reg k) {
      const Reg factor = Load(left, At(y_, trips_, k));
      return Times(factor, Load(right, transposed ? At(x_, trips_, k) : At(k, width, x_)));
    }));
  }

  /// Three loops over a row, as in softmax.
  void Normalize(bool in_place) {
    const std::int64_t rows = Length(30);
    SetDomain({{rows, 1, 1}});
    std::vector<ir::Bits> numbers = Numbers(rows * trips_);
    // The first row's maximum is a zero, of the sign that comes first.
    for (std::int64_t k = 0; k < trips_ && ir::IsFloat(type_); ++k) {
      const ir::Bits sign = ir::Bits{1} << (ir::BitWidth(type_) - 1);
      numbers[k] = k < 20 ? numbers[k] | sign : random_.Percent(50) ? sign : 0;
    }
    const int out = AddStream(ParameterKind::kScatter, type_, numbers);
    const int in = in_place ? out : AddStream(ParameterKind::kGather, type_, numbers);
    const Reg top =
        Fold(b_.I32(1), b_.I32(trips_), Load(in, At(x_, trips_, b_.I64(0))), [&](Reg k, Reg most) {
          const Reg value = Load(in, At(x_, trips_, k));
          return b_.Select(b_.Binary(ir::IsFloat(type_) ? Op::kFLt : Op::kSLt, most, value), value, most);
        });
    const int tops = Output();
    b_.Store(tops, OwnSlot(tops), top);
    const bool keeps = random_.Percent(50);
    const Reg sum = Sum([&](Reg k) {
      const Reg term = Plus(Load(in, At(x_, trips_, k)), top);
      if (keeps) b_.Store(out, Offset(out, At(x_, trips_, k)), term);
      return term;
    });
    const bool scans = random_.Percent(25);
    Fold(b_.I32(0), b_.I32(trips_), sum, [&](Reg k, Reg running) {
      const Reg term = Times(Load(keeps ? out : in, At(x_, trips_, k)), sum);
      b_.Store(out, Offset(out, At(x_, trips_, k)), scans ? Plus(running, term) : term);
      return Plus(running, term);
    });
  }

  /// With `skips`, in the nest that LLVM makes of a loop with `continue`.
  void SparseRows(bool skips) {
    const std::int64_t rows = Length(300);
    SetDomain({{rows, 1, 1}});
    std::vector<ir::Bits> starts{0}, columns;
    for (std::int64_t row = 0; row < rows; ++row)
      starts.push_back(starts.back() + (random_.Percent(1) ? 700 : random_.Below(7)));
    while (columns.size() < starts.back()) columns.push_back(random_.Below(50));
    const int start_of = AddStream(ParameterKind::kGather, Type::kI32, starts);
    const int column_of = AddStream(ParameterKind::kGather, Type::kI32, columns);
    const int entries = Gather(std::ssize(columns)), vector = Gather(50);
    const Reg first = Load(start_of, x_), limit = Load(start_of, b_.With(Op::kAdd, x_, 1));
    const auto add = [&](Reg k, Reg sum) {
      const Reg entry = Load(entries, k);
      return Plus(sum, Times(entry, Load(vector, b_.Resize(Load(column_of, k), Type::kI64, true))));
    };
    if (!skips) return Finish(Fold(first, limit, b_.Const(type_, 0), add));
    Finish(b_.Loop({first, b_.Const(type_, 0)}, {type_}, [&](ir::Label outer, const Regs& now) {
      const Reg k = b_.Loop({now[0]}, {Type::kI32}, [&](ir::Label inner, const Regs& at) {
        trial_.essential.insert(trial_.kernel.labels);
        b_.When(b_.Binary(Op::kSLe, limit, at[0]), [&] { b_.Break(outer, {now[1]}); });
        const Reg column = Load(column_of, b_.Resize(at[0], Type::kI64, true));
        b_.When(b_.With(Op::kSLt, column, 30), [&] { b_.Break(inner, at); });
        b_.Continue(inner, {Increment(at[0])});
      })[0];
      const Reg sum = add(b_.Resize(k, Type::kI64, true), now[1]);
      b_.Continue(outer, {Increment(k), sum});
    })[0]);
  }

  /// Each plane of the output mixes the same planes of the input.
  void Planes() {
    trips_ = random_.Between(3, 9);
    const std::int64_t width = Length(20), height = 3, depth = Length(42);
    SetDomain({{width, height, depth}, 3});
    const int in = Gather(trips_ * height * width), weights = Gather(depth * trips_);
    const Reg z = b_.Emit(Op::kPosition, Type::kI64, {}, 2);
    Finish(Sum([&](Reg k) {
      const Reg weight = Load(weights, At(z, trips_, k));
      return Times(weight, Load(in, At(At(k, height, y_), width, x_)));
    }));
  }

  /// Each point meets every centre, and counts the centres in a local array.
  void Centres() {
    SetDomain({{Length(200), 1, 1}});
    trips_ = 8;
    const int points = AddStream(ParameterKind::kGather, type_, Numbers(trial_.Domain().Size() * trips_));
    const int centres = Gather(20 * trips_), output = Output();
    const int counts = trial_.kernel.AddObject({.size = 8, .alignment = 8});
    b_.Store(counts, b_.I64(0), b_.I64(0));
    const auto count_of = [&](Reg number) { return b_.With(Op::kMul, b_.With(Op::kAnd, number, 1), 4); };
    const Reg total = Fold(b_.I32(0), b_.I32(20), b_.Const(type_, 0), [&](Reg centre, Reg before) {
      b_.Store(counts, count_of(centre), b_.With(Op::kAdd, b_.Load(Type::kI32, counts, count_of(centre)), 1));
      return Plus(before, Sum([&](Reg k) {
                    const Reg coordinate = Load(points, At(x_, trips_, k));
                    return Times(coordinate, Load(centres, At(centre, trips_, k)));
                  }));
    });
    b_.When(b_.With(Op::kEq, b_.Load(Type::kI32, counts, count_of(x_)), 10),
            [&] { b_.Store(output, OwnSlot(output), total); });
  }

  void Structs() {
    SetDomain({{Length(300), random_.Between(1, 3), 1}, 2});
    const int members = random_.Pick({5, 9, 11});
    const int in = Gather(trial_.Domain().lengths[0] + members), output = Output(members);
    Regs values;
    for (int member = 0; member < members; ++member)
      values.push_back(Load(in, b_.With(Op::kAdd, x_, member)));
    for (int member = 0; member < members; ++member)
      b_.Store(output, OwnSlot(output, member), values[member]);
  }

  Trial& trial_;
  Random random_;
  ir::Builder b_;
  Type type_;
  std::int64_t trips_;
  Reg x_ = ir::kNoReg;
  Reg y_ = ir::kNoReg;
};

}  // namespace

Trial GenerateLoopTrial(std::uint64_t seed) {
  Trial trial;
  trial.kernel.name = "loop seed " + std::to_string(seed);
  trial.facts.size_bits = 31;
  LoopWriter(trial, seed).Write(seed % kLoopKinds);
  ir::Verify(trial.kernel);
  return trial;
}

}  // namespace pbricks::test
