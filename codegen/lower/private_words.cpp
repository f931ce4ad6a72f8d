#include "codegen/lower/private_words.hpp"

#include <set>

#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {

using ir::Op;
using ir::Reg;
using ir::Type;

void SplitPrivateWords(ir::Kernel& kernel) {
  const auto moves = [&](const ir::Instruction& access, int bytes) {
    return (access.op == Op::kLoad || access.op == Op::kStore) && access.b >= 4 &&
           kernel.objects[access.a].kind == ir::ObjectKind::kPrivate &&
           ir::ByteWidth(ir::AccessType(kernel, access)) == bytes;
  };
  const ir::Definitions definitions(kernel);
  std::set<std::int64_t> arrays;
  ir::Walk(kernel.body, [&](const ir::Instruction& access) {
    if (moves(access, 4) && !definitions.Constant(access.operands[0])) arrays.insert(access.a);
  });
  if (arrays.empty()) return;
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& access, Reg& replacement) {
    if (!moves(access, 8) || !arrays.contains(access.a)) return false;
    const int object = static_cast<int>(access.a);
    const Reg low = access.operands[0];
    const Reg high = builder.With(Op::kAdd, low, 4);
    if (access.op == Op::kStore) {
      const Reg word = builder.ToWord(access.operands[1]);
      builder.Store(object, low, builder.Resize(word, Type::kI32, false));
      builder.Store(object, high, builder.Resize(builder.With(Op::kLShr, word, 32), Type::kI32, false));
      return true;
    }
    const Reg first = builder.ToWord(builder.Load(Type::kI32, object, low));
    const Reg second = builder.With(Op::kShl, builder.ToWord(builder.Load(Type::kI32, object, high)), 32);
    replacement = builder.FromWord(builder.Binary(Op::kOr, first, second), kernel.TypeOf(access.Result()));
    return true;
  });
}

}  // namespace pbricks::codegen
