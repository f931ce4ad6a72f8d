#include "runtime/job/arguments.hpp"

#include "runtime/jit/tuner.hpp"
#include "runtime/job/device_join.hpp"

namespace pbricks::runtime {

using Kind = codegen::Argument::Kind;

std::int64_t ScalarValue(const Job& job, const codegen::Argument& argument,
                         const codegen::Dispatch& dispatch) {
  if (argument.kind == Kind::kDispatch) return dispatch.words[argument.index];
  if (argument.kind == Kind::kExtent) return job.ExtentsOf(argument.index).Get(argument.measure);
  const codegen::HostBytes& source = argument.source;
  std::int64_t value = 0;
  job.ReadHost(source.parameter, source.path, source.offset, source.size, &value);
  return value;
}

HostBlock GatherTables(const Job& job, const codegen::Program& program) {
  HostBlock block(program.table_bytes);
  for (const auto& [source, offset] : program.tables) {
    job.ReadHost(source.parameter, source.path, source.offset, source.size, block.Data() + offset);
  }
  return block;
}

std::optional<int> QueueDispatch(const Job& job, const Code& code, const codegen::Dispatch& dispatch,
                                 const DeviceBuffers& buffers, StagedQueue& queue) {
  const std::optional<int> slot = code.has_status ? std::optional(queue.TakeStatusSlot()) : std::nullopt;
  const auto value_of = [&](const codegen::Argument& argument) -> LaunchArgument {
    switch (argument.kind) {
      case Kind::kStream: {
        const int twin = job.operands[argument.index].twin;
        return buffers.streams[twin >= 0 ? twin : argument.index];
      }
      case Kind::kTables: return {buffers.tables};
      case Kind::kStatus: return queue.StatusArgument(*slot);
      case Kind::kAlarm: return queue.AlarmArgument();
      case Kind::kPartials: return buffers.partials;
      case Kind::kPrints: return {buffers.prints};
      default: return {nullptr, ScalarValue(job, argument, dispatch)};
    }
  };
  codegen::SmallVector<LaunchArgument, 32> values;
  for (const codegen::Argument& argument : code.program.arguments) values.push_back(value_of(argument));
  queue.Launch(*code.module, dispatch.teams, {values.data(), values.size()});
  if (buffers.join != nullptr)
    buffers.join->Queue(job, dispatch.TeamCount(), buffers.partials.buffer, slot, buffers.streams, queue);
  return slot;
}

}  // namespace pbricks::runtime
