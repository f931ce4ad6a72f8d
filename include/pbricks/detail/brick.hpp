// What all bricks share.
#pragma once

#include <utility>

#include "pbricks/detail/arguments.hpp"
#include "pbricks/detail/descriptor.hpp"
#include "pbricks/event.hpp"

namespace pbricks::detail {

/// Gives a brick its two ways to launch. `Brick` supplies `BrickInfo Info() const`.
template <class Brick, class List>
class Launcher {  // NOLINT(bugprone-crtp-constructor-accessibility): only a refused kernel gets this one
 public:
  using Parameters = Refused;

  template <class... Args>
  Report GetResults(Args&&...) const;
  template <class... Args>
  Event Launch(Args&&...) const;
};

// NOLINTBEGIN(*-missing-std-forward): arguments are borrowed, never moved
template <class Brick, class... Params>
class Launcher<Brick, ParameterList<Params...>> {
  using Array = ArgumentArray<sizeof...(Params)>;

 public:
  using Parameters = ParameterList<Params...>;

  /// Runs the kernel over its domain and waits. It takes one argument for each parameter.
  template <class... Args>
  Report GetResults(Args&&... args) const {
    Report report;
    if constexpr (CheckArguments<true, Args...>(Parameters{})) {
      RunBrick(InfoFor<Args...>(), Array{{Bound<Params>(args).Get()...}}.Get(), ReportSink(report).Get());
    }
    return report;
  }

  /// Starts the kernel after the earlier launches that share a stream with it. Data and reduction
  /// targets are Streams.
  template <class... Args>
  Event Launch(Args&&... args) const {
    if constexpr (CheckArguments<false, Args...>(Parameters{})) {
      return Event(Handle(LaunchBrick(InfoFor<Args...>(), Array{{Bound<Params>(args).Get()...}}.Get())));
    } else {
      return {};
    }
  }

 private:
  const Brick& Self() const { return static_cast<const Brick&>(*this); }

  template <class... Args>
  BrickInfo InfoFor() const {
    if constexpr (!((kKindOf<Params> == ParameterKind::kItem &&
                     std::is_same_v<std::remove_cvref_t<Args>, Box>) ||
                    ...)) {
      return Self().Info();
    } else if constexpr (requires { Self().BoxedInfo(); }) {
      return Self().BoxedInfo();
    } else {
      static_assert(sizeof(Brick) == 0, "pbricks: only a brick of one kernel takes a Box");
      return {};
    }
  }
};
// NOLINTEND(*-missing-std-forward)

/// A kernel object with its options.
template <BrickKind Kind, class Kernel>
class KernelBrick : public Launcher<KernelBrick<Kind, Kernel>, ParametersOf<Kernel>> {
 public:
  BrickInfo Info() const {
    return {kAbiVersion, Kind, __builtin_addressof(kernel_), info_, &options_, 0, nullptr};
  }

  /// For a launch on a Box.
  PBRICKS_BUILD_TAG BrickInfo BoxedInfo() const {
    BrickInfo info = Info();
    info.kernel = InfoOf<Boxed<Kernel>>(ParametersOf<Kernel>{});
    return info;
  }

 protected:
  PBRICKS_BUILD_TAG KernelBrick(Kernel&& kernel, Options&& options)
      : kernel_(std::move(kernel)),
        options_(std::move(options)),
        info_(InfoOf<Kernel>(ParametersOf<Kernel>{})) {}

 private:
  Kernel kernel_;
  Options options_;
  const KernelInfo* info_;
};

template <class B>
concept IsBrick = requires(const B& brick) {
  typename B::Parameters;
  BrickInfo(brick.Info());
};

[[noreturn]] PBRICKS_API void RefuseEmptyBrick();

}  // namespace pbricks::detail
