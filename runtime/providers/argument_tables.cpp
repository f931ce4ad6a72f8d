#include "runtime/providers/argument_tables.hpp"

#include <algorithm>
#include <cstring>

namespace pbricks::runtime {

std::span<const LaunchArgument> ArgumentTables::Spill(std::span<const LaunchArgument> arguments,
                                                      std::size_t direct) {
  constexpr std::size_t kPageBytes = 64 << 10;
  const std::size_t bytes = 8 * (arguments.size() - direct);
  for (; page_ < pages_.size() && used_ + bytes > pages_[page_].bytes; ++page_) used_ = 0;
  if (page_ == pages_.size()) {
    const std::size_t size = std::max(bytes, kPageBytes);
    pages_.push_back({device_.AllocatePinned(size), device_.Allocate(size), size});
  }
  const Page& page = pages_[page_];
  const std::size_t start = used_;
  for (const LaunchArgument& argument : arguments.subspan(direct)) {
    const std::uint64_t word = Word(argument);
    std::memcpy(page.host->Data() + used_, &word, sizeof word);
    used_ += sizeof word;
  }
  queue_.Upload(*page.device, start, page.host->Data() + start, bytes);
  passed_.assign(arguments.begin(), arguments.begin() + static_cast<std::ptrdiff_t>(direct));
  passed_.push_back({page.device.get(), static_cast<std::int64_t>(start)});
  return passed_;
}

}  // namespace pbricks::runtime
