#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "ir/op.hpp"
#include "ir/type.hpp"

namespace pbricks::ir {

/// An opcode's signature (see ops.def), and the types that its capitals have taken so far.
class Signature {
 public:
  static constexpr std::string_view kAnyNumber = "*";

  explicit Signature(Op op) : letters_(Info(op).signature), colon_(letters_.find(':')) {}

  std::string_view Results() const { return letters_.substr(0, colon_); }
  std::string_view Operands() const { return letters_.substr(colon_ + 1); }

  /// The one type that `letter` can still mean.
  std::optional<Type> Known(char letter) const {
    if (letter == 'b') return Type::kBool;
    if (letter == 'w') return Type::kI32;
    if (letter == 'l') return Type::kI64;
    return letter == '*' ? std::nullopt : bound_[letter - 'A'];
  }

  /// False if `letter` cannot mean `type`.
  bool Bind(char letter, Type type) {
    if (const auto known = Known(letter)) return known == type;
    if (letter != '*') bound_[letter - 'A'] = type;
    switch (letter) {
      case 'I':
      case 'J': return IsInteger(type);
      case 'L': return !IsFloat(type);
      case 'F':
      case 'G': return IsFloat(type);
      case 'N': return type != Type::kBool;
      default: return true;
    }
  }

 private:
  std::string_view letters_;
  std::size_t colon_;
  std::array<std::optional<Type>, 'Z' - 'A' + 1> bound_{};
};

constexpr int RegionCount(Op op) {
  if (Info(op).effect != Effect::kConstruct) return 0;
  return op == Op::kIf ? 2 : 1;
}

constexpr bool MayCarryNoSignedWrap(Op op) {
  return op == Op::kAdd || op == Op::kSub || op == Op::kMul || op == Op::kShl;
}

}  // namespace pbricks::ir
