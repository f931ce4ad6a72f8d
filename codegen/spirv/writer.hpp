#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "codegen/program.hpp"
#include "codegen/spirv/module.hpp"

namespace pbricks::codegen::spirv {

/// Writes the one function of a module: its blocks, and the instructions that kernels and shaders have in
/// common. A derived class supplies memory, arguments and the library.
class Writer {
 public:
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  virtual ~Writer() = default;

 protected:
  /// A shader's constructs must have single-level exits.
  Writer(const ir::Kernel& kernel, const Program& program, Dialect dialect);

  /// Returns 0 for an instruction with no result.
  virtual Id WriteOwn(const ir::Instruction& instruction, Words operands) = 0;

  /// Writes the body after what has been written, and gives the whole module. `parameters` are the
  /// encoded parameters of the function, whose type is `type`.
  Words Finish(Id type, const Words& parameters);

  void Do(spv::Op op, const Words& operands) { Encode(order_.back()->code, op, operands); }
  Id Emit(spv::Op op, Id type, Words operands);
  Id TypeId(ir::Type type);
  Id TypeOf(ir::Reg reg) { return TypeId(kernel_.TypeOf(reg)); }
  Id Vector(ir::Type type, int count) {
    return module_.Type(spv::Op::OpTypeVector, Pack(TypeId(type), count));
  }
  Id Scope(spv::Scope scope) { return module_.U32(static_cast<std::uint32_t>(scope)); }
  Id Semantics(spv::MemorySemanticsMask mask) { return module_.U32(static_cast<std::uint32_t>(mask)); }
  Id Constant(ir::Type type, ir::Bits bits);

  /// A relaxed `atomic` or `cmpxchg`.
  Id Atomic(const ir::Instruction& atomic, Id address, spv::Scope scope, const Words& operands);
  /// One axis of a built-in triple of `type`, as an i32.
  Id Coordinate(spv::BuiltIn which, ir::Type type, std::int64_t axis);
  Id Lane();
  Id Shuffle(Id type, Id value, Id lane);
  Id Ballot(Id vote);
  [[noreturn]] static void NotLowered(const ir::Instruction& instruction);

  const ir::Kernel& kernel_;
  const Program& program_;
  Module module_;
  std::vector<Id> values_;  ///< By register.

 private:
  struct Block {
    Id label = 0;
    /// The operands of each OpPhi. They grow as branches to the block are written.
    std::vector<Words> phis;
    Words code;
    bool is_reached = false;
  };
  struct Exits {
    Block* after = nullptr;
    Block* again = nullptr;  ///< Where a loop's `continue` leads.
  };

  Block& NewBlock(const std::vector<ir::Reg>& arguments = {});
  void Start(Block& block) { order_.push_back(&block); }
  void Branch(Block& to, const std::vector<ir::Reg>& arguments);
  /// False if control never leaves the construct by its own exit.
  bool WriteConstruct(const ir::Instruction& construct);
  void WriteShaderLoop(const ir::Instruction& loop, Block& header, const Block& after);
  /// True if control reaches the region's end.
  bool WriteRegion(const ir::Region& region);
  void WriteSimple(const ir::Instruction& instruction);

  bool is_shader_;
  std::deque<Block> blocks_;
  std::vector<Block*> order_;  ///< The last is being written.
  std::unordered_map<ir::Label, Exits> exits_;
};

}  // namespace pbricks::codegen::spirv
