// The intrinsics of <arm_neon.h> that are no generic vector code. Only a build for AArch64 has this file.
#include <arm_neon.h>

#include <array>
#include <cstdint>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

TEST_CASE("NEON on floats") {
  RequireMatchesHost(Iota<float>(40, -20), [](float v) {
    const float32x4_t a = {v / 3, -v, 0.1F, v * 3e8F};
    const float32x4_t b = {1, v * v, -0.0F, 7};
    std::array<float, 16> results{vaddvq_f32(a), vmaxvq_f32(a), vminnmvq_f32(b),
                                  static_cast<float>(vaddlvq_s32(vcvtq_s32_f32(a)) + vcvtmq_u32_f32(a)[0])};
    const float32x4x3_t rows = {
        {vpaddq_f32(a, b), vabdq_f32(vminq_f32(a, b), vpmaxq_f32(b, a)), vrsqrtsq_f32(vrecpsq_f32(b, b), b)}};
    vst3q_f32(&results[4], rows);
    return results;
  });
}

TEST_CASE("NEON on integers") {
  RequireMatchesHost(Iota(40, -20), [](int v) {
    std::array<std::int16_t, 16> source{};
    for (int i = 0; i < 16; ++i) source[i] = static_cast<std::int16_t>(v * i * 997 + i);
    const auto [a, b] = vld2q_s16(source.data()).val;
    const int16x8_t shifted = vshlq_s16(vqaddq_s16(a, b), vdupq_n_s16(static_cast<std::int16_t>(v)));
    const int32x4_t wide = vaddq_s32(vmull_s16(vget_low_s16(a), vget_high_s16(b)), vpaddlq_s16(shifted));
    return std::array<int, 4>{vaddvq_s32(wide), vminvq_s16(vabdq_s16(a, b)), vaddvq_s16(vabsq_s16(a)),
                              vmaxvq_u16(vshlq_u16(vreinterpretq_u16_s16(b), vdupq_n_s16(-3)))};
  });
}

}  // namespace
}  // namespace pbricks::test
