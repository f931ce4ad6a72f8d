#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/facts.hpp"
#include "pbricks/detail/launch.hpp"
#include "runtime/memory/storage.hpp"

namespace pbricks::runtime {

class CachedKernel;

/// The argument of one parameter of the IR: the user's come first, then the closure and the globals.
struct Operand {
  ir::ParameterKind kind = ir::ParameterKind::kConstant;
  /// Null for the closure and the globals.
  const detail::ParameterInfo* info = nullptr;
  /// The whole shape of data or a group array, the domain for an item, or the size of a group.
  ir::Extents extents;

  /// Data and reduction targets lie in one of these two; empty data in neither.
  std::byte* host = nullptr;
  std::shared_ptr<Storage> storage;
  /// That memory holds `bytes` bytes, which start at byte `origin` of the whole shape.
  std::int64_t origin = 0;
  std::int64_t bytes = 0;
  /// The address of device memory behind `storage`, if it is borrowed.
  const std::byte* foreign = nullptr;

  /// Of read-only data that shares bytes with written data. If it is the very same memory, and JIT
  /// code may use it in place, `twin` is the written parameter.
  bool overlaps = false;
  int twin = -1;

  /// The value of a constant, closure or global.
  const std::byte* value = nullptr;

  bool IsData() const { return kind <= ir::ParameterKind::kScatter; }
  bool IsWritable() const {
    return kind == ir::ParameterKind::kOutput || kind == ir::ParameterKind::kScatter;
  }
  bool IsReduction() const {
    return kind == ir::ParameterKind::kReduce || kind == ir::ParameterKind::kCustomReduce;
  }
};

/// A kernel with its arguments, and the part of its domain to run.
struct Job {
  /// Null without the plugin, and for a SeqBrick.
  CachedKernel* kernel = nullptr;
  /// The host compiler's code and its kernel object. Null if there is only IR.
  const detail::KernelInfo* native = nullptr;
  const void* closure = nullptr;
  const Options* options = nullptr;
  /// Of the options, which may be gone by the time that a queued launch describes its fault.
  int recursion_depth = 0;

  std::vector<Operand> operands;
  ir::Extents domain;
  /// Consecutive flat indices, and whole groups if there are groups.
  ir::Box box;
  /// The kGroupItem parameter, if there is one.
  int group_item = -1;

  /// Copies what JIT code reads of the caller's memory, and the options, so that the caller may
  /// return. Native code cannot run afterwards.
  void Detach();

  /// Copies `size` bytes from `offset` in a parameter's value, past the references in `path`.
  void ReadHost(int parameter, const std::vector<std::int64_t>& path, std::int64_t offset, std::int64_t size,
                void* to) const;

  std::int64_t FlatIndex(const ir::Triple& position) const {
    return (position[2] * domain.lengths[1] + position[1]) * domain.lengths[0] + position[0];
  }
  const ir::Extents& ExtentsOf(int parameter) const {
    return parameter == ir::kDomain ? domain : operands[parameter].extents;
  }
  /// As in "parameter 2 (GatherStream<int>)".
  std::string Describe(int parameter) const;
  /// Where the kernel is, if that is known.
  ir::Location GetLocation() const;
  std::string_view Name() const;

 private:
  struct Snapshot {
    int parameter;
    std::vector<std::int64_t> path;
    std::vector<std::byte> bytes;
  };

  std::vector<Snapshot> snapshots_;
  std::shared_ptr<const Options> own_options_;
};

/// As in "blur.cpp:14: ", or nothing for an unknown location.
std::string Prefix(const ir::Location& location);

}  // namespace pbricks::runtime
