#pragma once

#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// Memory for a range of some data's bytes. Every range here counts from byte 0 of the whole.
class Window {
 public:
  Window() = default;
  /// Zeros that cover `range`.
  Window(ByteRange range, std::int64_t alignment);
  /// The memory of an operand that has all its bytes.
  explicit Window(const Operand& operand)
      : storage_(operand.storage), host_(operand.host), range_{0, operand.bytes} {}

  ByteRange Range() const { return range_; }

  /// The host's address of a byte, valid or not.
  std::byte* At(std::int64_t byte) const;
  /// Makes a range valid on the host, and gives its address.
  std::byte* Fetch(ByteRange range, Counters& counters) const;
  /// Makes the host's bytes the only valid ones of a range, and gives their address.
  std::byte* Claim(ByteRange range) const;

  /// These two work on the device that holds the bytes, if one does.
  void CopyFrom(const Window& from, ByteRange range, Counters& counters) const;
  void Fill(const void* value, std::int64_t size, ByteRange range) const;

  /// Gives `device` room for all of it, so that no later part moves it to a larger block.
  void Reserve(Accelerator& device, Counters& counters) const;
  /// Makes it the memory of an operand whose byte 0 is `first` here.
  void Attach(Operand& operand, std::int64_t first = 0) const;

 private:
  ByteRange Local(ByteRange range) const { return {range.begin - range_.begin, range.end - range_.begin}; }
  bool TryCopyOnDevice(const Window& from, ByteRange range, Counters& counters) const;

  std::shared_ptr<Storage> storage_;
  std::byte* host_ = nullptr;
  ByteRange range_;
};

}  // namespace pbricks::runtime
