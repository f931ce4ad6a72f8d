#pragma once

#include "ir/derivatives/terms.hpp"

namespace pbricks::ir::derivatives {

/// If groups of terms are dear only because of a few values that they share, has the main pass stage those.
/// Then gives the code of each group, which any element of a later pass can run without harm. Offsets are
/// replaced as by Sums::CheapSlice. Otherwise it changes nothing, and gives no code.
std::vector<Region> StageSharedFactors(Sums& sums, const std::vector<std::vector<Term>>& groups,
                                       const std::map<Reg, std::int64_t>& members);

}  // namespace pbricks::ir::derivatives
