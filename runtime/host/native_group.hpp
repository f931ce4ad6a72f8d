#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "runtime/host/fiber.hpp"
#include "runtime/host/races.hpp"
#include "runtime/job/outcome.hpp"

namespace pbricks::detail {

/// Runs groups of the host compiler's code on this thread. Each item that has to wait is a fiber,
/// and between two barriers the items run in order.
class NativeGroup {
 public:
  /// It gives `bindings` the memory of the group arrays. `races` may be null.
  NativeGroup(const runtime::Job& job, Binding* bindings, RaceDetector* races);
  NativeGroup(const NativeGroup&) = delete;
  NativeGroup& operator=(const NativeGroup&) = delete;
  ~NativeGroup();

  /// Runs the group at `position`, counted in groups, until it ends or `outcome` has a fault.
  void Run(const ir::Triple& position, runtime::Outcome& outcome);

  /// What the running item calls: see Rendezvous and GroupMembership.
  const std::uint64_t* Meet(bool sub_group, std::uint64_t value, const char* file, int line);
  std::uint64_t* Membership(int& self, int& members);

 private:
  enum class Stage : std::uint8_t { kUnstarted, kRunning, kAtBarrier, kAtExchange, kEnded };

  struct Member {
    Stage stage = Stage::kUnstarted;
    runtime::Fiber* fiber = nullptr;
    std::int64_t index = 0;
    std::uint64_t offered = 0;
    const char* file = nullptr;  ///< Where it waits.
    int line = 0;
  };

  void Serve(runtime::Fiber& fiber);
  void RunItem();
  runtime::Fiber* IdleFiber();
  void Resume(int local);
  /// False if the group cannot go on: it has ended or faulted.
  bool RunToBarrier();
  bool RunSubGroup(std::span<Member> lanes);
  bool Agree(std::span<const Member> members);
  void Abandon();

  const runtime::Job& job_;
  Binding* bindings_;
  RaceDetector* races_;
  ir::Triple lengths_;
  std::vector<runtime::HostBlock> arrays_;  ///< By parameter.
  std::vector<Member> members_;
  std::vector<std::unique_ptr<runtime::Fiber>> fibers_;
  std::vector<runtime::Fiber*> idle_;
  std::vector<std::uint64_t> group_values_;
  std::vector<std::uint64_t> scratch_;
  std::array<std::uint64_t, kNativeSubGroupSize> lane_values_{};

  ir::Triple position_{};
  runtime::Outcome* outcome_ = nullptr;
  int running_ = 0;
  bool abandoned_ = false;
  bool closing_ = false;
};

}  // namespace pbricks::detail
