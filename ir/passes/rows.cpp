// The first half of "stage and collect". With rows of two doubles, and `row` the element's first entry:
//
//   %u = load @nodes, 8              %t = load @indices, (row + 1) * 4
//                                    %u = load @nodes, %t * 8
//   %s = load @change, 0      =>
//   store @change, 0, %s + %u        store @slots, row * 8, 0.0 + %u
//                                    store @slots, (row + 1) * 8, 0.0
//
// Short rows of one length keep their slots in private memory, or in registers where the offsets are
// constant, and store each once at the end. Other rows clear their slots at the start and work on them in
// place. Either way every slot is written, so nobody needs to clear them before the launch.
#include "ir/passes/rows.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "ir/definitions.hpp"
#include "ir/passes/promote.hpp"
#include "ir/passes/simplify.hpp"
#include "ir/splice.hpp"

namespace pbricks::ir {
namespace {

/// As many as a GPU thread can well spare registers for.
constexpr std::int64_t kMostPrivateWords = 32;

/// An offset in a row as its entry and the offset within that entry's target.
std::pair<Reg, Reg> Split(Builder& builder, Reg offset, std::int64_t size, const Definitions& definitions) {
  Definition scaled = definitions[offset];
  std::int64_t member = 0;
  if (scaled.op == Op::kAdd) {
    member = definitions.Constant(scaled.operands[1]).value_or(-1);
    scaled = definitions[scaled.operands[0]];
  }
  const std::int64_t by = definitions.Constant(scaled.operands[1]).value_or(0);
  const bool by_size = (scaled.op == Op::kMul && by == size) ||
                       (scaled.op == Op::kShl && by > 0 && by < 63 && std::int64_t{1} << by == size);
  if (by_size && member >= 0 && member < size) return {scaled.operands[0], builder.I64(member)};
  return {builder.With(Op::kUDiv, offset, size), builder.With(Op::kURem, offset, size)};
}

/// A row has one axis, so its other measures are 1.
bool IsLength(const Instruction& extent) {
  return static_cast<Measure>(extent.b) == Measure::kSize ||
         static_cast<Measure>(extent.b) == Measure::kWidth;
}

void StoreConstant(Builder& builder, Cursor to, const std::string& bytes, std::int64_t alignment) {
  const std::int64_t width = std::min<std::int64_t>(alignment, 8);
  for (std::int64_t at = 0; at < std::ssize(bytes); at += width) {
    std::int64_t bits = 0;
    std::memcpy(&bits, bytes.data() + at, width);
    builder.Store(to.object, builder.With(Op::kAdd, to.offset, at),
                  builder.Const(IntegerOfBytes(width), bits));
  }
}

Reg LoadInt(Builder& builder, int object, Reg index) {
  return builder.Load(Type::kI32, object, builder.With(Op::kMul, index, 4));
}

class RowExpander {
 public:
  RowExpander(Kernel& kernel, const Rows& rows, bool slots_by_row)
      : kernel_(kernel), rows_(rows), slots_by_row_(slots_by_row) {}

  void Run() {
    Region body;
    Builder builder(kernel_, body);
    for (int map = 0; map < std::ssize(rows_.arities); ++map) AddMap(builder, map);
    for (const RowParameter& row : rows_.parameters) AddParameter(row);
    const auto first_private = static_cast<int>(kernel_.objects.size());
    for (auto& [parameter, use] : uses_) {
      if (use.slots >= 0) StartSlots(builder, use);
    }
    Expand(kernel_, [this](Builder& inner, const Instruction& instruction, Reg& replacement) {
      replacement = Answer(inner, instruction);
      return replacement != kNoReg;
    });
    const Definitions definitions(kernel_);
    Expand(kernel_, [&](Builder& inner, const Instruction& instruction, Reg& /*replacement*/) {
      return Redirect(inner, instruction, definitions);
    });
    Enclose(builder, std::move(kernel_.body));
    for (const auto& [parameter, use] : uses_) {
      if (use.own < 0 || use.row->use != RowUse::kIncrement) continue;
      CopyBytes(builder, {use.slots, FirstSlot(builder, use)}, {use.own, builder.I64(0)},
                kernel_.objects[use.own].size, use.row->alignment);
    }
    kernel_.body = std::move(body);
    SimplifyAndPromote(kernel_, first_private);
  }

 private:
  struct Map : RowExtent {
    int first_object;  ///< Its arrays follow in order.
  };

  struct Use {
    const RowParameter* row;
    std::int64_t size;
    /// Objects: the slots in memory, their private copy, and the data that they start as. -1 where there is
    /// none.
    int slots = -1;
    int own = -1;
    int data = -1;
  };

  int AddStream(ParameterKind kind, std::int64_t size, std::int64_t alignment) {
    kernel_.parameters.push_back({kind, size});
    const int parameter = static_cast<int>(kernel_.parameters.size()) - 1;
    return kernel_.AddObject({.kind = ObjectKind::kStream, .parameter = parameter, .alignment = alignment});
  }

  void AddMap(Builder& builder, int number) {
    const auto first_object = static_cast<int>(kernel_.objects.size());
    for (int array = 0; array < Rows::kArrays; ++array) AddStream(ParameterKind::kGather, 4, 4);
    maps_.push_back({FindRow(builder, rows_.arities[number], first_object + Rows::kStarts), first_object});
  }

