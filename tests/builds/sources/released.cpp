// A program of an earlier release. It is built against that release's headers and without the plugin, and
// gives the library the IR that the release's plugin stored. It calls every kind of entry, and prints "ok".
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <pbricks/algorithms.hpp>
#include <pbricks/pbricks.hpp>
#include <sstream>
#include <string>
#include <vector>

namespace pb = pbricks;

#define EXPECT(...) ((__VA_ARGS__) ? void() : (std::printf("line %d fails\n", __LINE__), std::exit(1)))

struct Settings {
  float gain;
  int weights[3];
};

struct Scale {
  const Settings& settings;
  void operator()(pb::InputStream<float> in, pb::OutputStream<float> out, float bias) const {
    out.Write(std::sqrt(in.Neighbor(1)) * settings.gain + settings.weights[out.X() % 3] + bias);
  }
};

struct Total {
  void operator()(pb::InputStream<float> in, pb::Reduce<double> total) const { total.Sum(in.Current()); }
};

struct LookUp {
  void operator()(pb::GatherStream<int> table, pb::OutputStream<int> out) const { out.Write(table[out.X()]); }
};

struct Mirror {
  void operator()(pb::GroupItem item, pb::GroupArray<int> tile, pb::OutputStream<int> out) const {
    tile[item.LocalX()] = out.X();
    item.Barrier();
    out.Write(tile[3 - item.LocalX()]);
  }
};

static std::string folder;
static bool saves = false;

/// A brick whose kernel has the IR in the file `name`.
template <class Kernel>
class Stored : public pb::detail::Launcher<Stored<Kernel>, typename pb::GpuBrick<Kernel>::Parameters> {
 public:
  Stored(const char* name, Kernel kernel, pb::Options options = {})
      : brick_(kernel, (options.allow_fallback = false, options)) {
    const std::string path = folder + '/' + name + ".pbk";
    info = *brick_.Info().kernel;
    if (saves) std::ofstream(path).write(info.describe()->bytes, info.describe()->size).flush();
    if (bytes.empty()) bytes = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
    stored = {bytes.data(), bytes.size(), nullptr};
    info.describe = []() -> const pb::detail::StoredKernel* { return &stored; };
  }

  pb::detail::BrickInfo Info() const {
    pb::detail::BrickInfo brick = brick_.Info();
    brick.kernel = &info;
    return brick;
  }

 private:
  static inline std::string bytes;
  static inline pb::detail::StoredKernel stored;
  static inline pb::detail::KernelInfo info;
  pb::GpuBrick<Kernel> brick_;
};

static void UseProviders() {
  pb::SetProvider("cpu");
  std::string reason;
  EXPECT(pb::CurrentProvider() == "cpu" && pb::IsAvailable("cpu"));
  EXPECT(!pb::IsAvailable("cuda:99", &reason) && reason.find("absent") != std::string::npos);
  EXPECT(pb::Devices().back().provider == "cpu" && pb::Devices().back().memory > 0);
}

static void UseBricks() {
  const Settings settings{2, {10, 20, 30}};
  const std::vector<float> in{0, 1, 4, 9};
  const std::vector<float> expected{12.5F, 24.5F, 36.5F, 16.5F};
  std::vector<float> out(4);
  const pb::Report report = Stored("scale", Scale{settings}).GetResults(in, out, 0.5F);
  EXPECT(out == expected && report.provider == "cpu" && report.tasks == 1 && report.fallback_reason.empty());
  EXPECT(pb::SeqBrick(Scale{settings}).GetResults(in, out, 0.5F).provider == "seq" && out == expected);

  double total = 1;
  const pb::PipeBrick pipe(Stored("scale", Scale{settings}), Stored("total", Total{}));
  EXPECT(pipe.GetResults(in, 0.5F, total).tasks == 1 && total == 91);

  std::vector<int> mirrored(8);
  Stored("mirror", Mirror{}).GetResults(pb::Groups{pb::Shape{2}, pb::Shape{4}}, pb::Shape{4}, mirrored);
  EXPECT(mirrored == std::vector{3, 2, 1, 0, 7, 6, 5, 4});
}

static void UseOptionsAndEvents() {
  std::atomic<int> calls = 0;
  const pb::Stream<float> ones(pb::Shape{1 << 20}, 1);
  pb::Stream<double> total(pb::Shape{1});
  const pb::Event event =
      Stored("total", Total{}, {.provider = "cpu:0", .progress = [&](double) { return ++calls > 0; }})
          .Launch(ones, total);
  EXPECT(event.Wait().provider == "cpu:0" && event.Wait().tasks == calls && calls > 1);
  EXPECT(event.IsDone() && total.Read()[0] == 1 << 20);
}

static void MeetErrors() {
  std::vector<int> table(2), out(5);
  try {
    Stored("look_up", LookUp{}).GetResults(table, out);
    EXPECT(false);
  } catch (const pb::KernelError& error) {
    EXPECT(error.Index() == 2 && std::string(error.what()).find("released.cpp:") != std::string::npos);
  }
  try {
    Stored("look_up", LookUp{}, {.recursion_depth = 0}).GetResults(table, out);
    EXPECT(false);
  } catch (const pb::ArgumentError& error) {
    EXPECT(std::string(error.what()).find("recursion_depth") != std::string::npos);
  }
}

static void UseAlgorithms() {
  pb::Stream<int> values(pb::Shape{100}, 1);
  EXPECT(pb::InclusiveScan(values, values, {.provider = "native"}).provider == "native");
  EXPECT(values.Read()[99] == 100);
  try {
    pb::Histogram(values, values, 0, 10);
    EXPECT(false);
  } catch (const pb::ArgumentError& error) {
    EXPECT(std::string(error.what()).starts_with("Histogram: "));
  }
}

int main(int argc, char** argv) {
  saves = argv[1] == std::string("--save");
  folder = argv[argc - 1];
  UseProviders();
  UseBricks();
  UseOptionsAndEvents();
  MeetErrors();
  UseAlgorithms();
  std::puts("ok");
}
