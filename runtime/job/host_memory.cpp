#include "runtime/job/host_memory.hpp"

#include <algorithm>

#include "runtime/jit/kernel_cache.hpp"

namespace pbricks::runtime {

HostAddresses LocateHostObjects(Job& job) {
  const HostMap& map = job.kernel->GetHostMap();
  HostAddresses addresses =
      map.Locate([&](int parameter) { return job.operands[parameter].value; }, job.domain.Size() > 0);
  for (const int index : addresses.damaged) {
    const ir::Object& object = job.kernel->Ir().objects[index];
    const std::int64_t start = addresses.starts[index];
    std::vector<std::byte> bytes(std::max(object.size, map.LoadedBytes(index).end));
    if (IsMappable(start)) CopyReadable(bytes.data(), {start, start + std::ssize(bytes)});
    auto& first = job.operands[object.parameter].stand_in;
    first = std::make_shared<const StandIn>(StandIn{object.path, std::move(bytes), first});
  }
  return addresses;
}

}  // namespace pbricks::runtime
