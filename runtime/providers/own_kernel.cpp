#include "runtime/providers/own_kernel.hpp"

#include <array>

#include "codegen/compile.hpp"
#include "codegen/pipeline.hpp"
#include "ir/format/text.hpp"

namespace pbricks::runtime {

OwnKernel::OwnKernel(Device& device, const codegen::Target& target, std::string_view text,
                     const codegen::Request& request)
    : device_(device),
      program_(codegen::Lower(ir::Parse(text), target, request)),
      module_(device.Load(program_, codegen::Emit(program_))) {}

void OwnKernel::Launch(Queue& queue, std::span<const LaunchArgument> streams, std::int64_t elements) const {
  const ir::Extents domain{{elements, 1, 1}};
  for (const codegen::Dispatch& dispatch :
       codegen::PlanDispatches(program_, domain, {.end = domain.lengths})) {
    std::vector<LaunchArgument> arguments;
    for (const codegen::Argument& argument : program_.arguments) {
      const bool is_extent = argument.kind == codegen::Argument::Kind::kExtent;
      arguments.push_back(argument.IsBuffer()
                              ? streams[argument.index]
                              : LaunchArgument{nullptr, is_extent ? domain.Get(argument.measure)
                                                                  : dispatch.words.at(argument.index)});
    }
    queue.Launch(*module_, dispatch.teams, arguments);
  }
}

std::vector<std::uint64_t> OwnKernel::Transform(std::vector<std::uint64_t> words,
                                                std::int64_t elements) const {
  const std::size_t bytes = words.size() * sizeof words[0];
  const std::unique_ptr<Buffer> buffer = device_.Allocate(bytes);
  const std::unique_ptr<Queue> queue = device_.CreateQueue();
  queue->Upload(*buffer, 0, words.data(), bytes);
  Launch(*queue, std::array{LaunchArgument{buffer.get()}}, elements);
  queue->Download(words.data(), *buffer, 0, bytes);
  queue->Wait();
  return words;
}

}  // namespace pbricks::runtime
