// For passes that build a kernel out of others.
#pragma once

#include "ir/builder.hpp"

namespace pbricks::ir {

/// About how many operations a processor does in the time that one byte takes to or from memory.
inline constexpr double kOperationsPerByte = 8;

/// Adds the parameters, objects, sites and registers of `part` to `whole`, and gives its body in the new
/// numbers.
Region Adopt(Kernel& whole, const Kernel& part);

/// Appends a kernel's body so that more may follow it, even if it ends in a fault.
void Enclose(Builder& builder, Region body);

/// A byte of an object.
struct Cursor {
  int object;
  Reg offset;
};

/// Copies `size` bytes in the widest pieces that `alignment` allows.
void CopyBytes(Builder& builder, Cursor to, Cursor from, std::int64_t size, std::int64_t alignment);

}  // namespace pbricks::ir
