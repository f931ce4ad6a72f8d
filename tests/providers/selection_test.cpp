// How devices are ranked and counted.
#include "runtime/devices/selection.hpp"

#include <climits>

#include "codegen/cores.hpp"
#include "runtime/devices/vendors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {
namespace {

/// A device that can only describe itself.
class Described final : public runtime::Device {
 public:
  explicit Described(runtime::DeviceDescription description) : description_(std::move(description)) {}

  const runtime::DeviceDescription& Description() const override { return description_; }
  std::size_t FreeMemory() override { return 0; }
  std::unique_ptr<runtime::Buffer> Allocate(std::size_t /*bytes*/) override { return nullptr; }
  std::unique_ptr<runtime::PinnedBuffer> AllocatePinned(std::size_t /*bytes*/) override { return nullptr; }
  std::unique_ptr<runtime::Buffer> Borrow(void* /*pointer*/, std::size_t /*bytes*/) override {
    return nullptr;
  }
  std::unique_ptr<runtime::Module> Load(const codegen::Program& /*program*/,
                                        const std::string& /*code*/) override {
    return nullptr;
  }
  std::unique_ptr<runtime::Queue> CreateQueue() override { return nullptr; }

 private:
  runtime::DeviceDescription description_;
};

runtime::Discovery Found(const std::vector<runtime::DeviceDescription>& descriptions) {
  runtime::Discovery discovery;
  for (const auto& description : descriptions)
    discovery.devices.push_back(std::make_unique<Described>(description));
  return discovery;
}

}  // namespace

TEST_CASE(
    "A discrete GPU goes before an integrated one, and only another provider's view of it counts as the "
    "same") {
  runtime::RegisterProvider(
      {"first", [] { return Found({{.identity = "chip", .is_integrated = true, .memory = 64}}); }});
  runtime::RegisterProvider({"second", [] {
                               return Found({{.identity = "chip", .is_integrated = true, .memory = 64},
                                             {.identity = "card", .memory = 8},
                                             {.identity = "card", .memory = 8}});
                             }});
  CHECK_FALSE(runtime::Selection::Named("auto").Places().front().device->Description().is_integrated);
  CHECK(runtime::Selection::Named("second").Places().size() == 3);
  CHECK(runtime::Selection::Named("first+second").Places().size() == 3);
}

TEST_CASE("The tightest quota above a control group limits its cores") {
  const TemporaryFolder root;
  std::filesystem::create_directories(root.Path() / "pod/job");
  std::ofstream(root.Path() / "pod/job/cpu.max") << "max 100000\n";
  CHECK(codegen::QuotaInCores(root.Path(), "/pod/job") == INT_MAX);
  std::ofstream(root.Path() / "pod/cpu.max") << "250000 100000\n";
  std::ofstream(root.Path() / "cpu.max") << "800000 100000\n";
  CHECK(codegen::QuotaInCores(root.Path(), "/pod/job") == 3);
}

}  // namespace pbricks::test
