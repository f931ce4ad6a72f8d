// A constant's bytes are a host object, which the kernel only loads from, behind checks of its own. A stream
// of one element has the same bytes at the same offsets, so the object changes its kind and the code stays.
#include "ir/passes/stream_constants.hpp"

#include <algorithm>

namespace pbricks::ir {

void ReadConstantsFromStreams(Kernel& kernel, std::span<const int> parameters) {
  for (const int parameter : parameters) kernel.parameters[parameter].kind = ParameterKind::kGather;
  bool follows_pointer = false;
  for (Object& object : kernel.objects) {
    if (object.kind != ObjectKind::kHost || std::ranges::count(parameters, object.parameter) == 0) continue;
    follows_pointer = follows_pointer || !object.path.empty();
    object = {.kind = ObjectKind::kStream, .parameter = object.parameter, .alignment = object.alignment};
  }
  if (!follows_pointer) return;
  kernel = {.name = kernel.name,
            .location = kernel.location,
            .reach = Reach::kSequential,
            .obstacle = "the kernel follows a pointer in a constant that was passed as a Stream",
            .remedy = "pass that constant by value"};
}

}  // namespace pbricks::ir
