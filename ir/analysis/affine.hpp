#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "ir/analysis/ranges.hpp"
#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::ir {

/// A sum of multiples of registers, each sign-extended to 64 bits, and a constant.
struct Affine {
  struct Term {
    Reg reg;
    std::int64_t factor;

    bool operator==(const Term&) const = default;
  };
  std::vector<Term> terms;  ///< In order of definition, so that a loop's own terms come last.
  std::int64_t constant = 0;

  bool operator==(const Affine&) const = default;
};

/// Writes integer registers as sums, looking through extensions of arithmetic that cannot wrap.
class AffineForms {
 public:
  /// With ranges it also looks through truncations that lose nothing.
  explicit AffineForms(const Kernel& kernel, const Ranges* ranges = nullptr)
      : kernel_(kernel), ranges_(ranges), definitions_(kernel) {}

  /// Forms that hold only modulo 2^32, and so look through all arithmetic of 32 bits.
  static AffineForms Modular(const Kernel& kernel) {
    AffineForms forms(kernel);
    forms.modular_ = true;
    return forms;
  }

  const Affine& Of(Reg reg) { return Of(reg, 0); }
  /// `sum`, where the term `reg` is known to equal `value`.
  Affine Substitute(Affine sum, Reg reg, Reg value);
  Affine AddScaled(Affine sum, const Affine& addend, std::int64_t factor) const;
  const Definitions& GetDefinitions() const { return definitions_; }

 private:
  const Affine& Of(Reg reg, int depth);
  Affine Decompose(Reg reg, int depth);

  const Kernel& kernel_;
  const Ranges* ranges_;
  bool modular_ = false;
  Definitions definitions_;
  std::unordered_map<Reg, Affine> forms_;
};

/// Computes the sum as an i64, adding the constant last.
Reg Materialize(Builder& builder, const Affine& sum);

}  // namespace pbricks::ir
