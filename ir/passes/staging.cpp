#include "ir/passes/staging.hpp"

#include <utility>

#include "ir/analysis/affine.hpp"
#include "ir/analysis/loops.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {
namespace {

class Stager {
 public:
  Stager(Kernel& kernel, const Facts& facts, const Box& box, std::int64_t most_bytes)
      : kernel_(kernel),
        ranges_(FindRanges(kernel, facts, box)),
        forms_(kernel, &ranges_),
        bytes_left_(most_bytes) {}

  Region Run() && {
    for (Instruction& loop : kernel_.body) {
      const auto count = loop.op == Op::kLoop ? FindCount(loop, forms_.GetDefinitions()) : std::nullopt;
      if (count && count->step == 1) StageLoop(loop, *count);
    }
    return std::move(filling_);
  }

 private:
  /// The factor of the counter in an offset that otherwise depends only on x and z, or 0.
  std::int64_t ColumnStride(const Affine& offset, Reg counter) const {
    std::int64_t stride = 0;
    bool has_x = false;
    for (const Affine::Term& term : offset.terms) {
      const Definition definition = forms_.GetDefinitions()[term.reg];
      if (term.reg == counter) {
        stride = term.factor;
      } else if (definition.op != Op::kPosition || definition.a == 1) {
        return 0;
      }
      has_x |= definition.op == Op::kPosition && definition.a == 0;
    }
    return has_x ? stride : 0;
  }

  /// Only loads that every trip makes are copied, so the copy reads nothing that the loop would not.
  void StageLoop(Instruction& loop, const CountedLoop& count) {
    Interval trips = ranges_.values[count.counter];
    Region body;
    Builder builder(kernel_, body);
    for (Instruction& instruction : loop.regions[0]) {
      // The counter's last value gets no further than the exit.
      if (&instruction == count.exit) --trips.high;
      if (instruction.op == Op::kLoad) Stage(builder, instruction, count.counter, trips);
      builder.Append(std::move(instruction));
    }
    loop.regions[0] = std::move(body);
  }

  void Stage(Builder& builder, Instruction& load, Reg counter, Interval trips) {
    const Affine offset = forms_.Of(load.operands[0]);
    const std::int64_t stride = ColumnStride(offset, counter);
    const Type type = kernel_.TypeOf(load.Result());
    const std::int64_t width = ByteWidth(type);
    if (stride == 0 || !IsReadOnly(kernel_, kernel_.objects[load.a]) ||
        !trips.Within({-bytes_left_, bytes_left_}))
      return;
    const std::int64_t bytes = (trips.high - trips.low + 1) * width;
    if (bytes <= 0 || bytes > bytes_left_) return;
    bytes_left_ -= bytes;
    const int copy = kernel_.AddObject({.size = bytes, .alignment = width});
    const auto slot = [&](Builder& at, Reg trip) {
      return Materialize(at, {{{trip, width}}, -trips.low * width});
    };

    Builder fill(kernel_, filling_);
    fill.For(fill.I64(trips.low), fill.I64(trips.high + 1), fill.I64(1), [&](Reg trip) {
      Affine source = offset;
      for (Affine::Term& term : source.terms) {
        term.reg = term.reg == counter
                       ? trip
                       : fill.Emit(Op::kPosition, Type::kI64, {}, forms_.GetDefinitions()[term.reg].a);
      }
      const Reg value = fill.Emit(Op::kLoad, type, {Materialize(fill, source)}, load.a, load.b);
      fill.Store(copy, slot(fill, trip), value);
    });
    load.operands[0] = slot(builder, counter);
    load.a = copy;
    load.b = width;
  }

  Kernel& kernel_;
  Ranges ranges_;
  AffineForms forms_;
  std::int64_t bytes_left_;
  Region filling_;
};

}  // namespace

Region StageColumns(Kernel& kernel, const Facts& facts, const Box& box, std::int64_t most_bytes) {
  Region filling = Stager(kernel, facts, box, most_bytes).Run();
  Simplify(kernel);
  return filling;
}

}  // namespace pbricks::ir
