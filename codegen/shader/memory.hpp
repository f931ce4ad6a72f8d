#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "codegen/shader/layout.hpp"
#include "codegen/shader/wide_accesses.hpp"
#include "codegen/spirv/writer.hpp"

namespace pbricks::codegen::shader {

/// Writes the part of a shader that reads its arguments and reaches its objects.
class MemoryWriter : protected spirv::Writer {
 protected:
  using Id = spirv::Id;
  using Words = spirv::Words;

  explicit MemoryWriter(const Program& program);

  /// A word of the push constants. See PushWord.
  Id Pushed(std::size_t word);
  Id ArgumentWord(std::size_t number);
  /// The same value, mixed with a zero that the driver cannot see.
  Id Disguise(Id value, ir::Type type);
  /// A `load` or `store`.
  Id Access(const ir::Instruction& access);
  /// An `atomic` or `cmpxchg`.
  Id Update(const ir::Instruction& atomic, const Words& operands);
  /// A `barrier` or `fence`.
  Id Synchronize(ir::Op op);

  const ir::Definitions definitions_{kernel_};

 private:
  void DeclarePushConstants();
  void DeclareObjects();
  bool InGroup(const ir::Instruction& access) const;
  bool IsScattered(std::int64_t object) const;
  Id NewLayout(const Words& members, std::int64_t start, int size);
  Id ZeroOfLane();
  Id Plus(Id word, std::int64_t bytes);
  Id PointerTo(Id type, Id address, bool is_read_only);
  Id View(std::int64_t object, Id element, int element_bytes);
  Id Address(const ir::Instruction& access, ir::Type type, int count);
  Id Index(const Offset& offset, int width, bool in_group);
  Id Move(const ir::Instruction& access, ir::Type type, int count, Id value);
  void LoadWide(const WideAccess& wide);
  void StoreWide(const WideAccess& wide);

  const std::size_t direct_;
  const Constants constants_ = PlaceConstants(kernel_);
  const std::unordered_map<const ir::Instruction*, WideAccess> wide_ =
      FindWideAccesses(program_, definitions_);
  Id push_constants_ = 0;
  std::map<std::int64_t, Id> arrays_;                  ///< By object.
  std::map<std::pair<std::int64_t, Id>, Id> views_;    ///< By object and element.
  std::map<std::int64_t, std::int64_t> group_starts_;  ///< By object.
  std::int64_t group_bytes_ = 0;
  std::set<std::int64_t> written_;  ///< Buffer objects.
  bool shares_buffers_ = false;     ///< Workers may pass data through buffers.
  std::map<std::pair<Id, bool>, Id> blocks_;
};

}  // namespace pbricks::codegen::shader
