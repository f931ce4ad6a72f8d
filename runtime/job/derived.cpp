#include "runtime/job/derived.hpp"

#include "pbricks/detail/descriptor.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/overlaps.hpp"
#include "runtime/support/intern_table.hpp"
#include "runtime/support/shapes.hpp"

namespace pbricks::runtime {
namespace {

using Join = decltype(detail::ParameterInfo::join);

/// What a program's own static data would say of a parameter. Its kind is the operand's to tell.
struct Description {
  Description(std::string signature, std::int64_t size, std::int64_t alignment, Join join)
      : signature(std::move(signature)), info{{}, size, alignment, this->signature.c_str(), join, nullptr} {}

  const std::string signature;
  const detail::ParameterInfo info;
};

constinit InternTable<Description, 64> descriptions;

const detail::ParameterInfo* InfoOf(std::string_view name, std::int64_t size, std::int64_t alignment,
                                    Join join) {
  const std::string signature = "[P = " + std::string(name) + ']';
  const auto matches = [&](const Description& known) {
    return known.signature == signature && known.info.element_size == size &&
           known.info.alignment == alignment && known.info.join == join;
  };
  return &descriptions.Get(name.size() + size, matches, signature, size, alignment, join).info;
}

template <class T>
constexpr Join kJoinOf = detail::Reducer<Reduce<T>>::kJoin;

/// In the IR it is the combiner that has a sign, not the type.
template <class T>
void JoinIntegers(void* running, const void* value, detail::Combiner combiner) {
  const bool is_unsigned = combiner == detail::Combiner::kUMin || combiner == detail::Combiner::kUMax;
  (is_unsigned ? kJoinOf<std::make_unsigned_t<T>> : kJoinOf<T>)(running, value, combiner);
}

Join JoinOf(ir::Type type) {
  switch (type) {
    case ir::Type::kI32: return JoinIntegers<std::int32_t>;
    case ir::Type::kI64: return JoinIntegers<std::int64_t>;
    case ir::Type::kF32: return kJoinOf<float>;
    case ir::Type::kF64: return kJoinOf<double>;
    default: throw std::logic_error("a derived kernel reduces numbers of 32 or 64 bits");
  }
}

}  // namespace

Operand MakeOperand(std::string_view name, ir::ParameterKind kind, std::int64_t element_size,
                    std::int64_t alignment, const ir::Extents& extents, std::shared_ptr<Storage> storage) {
  const std::int64_t bytes = storage ? BytesOf(extents, element_size) : 0;
  return {.kind = kind,
          .info = InfoOf(name, element_size, alignment, nullptr),
          .extents = extents,
          .storage = std::move(storage),
          .bytes = bytes};
}

Operand MakeConstant(std::span<const std::byte> value) {
  Operand operand = MakeOperand("a constant", ir::ParameterKind::kConstant, std::ssize(value), 1, {});
  operand.stand_in = std::make_shared<const StandIn>(StandIn{.bytes = {value.begin(), value.end()}});
  return operand;
}

Operand MakeReduction(ir::Type type, std::shared_ptr<Storage> target) {
  const int bytes = ir::ByteWidth(type);
  return {.kind = ir::ParameterKind::kReduce,
          .info = InfoOf("a reduction", bytes, bytes, JoinOf(type)),
          .storage = std::move(target),
          .bytes = bytes};
}

Job MakeJob(CachedKernel& kernel, const Settings& settings, const ir::Extents& domain,
            std::vector<Operand> operands) {
  Job job;
  job.kernel = &kernel;
  job.settings = settings;
  job.domain = domain;
  job.operands = std::move(operands);
  const std::vector<ir::Parameter>& parameters = kernel.Ir().parameters;
  for (int index = 0; index < std::ssize(parameters); ++index) {
    if (index == std::ssize(job.operands)) job.operands.push_back({.kind = parameters[index].kind});
    if (parameters[index].kind == ir::ParameterKind::kGroupItem) job.group_item = index;
  }
  FindOverlaps(job);
  return job;
}

}  // namespace pbricks::runtime
