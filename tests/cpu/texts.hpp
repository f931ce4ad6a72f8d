// Pieces of IR that the tests of the CPU's passes and schedules put together.
#pragma once

#include <string>

#include "ir/format/text.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {

inline ir::Kernel KernelOf(const std::string& body) {
  return ir::Parse(R"(
    parameter $a gather 4
    parameter $b gather 4
    parameter $out output 4
    parameter $sums scatter 4
    object @a stream $a align 4
    object @b stream $b align 4
    object @out stream $out align 4
    object @sums stream $sums align 4
    site !range flatindex $a
    %x = position x
    %y = position y
    %z = position z
    %n = extent $a width
    %size = extent $a size
  )" + body);
}

/// `for (k = 0; k < limit; ++k)`, which adds up the `%term` of `trip` in `%total`.
inline std::string Summing(const std::string& limit, const std::string& trip) {
  return "%total:f32 = loop ^k (%sum:f32 = 0, %k:i64 = 0) {\n%more = slt %k, " + limit +
         "\nif %more {} else { break ^k %sum }\n" + trip +
         "\n%new = fadd %sum, %term\n%next = add nsw %k, 1\ncontinue ^k %new, %next\n}\n";
}

/// Loads `%NAME` from `object(row, column)`, whose rows have 1000 elements.
inline std::string Loading(const std::string& name, const std::string& object, const std::string& row,
                           const std::string& column) {
  return "%" + name + "_row = mul nsw " + row + ", 4000\n%" + name + "_column = mul nsw " + column +
         ", 4\n%" + name + "_at = add nsw %" + name + "_row, %" + name + "_column\n%" + name +
         ":f32 = load @" + object + " %" + name + "_at\n";
}

inline const std::string kWriteTotal = "%i = index\n%own = mul nsw %i, 4\nstore @out %own, %total\n";

}  // namespace pbricks::test
