#pragma once

#include <stdexcept>

namespace pbricks::ir {

/// Text, stored bytes or instructions that are no valid kernel.
class InvalidKernel : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace pbricks::ir
