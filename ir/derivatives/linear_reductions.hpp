#pragma once

#include "ir/derivatives/primal.hpp"

namespace pbricks::ir::derivatives {

/// Replaces each product, minimum and maximum of active numbers with a sum that has the same derivative.
/// A target's old value becomes a parameter that the kernel reads, with a role. Gives the registers that
/// must count as passive.
std::set<Reg> MakeReductionsLinear(Primal& primal, std::vector<Role>& roles);

/// The element's flat index within its group, and the size of a group, as i32.
Reg LocalIndex(Builder& builder);
Reg GroupSize(Builder& builder);

}  // namespace pbricks::ir::derivatives
