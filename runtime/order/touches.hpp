// The host's access to single elements of a stream.
#pragma once

#include "runtime/memory/storage.hpp"

namespace pbricks::runtime {

/// Like BringHome for a few bytes, but nearly free until the next operation on any storage. Gives byte 0.
std::byte* Touch(Storage& storage, ByteRange bytes, bool for_writing);

/// Some storage may be about to change its place, or be new.
void ForgetTouches();

/// While there is one, a write to any element counts as a change of its whole stream: the native code of a
/// loop may go on from there with a pointer.
class WideTouches {
 public:
  WideTouches();
  WideTouches(const WideTouches&) = delete;
  WideTouches& operator=(const WideTouches&) = delete;
  ~WideTouches();
};

}  // namespace pbricks::runtime
