// The host side that all algorithms share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "pbricks/algorithms/detail/on_tape.hpp"
#include "pbricks/bricks.hpp"
#include "pbricks/detail/reports.hpp"
#include "pbricks/groups.hpp"
#include "pbricks/stream.hpp"

namespace pbricks::detail {

inline namespace abi2 {

[[noreturn]] PBRICKS_API void ThrowArgumentError(const char* function, Text problem);

[[noreturn]] inline void RefuseArgument(const char* function, const std::string& problem) {
  ThrowArgumentError(function, {problem.data(), problem.size()});
}

}  // namespace abi2

PBRICKS_API void RequireShape(const char* algorithm, const char* name, const Shape& shape,
                              const Shape& wanted);

/// The size of a group on a device. Every provider takes it.
inline constexpr int kGroup = 256;

constexpr std::int64_t DivideUp(std::int64_t a, std::int64_t b) { return a / b + (a % b != 0); }

/// Consecutive stretches of a stream, one for each group.
struct Chunks {
  Groups groups;
  std::int64_t length;

  std::int64_t Count() const { return groups.count.Size(); }
};

/// Whose code the kernels hold. Ours index correctly whatever the data, and run without bounds checks.
enum class Code : std::uint8_t { kOurs, kUsers };

/// Runs the launches of one algorithm and adds up their reports.
class PBRICKS_BUILD_TAG Passes {
 public:
  Passes(Options options, Code code) : options_(std::move(options)) {
    if (code == Code::kOurs) options_.check_bounds = false;
    // An empty launch compiles nothing, and tells what "auto" or an absent device comes to.
    Run([](Item) {}, Shape{0});
    on_host_ = RanOnHost(report_);
  }

  /// The host's cores want a few long serial loops, where a device wants groups.
  bool OnHost() const { return on_host_; }
  /// Lets the sequential brick look for races in the kernels that devices run.
  void ActAsDevice() { on_host_ = false; }

  /// On the host each group has one item. On a device a chunk is a whole number of `tile`s.
  Chunks Divide(std::int64_t size, std::int64_t tile) const {
    constexpr std::int64_t kMostOnDevice = 2048;
    const std::int64_t length = on_host_
                                    ? std::max<std::int64_t>(DivideUp(size, 256), 1 << 15)
                                    : std::max<std::int64_t>(DivideUp(size, kMostOnDevice * tile), 1) * tile;
    return {{Shape{DivideUp(size, length)}, Shape{on_host_ ? 1 : kGroup}}, length};
  }

  template <class Kernel, class... Args>
  void Run(Kernel kernel, Args&&... args) {
    AddReport(report_, GpuBrick(std::move(kernel), options_).GetResults(std::forward<Args>(args)...));
  }

  const Report& GetReport() const { return report_; }

 private:
  Options options_;
  Report report_;
  bool on_host_ = false;
};

}  // namespace pbricks::detail
