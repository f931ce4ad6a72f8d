// The few functions that the kernel parameter types rest on. The host compiler uses the bodies
// here. The plugin knows each by its name in namespace `primitive` and emits an instruction in its
// place, so their parameters are scalars and their order is fixed.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "pbricks/detail/export.hpp"

namespace pbricks::detail {

enum class ParameterKind : std::uint8_t {
  kInput,
  kOutput,
  kGather,
  kScatter,
  kReduce,
  kCustomReduce,
  kItem,
  kGroupItem,
  kGroupArray,
  kConstant,
  kClosure,
};

enum class Combiner : std::uint8_t { kAdd, kMul, kMin, kMax, kUMin, kUMax, kAnd, kOr, kXor, kExchange };
enum class Measure : std::uint8_t { kWidth, kHeight, kDepth, kSize, kRank };
enum class FaultKind : std::uint8_t { kFlatIndex, kIndexX, kIndexY, kIndexZ, kRank, kIntOverflow, kLane };
/// What a reference to a slot is for, which decides how the race detector treats it.
enum class Access : std::uint8_t { kUntracked, kPlain, kAtomic };
enum class Collective : std::uint8_t { kReduce, kInclusiveScan, kExclusiveScan };

inline constexpr int kDomain = -1;

/// An argument, as native code sees it.
struct Binding {
  /// A stream's element 0, a constant's value, a NativeReduction or a custom accumulator.
  void* data = nullptr;
  std::int64_t measures[5] = {1, 1, 1, 1, 1};  // NOLINT(*-avoid-c-arrays): indexed by Measure
};

/// The running value of a Reduce<T> in native code.
struct NativeReduction {
  alignas(16) unsigned char value[16] = {};  // NOLINT(*-avoid-c-arrays): raw storage
  bool has_value = false;
  bool has_combiner = false;
  Combiner combiner = Combiner::kAdd;
  std::int64_t first_use = 0;
};

class RaceDetector;
class NativeGroup;

/// The element that native code is running.
struct Context {
  std::int64_t position[3] = {};  // NOLINT(*-avoid-c-arrays): x first
  std::int64_t index = 0;
  const Binding* bindings = nullptr;  ///< By parameter; bindings[kDomain] is the domain's.
  RaceDetector* races = nullptr;
  NativeGroup* group = nullptr;
  std::int64_t local_position[3] = {};  // NOLINT(*-avoid-c-arrays)
  std::int64_t group_position[3] = {};  // NOLINT(*-avoid-c-arrays)
};

/// Runs a kernel object for one element.
using Entry = void (*)(const void* kernel, Context* context);

/// What the plugin leaves in the user's binary for each kernel.
struct StoredKernel {
  const char* bytes;
  std::uint64_t size;
  const void* const* globals;  ///< The addresses of the variables that the kernel reads.
};

[[noreturn]] PBRICKS_API void ThrowFault(FaultKind kind, int parameter, std::int64_t value, const char* file,
                                         int line);
[[noreturn]] PBRICKS_API void ThrowMixedReduction(int parameter, const char* file, int line);
PBRICKS_API void NoteAccess(RaceDetector* races, int parameter, std::int64_t flat, Access access,
                            const char* file, int line);

/// Waits for the whole group, or the sub-group. Gives every member's `value`, by local index or lane.
PBRICKS_API const std::uint64_t* Rendezvous(NativeGroup* group, bool sub_group, std::uint64_t value,
                                            const char* file, int line);
inline constexpr int kNativeSubGroupSize = 32;

template <class T>
using BitsOf =
    std::conditional_t<sizeof(T) == 1, std::uint8_t,
                       std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                          std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;

/// Joins two numbers. Integers wrap, a NaN wins a minimum or maximum, and -0 is below +0.
template <class T>
T Join(Combiner combiner, T left, T right) {
  constexpr bool kIsInteger = std::is_integral_v<T>;
  using Wrapping = std::conditional_t<kIsInteger, std::conditional_t<(sizeof(T) > 8), T, std::uint64_t>, T>;
  switch (combiner) {
    case Combiner::kAdd: return static_cast<T>(static_cast<Wrapping>(left) + static_cast<Wrapping>(right));
    case Combiner::kMul: return static_cast<T>(static_cast<Wrapping>(left) * static_cast<Wrapping>(right));
    case Combiner::kMin:
    case Combiner::kUMin:
    case Combiner::kMax:
    case Combiner::kUMax: {
      const bool lowest = combiner == Combiner::kMin || combiner == Combiner::kUMin;
      if constexpr (!kIsInteger) {
        if (right != right) return right;  // a NaN; isnan would be a warning under -ffast-math
        if (left == right)
          return (__builtin_signbit(static_cast<double>(right)) != 0) == lowest ? right : left;
      }
      return (lowest ? right < left : left < right) ? right : left;
    }
    case Combiner::kExchange: return right;
    default: break;
  }
  if constexpr (sizeof(T) <= 8) {
    const auto a = std::bit_cast<BitsOf<T>>(left);
    const auto b = std::bit_cast<BitsOf<T>>(right);
    const auto bits = combiner == Combiner::kAnd ? a & b : combiner == Combiner::kOr ? a | b : a ^ b;
    return std::bit_cast<T>(static_cast<BitsOf<T>>(bits));
  }
  return right;
}

namespace primitive {

/// The plugin replaces a call with the kernel's data. Without the plugin there is none.
inline const StoredKernel* Describe(Entry /*entry*/) { return nullptr; }

/// An entry starts with one of these for each parameter in order, then one for the closure.
inline void Declare(int /*parameter*/, ParameterKind /*kind*/, std::int64_t /*size*/,
                    std::int64_t /*alignment*/) {}

inline std::int64_t Position(const Context* context, int axis) { return context->position[axis]; }
inline std::int64_t Index(const Context* context) { return context->index; }

inline std::int64_t Extent(const Context* context, int parameter, Measure measure) {
  return context->bindings[parameter].measures[static_cast<int>(measure)];
}

/// The position `delta` away on an axis, clamped to the domain.
inline std::int64_t Neighbor(const Context* context, int axis, std::int64_t delta) {
  const std::int64_t position = context->position[axis];
  const std::int64_t last = context->bindings[kDomain].measures[axis] - 1;
  if (delta < -position) return 0;
  return delta > last - position ? last : position + delta;
}

/// Faults unless 0 <= value < limit.
inline void CheckBelow(std::int64_t value, std::int64_t limit, FaultKind kind, int parameter,
                       const char* file, int line) {
  if (static_cast<std::uint64_t>(value) >= static_cast<std::uint64_t>(limit)) [[unlikely]] {
    ThrowFault(kind, parameter, value, file, line);
  }
}

/// Faults unless the parameter's data has `rank` axes.
inline void CheckRank(const Context* context, int parameter, int rank, const char* file, int line) {
  if (Extent(context, parameter, Measure::kRank) != rank) [[unlikely]] {
    ThrowFault(FaultKind::kRank, parameter, rank, file, line);
  }
}

/// The value of a constant, or the accumulator of a custom reduction.
inline void* Value(const Context* context, int parameter) { return context->bindings[parameter].data; }

/// A slot of a stream or group array, whose index the caller has checked.
inline void* Element(const Context* context, int parameter, std::int64_t flat, std::int64_t size,
                     Access access, const char* file, int line) {
  if (access != Access::kUntracked && context->races != nullptr) {
    NoteAccess(context->races, parameter, flat, access, file, line);
  }
  return static_cast<char*>(context->bindings[parameter].data) + flat * size;
}

template <class T>
void Reduce(const Context* context, int parameter, Combiner combiner, T value, const char* file, int line) {
  auto& reduction = *static_cast<NativeReduction*>(context->bindings[parameter].data);
  if (!reduction.has_combiner) [[unlikely]] {
    reduction.has_combiner = true;
    reduction.combiner = combiner;
    reduction.first_use = context->index;
  } else if (reduction.combiner != combiner) [[unlikely]] {
    ThrowMixedReduction(parameter, file, line);
  }
  if (reduction.has_value) {
    T running;
    __builtin_memcpy(&running, reduction.value, sizeof(T));
    value = Join(combiner, running, value);
  }
  __builtin_memcpy(reduction.value, &value, sizeof(T));
  reduction.has_value = true;
}

/// `slot` comes from Element. These two give the old value, and compare bits, not values.
template <class T>
T CompareExchange(T* slot, T expected, T value) {
  __atomic_compare_exchange(slot, &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

template <class T>
T Atomic(T* slot, Combiner combiner, T value) {
  if constexpr (std::is_integral_v<T>) {
    if (combiner == Combiner::kAdd) return __atomic_fetch_add(slot, value, __ATOMIC_RELAXED);
  }
  T old;
  __atomic_load(slot, &old, __ATOMIC_RELAXED);
  T next = Join(combiner, old, value);
  while (!__atomic_compare_exchange(slot, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    next = Join(combiner, old, value);
  }
  return old;
}

}  // namespace primitive
}  // namespace pbricks::detail
