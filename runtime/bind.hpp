#pragma once

#include "runtime/job.hpp"

namespace pbricks::runtime {

/// The job of a kernel brick over its whole domain. Throws ArgumentError, and touches no data.
/// Data that is given only as a shape gets no memory.
Job Bind(const detail::BrickInfo& brick, const detail::Argument* arguments);

bool ShareBytes(const Operand& one, const Operand& other);

/// Sets Operand::overlaps and Operand::twin. Throws an ArgumentError if written operands overlap.
void FindOverlaps(Job& job);

/// Throws a ProviderError for what newer headers have made.
void RequireKnownVersion(std::uint32_t version);

}  // namespace pbricks::runtime
