#pragma once

#include "codegen/dispatch.hpp"
#include "ir/builder.hpp"

namespace pbricks::codegen {

/// The object behind a buffer argument, which is added if it is new.
int BufferObject(Program& program, Argument::Kind kind, int index = 0);

/// Reads one of Dispatch::words.
ir::Reg DispatchWord(Program& program, ir::Builder& builder, Dispatch::Word word, int axis = 0);

/// Turns streams, shapes and host bytes into arguments and tables, and drops the arguments that
/// nothing uses. It is the last step of lowering.
void BindArguments(Program& program);

}  // namespace pbricks::codegen
