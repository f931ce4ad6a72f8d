// The header of a NumPy .npy file, in the format's versions 1 to 3.
#pragma once

#include <string>

#include "ir/facts.hpp"
#include "pbricks/cluster/detail/interface.hpp"

namespace pbricks::runtime {

std::string MakeNpyHeader(const ir::Extents& extents, const detail::ElementType& type);

/// What a file says that it holds. Each problem is a FileError that names the file and the cause.
class NpyHeader {
 public:
  NpyHeader(detail::RankFile& file, std::string name);

  Shape GetShape() const;
  /// Throws unless the file holds just this. Gives the offset of the first element.
  std::int64_t Require(const ir::Extents& extents, const detail::ElementType& type) const;

  /// A Python literal.
  struct Value {
    char kind = 0;  ///< '(' for any sequence, a quote for a string, and 0 for a bare word.
    std::string text;
    std::vector<Value> items;  ///< Of a dictionary: keys and values by turns.
  };

 private:
  [[noreturn]] void Refuse(const std::string& problem) const;
  Value Parse(std::string_view& text, int depth) const;
  const Value& Entry(std::string_view key) const;
  std::int64_t Number(std::string_view text) const;
  std::int64_t Times(std::int64_t size, const Value& shape) const;
  std::int64_t ItemSize(const Value& description) const;

  detail::RankFile& file_;
  std::string name_;
  std::int64_t data_offset_ = 0;
  Value dictionary_;
};

}  // namespace pbricks::runtime
