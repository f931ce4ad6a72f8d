#pragma once

namespace pbricks::runtime {

/// Call it before starting threads, the JIT or a driver, none of which survives a fork.
void NoteRuntimeStarted();

/// True in a process that was forked after NoteRuntimeStarted.
bool InForkedChild();

}  // namespace pbricks::runtime
