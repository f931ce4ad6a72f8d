// Arguments that share memory.
#pragma once

#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// The addresses of an operand's memory: on its device if it is borrowed there, else on the host,
/// where a span of a stream may alias it.
ByteRange AddressesOf(const Operand& operand);
/// The device that those addresses are on, or null.
const Accelerator* HomeOf(const Operand& operand);

bool ShareBytes(const Operand& one, const Operand& other);

/// True if JIT code may read one operand from the very memory that it writes as the other.
bool MayWorkInPlace(const Job& job, int reader, int writer);

/// Sets Operand::overlaps and Operand::twin. Throws an ArgumentError if written operands overlap.
void FindOverlaps(Job& job);

}  // namespace pbricks::runtime
