#include "ir/passes/clamped_loads.hpp"

#include <algorithm>

#include "ir/analysis/affine.hpp"
#include "ir/passes/tile.hpp"

namespace pbricks::ir {
namespace {

/// A clamp on both sides is two choices.
constexpr int kMostChoices = 2;

class Splitter {
 public:
  Splitter(Kernel& kernel, const Facts& facts, const Box& box)
      : kernel_(kernel),
        ranges_(FindRanges(kernel, facts, box)),
        forms_(kernel, &ranges_),
        along_x_(FindTileUniformity(kernel, {2, 1, 1})) {}

  void Run() {
    Expand(kernel_, [this](Builder& builder, const Instruction& load, Reg&) {
      if (load.op != Op::kLoad || IsPrivate(kernel_.objects[load.a]) ||
          load.operands[0] >= along_x_.strides.size())
        return false;
      const Affine offset = forms_.Of(load.operands[0]);
      if (FindChoice(offset) == kNoReg || !Resolves(offset, kMostChoices)) return false;
      Region split;
      Builder inner(kernel_, split);
      Emit(inner, load, offset);
      // The result keeps its register, since other offsets' forms may name it.
      split.back().results = load.results;
      builder.Append(std::move(split));
      return true;
    });
  }

 private:
  /// The first term that is not linear in x, or kNoReg.
  Reg FindChoice(const Affine& offset) const {
    for (const Affine::Term& term : offset.terms) {
      if (!along_x_.IsUniform(term.reg) && forms_.GetDefinitions()[term.reg].op != Op::kPosition)
        return term.reg;
    }
    return kNoReg;
  }

  /// The two registers that `choice` picks from, if it is a choice.
  std::optional<std::array<Reg, 2>> Arms(Reg choice) const {
    const Definition definition = forms_.GetDefinitions()[choice];
    if (definition.op == Op::kSelect) return std::array{definition.operands[1], definition.operands[2]};
    if (definition.op >= Op::kSMin && definition.op <= Op::kUMax)
      return std::array{definition.operands[0], definition.operands[1]};
    return std::nullopt;
  }

  bool Resolves(const Affine& offset, int choices) {
    const Reg choice = FindChoice(offset);
    if (choice == kNoReg) return true;
    const auto arms = Arms(choice);
    return choices > 0 && arms && std::ranges::all_of(*arms, [&](Reg arm) {
             return Resolves(forms_.Substitute(offset, choice, arm), choices - 1);
           });
  }

  Reg PicksFirst(Builder& builder, Reg choice) const {
    const Definition definition = forms_.GetDefinitions()[choice];
    if (definition.op == Op::kSelect) return definition.operands[0];
    const bool lowest = definition.op == Op::kSMin || definition.op == Op::kUMin;
    const Op compare = definition.op == Op::kSMin || definition.op == Op::kSMax ? Op::kSLe : Op::kULe;
    return builder.Binary(compare, definition.operands[lowest ? 0 : 1], definition.operands[lowest ? 1 : 0]);
  }

  Reg Emit(Builder& builder, const Instruction& load, const Affine& offset) {
    const Type type = kernel_.TypeOf(load.Result());
    const Reg choice = FindChoice(offset);
    const auto arms = choice == kNoReg ? std::nullopt : Arms(choice);
    if (!arms) return builder.Emit(Op::kLoad, type, {Materialize(builder, offset)}, load.a, load.b);
    const auto side = [&](Reg arm) {
      return [&, arm](Label label) {
        builder.Break(label, {Emit(builder, load, forms_.Substitute(offset, choice, arm))});
      };
    };
    return builder.If(PicksFirst(builder, choice), {type}, side((*arms)[0]), side((*arms)[1]))[0];
  }

  Kernel& kernel_;
  Ranges ranges_;
  AffineForms forms_;
  Uniformity along_x_;
};

}  // namespace

void SplitClampedLoads(Kernel& kernel, const Facts& facts, const Box& box) {
  Splitter(kernel, facts, box).Run();
}

}  // namespace pbricks::ir
