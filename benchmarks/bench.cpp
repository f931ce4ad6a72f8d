#include "benchmarks/bench.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <thread>

#include "benchmarks/modules.hpp"

namespace benchmark {
namespace {

/// A memory function of the "cuda" peer, or null.
template <class Signature>
Signature* Cuda(const char* function) {
  const Peer& cuda = OpenPeer("cuda");
  return cuda.modules.empty() ? nullptr : reinterpret_cast<Signature*>(cuda.modules[0].Find(function));
}

void Transfer(void* to, const void* from, std::size_t bytes) {
  Cuda<decltype(peer::Transfer)>("Transfer")(to, from, bytes);
}

bool CudaWorks() {
  static const bool works = [] {
    auto* allocate = Cuda<decltype(peer::Allocate)>("Allocate");
    return allocate && allocate(1);
  }();
  return works;
}

std::string Join(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
  return text;
}

}  // namespace

void InParallel(std::size_t count, const std::function<void(std::size_t, std::size_t)>& work) {
  const std::size_t parts = std::max(1U, std::thread::hardware_concurrency());
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < parts; ++i)
    threads.emplace_back(work, count * i / parts, count * (i + 1) / parts);
}

void FillRandomly(std::span<float> values, float low, float high) {
  static std::uint32_t calls = 0;
  const std::uint32_t seed = ++calls * 0x9e3779b9U;
  InParallel(values.size(), [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      std::uint32_t bits = (static_cast<std::uint32_t>(i) + seed) * 0x85ebca6bU;
      bits = (bits ^ (bits >> 15)) * 0xc2b2ae35U;
      values[i] = low + (high - low) * 0x1p-24f * static_cast<int>((bits ^ (bits >> 13)) & 0xffffff);
    }
  });
}

pb::Stream<float> Random(const pb::Shape& shape, float low, float high) {
  pb::Stream<float> stream(shape);
  FillRandomly(stream.Edit(), low, high);
  return stream;
}

Bench::Bench(const Row& row, std::string provider, Settings settings)
    : row_(row), provider_(std::move(provider)), settings_(std::move(settings)) {}

int Bench::Size(const Sizes& sizes) const {
  if (mode_ == Mode::kFull) return OnGpu() ? sizes.gpu : sizes.cpu;
  return mode_ == Mode::kQuick ? sizes.quick : sizes.tiny;
}

pb::Options Bench::GetOptions() const {
  return {.provider = provider_, .math = settings_.math, .allow_fallback = false};
}

void Bench::OursBy(const std::function<Launcher(const pb::Options&)>& prepare) {
  pb::Options options = GetOptions();
  Rival("pbricks", prepare(options));
  options.check_bounds = false;
  if (std::ranges::count(PeerNames(), kUnchecked)) Rival(kUnchecked, prepare(options));
}

void Bench::Rival(const std::string& name, const Launcher& launch, const std::string& variant) {
  contenders_.push_back({name, variant, [launch] { return launch().compilations; }, true});
}

void Bench::Settle(const Launcher& launch, double seconds) const {
  if (mode_ != Mode::kFull && mode_ != Mode::kQuick) return;
  double spent = 0;
  for (int runs = 0; spent < (runs < 50 ? 5 * seconds : seconds); ++runs) spent += Seconds(launch);
}

void Bench::Require(bool results_are_right) const {
  // That mode runs no rival.
  if (!results_are_right && mode_ != Mode::kFirstLaunch) throw std::runtime_error("the results are wrong");
}

void Bench::Moves(double bytes) { work_ = bytes * 1e-9, work_unit_ = "GB"; }

void Bench::Computes(double operations) { work_ = operations * 1e-9, work_unit_ = "GFLOP"; }

std::vector<std::string> Bench::PeerNames() const {
  std::vector<std::string> names;
  for (const Target& target : OwnTargets()) {
    for (const std::string& name : target.peers) {
      if (!std::ranges::count(names, name)) names.push_back(name);
    }
  }
  return names;
}

void Bench::AddPeers(const char* function, const std::function<void(void*)>& call) {
  if (mode_ == Mode::kFirstLaunch || (OnGpu() && !CudaWorks())) return;
  for (const std::string& name : PeerNames()) {
    for (const Module& module : OpenPeer(name).modules) {
      void* address = module.Find(function);
      if (!address) throw std::runtime_error("the peer " + name + " has no function " + function);
      contenders_.push_back({name, module.variant, [=] { return call(address), 0; }});
    }
  }
}

void* Bench::AllocateOnDevice(std::size_t bytes) {
  if (mode_ == Mode::kFirstLaunch || !CudaWorks()) return nullptr;
  void* memory = Cuda<decltype(peer::Allocate)>("Allocate")(bytes);
  if (!memory) throw std::runtime_error("the device has no room for the peers' data");
  device_memory_.emplace_back(memory, Cuda<decltype(peer::Free)>("Free"));
  return memory;
}

