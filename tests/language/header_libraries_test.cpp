// Libraries that nobody wrote for a GPU, with their SIMD code switched on.
#define GLM_FORCE_INTRINSICS
#define GLM_FORCE_DEFAULT_ALIGNED_GENTYPES
#define XXH_INLINE_ALL
#define STB_PERLIN_IMPLEMENTATION
#include <stb/stb_perlin.h>
#include <xxhash.h>

#include <Eigen/Core>
#include <Eigen/LU>
#include <array>
#include <boost/math/special_functions/legendre.hpp>
#include <cmath>
#include <glm/glm.hpp>
#include <glm/gtc/noise.hpp>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

TEST_CASE("GLM") {
  RequireMatchesHost(Iota<float>(50), [](float v) {
    const glm::mat4 m(v + 1, 2, 0, 1, 0, 1, 3, 2, 4, 0, 1, 5, 1, 1, 1, 9);
    const glm::vec4 p = glm::clamp(glm::inverse(m) * glm::vec4(v, 1, 2, 1), -0.5F, 0.5F);
    return std::array{p[static_cast<int>(v) % 4], glm::length(p), glm::simplex(glm::vec2(p) * 9.0F)};
  });
}

TEST_CASE("Eigen") {
  RequireMatchesHost(Iota<float>(50), [](float v) {
    Eigen::Matrix4f m = Eigen::Matrix4f::Identity() * (v + 3);
    m.row(1) += Eigen::RowVector4f(1, 2, 3, 4);
    m.col(0) += Eigen::Vector4f(0, v, 1, 2);
    const Eigen::Vector4f x =
        (m.inverse() * m.transpose()).cwiseAbs().cwiseMin(1.5F) * Eigen::Vector4f(1, 2, 3, v);
    return std::array{x.sum(), x.maxCoeff(), m.determinant()};
  });
}

TEST_CASE("Boost.Math") {
  using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  RequireMatchesHost(Iota(40), [](int n) { return boost::math::legendre_p(n, 0.3, Policy()); });
  const auto outside = [](double x) { return boost::math::legendre_p(2, x, Policy()); };
  CHECK(Thrown<KernelError>([&] { Map(std::vector{0.5, 2.0}, outside); }).Index() == 1);
}

TEST_CASE("xxHash and stb_perlin") {
  RequireMatchesHost(Iota<std::size_t>(300), [](std::size_t length) {
    std::array<unsigned char, 300> bytes{};
    for (std::size_t i = 0; i < length; ++i) bytes[i] = static_cast<unsigned char>(i * length);
    return XXH3_64bits(bytes.data(), length) ^ XXH32(bytes.data(), length, 1);
  });
  RequireMatchesHost(Iota<float>(50),
                     [](float v) { return stb_perlin_fbm_noise3(v / 7, 0.3F, -v / 3, 2, 0.5F, 4); });
}

}  // namespace
}  // namespace pbricks::test
