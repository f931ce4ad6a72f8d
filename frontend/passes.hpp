#pragma once

#include <memory>
#include <string>

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace pbricks::frontend {

/// Runs LLVM's passes, knowing nothing of the user's target, options or C library.
class Passes {
 public:
  explicit Passes(const llvm::Module& module);
  ~Passes();

  /// `pipeline` is in the syntax of `opt -passes`.
  void Run(llvm::Function& function, const std::string& pipeline);
  /// Runs `instcombine`, but keeps it from taking one float for another that has been found equal. The two
  /// have different derivatives.
  void Combine(llvm::Function& function);
  /// Like Run, having given each loop one way back to its header and LLVM's simple form.
  void RunOnLoops(llvm::Function& function, const std::string& pipeline);
  /// Unrolls the loops whose small trip count is a constant. True if there were any.
  bool UnrollSmallLoops(llvm::Function& function);

  void DeleteIdleLoops(llvm::Function& function);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pbricks::frontend
