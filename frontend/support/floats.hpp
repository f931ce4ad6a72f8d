// The layout and the classes of floating-point numbers, without any header.
#pragma once

/// The plugin sets it. Where hosts' libraries differ, a kernel follows that of its own program.
extern "C" const bool pbricks_for_aarch64;

namespace pbricks::support {

template <class T>
struct Format;

template <>
struct Format<float> {
  using Bits = __UINT32_TYPE__;
  static constexpr int kFraction = 23;
  static constexpr int kBias = 127;
};

template <>
struct Format<double> {
  using Bits = __UINT64_TYPE__;
  static constexpr int kFraction = 52;
  static constexpr int kBias = 1023;
};

template <class T>
using BitsOf = typename Format<T>::Bits;

template <class T>
constexpr T Power(int exponent) {
  return __builtin_bit_cast(T, static_cast<BitsOf<T>>(exponent + Format<T>::kBias) << Format<T>::kFraction);
}

template <class T>
constexpr T kInfinity = static_cast<T>(__builtin_inff());
template <class T>
constexpr T kSmallestNormal = Power<T>(1 - Format<T>::kBias);

template <class T>
T Abs(T x) {
  return __builtin_elementwise_abs(x);
}
template <class T>
T CopySign(T x, T sign) {
  return __builtin_elementwise_copysign(x, sign);
}
/// Abs and CopySign have slope 0 at 0. These two have the slopes of the side that the zero's sign names, so a
/// function that works in one quadrant and then restores the signs keeps its derivative on the axes.
template <class T>
T TimesSign(T x, T sign) {
  return x * CopySign(T{1}, sign);
}
template <class T>
T Magnitude(T x) {
  return TimesSign(x, x);
}
template <class T>
bool IsFinite(T x) {
  return Abs(x) < kInfinity<T>;
}
template <class T>
bool IsInfinite(T x) {
  return Abs(x) == kInfinity<T>;
}
template <class T>
bool IsNan(T x) {
  return x != x;
}

}  // namespace pbricks::support
