#pragma once

#include <deque>
#include <span>

#include "runtime/graph/stage.hpp"
#include "runtime/order/operation.hpp"
#include "runtime/tape/data.hpp"
#include "runtime/tape/layout.hpp"

namespace pbricks::runtime::tape {

/// A tape's own memory and launches. Work on a device is queued until Finish.
class Workshop {
 public:
  Workshop();
  /// One that does nothing, and whose data all are one dummy.
  static Workshop Dry();
  bool IsDry() const { return static_cast<bool>(dummy_); }

  /// Memory with any contents; with zeros; with those of `data`.
  Data Blank(const Form& form);
  Data Zeros(const Form& form);
  Data Clone(const Data& data);
  /// Takes back memory that nothing else will use. Null is fine.
  void Recycle(Data data);
  void EmptyPool() { pool_.clear(); }

  void Fill(const Data& data, std::span<const std::byte> pattern);
  void Copy(const Data& to, const Data& from);
  void Launch(Stage stage);

  /// The launches below run where this one does, with its limit on memory.
  void WorkBeside(const Stage& stage);
  /// Runs a kernel whose data all have the shape of its domain, and whose reductions are of doubles.
  void Apply(CachedKernel& kernel, const ir::Extents& domain, std::span<const Data> arguments);
  /// Runs a kernel of elementwise.hpp that joins the numbers of `layout` in `from` into those of `to`.
  using KernelMaker = ir::Kernel (*)(std::int64_t element_size, const ad::Numbers&);
  void Join(KernelMaker make, const Data& to, const Data& from, const Layout& layout);
  void Add(const Data& to, const Data& from, const Layout& layout);
  struct Difference {
    double change = 0;
    double largest = 0;  ///< Of `now`.
  };
  Difference Compare(const Data& now, const Data& before, const Layout& layout);

  /// Waits for the writers of a stream, and gives its bytes.
  static const std::byte* Read(const Data& data);
  /// Waits, and gives what the work since the last call has counted, or throws its error.
  Counters Finish();

 private:
  Data FromPool(const Form& form);
  Data Allocate(const Form& form);
  void Track(std::shared_ptr<Operation> operation);

  Data dummy_;
  std::vector<std::pair<Form, Data>> pool_;
  const Selection* selection_;
  std::size_t memory_limit_ = 0;
  std::deque<std::shared_ptr<Operation>> pending_;
  Counters counters_;
};

/// Where the derivatives and replays of a launch run.
const Selection& CompiledSelection(const Selection& selection);

/// Gives a stage's operand that memory.
void Attach(Stage& stage, int parameter, const Data& data);

}  // namespace pbricks::runtime::tape
