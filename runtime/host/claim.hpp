#pragma once

#include <cstdint>

#include "codegen/small_vector.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// Nothing orders launches that several threads make on the same borrowed memory, and their atomics must
/// still add up when those take no locks. So while a Claim lives, another on the same bytes waits.
class Claim {
 public:
  /// Claims the borrowed memory that the job's kernel applies atomics to.
  explicit Claim(const Job& job);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

 private:
  bool Overlaps(const Claim& other) const;

  codegen::SmallVector<ByteRange, 2> addresses_;
};

}  // namespace pbricks::runtime
