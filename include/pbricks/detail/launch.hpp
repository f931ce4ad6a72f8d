// What a brick tells the library about itself and a launch. A released layout never changes, and a released
// enumeration only grows at its end. New facts go at the end of KernelInfo, or behind a new Argument::Kind,
// and raise kAbiVersion; the library goes on reading the older versions.
#pragma once

#include <cstdint>

#include "pbricks/detail/floats.hpp"
#include "pbricks/detail/handle.hpp"
#include "pbricks/detail/plain.hpp"
#include "pbricks/detail/primitives.hpp"
#include "pbricks/shape.hpp"

namespace pbricks::detail {

/// Names the layouts of this file and of Context.
inline constexpr std::uint32_t kAbiVersion = 2;

struct ParameterInfo {
  ParameterKind kind;
  std::int64_t element_size;
  std::int64_t alignment;
  /// The compiler's name for a function whose template argument is the parameter's type.
  const char* signature;
  /// Of a reduction: joins `value` into `running`. Neither needs to be aligned.
  void (*join)(void* running, const void* value, Combiner combiner);
  /// Of a custom reduction: writes its operator's identity.
  void (*identity)(void* value);
};

/// Runs the elements from context->index up to `end` in order. After an exception, context->index
/// is the element that threw.
using RangeEntry = void (*)(const void* kernel, Context* context, std::int64_t end);

/// What all objects of one kernel type share.
struct KernelInfo {
  std::uint32_t version;
  int parameter_count;
  const ParameterInfo* parameters;
  RangeEntry run;
  /// False only in version 1, for a kernel that no exception can leave.
  bool may_throw;
  /// Gives null in a build without the plugin, and for a SeqBrick of version 1.
  const StoredKernel* (*describe)();

  // From version 2.
  /// Reads BrickInfo::options, whose layout only the program knows.
  void (*read_options)(const void* options, PlainOptions* to) = nullptr;
  /// Of a custom reduction: its Fold kernel. Gives null where `describe` does.
  const StoredKernel* (*describe_fold)(int parameter) = nullptr;
  /// By parameter, for the data that the kernel may write, else null: where its numbers lie.
  const DescribeMembers* members = nullptr;
};

enum class BrickKind : std::uint8_t { kSeq, kMulticore, kGpu, kAuto, kPipe, kConcurrent, kCluster };

/// Points into a brick, for the length of one call.
struct BrickInfo {
  std::uint32_t version = kAbiVersion;
  BrickKind kind = BrickKind::kSeq;
  /// The kernel object, or what `part` takes.
  const void* object = nullptr;
  const KernelInfo* kernel = nullptr;
  const void* options = nullptr;
  /// Of a brick made of bricks.
  int part_count = 0;
  BrickInfo (*part)(const void* object, int index) = nullptr;
};

struct Argument {
  enum class Kind : std::uint8_t {
    kHost,    ///< `data` is host memory of `shape`: elements, a reduction's target or a constant.
    kStream,  ///< `data` is a stream's Counted.
    kDevice,  ///< `data` is memory on `device`.
    kShape,   ///< Only `shape`; for groups it is their count.
    kUnfit,   ///< An integer that its parameter cannot hold.
    kMapped,  ///< `data` is a MappedArgument, and `shape` counts the sources of its map.
    kBox,     ///< `data` is the Box that stands for an Item's shape.
  };
  Kind kind = Kind::kShape;
  void* data = nullptr;
  Shape shape;
  Shape group_size;
  const char* device = nullptr;
};

inline namespace abi2 {

/// It and LaunchBrick take one argument for each parameter.
PBRICKS_API void RunBrick(const BrickInfo& brick, const Argument* arguments, PlainReport* report);
PBRICKS_API void WaitForEvent(Counted* event, PlainReport* report);

}  // namespace abi2

PBRICKS_API Counted* LaunchBrick(const BrickInfo& brick, const Argument* arguments);
PBRICKS_API bool IsEventDone(Counted* event);

}  // namespace pbricks::detail