  void AddParameter(const RowParameter& row) {
    Use use{&row, kernel_.parameters[row.parameter].element_size};
    const int slots = AddStream(ParameterKind::kScatter, use.size, row.alignment);
    if (row.use != RowUse::kRead) use.slots = slots;
    for (int object = 0; object < slots && row.use == RowUse::kCopy; ++object) {
      const Object& declared = kernel_.objects[object];
      if (declared.kind == ObjectKind::kStream && declared.parameter == row.parameter) use.data = object;
    }
    if (row.use != RowUse::kIncrement) kernel_.parameters[row.parameter].kind = ParameterKind::kGather;
    uses_.emplace(row.parameter, use);
  }

  Reg FirstSlot(Builder& builder, const Use& use) const {
    return slots_by_row_ ? builder.I64(0) : builder.With(Op::kMul, maps_[use.row->map].begin, use.size);
  }

  /// Where the k-th target of the element's row lies in the data.
  Reg TargetOffset(Builder& builder, const Use& use, Reg k) const {
    const Map& map = maps_[use.row->map];
    const Reg target = LoadInt(builder, map.first_object + Rows::kIndices, builder.Add(map.begin, k));
    return builder.With(Op::kMul, builder.Resize(target, Type::kI64, true), use.size);
  }

  void StartSlots(Builder& builder, Use& use) {
    const auto start = [&](int object, Reg first, Reg k) {
      const Cursor slot{object, builder.Add(first, builder.With(Op::kMul, k, use.size))};
      if (use.data < 0) return StoreConstant(builder, slot, use.row->zero, use.row->alignment);
      CopyBytes(builder, slot, {use.data, TargetOffset(builder, use, k)}, use.size, use.row->alignment);
    };
    const int arity = rows_.arities[use.row->map];
    if (arity > 0 && arity * use.size <= kMostPrivateWords * std::min<std::int64_t>(use.row->alignment, 8)) {
      use.own = kernel_.AddObject({.size = arity * use.size, .alignment = use.row->alignment});
      for (int k = 0; k < arity; ++k) start(use.own, builder.I64(0), builder.I64(k));
      return;
    }
    const Reg first = FirstSlot(builder, use);
    builder.For(builder.I64(0), maps_[use.row->map].length, builder.I64(1),
                [&](Reg k) { start(use.slots, first, k); });
  }

  const Use* UseOf(const Instruction& instruction) const {
    std::int64_t parameter = Info(instruction.op).a == Immediate::kParameter ? instruction.a : -1;
    if (IsAccess(instruction) && kernel_.objects[instruction.a].kind == ObjectKind::kStream)
      parameter = kernel_.objects[instruction.a].parameter;
    const auto found = uses_.find(parameter);
    return found != uses_.end() ? &found->second : nullptr;
  }

  /// The value of a question about a row, or kNoReg for any other instruction.
  Reg Answer(Builder& builder, const Instruction& question) const {
    const Use* use = IsAccess(question) ? nullptr : UseOf(question);
    if (use == nullptr) return kNoReg;
    const Map& map = maps_[use->row->map];
    if (question.op == Op::kExtent) return IsLength(question) ? map.length : builder.I64(1);
    // It is pure, so it may stand before the check of its entry. The array has a spare entry at its end.
    const Reg k = question.operands[0];
    const Reg safe = builder.Select(builder.Binary(Op::kULt, k, map.length), k, builder.I64(0));
    return LoadInt(builder, map.first_object + Rows::kNames, builder.Add(map.begin, safe));
  }

  bool Redirect(Builder& builder, const Instruction& instruction, const Definitions& definitions) const {
    const Use* use = UseOf(instruction);
    if (use == nullptr) return false;
    Instruction access = instruction;
    Reg& offset = access.operands[0];
    if (use->own >= 0) {
      access.a = use->own;
    } else if (use->slots >= 0) {
      access.a = use->slots;
      offset = builder.Add(FirstSlot(builder, *use), offset);
    } else {
      const auto [k, member] = Split(builder, offset, use->size, definitions);
      offset = builder.Add(TargetOffset(builder, *use, k), member);
    }
    builder.Append(std::move(access));
    return true;
  }

  Kernel& kernel_;
  const Rows& rows_;
  const bool slots_by_row_;
  std::vector<Map> maps_;
  std::map<std::int64_t, Use> uses_;  ///< By parameter.
};

}  // namespace

RowExtent FindRow(Builder& builder, int arity, int starts) {
  const Reg index = builder.Emit(Op::kIndex, Type::kI64);
  if (arity != kRagged) return {builder.With(Op::kMul, index, arity), builder.I64(arity)};
  const auto start = [&](Reg row) { return builder.Resize(LoadInt(builder, starts, row), Type::kI64, true); };
  const Reg begin = start(index);
  return {begin, builder.Sub(start(builder.With(Op::kAdd, index, 1)), begin)};
}

void FixArities(Kernel& kernel, const Rows& rows) {
  Expand(kernel, [&](Builder& builder, const Instruction& extent, Reg& replacement) {
    const auto row = std::ranges::find(rows.parameters, extent.a, &RowParameter::parameter);
    if (extent.op != Op::kExtent || row == rows.parameters.end() || rows.arities[row->map] == kRagged)
      return false;
    replacement = builder.I64(IsLength(extent) ? rows.arities[row->map] : 1);
    return true;
  });
  Simplify(kernel);
}

void ExpandRows(Kernel& kernel, const Rows& rows, bool slots_by_row) {
  RowExpander(kernel, rows, slots_by_row).Run();
}

}  // namespace pbricks::ir
