// The integer intrinsics of x86 that are no generic vector code. Only a build for x86-64 has this file.
#include <emmintrin.h>

#include <array>
#include <bit>
#include <cstdint>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

TEST_CASE("SSE2 on integers") {
  RequireMatchesHost(Iota<std::uint64_t>(60), [](std::uint64_t v) {
    using Words = std::array<std::uint64_t, 2>;
    const std::uint64_t mixed = v * 0x9e3779b97f4a7c15;
    const auto a = std::bit_cast<__m128i>(Words{mixed, 0x8000800000ff7fff + v});
    const auto b = std::bit_cast<__m128i>(Words{mixed >> v, 0x80008000ffff0001});
    const auto words = [](__m128i vector) { return std::bit_cast<Words>(vector); };
    // NOLINTBEGIN(portability-simd-intrinsics)
    return std::array{
        words(_mm_avg_epu8(a, b)),    words(_mm_avg_epu16(a, b)),   words(_mm_mulhi_epi16(a, b)),
        words(_mm_mulhi_epu16(a, b)), words(_mm_madd_epi16(a, b)),  words(_mm_sad_epu8(a, b)),
        words(_mm_packs_epi16(a, b)), words(_mm_packs_epi32(a, b)), words(_mm_packus_epi16(a, b))};
    // NOLINTEND(portability-simd-intrinsics)
  });
}

}  // namespace
}  // namespace pbricks::test
