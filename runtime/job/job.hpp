#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/facts.hpp"
#include "pbricks/detail/launch.hpp"
#include "runtime/job/settings.hpp"
#include "runtime/memory/storage.hpp"
#include "runtime/support/log.hpp"

namespace pbricks::runtime {

class CachedKernel;
class Script;

/// Bytes that a job reads in place of the host object at `path`, which is not all there.
struct StandIn {
  std::vector<std::int64_t> path;
  std::vector<std::byte> bytes;
  std::shared_ptr<const StandIn> next;
};

/// What is known of the bytes behind a hidden parameter, from most to least.
enum class Captured : std::uint8_t {
  kNo,         ///< It is no hidden parameter.
  kExact,      ///< They are all the program's.
  kHull,       ///< They cover what the kernel touches, and some may not be mapped.
  kUnbounded,  ///< Nothing: only the host can run the kernel.
  kPacked,     ///< They lie in Operand::segments, and the kernel needs them in one buffer.
};

/// Host memory from the address `begin`, and its place in a buffer.
struct Segment {
  std::int64_t begin = 0;
  std::int64_t bytes = 0;
  std::int64_t offset = 0;
};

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
  /// The kernel reaches it through a map.
  bool mapped = false;

  /// The value of a constant, closure or global.
  const std::byte* value = nullptr;
  std::shared_ptr<const StandIn> stand_in;

  /// Of a custom reduction: the kernel that joins its values on a device, if there is one.
  const CachedKernel* fold = nullptr;

  Captured captured = Captured::kNo;
  std::shared_ptr<const std::vector<Segment>> segments;

  bool IsData() const { return kind <= ir::ParameterKind::kScatter; }
  bool IsWritable() const {
    return kind == ir::ParameterKind::kOutput || kind == ir::ParameterKind::kScatter;
  }
  /// True for captured memory that other threads of the program may update atomically during the launch.
  bool IsPublic() const { return captured != Captured::kNo && !storage; }
  bool IsReduction() const {
    return kind == ir::ParameterKind::kReduce || kind == ir::ParameterKind::kCustomReduce;
  }
};

/// A kernel with its arguments. It is a value: a copy that is detached may be kept, and run again on any box.
struct Job {
  /// Null without the plugin.
  CachedKernel* kernel = nullptr;
  /// The host compiler's code and its kernel object, unless there is only IR.
  std::optional<detail::KernelInfo> native;
  const void* closure = nullptr;
  Settings settings;

  std::vector<Operand> operands;
  ir::Extents domain;
  /// The kGroupItem parameter, if there is one.
  int group_item = -1;
  /// Null if the kernel is all there is to run.
  std::shared_ptr<const Script> script;

  /// A kernel with captures, and the addresses of its globals. Until they are bound, `kernel` stands in for
  /// it.
  struct {
    CachedKernel* kernel = nullptr;
    const void* const* globals = nullptr;
  } deferred;
  /// On `seq`: the same job with its captures bound, for Rehearse.
  std::shared_ptr<const Job> understudy;
  /// Why no device can run the job, or null.
  const std::string* device_obstacle = nullptr;

  /// Copies what JIT code reads of the caller's memory, and the progress callback, so that the caller may
  /// return. Native code cannot run afterwards.
  void Detach();
  /// The size of those copies.
  std::int64_t DetachedBytes() const;

  /// Copies `size` bytes from `offset` in a parameter's value, past the references in `path`.
  void ReadHost(int parameter, const std::vector<std::int64_t>& path, std::int64_t offset, std::int64_t size,
                void* to) const;

  ir::Box Whole() const { return {{}, domain.lengths}; }
  /// True if the box has every flat index between its first and its last.
  bool IsConsecutive(const ir::Box& box) const {
    return box.Size() == 0 ||
           FlatIndex({box.end[0] - 1, box.end[1] - 1, box.end[2] - 1}) - FlatIndex(box.begin) + 1 ==
               box.Size();
  }
  /// False if there is no IR, or if the kernel needs the host.
  bool IsLowered() const;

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

  /// Null until it is detached.
  std::shared_ptr<const std::vector<Snapshot>> snapshots_;
};

}  // namespace pbricks::runtime
