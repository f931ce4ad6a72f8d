#pragma once

#include <pbricks/pbricks.hpp>

#define KERNEL

namespace pb = pbricks;

namespace everyday {

/// Set by the harness for each row.
inline pb::Options options;
/// How many kernels the launches that waited have compiled.
inline int compilations = 0;

template <class Kernel, class... Args>
void Run(const Kernel& kernel, Args&&... args) {
  compilations += pb::GpuBrick(kernel, options).GetResults(args...).compilations;
}

template <class Kernel, class... Args>
void Queue(const Kernel& kernel, Args&&... args) {
  pb::GpuBrick(kernel, options).Launch(args...);
}

template <class Kernel, class T, class... Args>
void RunAtomics(const Kernel& kernel, pb::Stream<T>& table, Args&&... args) {
  Run(kernel, args..., table);
}

template <class First, class Second, class Data>
void RunPipe(const First& first, const Second& second, Data& in, Data& /*between*/, Data& out) {
  const pb::PipeBrick pipe(pb::GpuBrick(first, options), pb::GpuBrick(second, options));
  compilations += pipe.GetResults(in, out).compilations;
}

}  // namespace everyday
