#include "runtime/job/overlaps.hpp"

#include "pbricks/errors.hpp"
#include "runtime/jit/kernel_cache.hpp"

namespace pbricks::runtime {

bool MayWorkInPlace(const Job& job, int reader, int writer) {
  if (!job.IsLowered()) return false;
  const Operand& in = job.operands[reader];
  const Operand& out = job.operands[writer];
  const std::vector<ir::ParameterUsage>& usage = job.kernel->GetUsage().parameters;
  return !in.mapped && !out.mapped && AddressesOf(in) == AddressesOf(out) && in.host == out.host &&
         in.origin == out.origin && in.info->element_size == out.info->element_size &&
         usage[reader].own_element && !usage[reader].loads_after_write && usage[writer].own_element;
}

ByteRange AddressesOf(const Operand& operand) {
  const std::byte* start = operand.foreign != nullptr ? operand.foreign
                           : operand.storage          ? operand.storage->OwnHostMemory()
                                                      : operand.host;
  const auto begin = reinterpret_cast<std::int64_t>(start);
  return {begin, start != nullptr ? begin + operand.bytes : 0};
}

const Accelerator* HomeOf(const Operand& operand) {
  return operand.storage ? operand.storage->Home() : nullptr;
}

bool ShareBytes(const Operand& one, const Operand& other) {
  return Overlap(AddressesOf(one), AddressesOf(other)) && HomeOf(one) == HomeOf(other);
}

void FindOverlaps(Job& job) {
  const auto count = static_cast<int>(job.operands.size());
  for (int writer = 0; writer < count; ++writer) {
    const Operand& written = job.operands[writer];
    if (written.bytes == 0 || (!written.IsWritable() && !written.IsReduction())) continue;
    for (int other = 0; other < count; ++other) {
      Operand& operand = job.operands[other];
      if (other == writer || !ShareBytes(operand, written)) continue;
      if (operand.IsWritable() || operand.IsReduction()) {
        throw ArgumentError(Prefix(job.GetLocation()) + job.Describe(writer) + " and " + job.Describe(other) +
                            " are both written, and their bytes overlap");
      }
      // A reduction's target changes only when every element is done.
      if (written.IsReduction()) continue;
      operand.overlaps = true;
      if (MayWorkInPlace(job, other, writer)) operand.twin = writer;
    }
  }
}

}  // namespace pbricks::runtime
