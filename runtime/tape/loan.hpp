#pragma once

#include <vector>

#include "runtime/tape/stream_ref.hpp"

namespace pbricks::detail {
inline namespace abi2 {

/// A tape's data, for the program's code to see as streams.
class Loan {
 public:
  void Lend(int index, const StreamRef& stream) const;
  void TakeBack(int index, const StreamRef& stream);

  /// Null stands for zeros.
  std::vector<tape::Data> given;
  /// Of the streams that are taken back.
  std::vector<ir::Extents> shapes;
  std::vector<tape::Data> taken_back;
};

}  // namespace abi2
}  // namespace pbricks::detail
