// Jobs of kernels that the library wrote itself, for which no caller describes the parameters.
#pragma once

#include <span>
#include <string_view>

#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// Data, an item or a group array. Data without a storage has a shape and no memory, which is enough where
/// the IR has no object for it. Errors call it `name`.
Operand MakeOperand(std::string_view name, ir::ParameterKind kind, std::int64_t element_size,
                    std::int64_t alignment, const ir::Extents& extents,
                    std::shared_ptr<Storage> storage = nullptr);

/// A constant that holds a copy of `value`.
Operand MakeConstant(std::span<const std::byte> value);

/// A built-in reduction into a storage of one i32, i64, f32 or f64.
Operand MakeReduction(ir::Type type, std::shared_ptr<Storage> target);

/// It takes one operand for each parameter up to the closure, which must be empty. For a GroupItem,
/// the operand's extents are a group's. Throws an ArgumentError if written operands overlap.
Job MakeJob(CachedKernel& kernel, const Settings& settings, const ir::Extents& domain,
            std::vector<Operand> operands);

}  // namespace pbricks::runtime
