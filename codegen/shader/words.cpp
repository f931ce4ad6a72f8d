// A shader's private memory is arrays of one type, with no casts between pointers. So is its group memory,
// unless the device has views of it.
//
// Each such object becomes an array of the narrowest word that any access needs, and a wider access moves
// several words. Atomics cannot be split, so their width wins: a narrower load then takes part of a word,
// and a narrower store changes its part with two atomics, since other items may be changing the rest.
//
//   %x:f64 = load @a %at    ->    %low:i32 = load @a %at; %high:i32 = load @a %at + 4; %x = <both>
#include "codegen/shader/words.hpp"

#include <algorithm>

#include "codegen/shader/number.hpp"
#include "codegen/spirv_features.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::Op;
using ir::Type;

bool IsPlain(const ir::Instruction& access) { return access.op == Op::kLoad || access.op == Op::kStore; }

/// The width of the pieces that the access's alignment allows.
std::int64_t PieceBytes(const ir::Kernel& kernel, const ir::Instruction& access) {
  const std::int64_t width = ByteWidth(ir::AccessType(kernel, access));
  return IsPlain(access) ? std::min(width, access.b) : width;
}

/// By object. 0 for those that take any type.
std::vector<std::int64_t> ChooseWords(const ir::Kernel& kernel, const Target& target) {
  std::vector<std::int64_t> words(kernel.objects.size());
  std::vector<bool> has_atomics(words.size());
  ir::Walk(kernel.body, [&](const ir::Instruction& access) {
    if (!ir::IsAccess(access) || !IsWordArray(kernel.objects[access.a], target)) return;
    const std::int64_t piece = PieceBytes(kernel, access);
    std::int64_t& word = words[access.a];
    if (IsPlain(access)) {
      if (!has_atomics[access.a]) word = word == 0 ? piece : std::min(word, piece);
      return;
    }
    if (has_atomics[access.a] && word != piece)
      throw Unsupported(
          "a shader cannot have atomics of 32 and of 64 bits on one group array; use two arrays");
    has_atomics[access.a] = true;
    word = piece;
  });
  return words;
}

/// Moves integers to and from an object of words that are at least as wide.
class Words {
 public:
  Words(int object, std::int64_t bytes) : object_(object), bytes_(bytes), type_(ir::IntegerOfBytes(bytes)) {}

  Number Load(Type type, Number offset) const {
    ir::Builder& builder = offset.Builder();
    if (type == type_) return offset.With(builder.Load(type, object_, offset.Get()));
    return (offset.With(builder.Load(type_, object_, (offset & -bytes_).Get())) >> Shift(offset))
        .Resize(type);
  }

  void Store(Number offset, Number value) const {
    ir::Builder& builder = offset.Builder();
    if (value.Type() == type_) return builder.Store(object_, offset.Get(), value.Get());
    const ir::Reg start = (offset & -bytes_).Get();
    builder.Atomic(ir::Combiner::kAnd, object_, start,
                   ((value.Like(-1).Resize(type_) << Shift(offset)) ^ -1).Get());
    builder.Atomic(ir::Combiner::kOr, object_, start, (value.Resize(type_) << Shift(offset)).Get());
  }

 private:
  Number Shift(Number offset) const { return ((offset & (bytes_ - 1)) * 8).Resize(type_); }

  int object_;
  std::int64_t bytes_;
  Type type_;
};

}  // namespace

bool IsWordArray(const ir::Object& object, const Target& target) {
  return object.kind == ir::ObjectKind::kPrivate ||
         (object.kind == ir::ObjectKind::kGroup && !HasFeature(target, spirv::kGroupViews));
}

void TypeMemoryByWords(ir::Kernel& kernel, const Target& target) {
  const std::vector<std::int64_t> chosen = ChooseWords(kernel, target);
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& access, ir::Reg& replacement) {
    if (!IsPlain(access)) return false;
    const Type type = ir::AccessType(kernel, access);
    const std::int64_t word = chosen[access.a];
    const std::int64_t piece = std::min(PieceBytes(kernel, access), word != 0 ? word : 8);
    if (piece == ByteWidth(type) && (word == 0 || type == ir::IntegerOfBytes(word))) return false;
    const Words words(static_cast<int>(access.a), word != 0 ? word : piece);
    const Number offset(builder, access.operands[0]);
    Number whole = access.op == Op::kStore
                       ? offset.With(access.operands[1]).Bits()
                       : offset.With(builder.Const(ir::IntegerOfBytes(ByteWidth(type)), 0));
    for (std::int64_t at = 0; at < ByteWidth(type); at += piece) {
      if (access.op == Op::kStore) {
        words.Store(offset + at, (whole >> 8 * at).Resize(ir::IntegerOfBytes(piece)));
      } else {
        whole = (words.Load(ir::IntegerOfBytes(piece), offset + at).Resize(whole.Type()) << 8 * at) | whole;
      }
    }
    if (access.op == Op::kLoad) replacement = whole.As(type).Get();
    return true;
  });
}

}  // namespace pbricks::codegen::shader
