#include "ir/passes/tile.hpp"

#include <utility>

#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::ir {
namespace {

class Tiler {
 public:
  Tiler(Kernel& kernel, const Triple& tile, const Triple& granule)
      : kernel_(kernel),
        tile_(tile),
        granule_(granule),
        uniformity_(FindTileUniformity(kernel, tile)),
        constructs_(kernel.labels) {
    for (std::int64_t i = 0; i < tile[0] * tile[1] * tile[2]; ++i) {
      Element& element = elements_.emplace_back();
      element.offset = {i % tile[0], i / tile[0] % tile[1], i / tile[0] / tile[1]};
      element.renamed.assign(kernel.registers.size(), kNoReg);
      element.objects.assign(kernel.objects.size(), -1);
    }
  }

  Region Interleave(const Region& region) {
    Region out;
    for (const Instruction& instruction : region) {
      if (IsBranch(instruction)) {
        const Instruction& target = *constructs_[instruction.a];
        const Regs& receivers = instruction.op == Op::kBreak ? target.results : target.parameters;
        Builder(kernel_, out).Do(instruction.op, Pass(instruction.operands, receivers), instruction.a);
      } else if (!instruction.regions.empty() && !uniformity_.splits[instruction.a]) {
        out.push_back(Share(instruction));
      } else if (Info(instruction.op).effect == Effect::kPure &&
                 uniformity_.IsUniform(instruction.Result())) {
        out.push_back(instruction);
        for (Reg& operand : out.back().operands) operand = Lookup(elements_[0], operand);
      } else if (instruction.op == Op::kFault) {
        Repeat(instruction, elements_[0], out);
      } else {
        for (Element& element : elements_) Repeat(instruction, element, out);
      }
    }
    return out;
  }

 private:
  struct Element {
    Triple offset;
    Regs renamed;
    std::vector<int> objects;
  };

  static Reg Lookup(const Element& element, Reg reg) {
    return element.renamed[reg] == kNoReg ? reg : element.renamed[reg];
  }

  /// A uniform receiver takes one value, and any other one for each element.
  Regs Pass(const Regs& values, const Regs& receivers) const {
    Regs passed;
    for (std::size_t i = 0; i < values.size(); ++i) {
      for (const Element& element : elements_) {
        passed.push_back(Lookup(element, values[i]));
        if (uniformity_.IsUniform(receivers[i])) break;
      }
    }
    return passed;
  }

  Regs Receive(const Regs& receivers) {
    for (const Reg receiver : receivers) {
      if (uniformity_.IsUniform(receiver)) continue;
      for (Element& element : elements_)
        element.renamed[receiver] = kernel_.NewRegister(kernel_.TypeOf(receiver));
    }
    return Pass(receivers, receivers);
  }

  Instruction Share(const Instruction& construct) {
    constructs_[construct.a] = &construct;
    Instruction shared{.op = construct.op, .a = construct.a};
    shared.operands =
        Pass(construct.operands, construct.op == Op::kLoop ? construct.parameters : construct.operands);
    shared.parameters = Receive(construct.parameters);
    for (const Region& inner : construct.regions) shared.regions.push_back(Interleave(inner));
    shared.results = Receive(construct.results);
    return shared;
  }

  void Repeat(const Instruction& instruction, Element& element, Region& out) {
    Region copy = Clone(kernel_, {&instruction, 1}, element.renamed);
    Adapt(copy, element);
    Builder(kernel_, out).Append(std::move(copy));
  }

  /// Gives a copy its element's position and private memory.
  void Adapt(Region& region, Element& element) {
    Builder builder(kernel_, region);
    for (Instruction& instruction : std::exchange(region, {})) {
      for (Region& inner : instruction.regions) Adapt(inner, element);
      if (IsAccess(instruction) && IsPrivate(kernel_.objects[instruction.a])) {
        int& own = element.objects[instruction.a];
        if (own < 0) own = kernel_.AddObject(kernel_.objects[instruction.a]);
        instruction.a = own;
      }
      if (instruction.op == Op::kPosition) {
        const Reg first = builder.Emit(Op::kPosition, Type::kI64, {}, instruction.a);
        const Reg offset = builder.I64(element.offset[instruction.a]);
        instruction = {.op = Op::kAdd,
                       .no_signed_wrap = true,
                       .results = instruction.results,
                       .operands = {first, offset}};
      }
      const Reg is_own = HasEffect(instruction) ? IsPastOverlap(builder, element) : kNoReg;
      const auto append = [&] { builder.Append(std::move(instruction)); };
      is_own == kNoReg ? append() : builder.When(is_own, append);
    }
  }

  bool HasEffect(const Instruction& instruction) const {
    if (!IsAccess(instruction)) return Reduces(instruction);
    return instruction.op != Op::kLoad && !IsPrivate(kernel_.objects[instruction.a]);
  }

  /// kNoReg if the element always is.
  Reg IsPastOverlap(Builder& builder, const Element& element) const {
    Reg past = kNoReg;
    for (int axis = 0; axis < 3; ++axis) {
      if (granule_[axis] == tile_[axis] || element.offset[axis] >= tile_[axis] - granule_[axis]) continue;
      const Reg before =
          builder.With(Op::kAdd, builder.Emit(Op::kPosition, Type::kI64, {}, axis), tile_[axis] - 1);
      const Reg own = builder.With(Op::kURem, before, tile_[axis]);
      const std::int64_t offset = element.offset[axis] / granule_[axis] * granule_[axis];
      const Reg here = builder.Not(builder.With(Op::kULt, own, tile_[axis] - 1 - offset));
      past = past == kNoReg ? here : builder.And(past, here);
    }
    return past;
  }

  Kernel& kernel_;
  Triple tile_;
  Triple granule_;
  Uniformity uniformity_;
  std::vector<Element> elements_;
  std::vector<const Instruction*> constructs_;
};

}  // namespace

Uniformity FindTileUniformity(const Kernel& kernel, const Triple& tile) {
  return FindUniformity(kernel, [&](const Instruction& source) {
    return source.op == Op::kPosition && tile[source.a] > 1 ? kVarying : kUniform;
  });
}

bool CanTile(const Kernel& kernel, bool any_fault) {
  return !Contains(kernel.body, [&](const Instruction& instruction) {
    return (CanFault(instruction) && !any_fault) || instruction.op == Op::kPrint ||
           Info(instruction.op).effect == Effect::kConvergent ||
           (IsAccess(instruction) && kernel.objects[instruction.a].kind == ObjectKind::kAccumulator);
  });
}

void Tile(Kernel& kernel, const Triple& tile, const Triple& granule) {
  Tiler tiler(kernel, tile, granule);
  const Region original = std::move(kernel.body);
  kernel.body = tiler.Interleave(original);
}

}  // namespace pbricks::ir
