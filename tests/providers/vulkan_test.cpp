// The vulkan provider on lavapipe behind vulkan_double.cpp. Each case needs a process of its own.
#include "tests/support/provider.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {
namespace {

const auto kThird = [](OutputStream<float> out) { out.Write(out.Current() / 3); };

/// The provider that `auto` gives a launch, or nothing where a vendor's own provider has a GPU.
std::string ChoiceOfAuto() {
  if (IsAvailable("cuda") || IsAvailable("hip") || IsAvailable("level-zero") || IsAvailable("opencl"))
    return "";
  std::vector<float> values{6};
  std::string provider = Strict(kThird, {.provider = "auto"}).GetResults(values).provider;
  CHECK(values[0] == 2);
  return provider;
}

}  // namespace

TEST_CASE("auto never takes a software device", "[software]") {
  CHECK(ChoiceOfAuto() != "vulkan");
  CHECK(IsAvailable("vulkan"));
}

TEST_CASE("auto takes a GPU that only Vulkan has", "[gpu]") {
  const ScopedVariable discrete("VULKAN_DOUBLE_TYPE", "2");
  const std::string provider = ChoiceOfAuto();
  CHECK((provider == "vulkan" || provider.empty()));
}

TEST_CASE("Lavapipe is refused where PoCL has made it unsafe", "[pocl]") {
  REQUIRE(IsAvailable("opencl"));
  std::string reason;
  CHECK(!IsAvailable("vulkan", &reason));
  CHECK(Contains(reason, "use 'vulkan' before 'opencl'"));
}

TEST_CASE("A lost device is a DeviceError, and later launches fall back", "[lost]") {
  Stream<float> values(Shape{100}, 9);
  const auto brick = GpuBrick(kThird, {.provider = "vulkan"});
  REQUIRE(brick.GetResults(values).provider == "vulkan");
  const ScopedVariable lost("VULKAN_DOUBLE_LOST", "1");
  CHECK(Contains(Thrown<DeviceError>([&] { brick.GetResults(values); }).what(), "the device was lost"));
  std::vector<float> others{6};
  const Report report = brick.GetResults(others);
  CHECK(report.provider == "cpu");
  CHECK(Contains(report.fallback_reason, "the device was lost"));
  CHECK(others[0] == 2);
}

TEST_CASE("A grid may be longer than one dispatch, and a copy long enough for a kernel", "[long]") {
  const Shape shape{70'000 * 16};
  Stream<int> numbers(shape);
  Strict([](GroupItem item, OutputStream<int> out) { out.Write(item.GroupX()); }, {.provider = "vulkan"})
      .GetResults(Groups{Shape{70'000}, Shape{16}}, numbers);
  Stream<int> copy(shape);
  Strict([](OutputStream<int> out) { out.Write(-1); }, {.provider = "vulkan"}).GetResults(copy);
  copy.CopyFrom(numbers);
  std::vector<int> expected = Iota(shape.Size());
  for (int& number : expected) number /= 16;
  CHECK((copy.ToVector() == expected));
}

}  // namespace pbricks::test
