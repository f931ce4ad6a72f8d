// Kernels whose LLVM IR differs much between x86-64 and AArch64. They are only lowered, never run.
#include <Eigen/Core>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <pbricks/pbricks.hpp>
#include <random>

namespace {

template <class F>
void Lower(F f) {
  std::vector<float> values(1);
  pbricks::GpuBrick([f](pbricks::OutputStream<float> out) {
    out.Write(f(out.Current()));
  }).GetResults(values);
}

}  // namespace

void LowerSamples() {
  Lower([](float v) {
    return std::abs(std::exp(std::complex(v, 1.0F)) * std::complex(v, v) / std::complex(2.0F, v));
  });
  Lower(
      [](double v) { return static_cast<float>(std::pow(std::complex(v, 1.0), std::complex(v, v)).real()); });
  Lower([](float v) {
    return static_cast<float>(std::div(static_cast<int>(v), 7).rem + std::ldiv(9, static_cast<long>(v)).quot);
  });
  Lower([](float v) {
    std::minstd_rand engine(static_cast<unsigned>(v));
    return std::normal_distribution<float>()(engine) +
           static_cast<float>(std::uniform_real_distribution()(engine));
  });
  Lower([](float v) {
    const Eigen::Vector4f x(v, 1, 2, 3);
    return x.dot(x.cwiseMax(1.5F)) + x.array().rsqrt().maxCoeff() +
           static_cast<float>(x.cast<int>().cwiseAbs().sum());
  });
  Lower([](float v) {
    return (Eigen::Matrix4f::Constant(v) * Eigen::Matrix4f::Identity()).array().exp().sum();
  });
  Lower([](float v) { return std::printf("%f\n", v), v; });
}
