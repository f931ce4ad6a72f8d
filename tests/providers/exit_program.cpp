// Ends in the awkward way that its argument names, on the provider under test. It must neither
// crash nor hang, and exits with 1 for a wrong result.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <optional>
#include <pbricks/pbricks.hpp>
#include <string>
#include <thread>

namespace {

namespace pb = pbricks;

constexpr auto kIncrement = [](pb::OutputStream<int> out) { out.Write(out.Current() + 1); };

void Expect(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "wrong: %s\n", what);
  _exit(1);
}

/// It is older than any driver, so it is destroyed after they have all shut down.
struct Survivor {
  pb::Stream<int> stream{pb::Shape{1000}};
  bool launches = false;
  std::optional<pb::Event> pending;

  ~Survivor() {
    if (pending) Expect(pending->Wait().tasks > 0, "the last launch before exit");
    if (!launches) return;
    pb::Stream<int> fresh(pb::Shape{1000});
    pb::GpuBrick(kIncrement).GetResults(fresh);
    Expect(fresh.Read()[999] == 1, "a launch after the drivers shut down");
    try {
      Expect(stream.Read()[999] == 1, "a read after the drivers shut down");
    } catch (const pb::DeviceError& error) {
      std::printf("%s\n", error.what());
    }
  }
} survivor;

}  // namespace

int main(int argc, char** argv) {
  std::string reason;
  if (argc != 2 || !pb::IsAvailable(pb::CurrentProvider(), &reason)) {
    std::printf("skipped: %s\n", reason.c_str());
    return argc == 2 ? 77 : 2;
  }
  const std::string way = argv[1];
  const pb::GpuBrick brick(kIncrement, {.allow_fallback = false});
  if (way == "pending") {
    // The driver is then starting or compiling on another thread.
    for (int launch = 0; launch < 50; ++launch) survivor.pending = brick.Launch(survivor.stream);
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    return 0;
  }
  brick.GetResults(survivor.stream);
  survivor.launches = way == "destructor";
  if (way != "fork") return 0;
  const pid_t child = fork();
  if (child == 0) return 0;
  int status = -1;
  waitpid(child, &status, 0);
  Expect(status == 0, "the child's exit");
  brick.GetResults(survivor.stream);
  Expect(survivor.stream.Read()[999] == 2, "a launch after the child ended");
}
