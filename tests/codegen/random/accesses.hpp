#pragma once

#include "tests/codegen/random/values.hpp"

namespace pbricks::test {

/// What a kernel may use. Each seed draws its own.
struct Features {
  bool positions = false;
  bool neighbors = false;
  bool gathers = false;
  bool scatters = false;
  bool tables = false;
  bool privates = false;
  bool atomics = false;
  bool reductions = false;
  bool prints = false;
  bool faults = false;
  bool branches = false;
  bool uniform_loops = false;
  bool divergent_loops = false;
  bool jumps = false;
  bool groups = false;
  /// Gathers are indexed by positions and a counter, as in products, transposes and stencils.
  bool dense = false;
  std::int64_t inner_length = 0;  ///< Of the counter's axis.
};

/// Declares a kernel's parameters and memory, and writes random accesses that cannot race.
class Accesses {
 public:
  Accesses(Trial& trial, const Features& features, ir::Builder& builder, Values& values, Random& random);

  /// Reads the element's place, inputs and constants.
  void Prologue();
  /// Writes every output.
  void Epilogue();
  void Load();
  void Effect();
  /// A collective, or an exchange through group memory. The whole group must reach it.
  void Cooperate();
  /// A number of trips that all elements share, at most `limit`.
  Values::Index UniformCount(std::int64_t limit);
  int NewSite(ir::SiteKind kind, int parameter = -1);

 private:
  /// Elements of `fields` values each.
  struct Array {
    int object = -1;
    int parameter = -1;
    ir::Type type = ir::Type::kI32;
    int fields = 1;
    ir::Extents shape;
    ir::Combiner combiner = ir::Combiner::kAdd;
    std::array<int, 3> roles{-1, -1, -1};  ///< By axis: the Index::role that usually indexes it.
    std::int64_t slack = 0;                ///< How much longer than those its axes are.
  };

  Array Declare(ir::ParameterKind kind, ir::Type type, int fields, const ir::Extents& shape);
  Array DeclareStream(ir::ParameterKind kind, const ir::Extents& shape);
  Array DeclareLocal(ir::ObjectKind kind);
  Array DeclareDense();
  void DeclareSources();
  void DeclareSinks();
  ir::Extents RelatedShape();
  ir::Combiner AnyCombiner(ir::Type type);

  ir::Reg Narrow(ir::Reg value);
  ir::Reg Length(const Array& array, ir::Measure measure);
  ir::Reg Coordinate(const Array& array, ir::Measure measure);
  ir::Reg Flat(const Array& array, const std::function<ir::Reg(int axis)>& coordinate);
  ir::Reg AnySlot(const Array& array);
  ir::Reg OwnSlot() { return builder_.Emit(ir::Op::kIndex, ir::Type::kI64); }
  ir::Reg ScatterSlot();
  ir::Reg Offset(const Array& array, ir::Reg slot, int field = -1);
  void LoadFrom(const Array& array, ir::Reg slot);
  void StoreTo(const Array& array, ir::Reg slot, int field = -1);
  void LoadNeighbor();
  void LoadGuarded(const Array& array);
  ir::Reg Contribution(ir::Combiner combiner, ir::Type type);
  void Atomic();
  void Reduce();

  Trial& trial_;
  const Features& features_;
  ir::Builder& builder_;
  Values& values_;
  Random& random_;
  std::vector<Array> inputs_;
  std::vector<Array> outputs_;
  std::vector<Array> lookups_;  ///< Read anywhere: gathers, tables and private arrays.
  std::vector<Array> privates_;
  std::vector<Array> atomics_;
  std::vector<Array> reductions_;
  Array scatter_;
  int scatter_pattern_ = 0;
  Array accumulator_;
  Array shared_;
  Array count_;
  Array constant_;
};

}  // namespace pbricks::test
