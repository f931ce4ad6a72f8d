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
      case 11: return Structs();
      case 12: return Searches();
      case 13: return Pointers();
      case 14: return Triangle();
      case 15: return Windows();
      case 16: return Masked();
      case 17: return SumsInPlace();
      case 18: return RowsOfResults();
      case 19: return PassesOverRow();
      case 20: return NestedRows();
      case 21: return RecordUpdates();
      case 22: return BitCounts();
      case 23: return Elimination();
      case 24: return Channels();
      default: return BestFew();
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

  /// Half of them have one axis, which the kernel takes apart.
  void SetPlane(std::int64_t width, std::int64_t height) {
    if (random_.Percent(50)) return SetDomain({{width, height, 1}, 2});
    SetDomain({{width * height, 1, 1}});
    const Reg index = b_.Resize(x_, Type::kI32, true);
    x_ = b_.Resize(b_.With(Op::kSRem, index, width), Type::kI64, true);
    y_ = b_.Resize(b_.With(Op::kSDiv, index, width), Type::kI64, true);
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

  /// `for (k = first; k < limit; ++k) value = trip(k, value)`, with an int or a long for k.
  Reg Fold(Reg first, Reg limit, Reg value, const std::function<Reg(Reg, Reg)>& trip) {
    const Type counter = random_.Percent(25) ? Type::kI64 : Type::kI32;
    limit = b_.Resize(limit, counter, true);
    const bool steps_first = random_.Percent(15);
    first = b_.With(Op::kSub, b_.Resize(first, counter, true), steps_first ? 1 : 0);
    return b_.Loop({first, value}, {type_}, [&](ir::Label loop, const Regs& now) {
      trial_.essential.insert(trial_.kernel.labels);
      const Reg k = steps_first ? Increment(now[0]) : now[0];
      b_.When(b_.Binary(Op::kSLe, limit, k), [&] { b_.Break(loop, {now[1]}); });
      const Reg next = trip(b_.Resize(k, Type::kI64, true), now[1]);
      b_.Continue(loop, {steps_first ? k : Increment(k), next});
    })[0];
  }
  Reg Sum(const std::function<Reg(Reg)>& term) {
    return Fold(b_.I32(0), b_.I32(trips_), b_.Const(type_, 0),
                [&](Reg k, Reg sum) { return Plus(sum, term(k)); });
  }
  Reg Increment(Reg counter) { return b_.Exactly(Op::kAdd, counter, b_.Const(b_.TypeOf(counter), 1)); }
  void Repeat(Reg first, Reg limit, const std::function<void(Reg)>& trip) {
    Fold(first, limit, b_.Const(type_, 0), [&](Reg k, Reg unused) {
      trip(k);
      return unused;
    });
  }
  Reg IsLess(Reg left, Reg right) { return b_.Binary(ir::IsFloat(type_) ? Op::kFLt : Op::kSLt, left, right); }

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
    const std::int64_t margin = random_.Percent(40) ? 1 : 0, height = Length(margin > 0 ? 4 : 10),
                       width = Length(margin > 0 ? 85 : 20);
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
    transposed ? SetDomain({{width, height, 1}, 2}) : SetPlane(width, height);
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
    // Too large for registers.
    const int counts = trial_.kernel.AddObject({.size = 256, .alignment = 8});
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

  /// The least or greatest entry of a row, among many equal ones, and its place.
  void Searches() {
    const std::int64_t rows = Length(30);
    SetDomain({{rows, 1, 1}});
    std::vector<ir::Bits> numbers = Numbers(rows * trips_);
    for (ir::Bits& number : numbers) number = numbers[random_.Below(9)];
    const int matrix = AddStream(ParameterKind::kGather, type_, numbers);
    const int places = AddStream(ParameterKind::kOutput, Type::kI32, std::vector<ir::Bits>(rows));
    const Op less = ir::IsFloat(type_) ? Op::kFLt : random_.Pick({Op::kSLt, Op::kULt});
    const bool rises = random_.Percent(50), combines = random_.Percent(40);
    const Op extreme = less == Op::kFLt   ? (rises ? Op::kFMax : Op::kFMin)
                       : less == Op::kSLt ? (rises ? Op::kSMax : Op::kSMin)
                                          : (rises ? Op::kUMax : Op::kUMin);
    const Regs initial{b_.I32(1), Load(matrix, At(x_, trips_, b_.I64(0))), b_.I32(0)};
    const Reg limit = b_.I32(trips_);
    const Regs found = b_.Loop(initial, {type_, Type::kI32}, [&](ir::Label loop, const Regs& now) {
      trial_.essential.insert(trial_.kernel.labels);
      b_.When(b_.Binary(Op::kSLe, limit, now[0]), [&] { b_.Break(loop, {now[1], now[2]}); });
      const Reg value = Load(matrix, At(x_, trips_, b_.Resize(now[0], Type::kI64, true)));
      const Reg wins = rises ? b_.Binary(less, now[1], value) : b_.Binary(less, value, now[1]);
      const Reg best = combines ? b_.Binary(extreme, now[1], value) : b_.Select(wins, value, now[1]);
      const Reg place = combines && less == Op::kFLt ? now[2] : b_.Select(wins, now[0], now[2]);
      b_.Continue(loop, {Increment(now[0]), best, place});
    });
    b_.Store(places, OwnSlot(places), found[1]);
    Finish(found[0]);
  }

  /// A row times a vector, by two pointers, of which one runs up or down to its end.
  void Pointers() {
    SetDomain({{Length(70), 1, 1}});
    const int matrix = Gather(trial_.Domain().Size() * trips_ * 2), vector = Gather(trips_);
    const std::int64_t step = random_.Pick({1, 2, -2});
    const Reg first = At(x_, 2 * trips_, b_.I64(step < 0 ? 2 * trips_ - 1 : 0));
    const bool is_exact = random_.Percent(60);
    const Reg end = b_.With(Op::kAdd, first, step * trips_ - (is_exact ? 0 : step / 2));
    Finish(b_.Loop({first, b_.I64(0), b_.Const(type_, 0)}, {type_}, [&](ir::Label loop, const Regs& now) {
      const Reg ends = is_exact   ? b_.Binary(Op::kEq, now[0], end)
                       : step > 0 ? b_.Binary(Op::kSLe, end, now[0])
                                  : b_.Binary(Op::kSLe, now[0], end);
      trial_.essential.insert(trial_.kernel.labels);
      b_.When(ends, [&] { b_.Break(loop, {now[2]}); });
      const Reg entry = Load(matrix, now[0]);
      const Reg sum = Plus(now[2], Times(entry, Load(vector, now[1])));
      b_.Continue(loop, {b_.With(Op::kAdd, now[0], step), b_.With(Op::kAdd, now[1], 1), sum});
    })[0]);
  }

  /// A product with a triangular factor, or only a triangle of one.
  void Triangle() {
    trips_ = Length(48);
    SetPlane(trips_, trips_);
    const int left = Gather(trips_ * trips_), right = Gather(trips_ * trips_);
    const int form = random_.Pick({0, 1, 2, 3});
    const Reg x = b_.Resize(x_, Type::kI32, true), y = b_.Resize(y_, Type::kI32, true);
    const auto product = [&] {
      const Reg first = form == 1 ? x : b_.I32(0), limit = form == 2 ? y : b_.I32(trips_);
      Finish(Fold(first, limit, b_.Const(type_, 0), [&](Reg k, Reg sum) {
        const Reg factor = Load(left, At(y_, trips_, k));
        return Plus(sum, Times(factor, Load(right, At(k, trips_, x_))));
      }));
    };
    form == 0 || form == 3 ? b_.When(b_.Binary(Op::kSLe, x, y), product) : product();
  }

  /// A filter over a window around the element, and one whose loop takes its counter apart.
  void Windows() {
    const std::int64_t width = Length(40), height = Length(12), side = random_.Between(2, 5);
    SetPlane(width, height);
    const int image = Gather((width + side) * (height + side)), weights = Gather(side * side);
    const Reg x = b_.Resize(x_, Type::kI32, true);
    const Reg along = Fold(x, b_.With(Op::kAdd, x, side), b_.Const(type_, 0), [&](Reg j, Reg sum) {
      const Reg weight = Load(weights, b_.Sub(j, x_));
      return Plus(sum, Times(weight, Load(image, At(y_, width + side, j))));
    });
    Finish(Fold(b_.I32(0), b_.I32(side * side), along, [&](Reg k, Reg sum) {
      const Reg row = b_.Add(y_, b_.With(Op::kSDiv, k, side));
      const Reg weight = Load(weights, k);
      return Plus(sum,
                  Times(weight, Load(image, At(row, width + side, b_.Add(x_, b_.With(Op::kSRem, k, side))))));
    }));
  }

  /// A sum of those entries of a row that a mask picks.
  void Masked() {
    SetDomain({{Length(50), 1, 1}});
    std::vector<ir::Bits> picks(trial_.Domain().Size() * trips_);
    for (ir::Bits& pick : picks) pick = random_.Below(3);
    const int mask = AddStream(ParameterKind::kGather, Type::kI32, picks), matrix = Gather(std::ssize(picks));
    Finish(Fold(b_.I32(0), b_.I32(trips_), b_.Const(type_, 0), [&](Reg k, Reg sum) {
      const Reg at = At(x_, trips_, k);
      return b_.If(
          b_.With(Op::kEq, Load(mask, at), 0), {type_}, [&](ir::Label end) { b_.Break(end, {sum}); },
          [&](ir::Label end) { b_.Break(end, {Plus(sum, Load(matrix, at))}); })[0];
    }));
  }

  /// Sums that stay in a scatter stream while they grow. Some rows are empty, and some have no slots.
  void SumsInPlace() {
    const std::int64_t rows = Length(30);
    SetDomain({{rows, 1, 1}});
    const int matrix = Gather(rows * trips_);
    const int sums =
        AddStream(ParameterKind::kScatter, type_, Numbers(2 * rows - (random_.Percent(15) ? 2 : 0)));
    const auto slot = [&](int member) { return Offset(sums, At(x_, 2, b_.I64(member))); };
    if (random_.Percent(40)) b_.Store(sums, slot(0), b_.Const(type_, 0));
    const Reg limit =
        random_.Percent(50) ? b_.I64(trips_) : b_.With(Op::kURem, b_.Sub(b_.I64(rows - 1), x_), 7);
    const int form = random_.Pick({0, 1, 2, 3});
    const auto update = [&](Reg k) {
      const Reg term = Load(matrix, At(x_, trips_, k)), first = slot(0);
      if (form == 0) {
        b_.When(IsLess(b_.Load(type_, sums, first), term), [&] { b_.Store(sums, first, term); });
        return;
      }
      const Reg second = form == 1 ? first : slot(1);
      b_.Store(sums, first, Plus(b_.Load(type_, sums, first), term));
      b_.Store(sums, second, Plus(b_.Load(type_, sums, second), Times(term, term)));
    };
    const auto row = [&](Reg) { Repeat(b_.I32(0), limit, update); };
    random_.Percent(30) ? Repeat(b_.I32(0), b_.I32(2), row) : row(x_);
  }

  /// Each element makes a whole row of a product, or of a triangle of one. Some take in the result before.
  void RowsOfResults() {
    const std::int64_t side = Length(24), inner = random_.Between(3, 9);
    SetDomain({{side, 1, 1}});
    const int left = Gather(side * inner), right = Gather(inner * side);
    const int results = AddStream(ParameterKind::kScatter, type_, Numbers(side * side));
    const int form = random_.Pick({0, 0, 1, 2, 3});
    const Reg first = form == 1 ? x_ : b_.I64(form == 3 ? 1 : 0);
    Repeat(first, form == 2 ? x_ : b_.I64(side), [&](Reg j) {
      const Reg start = Load(results, At(x_, side, b_.With(Op::kSub, j, form == 3 ? 1 : 0)));
      const Reg sum = Fold(b_.I32(0), b_.I32(inner), start, [&](Reg k, Reg before) {
        const Reg factor = Load(left, At(x_, inner, k));
        return Plus(before, Times(factor, Load(right, At(k, side, j))));
      });
      b_.Store(results, Offset(results, At(x_, side, j)), sum);
    });
  }

  /// Each element clears a row, adds other rows to it, and scales it. Some look beside their slot, and some
  /// add atomically or name a row that does not exist.
  void PassesOverRow() {
    const std::int64_t rows = Length(12), width = Length(24), inner = random_.Between(3, 6);
    SetDomain({{rows, 1, 1}});
    const int weights = Gather(rows * inner), table = Gather(inner * width);
    const int results = AddStream(ParameterKind::kScatter, type_, Numbers(rows * width));
    const int form = random_.Pick({0, 0, 1, 2, 3, 4});
    const auto pass = [&](std::int64_t first, const std::function<void(Reg, Reg)>& trip) {
      Repeat(b_.I32(first), b_.I32(width), [&](Reg j) { trip(j, Offset(results, At(x_, width, j))); });
    };
    pass(0, [&](Reg, Reg slot) { b_.Store(results, slot, b_.Const(type_, 0)); });
    Repeat(b_.I32(0), b_.I32(inner), [&](Reg k) {
      const Reg weight = Load(weights, At(x_, inner, form == 1 ? b_.With(Op::kMul, k, 2) : k));
      pass(form == 2 ? 2 : 0, [&](Reg j, Reg slot) {
        const Reg term = Times(weight, Load(table, At(k, width, j)));
        if (form == 3 && ir::ByteWidth(type_) >= 4)
          return void(b_.Atomic(ir::Combiner::kAdd, results, slot, term));
        b_.Store(results, slot, Plus(b_.Load(type_, results, slot), term));
      });
    });
    pass(1, [&](Reg j, Reg slot) {
      const Reg other = Load(results, At(x_, width, b_.With(Op::kSub, j, form == 4 ? 1 : 0)));
      b_.Store(results, slot, Plus(other, b_.Load(type_, results, slot)));
    });
  }

  /// Each element scales a row of its own length, by a factor that it looks up in every trip. Some rows leave
  /// their pool.
  void NestedRows() {
    const std::int64_t rows = Length(12), width = Length(90);
    SetDomain({{rows, 1, 1}});
    std::vector<ir::Bits> starts(rows);
    for (ir::Bits& start : starts) start = random_.Between(0, width);
    const int table = AddStream(ParameterKind::kGather, Type::kI64, starts);
    const int pool = Gather(random_.Percent(25) ? width + width / 2 : 2 * width), factors = Gather(rows);
    const int results = AddStream(ParameterKind::kScatter, type_, Numbers(rows * width));
    const Reg start = Load(table, x_);
    Repeat(b_.I32(0), b_.Sub(b_.I64(width), b_.With(Op::kAnd, start, 7)), [&](Reg j) {
      const Reg value = Load(pool, b_.Add(start, j));
      const Reg scaled = Times(value, Load(factors, x_));
      b_.Store(results, Offset(results, At(x_, width, j)), Plus(scaled, Load(pool, j)));
    });
  }

  /// Loops that wear a number down, with every test and step that ends.
  void BitCounts() {
    SetDomain({{Length(60), 1, 1}});
    type_ = random_.Pick({Type::kI16, Type::kI32, Type::kI64});
    const Reg noise = Load(Gather(trial_.Domain().Size()), x_);
    const Reg shift = b_.Resize(b_.With(Op::kURem, x_, ir::BitWidth(type_)), type_, false);
    const Reg number = b_.Binary(Op::kAShr, noise, shift);
    Reg total = b_.Const(type_, 0);
    for (int count = 0; count < 4; ++count) {
      total = b_.Loop({number, total}, {type_}, [&](ir::Label loop, const Regs& now) {
        trial_.essential.insert(trial_.kernel.labels);
        const Op test = random_.Pick({Op::kEq, Op::kULt, Op::kSLt});
        const Op step = random_.Pick({Op::kAnd, Op::kLShr, test == Op::kSLt ? Op::kAShr : Op::kLShr});
        const Reg less =
            step == Op::kAnd ? b_.And(now[0], b_.With(Op::kAdd, now[0], -1)) : b_.With(step, now[0], 1);
        const Reg more = b_.With(Op::kAdd, now[1], random_.Pick({1, 1, -3}));
        const Reg tested = random_.Percent(70) ? now[0] : less;
        const Reg result = random_.Percent(70) ? now[1] : more;
        const std::int64_t bound = test == Op::kEq ? 0 : random_.Between(1, 3);
        b_.When(b_.With(test, tested, bound), [&] { b_.Break(loop, {result}); });
        b_.Continue(loop, {less, more});
      })[0];
    }
    Finish(total);
  }

  /// Each element updates a stretch of its row by one slot of that row, which the stretch may hold.
  void Elimination() {
    const std::int64_t rows = Length(24), width = Length(60), first = random_.Between(1, 6);
    SetDomain({{rows, 1, 1}});
    const int pivots = Gather(width);
    const int matrix = AddStream(ParameterKind::kScatter, type_, Numbers(rows * width));
    const bool is_mirrored = random_.Percent(40);
    const auto slot = [&](Reg column) {
      return Offset(matrix, At(x_, width, is_mirrored ? b_.Sub(b_.I64(width - 1), column) : column));
    };
    const Reg factor = slot(b_.With(Op::kURem, b_.With(Op::kAdd, x_, width - 12), width));
    Repeat(b_.I32(first), b_.I32(width - 6), [&](Reg j) {
      const Reg term = Plus(b_.Load(type_, matrix, factor), Load(pivots, j));
      b_.Store(matrix, slot(j), term);
    });
  }

  /// Each element adds the fields of its record to each other, and reaches some through a second address.
  void RecordUpdates() {
    const std::int64_t count = Length(40), fields = random_.Between(3, 5), width = ir::ByteWidth(type_);
    SetDomain({{count, 1, 1}});
    std::vector<ir::Bits> places(count);
    for (std::int64_t i = 0; i < count; ++i) places[i] = i * 2 * fields * width;
    const int table = AddStream(ParameterKind::kGather, Type::kI64, places);
    const int records = AddStream(ParameterKind::kScatter, type_, Numbers(count * 2 * fields));
    const Reg own = b_.With(Op::kMul, x_, 2 * fields * width), looked_up = Load(table, x_);
    const auto field = [&](int percent_looked_up) {
      return b_.With(Op::kAdd, random_.Percent(percent_looked_up) ? looked_up : own,
                     random_.Between(0, fields - 1) * width);
    };
    // The stores can be joined at the second, or the loads at the first, but not both.
    const Reg second = b_.With(Op::kAdd, own, width), last = b_.With(Op::kAdd, own, (2 * fields - 1) * width);
    b_.Store(records, second, b_.Const(type_, 0));
    b_.Store(records, own, Plus(b_.Load(type_, records, own), b_.Load(type_, records, last)));
    const Reg other = b_.Load(type_, records, looked_up);
    b_.Store(records, last, Plus(other, b_.Load(type_, records, second)));
    for (int update = 0; update < 60; ++update) {
      const Reg value = b_.Load(type_, records, field(30)), slot = field(5);
      b_.Store(records, slot, random_.Percent(70) ? Plus(value, b_.Load(type_, records, slot)) : value);
    }
  }

  /// An insertion sort of a short row, in a private array.
  void BestFew() {
    const std::int64_t count = random_.Between(3, 9), width = ir::ByteWidth(type_);
    SetDomain({{Length(50), 1, 1}});
    const int matrix = Gather(trial_.Domain().Size() * count), output = Output();
    const int list = trial_.kernel.AddObject({.size = count * width, .alignment = width});
    Repeat(b_.I32(0), b_.I32(count), [&](Reg k) {
      const Reg value = Load(matrix, At(x_, count, k));
      const Reg place = b_.Loop({k}, {Type::kI64}, [&](ir::Label loop, const Regs& now) {
        trial_.essential.insert(trial_.kernel.labels);
        b_.When(b_.With(Op::kSLe, now[0], 0), [&] { b_.Break(loop, now); });
        const Reg before = b_.With(Op::kAdd, now[0], -1);
        const Reg other = b_.Load(type_, list, b_.With(Op::kMul, before, width));
        b_.When(IsLess(other, value), [&] { b_.Break(loop, now); });
        b_.Store(list, b_.With(Op::kMul, now[0], width), other);
        b_.Continue(loop, {before});
      })[0];
      b_.Store(list, b_.With(Op::kMul, place, width), value);
    });
    const Reg rank = random_.Percent(50) ? b_.I64(count / 2) : b_.With(Op::kURem, x_, count);
    b_.Store(output, OwnSlot(output), b_.Load(type_, list, b_.With(Op::kMul, rank, width)));
  }

  /// Interleaves planes, with a factor for each and the next pixel of a row, over an axis of channels or
  /// none.
  void Channels() {
    const std::int64_t channels = random_.Pick({2, 3, 3, 4, 5, 9}), pixels = Length(150);
    Reg channel = ir::kNoReg, pixel = ir::kNoReg;
    if (random_.Percent(50)) {
      SetPlane(channels, pixels);
      std::tie(channel, pixel) = std::pair(x_, y_);
    } else {
      SetDomain({{channels * pixels - random_.Below(2), random_.Between(1, 3), 1}, 2});
      channel = b_.With(Op::kURem, x_, channels);
      pixel = b_.With(Op::kUDiv, x_, channels);
    }
    const int planes = Gather(channels * pixels),
              factors = AddStream(ParameterKind::kGather, type_, Numbers(channels));
    const Reg next = b_.With(Op::kSMin, b_.With(Op::kAdd, pixel, random_.Below(3)), pixels - 1);
    const Reg both = Plus(Load(planes, At(channel, pixels, pixel)), Load(planes, At(channel, pixels, next)));
    Finish(Times(both, Load(factors, channel)));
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
