// What PointsTo knows of one value, and how instructions pass that on.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/Instruction.h>

#include <cstdint>

namespace pbricks::frontend {

/// The byte offsets `offset + k * stride`, for every integer k. A stride of 0 leaves one offset.
struct Place {
  std::int64_t offset = 0;
  std::int64_t stride = 0;

  static constexpr Place Anywhere() { return {0, 1}; }
  /// Every sum of an offset from each.
  Place operator+(const Place& other) const;
  Place operator-() const { return {-offset, stride}; }
  auto operator<=>(const Place&) const = default;
};

/// Whether `a_bytes` bytes at some offset of `a` can overlap `b_bytes` bytes at some offset of `b`.
bool Overlap(const Place& a, std::int64_t a_bytes, const Place& b, std::int64_t b_bytes);

/// Where the bits of a value may come from. Any type can carry an address, or a part of one.
struct Origin {
  enum Flag : std::uint8_t {
    kForeign = 1,     ///< A word from outside the kernel, which may be an address on the host.
    kPiece = 2,       ///< Fewer bytes from there, in the value's lower half.
    kHeap = 4,        ///< An address that the kernel allocated.
    kLost = 8,        ///< Computed from our addresses in a way that we cannot follow.
    kNegated = 16,    ///< An address is subtracted, so adding one of the same object gives a distance.
    kLiteral = 32,    ///< A 64-bit constant, which in a pointer to a member function means a virtual one.
    kScrambled = 64,  ///< It shows more of one of our addresses than the alignment.
  };

  /// A place in the object that PointsTo gave this number.
  struct Address {
    unsigned object = 0;
    Place place;
    bool operator==(const Address&) const = default;
  };

  llvm::SmallVector<Address, 1> objects;  ///< One for each object, in their order.
  std::uint8_t flags = 0;

  bool Has(unsigned any) const { return (flags & any) != 0; }
  bool IsEmpty() const { return objects.empty() && flags == 0; }
  /// True if this grew.
  bool Join(const Origin& other);
  bool SharesObject(const Origin& other) const;
  /// Adds to every address.
  void Move(const Place& distance);
  /// The same bits in a value of that many bytes.
  Origin In(std::int64_t bytes) const;
};

/// The origin of the result of a cast, an arithmetic instruction or an intrinsic.
/// `alignment` gives the least alignment of an origin's objects.
Origin Transfer(const llvm::Instruction& instruction, llvm::ArrayRef<Origin> operands,
                llvm::function_ref<std::uint64_t(const Origin&)> alignment);

}  // namespace pbricks::frontend
