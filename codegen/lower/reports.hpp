// What an element tells the host besides its results: faults and printed text.
#pragma once

#include "codegen/program.hpp"
#include "ir/builder.hpp"

namespace pbricks::codegen {

/// Writes a fault of the element at flat `index` to the Status. `site` is an i32, `value` an i64.
void RecordFault(Program& program, ir::Builder& builder, ir::Reg index, ir::Reg site, ir::Reg value);

/// Emits a `print` as a record in the kPrints buffer.
void RecordPrint(Program& program, ir::Builder& builder, const ir::Instruction& print, ir::Reg index);

}  // namespace pbricks::codegen
