// The host joins the teams' records in pairs: 0 with 1, 2 with 3, then those results likewise, and so on. Any
// aligned run of 2^k records is a subtree of that tree, and a missing record may be replaced with the
// combiner's identity without changing a bit. So the same tree can be evaluated in three steps of fixed
// width: each item folds 32 records in registers, 16 items fold 16 of those results each, and one item folds
// what is left. A barrier parts the steps.
#include "codegen/join.hpp"

#include <algorithm>
#include <functional>

#include "codegen/dispatch.hpp"
#include "ir/builder.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

constexpr std::int64_t kRun = JoinKernel::kMostTeams / JoinKernel::kItems;
constexpr std::int64_t kFan = JoinKernel::kSharedWords - JoinKernel::kItems;
static_assert(kFan * kFan == JoinKernel::kItems);

class JoinWriter {
 public:
  explicit JoinWriter(const Program& program) : program_(program), values_(program.partials) {
    std::erase_if(values_, [](const Partial& partial) { return partial.role != Partial::Role::kValue; });
  }

  ir::Kernel Write() && {
    using enum ir::ParameterKind;
    kernel_.name = "join";
    kernel_.parameters = {{kGroupItem, 1},
                          {kGroupArray, 8},
                          {kGather, 8},
                          {kGather, 8},
                          {kConstant, 8 + 16 * std::ssize(values_)}};
    shared_ = AddObject(ir::ObjectKind::kGroup, JoinKernel::kShared);
    records_ = AddObject(ir::ObjectKind::kStream, JoinKernel::kRecords);
    words_ = AddObject(ir::ObjectKind::kHost, JoinKernel::kWords);
    kernel_.objects[words_].size = kernel_.parameters.back().element_size;
    item_ = builder_.Emit(Op::kLocalPosition, Type::kI64);
    const Reg succeeded = Succeeded();
    for (int index = 0; index < std::ssize(values_); ++index) {
      const Partial& partial = values_[index];
      kernel_.parameters.push_back({kScatter, program_.kernel.parameters[partial.parameter].element_size});
      FoldRecords(partial);
      builder_.When(builder_.With(Op::kEq, item_, 0), [&] { UpdateTarget(partial, index, succeeded); });
    }
    kernel_.parameters.push_back({kClosure, 1});
    return std::move(kernel_);
  }

 private:
  int AddObject(ir::ObjectKind kind, int parameter) {
    return kernel_.AddObject({.kind = kind, .parameter = parameter, .alignment = 8});
  }

  Reg Word(Type type, std::int64_t index) { return builder_.Load(type, words_, builder_.I64(8 * index)); }

  Reg Succeeded() {
    if (std::ranges::count(program_.arguments, Argument::Kind::kStatus, &Argument::kind) == 0)
      return builder_.Bool(true);
    const Reg word =
        builder_.Load(Type::kI64, AddObject(ir::ObjectKind::kStream, JoinKernel::kStatus), builder_.I64(0));
    return builder_.With(Op::kEq, word, static_cast<std::int64_t>(Status::kClear));
  }

  /// Joins `count` values in pairs. `at` gives each from its number, which starts at `first`.
  Reg Fold(const Partial& partial, Reg first, std::int64_t count, const std::function<Reg(Reg)>& at) {
    ir::Regs values;
    for (std::int64_t index = 0; index < count; ++index)
      values.push_back(at(builder_.With(Op::kAdd, first, index)));
    for (std::int64_t gap = 1; gap < count; gap *= 2) {
      for (std::int64_t left = 0; left < count; left += 2 * gap)
        values[left] = builder_.Combine(partial.combiner, values[left], values[left + gap]);
    }
    return values.front();
  }

  Reg FoldShared(const Partial& partial, Reg first) {
    return Fold(partial, first, kFan, [&](Reg slot) {
      return builder_.Load(partial.type, shared_, builder_.With(Op::kMul, slot, 8));
    });
  }

  /// Leaves kFan results in the group array, after the items' own slots.
  void FoldRecords(const Partial& partial) {
    const Reg last = builder_.With(Op::kSub, Word(Type::kI64, 0), 1);
    const Reg identity =
        builder_.Const(partial.type, static_cast<std::int64_t>(ir::Identity(partial.combiner, partial.type)));
    const auto record = [&](Reg team) {
      const Reg start =
          builder_.With(Op::kMul, builder_.Binary(Op::kSMin, team, last), program_.partial_bytes);
      const Reg value = builder_.Load(partial.type, records_, builder_.With(Op::kAdd, start, partial.offset));
      return builder_.Select(builder_.Binary(Op::kSLe, team, last), value, identity);
    };
    const Reg first = builder_.With(Op::kMul, item_, kRun);
    const Reg own = builder_.With(Op::kMul, item_, 8);
    builder_.Either(
        builder_.Binary(Op::kSLe, first, last),
        [&] { builder_.Store(shared_, own, Fold(partial, first, kRun, record)); },
        [&] { builder_.Store(shared_, own, identity); });
    builder_.Do(Op::kBarrier);
    builder_.When(builder_.With(Op::kSLt, item_, kFan), [&] {
      builder_.Store(shared_, builder_.With(Op::kAdd, own, 8 * JoinKernel::kItems),
                     FoldShared(partial, builder_.With(Op::kMul, item_, kFan)));
    });
    builder_.Do(Op::kBarrier);
  }

  void UpdateTarget(const Partial& partial, int index, Reg succeeded) {
    const int target = AddObject(ir::ObjectKind::kStream, JoinKernel::kFirstTarget + index);
    // The records of a half are floats.
    const bool is_widened = kernel_.parameters.back().element_size < ir::ByteWidth(partial.type);
    const Type type = is_widened ? Type::kF16 : partial.type;
    const Reg start = builder_.I64(0);
    const Reg before = builder_.Select(builder_.With(Op::kNe, Word(Type::kI64, 1 + 2 * index), 0),
                                       Word(type, 2 + 2 * index), builder_.Load(type, target, start));
    Reg total = FoldShared(partial, builder_.I64(JoinKernel::kItems));
    if (is_widened) total = builder_.Emit(Op::kFloatToFloat, type, {total});
    const Reg after = builder_.Combine(partial.combiner, before, total);
    builder_.Store(target, start, builder_.Select(succeeded, after, before));
  }

  const Program& program_;
  std::vector<Partial> values_;
  ir::Kernel kernel_;
  ir::Builder builder_{kernel_, kernel_.body};
  int shared_ = 0;
  int records_ = 0;
  int words_ = 0;
  Reg item_ = ir::kNoReg;
};

}  // namespace

ir::Kernel MakeJoinKernel(const Program& program) { return JoinWriter(program).Write(); }

}  // namespace pbricks::codegen
