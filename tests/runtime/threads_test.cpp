// The library's threads among the program's: callbacks that wait, producers that run ahead, and signals.
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <thread>

#include "tests/runtime/kernels.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {
namespace {

const Shape kShape{300'000};

/// Launches `from` to `to`, and calls `callback` at its first report of progress.
template <class Callback>
Event LaunchWith(Stream<int>& from, Stream<int>& to, const Callback& callback) {
  const auto once = [callback, called = false](double) mutable {
    if (!std::exchange(called, true)) callback();
    return true;
  };
  return Strict(AddOne(), {.progress = once}).Launch(from, to);
}

template <class Action>
bool IsRefused(const Action& action) {
  try {
    action();
  } catch (const ArgumentError&) {
    return true;
  }
  return false;
}

TEST_CASE("A callback reads its input, but is refused what later launches make of its output") {
  Stream<int> a(kShape, 5), b(kShape), c(kShape), d(kShape);
  std::latch queued(1);
  int input = 0, refusals = 0;
  Event later;
  Event first = LaunchWith(a, b, [&] {
    queued.wait();
    input = a.Read()[7];
    refusals += IsRefused([&] { c.Read(); });
    refusals += IsRefused([&] { later.Wait(); });
    refusals += IsRefused([&] { Strict(AddOne()).GetResults(d, c); });
    refusals += IsRefused([&] { SeqBrick(AddOne()).Launch(c, d); });
    Strict(AddOne()).Launch(c, d);
  });
  Strict(AddOne()).Launch(b, a);
  later = Strict(AddOne()).Launch(a, c);
  queued.count_down();
  first.Wait();
  CHECK(input == 5);
  CHECK(refusals == 4);
  // The refused launches wrote nothing, and let nothing overtake.
  CHECK(d.Read().back() == 9);
  CHECK(c.Read().back() == 8);
}

TEST_CASE("Of two callbacks that wait for each other's launch, one is refused") {
  Stream<int> a(kShape), b(kShape);
  std::latch both(3);
  std::atomic<int> refusals = 0;
  const auto read = [&](Stream<int>& other) {
    return [&] {
      both.arrive_and_wait();
      refusals += IsRefused([&] { other.Read(); });
    };
  };
  Event one = LaunchWith(a, a, read(b)), other = LaunchWith(b, b, read(a));
  both.count_down();
  one.Wait();
  other.Wait();
  CHECK(refusals == 1);
}

TEST_CASE("Callbacks that wait leave threads for other launches") {
  constexpr int kCount = 20;
  std::latch all(kCount);
  std::atomic<int> right = 0;
  std::vector<Event> events;
  for (int launch = 0; launch < kCount; ++launch) {
    Stream<int> stream(kShape);
    events.push_back(LaunchWith(stream, stream, [&] {
      all.arrive_and_wait();
      Stream<int> own(kShape);
      Strict(AddOne()).Launch(own, own);
      right += own.Read().back();
    }));
  }
  for (Event& event : events) event.Wait();
  CHECK(right == kCount);
}

TEST_CASE("A producer is held back once its dropped streams pile up") {
  // Frames that are never written take no pages.
  constexpr int kFrames = 12;
  const Shape frame{16 << 20};
  const auto peek =
      Strict([](GatherStream<int> in, OutputStream<int> out) { out.Write(out.Current() + in[0] + 1); },
             {.provider = "cpu"});
  Stream<int> out(kShape);
  std::atomic<int> launched = 0;
  int ahead = 0;
  LaunchWith(out, out, [&] {
    for (int seen = -1; seen != launched || seen == 0;
         std::this_thread::sleep_for(std::chrono::milliseconds(100)))
      seen = launched;
    ahead = launched;
  });
  for (; launched < kFrames; ++launched) peek.Launch(Stream<int>(frame), out);
  CHECK(out.Read()[0] == kFrames + 1);
  CHECK(ahead <= 5);
}

TEST_CASE("Every thread that launches have started leaves signals to the program") {
  Stream<int> stream(Shape{3'000'000});
  Strict(AddOne()).Launch(stream, stream).Wait();
  Strict(AddOne(), {.provider = "native"}).GetResults(stream, stream);
  int others = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const std::string status = ReadFile(task.path() / "status");
    const std::size_t mask = status.find("SigBlk:");
    if (task.path().filename() == std::to_string(gettid()) || mask == std::string::npos) continue;
    CAPTURE(status.substr(0, status.find('\n')));
    const std::uint64_t blocked = std::stoull(status.substr(mask + 7), nullptr, 16);
    for (const int signal : {SIGINT, SIGTERM, SIGUSR1, SIGALRM}) CHECK((blocked >> (signal - 1) & 1) == 1);
    ++others;
  }
  if (others == 0) WARN("skipped: this system does not show the threads' signal masks");
  sigset_t own;
  pthread_sigmask(SIG_BLOCK, nullptr, &own);
  CHECK(sigismember(&own, SIGUSR1) == 0);

  // An unblocked thread would take this one, which ends the process.
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  kill(getpid(), SIGUSR1);
  int number = 0;
  sigwait(&wanted, &number);
  pthread_sigmask(SIG_SETMASK, &own, nullptr);
  CHECK(number == SIGUSR1);
}

}  // namespace
}  // namespace pbricks::test
