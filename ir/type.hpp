#pragma once

#include <cstdint>

namespace pbricks::ir {

/// The type of a register. Integers have no sign: the instruction supplies it.
/// The values are part of the stored form.
enum class Type : std::uint8_t { kBool, kI8, kI16, kI32, kI64, kF16, kF32, kF64 };

/// A value of any type, in the low bits of a word whose other bits are zero.
using Bits = std::uint64_t;

constexpr bool IsFloat(Type type) { return type >= Type::kF16; }
constexpr bool IsInteger(Type type) { return type != Type::kBool && !IsFloat(type); }

constexpr int BitWidth(Type type) {
  switch (type) {
    case Type::kBool: return 1;
    case Type::kI8: return 8;
    case Type::kI16:
    case Type::kF16: return 16;
    case Type::kI32:
    case Type::kF32: return 32;
    default: return 64;
  }
}

constexpr int ByteWidth(Type type) { return (BitWidth(type) + 7) / 8; }

/// The integer type of 1, 2, 4 or 8 bytes.
constexpr Type IntegerOfBytes(std::int64_t bytes) {
  if (bytes <= 2) return bytes == 1 ? Type::kI8 : Type::kI16;
  return bytes == 4 ? Type::kI32 : Type::kI64;
}

constexpr Bits Truncate(Bits bits, Type type) { return bits & (~Bits{0} >> (64 - BitWidth(type))); }

constexpr std::int64_t SignExtend(Bits bits, Type type) {
  const int unused = 64 - BitWidth(type);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

}  // namespace pbricks::ir
