// A brick is a kernel and a place to run it. Each has GetResults, which waits, and Launch, which
// gives an Event. Bricks are cheap to make and copy, and any thread may launch one.
#pragma once

#include <functional>
#include <type_traits>
#include <utility>

#include "pbricks/detail/brick.hpp"
#include "pbricks/detail/composite.hpp"

namespace pbricks {

/// Runs the kernel as the host compiler built it, in order, on the calling thread, and reports races.
template <class Kernel>
class SeqBrick : public detail::KernelBrick<detail::BrickKind::kSeq, Kernel> {
 public:
  PBRICKS_BUILD_TAG explicit SeqBrick(Kernel kernel, Options options = {})
      : SeqBrick::KernelBrick(std::move(kernel), std::move(options)) {}
};

/// Compiles the kernel to SIMD code and runs it on every core.
template <class Kernel>
class MulticoreBrick : public detail::KernelBrick<detail::BrickKind::kMulticore, Kernel> {
 public:
  PBRICKS_BUILD_TAG explicit MulticoreBrick(Kernel kernel, Options options = {})
      : MulticoreBrick::KernelBrick(std::move(kernel), std::move(options)) {}
};

/// Runs the kernel on Options::provider, or on the provider that is current at each launch.
template <class Kernel>
class GpuBrick : public detail::KernelBrick<detail::BrickKind::kGpu, Kernel> {
 public:
  PBRICKS_BUILD_TAG explicit GpuBrick(Kernel kernel, Options options = {})
      : GpuBrick::KernelBrick(std::move(kernel), std::move(options)) {}
};

/// Runs the kernel wherever it expects to finish first, counting compilation and transfers: on the
/// host, or on the devices of Options::provider or the current provider.
template <class Kernel>
class AutoBrick : public detail::KernelBrick<detail::BrickKind::kAuto, Kernel> {
 public:
  PBRICKS_BUILD_TAG explicit AutoBrick(Kernel kernel, Options options = {})
      : AutoBrick::KernelBrick(std::move(kernel), (options.check_races = false, std::move(options))) {}
};

/// Feeds each stage's OutputStreams to the next stage's InputStreams, in order, as far as both go.
/// It takes all the other arguments, stage by stage.
template <class... Stages>
class PipeBrick : public detail::CompositeBrick<detail::BrickKind::kPipe, Stages...> {
 public:
  explicit PipeBrick(Stages... stages) : PipeBrick::CompositeBrick(std::move(stages)...) {}
};

/// Runs bricks at the same time. It takes all their arguments, brick by brick.
template <class... Bricks>
class ConcurrentBrick : public detail::CompositeBrick<detail::BrickKind::kConcurrent, Bricks...> {
 public:
  explicit ConcurrentBrick(Bricks... bricks) : ConcurrentBrick::CompositeBrick(std::move(bricks)...) {}
};

/// Holds any brick with these kernel parameters: `AnyBrick<InputStream<int>, OutputStream<int>>`.
template <class... Params>
class AnyBrick
    : public detail::Launcher<AnyBrick<Params...>, detail::ParameterList<std::remove_cvref_t<Params>...>> {
 public:
  /// Launching an empty one is an ArgumentError.
  AnyBrick() = default;

  template <detail::IsBrick Brick>
    requires(!std::is_same_v<Brick, AnyBrick>)
  AnyBrick(Brick brick)  // NOLINT(*-explicit-*): it stands in for the brick
      : info_([held = std::move(brick)] { return held.Info(); }) {
    static_assert(std::is_same_v<typename Brick::Parameters, typename AnyBrick::Parameters>,
                  "pbricks: the brick's parameters differ from the AnyBrick's");
  }

  explicit operator bool() const { return static_cast<bool>(info_); }

  detail::BrickInfo Info() const {
    if (!info_) detail::RefuseEmptyBrick();
    return info_();
  }

 private:
  std::function<detail::BrickInfo()> info_;
};

}  // namespace pbricks
