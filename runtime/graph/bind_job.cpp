#include "runtime/graph/bind_job.hpp"

#include "ir/passes/stream_constants.hpp"
#include "runtime/captures/bind.hpp"
#include "runtime/devices/selection.hpp"
#include "runtime/graph/boxes.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/array_sizes.hpp"
#include "runtime/job/host_memory.hpp"
#include "runtime/job/overlaps.hpp"
#include "runtime/mesh/handle.hpp"
#include "runtime/mesh/mesh.hpp"
#include "runtime/order/handles.hpp"
#include "runtime/support/intern_table.hpp"
#include "runtime/support/process.hpp"
#include "runtime/support/shapes.hpp"

namespace pbricks::runtime {
namespace {

using detail::Argument;
using enum ir::ParameterKind;

[[noreturn]] void Refuse(const Job& job, int parameter, const std::string& problem) {
  throw ArgumentError(Prefix(job.GetLocation()) + job.Describe(parameter) + ' ' + problem);
}

bool IsStreamConstant(const Operand& operand) {
  return operand.kind == kGather && operand.info->kind == detail::ParameterKind::kConstant;
}

/// A kernel, and its twin that reads some constants from streams.
struct StreamConstants {
  StreamConstants(const CachedKernel& original, std::span<const int> parameters)
      : original(&original), parameters(parameters.begin(), parameters.end()) {
    ir::Kernel kernel = original.Ir();
    ir::ReadConstantsFromStreams(kernel, parameters);
    derived = &CachedKernel::Of(ir::Store(kernel));
  }

