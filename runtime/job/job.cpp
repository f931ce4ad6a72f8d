#include "runtime/job/job.hpp"

#include <cstring>
#include <stdexcept>

#include "runtime/jit/kernel_cache.hpp"

namespace pbricks::runtime {
namespace {

/// Clang ends a signature with "[P = type]", and GCC with "[with P = type]".
std::string TypeName(std::string_view signature) {
  const std::size_t begin = signature.find("P = ") + 4;
  std::string name(signature.substr(begin, signature.size() - begin - 1));
  for (const std::string_view noise : {"pbricks::", "(anonymous namespace)::", "{anonymous}::"}) {
    for (std::size_t at = 0; (at = name.find(noise)) != std::string::npos;) name.erase(at, noise.size());
  }
  return name;
}

}  // namespace

void Job::Detach() {
  if (snapshots_) return;
  std::vector<Snapshot> snapshots;
  for (const ir::Object& object : kernel->Ir().objects) {
    if (object.kind != ir::ObjectKind::kHost) continue;
    const std::int64_t size =
        object.path.empty() ? std::max(object.size, kernel->Ir().parameters[object.parameter].element_size)
                            : object.size;
    snapshots.push_back({object.parameter, object.path, std::vector<std::byte>(size)});
    ReadHost(object.parameter, object.path, 0, size, snapshots.back().bytes.data());
  }
  for (int parameter = 0; parameter < std::ssize(operands); ++parameter) {
    if (operands[parameter].kind != ir::ParameterKind::kCustomReduce) continue;
    snapshots.push_back({parameter, {}, std::vector<std::byte>(operands[parameter].info->element_size)});
    operands[parameter].info->identity(snapshots.back().bytes.data());
  }
  settings.progress.Detach();
  snapshots_ = std::make_shared<const std::vector<Snapshot>>(std::move(snapshots));
  closure = nullptr;
  native.reset();
}

std::int64_t Job::DetachedBytes() const {
  std::int64_t bytes = 0;
  if (snapshots_) {
    for (const Snapshot& snapshot : *snapshots_) bytes += std::ssize(snapshot.bytes);
  }
  return bytes;
}

void Job::ReadHost(int parameter, const std::vector<std::int64_t>& path, std::int64_t offset,
                   std::int64_t size, void* to) const {
  if (size == 0) return;
  const auto copy = [&](const std::byte* from) { std::memcpy(to, from + offset, size); };
  const Operand& operand = operands[parameter];
  if (operand.kind == ir::ParameterKind::kCustomReduce && !snapshots_) {
    std::vector<std::byte> identity(operand.info->element_size);
    operand.info->identity(identity.data());
    return copy(identity.data());
  }
  for (const StandIn* other = operand.stand_in.get(); other != nullptr; other = other->next.get()) {
    if (other->path == path && offset + size <= std::ssize(other->bytes)) return copy(other->bytes.data());
  }
  if (!snapshots_) {
    const std::byte* at = operand.value;
    for (const std::int64_t step : path) std::memcpy(&at, at + step, sizeof(at));
    return copy(at);
  }
  for (const Snapshot& snapshot : *snapshots_) {
    if (snapshot.parameter == parameter && snapshot.path == path &&
        offset + size <= std::ssize(snapshot.bytes)) {
      return copy(snapshot.bytes.data());
    }
  }
  throw std::logic_error("compiled code reads host memory that its kernel does not declare");
}

std::string Job::Describe(int parameter) const {
  if (parameter == ir::kDomain) return "the domain";
  if (operands[parameter].captured != Captured::kNo) return "captured memory";
  const detail::ParameterInfo* info = operands[parameter].info;
  if (info == nullptr)
    return operands[parameter].kind == ir::ParameterKind::kClosure ? "a capture" : "a global";
  // In a fused kernel, each stage's parameters follow the closure and globals of the one before.
  int number = 1;
  while (number <= parameter && operands[parameter - number].info != nullptr) ++number;
  return "parameter " + std::to_string(number) + " (" + TypeName(info->signature) + ")";
}

bool Job::IsLowered() const { return kernel != nullptr && kernel->Ir().reach == ir::Reach::kAnywhere; }

ir::Location Job::GetLocation() const { return kernel != nullptr ? kernel->Ir().location : ir::Location(); }

std::string_view Job::Name() const {
  return kernel != nullptr ? std::string_view(kernel->Ir().name) : "kernel";
}

}  // namespace pbricks::runtime