const void* Bench::Share(Bytes bytes) {
  if (!OnGpu()) return bytes.data();
  void* copy = AllocateOnDevice(bytes.size());
  if (copy) Transfer(copy, bytes.data(), bytes.size());
  return copy;
}

void* Bench::AddOutput(std::size_t bytes, bool on_device, std::function<Bytes()> ours, Comparison compare) {
  void* device = on_device ? AllocateOnDevice(bytes) : nullptr;
  outputs_.push_back({pb::Stream<std::byte>(pb::Shape{bytes}), device, std::move(ours), compare});
  return on_device ? device : outputs_.back().host.Edit().data();
}

void Bench::Verify(const Contender& peer, const Tolerance& tolerance) {
  // Bricks write our own outputs, and the copy only moves as many bytes as we do.
  if (peer.is_brick || peer.name == "memcpy" || outputs_.empty()) return;
  for (Output& output : outputs_) {
    const std::span<std::byte> host = output.host.Edit();
    std::memset(host.data(), 0xff, host.size());
    if (output.device) Transfer(output.device, host.data(), host.size());
  }
  peer.run();
  for (Output& output : outputs_) {
    const std::span<std::byte> host = output.host.Edit();
    if (output.device) Transfer(host.data(), output.device, host.size());
    const double share = output.compare(output.ours(), host, tolerance.error);
    if (share > tolerance.outliers) {
      throw std::runtime_error(std::to_string(100 * share) + "% of the results differ from those of " +
                               peer.name + " " + peer.variant);
    }
  }
}

void Bench::Time() {
  for (Contender& contender : contenders_) WarmUp(contender, 2 * budget_);
  // Only the promising variants of a peer go on.
  std::vector<Contender> kept;
  for (const Contender& contender : contenders_) {
    const auto beats_it = [&](const Contender& other) {
      return other.name == contender.name && 1.2 * other.seconds < contender.seconds;
    };
    if (std::ranges::none_of(contenders_, beats_it)) kept.push_back(contender);
  }
  contenders_ = std::move(kept);
  Race(contenders_, budget_);
  // What is checked must come from the code that was timed.
  contenders_[0].run();
}

Finding Bench::Judge(const Target& target) const {
  const bool timed = mode_ != Mode::kCheck;
  Finding finding{.against = Join(target.peers),
                  .set = target.set,
                  .bound = target.ratio,
                  .work = work_,
                  .work_unit = work_unit_};
  if (timed) finding.seconds = contenders_[0].seconds / repeats_;
  const Contender* best = nullptr;
  for (const std::string& name : target.peers) {
    bool present = false;
    for (const Contender& contender : contenders_) {
      if (contender.name != name) continue;
      present = true;
      if (!best || contender.seconds < best->seconds) best = &contender;
    }
    const Peer& peer = OpenPeer(name);
    if (!present && (peer.modules.empty() || OnGpu()) && name != kLibraries)
      finding.note += name + " skipped (" + (peer.modules.empty() ? peer.absence : "no CUDA device") + ") ";
  }
  if (best && timed) {
    finding.against = best->name + (best->variant.empty() ? "" : " " + best->variant);
    finding.peer_seconds = best->seconds / repeats_;
    finding.value = finding.peer_seconds / finding.seconds;
    if (target.slack > 0)
      finding.bound = std::min(target.ratio, finding.peer_seconds / (finding.peer_seconds + target.slack));
  } else if (best) {
    finding.note += best->is_brick ? "ran" : "results agree";
  }
  return finding;
}

void Bench::Measure(const Tolerance& tolerance, const std::string& suffix) {
  if (mode_ == Mode::kFirstLaunch) {
    const double first = Seconds(contenders_[0].run);
    Record({.value = 1e3 * (first - Seconds(contenders_[0].run)), .unit = "ms"});
  } else {
    if (mode_ == Mode::kCheck) {
      for (std::size_t i = contenders_.size(); i-- > 0;)
        if (contenders_[i].run) contenders_[i].run();
    } else {
      Time();
    }
    for (const Contender& contender : contenders_) Verify(contender, tolerance);
    for (const Target& target : OwnTargets()) {
      Record(Judge(target));
      findings_.back().row += suffix;
    }
  }
  contenders_.clear();
  outputs_.clear();
  device_memory_.clear();
}

void Bench::Record(Finding finding) {
  if (finding.row.empty()) finding.row = row_.name;
  finding.provider = provider_;
  findings_.push_back(std::move(finding));
}

}  // namespace benchmark
