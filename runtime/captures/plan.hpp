#pragma once

#include <deque>
#include <mutex>

#include "runtime/captures/arrangement.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// The bytes, counted from a raw pointer, that a launch may touch.
struct Spread {
  bool is_bounded = true;
  ByteRange used;
  /// One for each store or atomic.
  std::vector<ByteRange> written;
};

/// What binding a kernel's captures needs to know of it, whatever the launch.
class CapturePlan {
 public:
  /// A capture that has a parameter of its own.
  struct Shared {
    const ir::Capture* capture;
    /// The kStream object of its parameter, or -1 if only its size is used.
    int object;
    bool writes;
    /// Why no device can run the kernel if this capture's extent is not known.
    std::string obstacle;
    /// It holds only pointers or containers, and the kernel writes only floating numbers, so none to it.
    bool is_fixed_table = false;
  };

  /// A kHost object from which the kernel may load after it has written to captured memory.
  struct LateValues {
    int object;
    ByteRange bytes;
    bool steers;  ///< It may decide an address.
    /// Every element reads all of them, so none may change them unless it is alone.
    bool are_read_by_all = true;
  };

  static CapturePlan& Of(CachedKernel& kernel);
  explicit CapturePlan(CachedKernel& kernel);

  CachedKernel& GetKernel() const { return kernel_; }
  /// The same kernel for launches that cannot bind its captures, and so run its native code.
  CachedKernel& HostOnly() const { return host_only_; }

  const std::vector<Shared>& GetShared() const { return shared_; }
  const std::vector<LateValues>& GetLateValues(bool is_rehearsal) const {
    return is_rehearsal ? all_values_ : late_values_;
  }
  /// The parameter that is indexed by address, if there is one. Its capture is the least known of them.
  const std::optional<Shared>& GetMemory() const { return memory_; }

  /// By position in GetShared, for the raw pointers of unknown size. The job needs the shapes of its
  /// containers.
  std::shared_ptr<const std::vector<Spread>> FindSpreads(const Job& job, const ir::Box& box);
  /// True if those need no analysis, and so depend on no value.
  bool HasConstantSpreads() const { return constant_spreads_ != nullptr; }
  CachedKernel& Arranged(const Arrangement& arrangement);

 private:
  struct Recollection {
    ir::Facts facts;
    ir::Box box;
    std::shared_ptr<const std::vector<Spread>> spreads;
  };

  struct Derivation {
    Derivation(const ir::Kernel& source, const Arrangement& arrangement);

    Arrangement arrangement;
    CachedKernel& kernel;
  };

  std::vector<LateValues> FindLateValues(bool is_rehearsal) const;
  std::vector<Spread> Analyze(const ir::Facts& facts, const ir::Box& box) const;
  std::vector<Spread> SpreadsIn(const ir::Kernel& source, const ir::Facts& facts, const ir::Box& box) const;

  CachedKernel& kernel_;
  CachedKernel& host_only_;
  std::vector<Shared> shared_;
  std::optional<Shared> memory_;
  std::vector<LateValues> late_values_;
  std::vector<LateValues> all_values_;
  /// Some loop steps several integers, of which it may test only one.
  bool has_running_indices_ = false;
  /// Set if all the raw pointers' offsets are constants, or own elements.
  std::shared_ptr<const std::vector<Spread>> constant_spreads_;
  InternTable<Derivation> derivations_;

  std::mutex mutex_;
  std::deque<Recollection> recent_;
};

}  // namespace pbricks::runtime
