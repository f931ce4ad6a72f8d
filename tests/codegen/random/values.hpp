#pragma once

#include "ir/builder.hpp"
#include "tests/codegen/random/random.hpp"
#include "tests/codegen/random/trial.hpp"

namespace pbricks::test {

/// Mostly ordinary numbers, sometimes the edges of the type. Never a signalling NaN.
ir::Bits RandomBits(Random& random, ir::Type type);

/// The registers in scope, and random arithmetic on them whose every result is defined.
class Values {
 public:
  static constexpr int kCounter = 3;

  /// An i32 with bounds, from which addresses are made.
  struct Index {
    ir::Reg reg = ir::kNoReg;
    std::int64_t low = 0;
    std::int64_t high = 0;
    int role = -1;  ///< The axis of a position, or kCounter.
  };

  Values(Trial& trial, ir::Builder& builder, Random& random);

  /// Forgets afterwards what `body` adds.
  void Scoped(const std::function<void()>& body);
  /// Adds a register that may hold anything.
  ir::Reg Add(ir::Reg reg);
  void AddIndex(const Index& index);

  /// One of the few types that this kernel uses. Never a bool.
  ir::Type AnyType() { return random_.Pick(types_); }
  /// Prefers recent registers, converting if need be.
  ir::Reg Pick(ir::Type type);
  ir::Regs Pick(const std::vector<ir::Type>& types);
  /// A value that depends on the last few registers, so that errors in them show.
  ir::Reg Digest(ir::Type type);
  ir::Reg Condition();
  /// Adds one operation.
  void Compute();

  /// A position, a loop's counter, an affine function of them, or data.
  Index AnyIndex();
  /// The latest index with that role, plus up to `slack`. Any index if there is none.
  Index IndexFor(int role, std::int64_t slack);
  /// An integer from 0 to `mask`, as any type.
  ir::Reg Small(ir::Type type, std::int64_t mask);
  ir::Reg NoWrap(ir::Op op, ir::Reg left, ir::Reg right);

 private:
  ir::Reg Recent();
  ir::Reg Constant(ir::Type type);
  ir::Reg Float(ir::Type type, double value);
  ir::Reg Convert(ir::Reg value, ir::Type type);
  ir::Reg ToInteger(ir::Reg value, ir::Type type);
  ir::Reg WithoutNan(ir::Reg value);
  ir::Reg OnIntegers(ir::Type type);
  ir::Reg OnFloats(ir::Type type);
  ir::Reg Division(ir::Op op, ir::Reg dividend);

  Trial& trial_;
  ir::Builder& builder_;
  Random& random_;
  std::vector<ir::Type> types_;
  ir::Regs pool_;
  std::vector<Index> indices_;
};

}  // namespace pbricks::test
