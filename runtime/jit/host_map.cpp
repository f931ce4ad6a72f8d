// A launch reads its captures before any element runs, and so also behind pointers that no element follows:
// a null pointer under its test, a cast to a class that the object is not, the wrong member of a union. What
// every element reads is the program's own responsibility, and so are the pages that hold it. All the rest
// is probed first, which costs a system call unless it lies on the caller's stack.
#include "runtime/jit/host_map.hpp"

#include <algorithm>
#include <cstring>

#include "ir/analysis/certainty.hpp"
#include "ir/analysis/usage.hpp"
#include "ir/definitions.hpp"
#include "pbricks/shape.hpp"

namespace pbricks::runtime {
namespace {

/// The plugin lets LLVM load this much from a reference before the branch that asks for it.
constexpr std::int64_t kLoadedEarly = 8;

/// The bytes of a load from a kHost object, where its offset is a constant.
std::optional<ByteRange> ConstantBytes(const ir::Kernel& kernel, const ir::Definitions& definitions,
                                       const ir::Instruction& load) {
  const std::optional<std::int64_t> offset = definitions.Constant(load.operands[0]);
  if (!offset) return std::nullopt;
  const ir::Type type = kernel.TypeOf(load.Result());
  return ir::IsOutside(kernel.objects[load.a], *offset, type)
             ? ByteRange{}
             : ByteRange{*offset, *offset + ir::ByteWidth(type)};
}

}  // namespace

HostMap::HostMap(const ir::Kernel& kernel) : objects_(kernel.objects.size()) {
  for (std::size_t index = 0; index < objects_.size(); ++index) {
    const ir::Object& object = kernel.objects[index];
    if (object.kind != ir::ObjectKind::kHost) continue;
    objects_[index].node = NodeOf(object);
    has_pointers_ = has_pointers_ || !object.path.empty();
  }
  for (const ir::Capture& capture : kernel.captures) {
    if (capture.object < 0) continue;
    std::int64_t& bytes = nodes_[objects_[capture.object].node].step_bytes;
    if (capture.kind == ir::CaptureKind::kVector) bytes = 2 * sizeof(void*);
    if (capture.kind == ir::CaptureKind::kStream) bytes = sizeof(void*) + sizeof(Shape);
  }
  AddLoads(kernel);
  if (has_pointers_) AddCertainties(kernel);
}

int HostMap::NodeOf(const ir::Object& object) {
  const auto find = [&](int parent, std::int64_t step) {
    auto found = std::ranges::find_if(nodes_, [&](const Node& node) {
      return node.parameter == object.parameter && node.parent == parent && node.step == step;
    });
    if (found == nodes_.end()) found = nodes_.insert(found, {object.parameter, parent, step});
    return static_cast<int>(found - nodes_.begin());
  };
  int node = find(-1, 0);
  for (const std::int64_t step : object.path) node = find(node, step);
  return node;
}

void HostMap::AddLoads(const ir::Kernel& kernel) {
  const ir::Definitions definitions(kernel);
  ir::Walk(kernel.body, [&](const ir::Instruction& load) {
    if (load.op != ir::Op::kLoad || objects_[load.a].node < 0) return;
    ByteRange& loaded = objects_[load.a].loaded;
    loaded = Hull(
        loaded, ConstantBytes(kernel, definitions, load).value_or(ByteRange{0, kernel.objects[load.a].size}));
  });
}

void HostMap::AddCertainties(const ir::Kernel& kernel) {
  const ir::Definitions definitions(kernel);
  for (const ir::Instruction* use : ir::FindCertainInstructions(kernel)) {
    const bool is_access = ir::IsAccess(*use);
    if (is_access && objects_[use->a].node >= 0) {
      const ByteRange bytes = ConstantBytes(kernel, definitions, *use).value_or(ByteRange{});
      const bool is_captured = std::ranges::count(kernel.captures, use->a, &ir::Capture::object) > 0;
      if (bytes.end > kLoadedEarly || is_captured) AddCertain(objects_[use->a].node, bytes);
    } else if (is_access || use->op == ir::Op::kExtent) {
      const std::int64_t parameter = is_access ? kernel.objects[use->a].parameter : use->a;
      for (const ir::Capture& capture : kernel.captures) {
        if (parameter >= 0 && capture.parameter == parameter && capture.object >= 0)
          AddCertain(objects_[capture.object].node, {});
      }
    }
  }
}

/// The pointers on the way are read too.
void HostMap::AddCertain(int node, ByteRange bytes) {
  for (; node >= 0; node = nodes_[node].parent) {
    Node& own = nodes_[node];
    own.certain = Hull(own.certain, bytes);
    own.is_reached = true;
    bytes = {own.step, own.step + own.step_bytes};
  }
}

HostAddresses HostMap::Locate(const std::function<const std::byte*(int)>& root, bool has_elements) const {
  codegen::SmallVector<std::int64_t, 32> starts(nodes_.size());
  codegen::SmallVector<std::int64_t, 32> pointers(nodes_.size());
  codegen::SmallVector<ByteRange, 4> probed;
  const auto can_read = [&](int node, ByteRange bytes) {
    if (bytes.Empty() || nodes_[node].parent < 0) return true;
    if (!IsMappable(starts[node])) return false;
    const ByteRange addresses = Shifted(bytes, starts[node]);
    const ByteRange certain = nodes_[node].certain;
    if (has_elements && !certain.Empty() && Covers(PagesOf(Shifted(certain, starts[node])), addresses))
      return true;
    if (std::ranges::any_of(probed, [&](ByteRange pages) { return Covers(pages, addresses); })) return true;
    if (!IsReadable(addresses)) return false;
    probed.push_back(PagesOf(addresses));
    return true;
  };
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    const Node& node = nodes_[index];
    if (node.parent < 0) {
      starts[index] = AddressOf(root(node.parameter));
    } else if (can_read(node.parent, {node.step, node.step + node.step_bytes})) {
      pointers[index] = starts[node.parent] + node.step;
      std::memcpy(&starts[index], PointerTo(pointers[index]), sizeof(void*));
    }
  }
  HostAddresses addresses;
  for (const Entry& object : objects_) {
    if (object.node >= 0 && !can_read(object.node, object.loaded))
      addresses.damaged.push_back(static_cast<int>(addresses.starts.size()));
    addresses.starts.push_back(object.node >= 0 ? starts[object.node] : 0);
    addresses.pointers.push_back(object.node >= 0 ? pointers[object.node] : 0);
  }
  return addresses;
}

}  // namespace pbricks::runtime
