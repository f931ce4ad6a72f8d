#include "runtime/api/convert.hpp"

#include <algorithm>
#include <cstring>

#include "pbricks/errors.hpp"
#include "runtime/api/abi1.hpp"
#include "runtime/devices/seq_brick.hpp"

namespace pbricks::runtime {
namespace {

using detail::BrickKind;

// Padding at the end would be taken for a later field.
static_assert(offsetof(detail::PlainOptions, memory_limit) + 8 == sizeof(detail::PlainOptions));
static_assert(offsetof(detail::PlainReport, kernel_seconds) + 8 == sizeof(detail::PlainReport));

void RequireKnownVersion(std::uint32_t version) {
  if (version > detail::kAbiVersion)
    throw ProviderError("the program was built with newer pbricks headers than this library's");
}

codegen::MathMode ModeOf(Math math) {
  switch (math) {
    case Math::kExact: return codegen::MathMode::kExact;
    case Math::kFused: return codegen::MathMode::kFused;
    case Math::kFast: return codegen::MathMode::kFast;
  }
  throw ArgumentError("Options::math is none of the three modes");
}

/// The kernel's version decides, not the brick's: a linker may take their code from different files.
Brick KernelBrickOf(const detail::BrickInfo& info, Brick::Kind kind, const Selection* fixed = nullptr) {
  Brick brick{kind};
  detail::PlainOptions options;
  RequireKnownVersion(info.kernel->version);
  if (info.kernel->version == 1) {
    std::memcpy(static_cast<void*>(&brick.kernel), info.kernel, abi1::kKernelInfoBytes);
    options = abi1::ToPlain(*static_cast<const abi1::Options*>(info.options));
  } else {
    brick.kernel = *info.kernel;
    brick.kernel.read_options(info.options, &options);
  }
  brick.closure = info.object;
  brick.settings = SettingsOf(options);
  brick.selection = fixed != nullptr ? fixed : &SelectionOf(options);
  return brick;
}

Brick CompositeOf(const detail::BrickInfo& info, Brick::Kind kind) {
  Brick brick{kind};
  brick.parts.reserve(info.part_count);
  for (int part = 0; part < info.part_count; ++part)
    brick.parts.push_back(BrickOf(info.part(info.object, part)));
  return brick;
}

}  // namespace

Settings SettingsOf(const detail::PlainOptions& options) {
  if (options.recursion_depth < 1) throw ArgumentError("Options::recursion_depth must be at least 1");
  return {.math = ModeOf(options.math),
          .allow_fallback = options.allow_fallback,
          .check_bounds = options.check_bounds,
          .check_races = options.check_races,
          .recursion_depth = options.recursion_depth,
          .memory_limit = options.memory_limit,
          .progress = ProgressCallback(options.progress)};
}

const Selection& SelectionOf(const detail::PlainOptions& options) {
  return options.provider.size == 0 ? Selection::Current() : Selection::Named(ViewOf(options.provider));
}

Brick BrickOf(const detail::BrickInfo& info) {
  RequireKnownVersion(info.version);
  switch (info.kind) {
    case BrickKind::kSeq: return KernelBrickOf(info, Brick::Kind::kKernel, &SeqBrickSelection());
    case BrickKind::kMulticore: return KernelBrickOf(info, Brick::Kind::kKernel, &Selection::Cpu());
    case BrickKind::kGpu: return KernelBrickOf(info, Brick::Kind::kKernel);
    case BrickKind::kAuto: return KernelBrickOf(info, Brick::Kind::kAuto);
    case BrickKind::kPipe: return CompositeOf(info, Brick::Kind::kPipe);
    case BrickKind::kConcurrent: return CompositeOf(info, Brick::Kind::kConcurrent);
    case BrickKind::kCluster: break;
  }
  throw ArgumentError("a ClusterBrick cannot be part of another brick; put it around the whole");
}

void Deliver(const Counters& counters, detail::PlainReport* report) {
  detail::PlainReport whole{report->size, report->provider, report->fallback_reason};
  Assign(whole.provider, counters.provider);
  if (!counters.fallback_reason.empty()) Assign(whole.fallback_reason, counters.fallback_reason);
  AddCounts(whole, counters);
  std::memcpy(static_cast<void*>(report), &whole, std::min<std::size_t>(whole.size, sizeof(whole)));
}

}  // namespace pbricks::runtime
