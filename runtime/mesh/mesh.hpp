// A job whose kernel reads and increments data through maps. Its kernel is the *staged* one, which leaves a
// slot for each entry of a map, and its last operands are for the maps' arrays and the slots. They have no
// memory until one of the ways to run it attaches some.
#pragma once

#include <algorithm>

#include "pbricks/meshes/via.hpp"
#include "runtime/mesh/map.hpp"
#include "runtime/schedule/script.hpp"

namespace pbricks::runtime {

struct Halos;

/// How the values of an increment are added.
struct Adder {
  /// Null if only native code can add them.
  CachedKernel* kernel = nullptr;
  /// Null if there is only IR.
  decltype(detail::AdderInfo::add) native = nullptr;
};

/// One operand's way to its data.
struct Mapping {
  int parameter = 0;
  std::shared_ptr<const MeshMap> map;
  ir::RowUse use = ir::RowUse::kRead;
  /// What each slot starts as, if there are slots.
  std::string zero;
  /// Only of an increment.
  std::optional<Adder> adder;
  /// Of a DistributedMap.
  std::shared_ptr<const Halos> halos;
};

class Mesh : public Script {
 public:
  /// Makes a job one over a mesh. It has all its other operands.
  static void Attach(Job& job, std::vector<Mapping> mappings);
  /// Null for any other job.
  static const Mesh* Of(const Job& job) { return dynamic_cast<const Mesh*>(job.script.get()); }

  Outcome Run(Job& job, const ir::Box& box, Route& route, Counters& counters, Join join) const override;
  std::unique_ptr<Work> MakeWork(Job job, Route route) const override;

  /// Gives the last operands their shapes and origins, which compiled code depends on.
  void SetShapes(Job& job) const;
  /// Also gives those of the maps their memory.
  void SetArrays(Job& job) const;
  /// The job as one that runs the staged kernel and no more, with the maps' arrays but no memory for slots.
  Job Staged(const Job& job) const;
  /// The operand for the slots of the mapping at `place`.
  int SlotsOf(std::size_t place) const { return first_hidden + rows.SlotsOf(static_cast<int>(place)); }
  const Mapping& MappingOf(int parameter) const {
    return *std::ranges::find(mappings, parameter, &Mapping::parameter);
  }
  /// True if the box has all the rows that the maps hold.
  bool IsWhole(const ir::Box& box) const;

  /// The kernel before it was staged, if there is IR.
  CachedKernel* original = nullptr;
  int first_hidden = 0;
  /// These two are in the same order.
  std::vector<Mapping> mappings;
  ir::Rows rows;
};

/// An operand that only reads the array.
Operand OperandOf(const IntArray& array);

/// Gives an operand all of a storage as its memory, from its origin on.
void GiveMemory(Operand& operand, std::shared_ptr<Storage> storage);

/// What the shape of a map's indices counts before the map's first entry: nothing if its rows are found by
/// starts.
inline std::int64_t EntriesBefore(const MeshMap& map) {
  return map.arity == ir::kRagged ? 0 : map.first_source * map.arity;
}

}  // namespace pbricks::runtime
