// What runtime/providers/device.hpp promises, on the provider that PBRICKS_PROVIDER names.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <numeric>
#include <thread>

#include "codegen/compile.hpp"
#include "ir/format/text.hpp"
#include "runtime/providers/spirv_module.hpp"
#include "tests/providers/corpus.hpp"
#include "tests/providers/devices.hpp"

namespace pbricks::test {
namespace {

using runtime::Buffer;
using runtime::Device;
using runtime::LaunchArgument;
using runtime::Queue;

const std::string& ProviderName() {
  static const std::string name =
      std::getenv("PBRICKS_PROVIDER") != nullptr ? std::getenv("PBRICKS_PROVIDER") : "cuda";
  return name;
}

Device& TheDevice() {
  static const auto* const found = new runtime::Discovery(DiscoverOrSkip(ProviderName()));
  return *found->devices.back();
}

template <class T>
std::vector<T> Fetch(Queue& queue, Buffer& buffer, std::size_t count) {
  std::vector<T> values(count);
  queue.Download(values.data(), buffer, 0, count * sizeof(T));
  queue.Wait();
  return values;
}

constexpr int kWorkers = 32;

/// Teams of 2 x 3 x any, where worker number i stores i + a scalar at index i. The last argument is unused.
codegen::Program CountingProgram() {
  using Kind = codegen::Argument::Kind;
  codegen::Program program;
  program.target = TheDevice().Description().target;
  program.workers = kWorkers;
  program.arguments = {{Kind::kHostValue}, {Kind::kStream}, {Kind::kStream}};
  program.kernel = ir::Parse(R"(
    kernel "count"
    object @out buffer argument 1 align 4
    %x = team x
    %y = team y
    %z = team z
    %worker = worker
    %planes = mul %z, 3
    %row = add %planes, %y
    %rows = mul %row, 2
    %team = add %rows, %x
    %teams = mul %team, 32
    %narrow = add %teams, %worker
    %index:i64 = zext %narrow
    %bytes = mul %index, 4
    %offset = add %bytes, 1000
    %scalar = argument 0
    %first:i32 = trunc %scalar
    %value = add %narrow, %first
    store @out %offset, %value
  )");
  return program;
}

}  // namespace

TEST_CASE("A SPIR-V device gets the largest sub-group up to 32 that it lists") {
  codegen::Target target{.isa = codegen::Isa::kSpirv, .version = GENERATE(10, 12)};
  for (const std::size_t size : {0, 8, 16, 24, 64, 4}) runtime::OfferSubGroupSize(target, size);
  CHECK(target.sub_group_size == (target.version == 10 ? 1 : 16));
}

TEST_CASE("A device describes itself") {
  const runtime::DeviceDescription& about = TheDevice().Description();
  CHECK_FALSE(about.name.empty());
  CHECK_FALSE(about.driver_version.empty());
  CHECK(about.largest_allocation >= 128 << 20);
  CHECK(TheDevice().FreeMemory() <= about.memory);
  CHECK(about.target.max_group_size >= 256);
  CHECK(about.target.group_memory >= 32 << 10);
}

TEST_CASE("Commands run in order, at their offsets") {
  const auto queue = TheDevice().CreateQueue();
  const auto first = TheDevice().Allocate(16);
  const auto second = TheDevice().Allocate(16);
  const auto pinned = TheDevice().AllocatePinned(4);
  std::memcpy(pinned->Data(), "wxyz", 4);
  const auto pattern = std::as_bytes(std::span("abcd-", 5));
  queue->Fill(*first, 0, 16, pattern.subspan(4, 1));
  queue->Fill(*first, 2, 4, pattern.first(2));
  queue->Fill(*first, 8, 8, pattern.first(4));
  queue->Upload(*first, 13, pinned->Data(), 2);
  queue->Copy(*second, 4, *first, 0, 12);
  queue->Copy(*second, 0, *first, 12, 4);
  queue->Copy(*second, 0, *first, 0, 0);
  queue->Download(pinned->Data(), *second, 5, 3);
  const std::vector<char> bytes = Fetch<char>(*queue, *second, 16);
  CHECK(std::string(bytes.begin(), bytes.end()) == "awxd--abab--abcd");
  CHECK(std::memcmp(pinned->Data(), "-abz", 4) == 0);
}

TEST_CASE("An allocation that cannot be met leaves the device working") {
  CHECK_THROWS_AS(TheDevice().Allocate(std::size_t{1} << 46), runtime::OutOfMemory);
  const auto queue = TheDevice().CreateQueue();
  const auto buffer = TheDevice().Allocate(4);
  const int value = 7;
  queue->Upload(*buffer, 0, &value, 4);
  CHECK(Fetch<int>(*queue, *buffer, 1)[0] == 7);
}

TEST_CASE("Host memory cannot be borrowed") {
  std::vector<int> host(4);
  CHECK_THROWS_AS(TheDevice().Borrow(host.data(), 16), runtime::DriverError);
}

TEST_CASE("Damaged code is an error") {
  CHECK_THROWS_AS(TheDevice().Load(CountingProgram(), std::string(64, 'x')), runtime::DriverError);
}

TEST_CASE("Several threads launch one module, with displaced and null buffers", "[runs]") {
  const codegen::Program program = CountingProgram();
  const auto module = TheDevice().Load(program, codegen::Emit(program));
  constexpr std::size_t kCount = 2 * 3 * 4 * kWorkers;
  std::array<std::vector<std::int32_t>, 4> results;
  const auto count_from = [&](int first) {
    const auto queue = TheDevice().CreateQueue();
    const auto buffer = TheDevice().Allocate(4 * kCount);
    // The kernel stores 1000 bytes further on.
    const std::array<LaunchArgument, 3> arguments{{{nullptr, first}, {buffer.get(), -1000}, {nullptr, 0}}};
    for (int repeat = 0; repeat < 20; ++repeat) queue->Launch(*module, {2, 3, 4}, arguments);
    results[first] = Fetch<std::int32_t>(*queue, *buffer, kCount);
  };
  std::vector<std::jthread> threads;
  for (int first = 0; first < 4; ++first) threads.emplace_back(count_from, first);
  threads.clear();
  for (int first = 0; first < 4; ++first) {
    std::vector<std::int32_t> expected(kCount);
    std::iota(expected.begin(), expected.end(), first);
    CHECK(results[first] == expected);
  }
}

TEST_CASE("Queued launches each keep their own hundreds of arguments", "[runs]") {
  const int count = TheDevice().Description().target.argument_bytes / 8 + 70;
  const codegen::Program program = codegen::Lower(SumOfStreams(count), TheDevice().Description().target, {});
  const auto module = TheDevice().Load(program, codegen::Emit(program));
  const codegen::Dispatch dispatch = codegen::PlanDispatches(program, {{1, 1, 1}}, {.end = {1, 1, 1}})[0];
  constexpr int kLaunches = 100;
  std::vector<std::int32_t> numbers(count + kLaunches);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto queue = TheDevice().CreateQueue();
  const auto in = TheDevice().Allocate(4 * numbers.size());
  const auto out = TheDevice().Allocate(4 * kLaunches);
  queue->Upload(*in, 0, numbers.data(), 4 * numbers.size());
  for (int launch = 0; launch < kLaunches; ++launch) {
    std::vector<LaunchArgument> arguments;
    for (const codegen::Argument& argument : program.arguments) {
      if (argument.IsBuffer()) {
        arguments.push_back({argument.index == 0 ? out.get() : in.get(), 4 * (launch + argument.index)});
      } else {
        arguments.push_back({nullptr, dispatch.words.at(argument.index)});
      }
    }
    queue->Launch(*module, dispatch.teams, arguments);
    if (launch == 70) queue->Wait();
  }
  std::vector<std::int32_t> expected(kLaunches);
  for (int launch = 0; launch < kLaunches; ++launch) {
    for (int stream = 1; stream <= count; ++stream) expected[launch] += stream * (launch + stream);
  }
  CHECK(Fetch<std::int32_t>(*queue, *out, kLaunches) == expected);
}

TEST_CASE("A forked child may destroy what it inherits, and gets errors for the rest") {
  auto queue = TheDevice().CreateQueue();
  auto buffer = TheDevice().Allocate(4);
  const int value = 9;
  queue->Upload(*buffer, 0, &value, 4);
  queue->Wait();
  const pid_t child = fork();
  if (child == 0) {
    try {
      Fetch<int>(*queue, *buffer, 1);
    } catch (const runtime::DriverError&) {
      queue.reset();
      buffer.reset();
      _exit(0);
    }
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(Fetch<int>(*queue, *buffer, 1)[0] == 9);
}

// These are older than the driver, so they are destroyed after it has shut down. The exit code tells.
std::unique_ptr<Buffer> last_buffer;
std::unique_ptr<Queue> last_queue;

TEST_CASE("Objects in statics may outlive the driver") {
  last_buffer = TheDevice().AllocatePinned(64);
  last_queue = TheDevice().CreateQueue();
  CHECK(last_queue != nullptr);
}

}  // namespace pbricks::test
