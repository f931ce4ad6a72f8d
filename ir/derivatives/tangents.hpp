#pragma once

#include "ir/derivatives/primal.hpp"

namespace pbricks::ir::derivatives {

/// The derivatives of a primal's active registers along one direction. Each is a further register, which
/// passes through the same constructs.
class Tangents {
 public:
  /// `kernel` has the primal's registers and labels, and perhaps more.
  Tangents(const Primal& primal, Kernel& kernel);

  /// kNoReg stands for zero.
  Reg& operator[](Reg reg) { return tangents_[reg]; }
  Reg OrZero(Builder& builder, Reg reg) const;

  /// Adds the derivatives to some of the primal's code. `take` sees each instruction that is not control, and
  /// returns true if it has emitted all that stands for it. It must take whatever moves active numbers to or
  /// from memory.
  using Taker = std::function<bool(Builder&, const Instruction&)>;
  void AddTo(Region& region, const Taker& take = {});

 private:
  struct Receivers {
    Regs results;
    Regs parameters;
  };

  void AddOperands(Builder& builder, Instruction& instruction, const Regs& receivers) const;
  void AddReceivers(Regs& receivers);
  Reg ChainRule(Builder& builder, const Instruction& instruction) const;

  const Primal& primal_;
  Kernel& kernel_;
  const Definitions definitions_;
  Regs tangents_;
  std::vector<Receivers> receivers_;  ///< By label, as they were.
};

}  // namespace pbricks::ir::derivatives
