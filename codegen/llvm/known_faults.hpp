// The faults of the compilers behind LLVM IR, and what avoids each. docs/providers.md lists them
// with those of the drivers, and tests/providers/known_faults_test.cpp reads the assembly for each.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "codegen/target.hpp"

namespace llvm {
class Module;
namespace legacy {
class PassManager;
}  // namespace legacy
}  // namespace llvm

namespace pbricks::codegen {

/// ptxas 13.0 converts the value, in place of cutting its bits, when a store is narrower than a
/// register that a float instruction wrote. This puts a move before every such store. The move
/// costs nothing, and makes the register an integer.
std::string GuardNarrowStores(std::string_view ptx);

/// LLVM 22's AMDGPU back end takes `0 - y` for `-y`, which has the wrong sign for y = 0. It also
/// makes that difference out of sums. This hides each zero addend. Run it after the optimiser.
void HideZeroAddends(llvm::Module& module);

/// LLVM 22's instruction selection takes `x < 0 ? x : 0` for the hardware's minimum, which gives -0 for
/// x = -0. It does so only if both zeros are one constant, so this changes the sign of the one that is
/// compared. x86 needs none of it, since its minimum is that very choice. Run it after the optimiser.
void KeepChoicesOfZero(llvm::Module& module);

/// An empty list for the back end's passes, which drops those that miscompile for the target.
///
/// Once machine CSE has let a select and a branch share a uniform 64-bit comparison, LLVM 22 loses
/// the select's condition bit on gfx9, and the select reads an earlier borrow.
std::unique_ptr<llvm::legacy::PassManager> SoundBackEndPasses(const Target& target);

}  // namespace pbricks::codegen
