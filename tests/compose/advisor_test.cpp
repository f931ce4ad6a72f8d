// The advisor on a made-up machine, where each way takes a set time.
#include "runtime/auto/advisor.hpp"

#include "tests/support/catch.hpp"

namespace pbricks::runtime {
namespace {

struct Machine {
  ByWay<double> seconds;
  double transfer = 0;  ///< Of all the streams, in either direction.
  bool reads_results = false;
  bool on_device = false;
  Advisor advisor{};

  /// The mean time of a launch.
  double Run(int launches) {
    double total = 0;
    for (int launch = 0; launch < launches; ++launch) {
      Prospect prospect{1 << 20, 0, {{true, true, true, true}}, {{8e-4, 2e-4, 1e-4, 1e-5}}};
      prospect.arrival[on_device ? 0 : 1] = transfer;
      const Way way = advisor.Choose(prospect).way;
      advisor.Record(prospect, way, seconds[way]);
      total += seconds[way] + (on_device != (way == Way::kDevice) ? transfer : 0);
      on_device = way == Way::kDevice;
      if (on_device && reads_results) total += transfer, on_device = false;
    }
    return total / launches;
  }
};

TEST_CASE("The advisor finds the fastest way, whatever the estimates say") {
  for (const Way fastest : {Way::kInline, Way::kNative, Way::kCpu, Way::kDevice}) {
    Machine machine{{{3e-3, 3e-3, 3e-3, 3e-3}}};
    machine.seconds[fastest] = 1e-3;
    machine.Run(3000);
    CHECK(machine.Run(2000) < 1.1e-3);
  }
}

TEST_CASE("Overhead that small launches met does not keep a way from large ones") {
  Advisor advisor;
  Way way = Way::kInline;
  for (const auto& [elements, launches] : {std::pair{256, 500}, std::pair{1 << 16, 5}}) {
    const Prospect prospect{
        elements, 0, {{true, false, true, false}}, {{elements * 8e-10, 0, elements * 1e-10, 0}}};
    for (int launch = 0; launch < launches; ++launch) {
      way = advisor.Choose(prospect).way;
      advisor.Record(prospect, way, way == Way::kCpu ? 5e-5 + elements * 1e-10 : elements * 2e-8);
    }
  }
  CHECK(way == Way::kCpu);
}

TEST_CASE("Streams move to the device once staying has cost as much") {
  Machine machine{{{4e-2, 1e-2, 5e-3, 2e-4}}, 3e-2};
  machine.Run(3);
  CHECK(!machine.on_device);
  machine.Run(12);
  CHECK(machine.on_device);
  CHECK(machine.Run(5000) < 2.4e-4);
}

TEST_CASE("Streams that the program keeps reading stay on the host") {
  Machine machine{{{4e-2, 1e-2, 5e-3, 2e-4}}, 3e-2, true};
  machine.Run(30);
  CHECK(machine.Run(5000) < 5.5e-3);
}

TEST_CASE("The advisor notices when another way has become faster") {
  Machine machine{{{8e-3, 2e-3, 1e-3, 4e-3}}};
  machine.Run(3000);
  machine.seconds[Way::kCpu] = 9e-3;
  machine.Run(50);
  CHECK(machine.Run(100) < 2.5e-3);
  machine.seconds[Way::kDevice] = 1e-4;
  machine.Run(2000);
  CHECK(machine.Run(100) < 5e-4);
}

}  // namespace
}  // namespace pbricks::runtime