  const CachedKernel* original;
  std::vector<int> parameters;
  CachedKernel* derived = nullptr;
};

constinit InternTable<StreamConstants, 256> stream_constants;

void BindStreamConstants(Job& job) {
  codegen::SmallVector<int, 8> parameters;
  for (int parameter = 0; parameter < std::ssize(job.operands); ++parameter) {
    if (IsStreamConstant(job.operands[parameter])) parameters.push_back(parameter);
  }
  if (parameters.empty() || !job.IsLowered()) return;
  const auto matches = [&](const StreamConstants& known) {
    return known.original == job.kernel && std::ranges::equal(known.parameters, parameters);
  };
  job.kernel = stream_constants
                   .Get(job.kernel->GetDigest()[0], matches, *job.kernel,
                        std::span(parameters.data(), parameters.size()))
                   .derived;
}

void BorrowDeviceMemory(Job& job, int parameter, const Argument& argument) {
  Operand& operand = job.operands[parameter];
  if (InForkedChild()) throw ProviderError("a forked child cannot reach a DeviceView's memory");
  const Selection& selection = Selection::Named(argument.device);
  if (!selection.Absence().empty()) Refuse(job, parameter, "is a DeviceView, but " + selection.Absence());
  if (selection.Places().size() != 1)
    Refuse(job, parameter, "is a DeviceView, which names one device, as in 'cuda:0'");
  Accelerator* device = selection.Places().front().device;
  if (device == nullptr) {
    operand.host = static_cast<std::byte*>(argument.data);
    return;
  }
  try {
    operand.storage =
        std::make_shared<Storage>(*device, argument.data, operand.bytes, operand.info->alignment);
    operand.foreign = static_cast<const std::byte*>(argument.data);
  } catch (const DriverError& error) {
    Refuse(job, parameter, "is no memory of " + device->Name() + ": " + error.what());
  }
}

void BindMemory(Job& job, int parameter, const Argument& argument) {
  Operand& operand = job.operands[parameter];
  if ((operand.IsReduction() || IsStreamConstant(operand)) && operand.extents.Size() != 1) {
    Refuse(job, parameter, "needs a Stream of one element, not of shape " + Spell(operand.extents));
  }
  if (argument.kind == Argument::Kind::kShape) return;
  operand.bytes = BytesOf(operand.extents, operand.info->element_size);
  if (operand.bytes == 0) return;
  if (argument.data == nullptr) Refuse(job, parameter, "is a null pointer");
  switch (argument.kind) {
    case Argument::Kind::kStream:
      operand.storage = static_cast<detail::Counted*>(argument.data)->storage;
      break;
    case Argument::Kind::kDevice: BorrowDeviceMemory(job, parameter, argument); break;
    default: operand.host = static_cast<std::byte*>(argument.data);
  }
}

void BindGroups(Job& job, int parameter, const Argument& argument) {
  const ir::Extents count = ExtentsOf(argument.shape);
  const ir::Extents size = ExtentsOf(argument.group_size);
  const auto refuse = [&](const char* problem) {
    Refuse(job, parameter, "has " + Spell(count) + " groups of " + Spell(size) + problem);
  };
  if (count.rank != size.rank) refuse(", which differ in rank");
  if (size.Size() == 0) refuse(", which are empty");
  job.domain.rank = size.rank;
  std::int64_t total = 1;
  for (int axis = 0; axis < 3; ++axis) {
    std::int64_t& length = job.domain.lengths[axis];
    if (__builtin_mul_overflow(count.lengths[axis], size.lengths[axis], &length) ||
        (length > 0 && __builtin_mul_overflow(total, length, &total))) {
      refuse(", which is more than 63 bits can count");
    }
  }
  job.operands[parameter].extents = size;
  job.group_item = parameter;
}

ir::ParameterKind KindOf(detail::ParameterKind kind) {
  using Declared = detail::ParameterKind;
  switch (kind) {
    case Declared::kInput: return kInput;
    case Declared::kOutput: return kOutput;
    case Declared::kGather: return kGather;
    case Declared::kScatter: return kScatter;
    case Declared::kReduce: return kReduce;
    case Declared::kCustomReduce: return kCustomReduce;
    case Declared::kItem: return kItem;
    case Declared::kGroupItem: return kGroupItem;
    case Declared::kGroupArray: return kGroupArray;
    case Declared::kConstant: return kConstant;
    case Declared::kClosure: break;
  }
  throw ProviderError("the kernel has a kind of parameter that this library does not know");
}

void BindOperand(Job& job, int parameter, const Argument& argument) {
  Operand& operand = job.operands[parameter];
  operand.info = &job.native->parameters[parameter];
  operand.kind = KindOf(operand.info->kind);
  if (argument.kind == Argument::Kind::kUnfit)
    Refuse(job, parameter, "cannot hold the integer that was passed");
  if (operand.kind == kCustomReduce && argument.kind == Argument::Kind::kStream &&
      job.native->describe_fold != nullptr) {
    if (const detail::StoredKernel* fold = job.native->describe_fold(parameter))
      operand.fold = &CachedKernel::Of({fold->bytes, fold->size});
  }
  if (operand.kind == kConstant && argument.kind == Argument::Kind::kStream) operand.kind = kGather;
  if (operand.kind == kConstant) {
    operand.value = static_cast<const std::byte*>(argument.data);
  } else if (operand.kind == kGroupItem) {
    BindGroups(job, parameter, argument);
  } else {
    operand.extents = ExtentsOf(argument.shape);
    if (operand.kind == kGroupArray) BytesOf(operand.extents, operand.info->element_size);
    if (operand.IsData() || operand.IsReduction()) BindMemory(job, parameter, argument);
  }
}

Mapping BindMapping(Job& job, int parameter, const detail::MappedArgument& argument) {
  BindOperand(job, parameter, argument.data);
  const MapHandle& handle = MapHandle::Of(argument.map);
  const Operand& operand = job.operands[parameter];
  if (operand.extents.Size() != handle.targets) {
    Refuse(job, parameter,
           "has " + std::to_string(operand.extents.Size()) + " elements, but its map has " +
               std::to_string(handle.targets) + " targets");
  }
  const bool is_distributed = argument.data.kind == Argument::Kind::kShape;
  if (is_distributed && !handle.local)
    Refuse(job, parameter, "is a DistributedStream, which needs a DistributedMap");
  Mapping mapping{
      .parameter = parameter, .map = is_distributed ? handle.local : handle.map, .halos = handle.halos};
  if (argument.adder == nullptr) return mapping;
  const detail::StoredKernel* stored = argument.adder->describe();
  const HostBlock zero(operand.info->element_size, operand.info->alignment);
  argument.adder->zero(zero.Data());
  mapping.adder = {stored != nullptr ? &CachedKernel::Of({stored->bytes, stored->size}) : nullptr,
                   argument.adder->add};
  mapping.use = ir::RowUse::kIncrement;
  mapping.zero.assign(reinterpret_cast<const char*>(zero.Data()), operand.info->element_size);
  return mapping;
}

void BindHostRoots(Job& job, const detail::StoredKernel& stored) {
  const std::vector<ir::Parameter>& parameters = job.kernel->Ir().parameters;
  for (std::size_t global = 0; job.operands.size() < parameters.size();) {
    Operand& operand = job.operands.emplace_back();
    operand.kind = parameters[job.operands.size() - 1].kind;
    operand.value =
        static_cast<const std::byte*>(operand.kind == kClosure ? job.closure : stored.globals[global++]);
  }
}

void FindDomain(Job& job, const std::vector<Mapping>& mappings, const Argument* arguments) {
  int source = job.group_item;
  for (const Mapping& mapping : mappings) {
    const ir::Extents sources = ExtentsOf(arguments[mapping.parameter].shape);
    if (source < 0) {
      source = mapping.parameter;
      job.domain = sources;
    } else if (sources != job.domain) {
      Refuse(job, mapping.parameter,
             "has a map of " + std::to_string(sources.Size()) + " sources, but " + job.Describe(source) +
                 " makes the domain " + Spell(job.domain));
    }
  }
  for (const ir::ParameterKind kind : {kItem, kOutput, kInput}) {
    for (int parameter = 0; parameter < std::ssize(job.operands); ++parameter) {
      const Operand& operand = job.operands[parameter];
      if (operand.kind != kind) continue;
      if (source < 0) {
        source = parameter;
        job.domain = operand.extents;
      } else if (operand.extents != job.domain) {
        Refuse(job, parameter,
               "has the shape " + Spell(operand.extents) + ", but " + job.Describe(source) +
                   " makes the domain " + Spell(job.domain));
      }
    }
  }
}

}  // namespace

Job BindJob(const Brick& brick, const Argument* arguments) {
  Job job;
  job.native = brick.kernel;
  job.closure = brick.closure;
  job.settings = brick.settings;
  const detail::StoredKernel* stored = job.native->describe();
  if (stored != nullptr) job.kernel = &CachedKernel::Of({stored->bytes, stored->size});

  if (stored != nullptr) job.operands.reserve(job.kernel->Ir().parameters.size());
  job.operands.resize(job.native->parameter_count);
  std::vector<Mapping> mappings;
  for (int parameter = 0; parameter < job.native->parameter_count; ++parameter) {
    const Argument& argument = arguments[parameter];
    if (argument.kind == Argument::Kind::kMapped) {
      mappings.push_back(
          BindMapping(job, parameter, *static_cast<const detail::MappedArgument*>(argument.data)));
    } else {
      BindOperand(job, parameter, argument);
    }
  }
  BindStreamConstants(job);
  if (stored != nullptr) DeferCaptures(job, *stored);
  if (job.IsLowered()) BindHostRoots(job, *stored);
  if (!mappings.empty() || !BindBox(job, arguments)) FindDomain(job, mappings, arguments);
  if (job.IsLowered() && job.kernel->GetHostMap().HasPointers()) LocateHostObjects(job);
  SizeArrays(job);
  if (!mappings.empty()) Mesh::Attach(job, std::move(mappings));
  FindOverlaps(job);
  return job;
}

}  // namespace pbricks::runtime
