// A scan is linear, and its transpose is the scan from the other end. A solve of A x = b has the derivative
// dx = inverse(A) (db - dA x). The bracket is the derivative of the residual b - A x at a fixed x, which is
// recorded as a launch that never runs; what remains is linear, and its transpose solves with A transposed.
//
// So an algorithm is a step that can be replayed, perhaps the residual, and a step for the linear part.
#include "runtime/tape/algorithm_steps.hpp"

#include <algorithm>
#include <utility>

#include "ir/derivatives/elementwise.hpp"
#include "runtime/graph/bind.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/derived.hpp"
#include "runtime/support/intern_table.hpp"
#include "runtime/support/shapes.hpp"
#include "runtime/tape/launch_step.hpp"
#include "runtime/tape/loan.hpp"

namespace pbricks::runtime::tape {
namespace {

using Kind = detail::LinearAlgorithm::Kind;

/// The kernels for one type of number, and one way in which lines lie.
struct Helpers {
  Helpers(ir::Type type, int axis, bool is_shared)
      : type(type),
        axis(axis),
        is_shared(is_shared),
        mirror(&CachedKernel::Of(ir::Store(ad::Mirror(type)))),
        transposition(&CachedKernel::Of(ir::Store(ad::Transposition(type, is_shared ? 0 : axis)))),
        residual(&CachedKernel::Of(ir::Store(ad::Residual(type, axis, is_shared)))) {}

  ir::Type type;
  int axis;  ///< As the IR counts.
  bool is_shared;
  CachedKernel* mirror;
  CachedKernel* transposition;
  CachedKernel* residual;
};

constinit InternTable<Helpers> helpers;

/// The program's algorithm, to be run on the tape's data.
class Algorithm {
 public:
  Algorithm(const detail::LinearAlgorithm& algorithm, const Settings& settings, const Selection& selection)
      : kind(algorithm.kind),
        matrix_shape(ExtentsOf(algorithm.streams[0].shape)),
        shape(ExtentsOf(algorithm.streams[kind == Kind::kScan ? 1 : 3].shape)),
        floats(RequireFloats(algorithm.streams[0], "an algorithm")),
        place{.selection = &CompiledSelection(selection)},
        kept_(algorithm.keep(algorithm.again), algorithm.destroy),
        call_(algorithm.call) {
    const auto key =
        std::tuple(floats.numbers[0].type, shape.rank - 1 - algorithm.axis, matrix_shape != shape);
    const auto matches = [&](const Helpers& known) {
      return std::tuple(known.type, known.axis, known.is_shared) == key;
    };
    kernels = &std::apply([&](auto... parts) -> Helpers& { return helpers.Get(0, matches, parts...); }, key);
    place.job.settings = settings;
  }

  /// It writes the last of the streams.
  void Run(std::vector<Data> streams, bool is_derivative) const {
    detail::Loan loan{std::move(streams), {shape}};
    call_(kept_.get(), &loan, is_derivative);
    if (const Data& result = loan.taken_back[0]; result.piece)
      loan.given.back().piece->window = result.piece->window;
  }

  const Kind kind;
  const ir::Extents matrix_shape;
  const ir::Extents shape;
  const Layout& floats;
  Stage place;
  const Helpers* kernels = nullptr;

 private:
  std::unique_ptr<void, void (*)(void*)> kept_;
  void (*call_)(void*, detail::Loan*, bool);
};

class RunStep : public Step {
 public:
  RunStep(std::shared_ptr<const Algorithm> algorithm, const VersionIds& inputs, VersionId output)
      : algorithm_(std::move(algorithm)) {
    reads = inputs;
    writes.push_back(output);
  }

  void Differentiate(Sweep& /*sweep*/) const override {}

  void Replay(Ledger& ledger, std::span<const Data> outputs) const override {
    std::vector<Data> streams;
    for (const VersionId id : reads) streams.push_back(ledger[id].data);
    if (algorithm_->kind == Kind::kSolve) {
      ledger.GetWorkshop().Copy(outputs[0], streams.back());
      streams.pop_back();
    }
    streams.push_back(outputs[0]);
    algorithm_->Run(std::move(streams), false);
  }

 private:
  std::shared_ptr<const Algorithm> algorithm_;
};

/// Has only derivatives: that of `to` is the algorithm applied to that of `from`.
class LinearStep : public Step {
 public:
  LinearStep(std::shared_ptr<const Algorithm> algorithm, VersionIds matrix, VersionId from, VersionId to)
      : algorithm_(std::move(algorithm)), matrix_(std::move(matrix)), from_(from), to_(to) {
    reads = matrix_;
    reads.insert(reads.end(), {from, to});
  }

  void Differentiate(Sweep& sweep) const override {
    Workshop& workshop = sweep.GetWorkshop();
    Data derivative = sweep.IsReverse() ? sweep.Take(to_) : workshop.Clone(sweep.Peek(from_));
    if (!derivative) return;
    std::vector<Data> matrix;
    for (const VersionId id : matrix_) matrix.push_back(sweep.Value(id));
    workshop.WorkBeside(algorithm_->place);
    if (!sweep.IsDry()) matrix.empty() ? Scan(sweep, derivative) : Solve(sweep, matrix, derivative);
    sweep.Add(sweep.IsReverse() ? from_ : to_, std::move(derivative));
  }

 private:
  void Scan(Sweep& sweep, const Data& derivative) const {
    if (!sweep.IsReverse()) return algorithm_->Run({derivative, derivative}, true);
    Workshop& workshop = sweep.GetWorkshop();
    const Data mirrored = workshop.Blank(derivative.GetForm());
    workshop.Apply(*algorithm_->kernels->mirror, algorithm_->shape, std::array{derivative, mirrored});
    algorithm_->Run({mirrored, mirrored}, true);
    workshop.Apply(*algorithm_->kernels->mirror, algorithm_->shape, std::array{mirrored, derivative});
    workshop.Recycle(mirrored);
  }

  void Solve(Sweep& sweep, const std::vector<Data>& matrix, const Data& derivative) const {
    if (!sweep.IsReverse()) return algorithm_->Run({matrix[0], matrix[1], matrix[2], derivative}, true);
    Workshop& workshop = sweep.GetWorkshop();
    const Data lower = workshop.Blank(matrix[0].GetForm());
    const Data upper = workshop.Blank(matrix[2].GetForm());
    workshop.Apply(*algorithm_->kernels->transposition, algorithm_->matrix_shape,
                   std::array{matrix[0], matrix[2], lower, upper});
    algorithm_->Run({lower, matrix[1], upper, derivative}, true);
    workshop.Recycle(lower);
    workshop.Recycle(upper);
  }

  std::shared_ptr<const Algorithm> algorithm_;
  VersionIds matrix_;
  VersionId from_;
  VersionId to_;
};

/// Gives the version of the residual, which never has a value.
VersionId AddResidual(Recorder& recorder, const Algorithm& algorithm, const VersionIds& inputs,
                      VersionId solution) {
  Ledger& ledger = recorder.GetLedger();
  const VersionId residual = ledger.Add(ledger[solution].form, &algorithm.floats, -1);
  ledger[solution].is_needed = true;
  std::vector<Versions> versions;
  Casts casts;
  for (const VersionId id : inputs) {
    versions.push_back({id});
    casts.push_back({ledger[id].active});
  }
  versions.insert(versions.end(), {{solution}, {kNoVersion, residual}});
  casts.resize(versions.size());
  CachedKernel& kernel = *algorithm.kernels->residual;
  std::vector<Operand> operands;
  for (const auto [kind, size] : kernel.Ir().parameters)
    operands.push_back(MakeOperand("of a solve", kind, size, size,
                                   operands.size() < 3 ? algorithm.matrix_shape : algorithm.shape));
  Stage stage = MakeStage(MakeJob(kernel, algorithm.place.job.settings, algorithm.shape, std::move(operands)),
                          *algorithm.place.selection);
  if (const auto& distributed = ledger[solution].form.distributed)
    stage.ranks.transport = &distributed->transport;
  recorder.GetSteps().push_back(MakeLaunchStep(std::move(stage), std::move(versions), std::move(casts)));
  return residual;
}

void AddDerivatives(Recorder& recorder, const std::shared_ptr<const Algorithm>& algorithm,
                    const VersionIds& inputs, VersionId output) {
  Ledger& ledger = recorder.GetLedger();
  const VersionIds matrix(inputs.begin(), inputs.end() - 1);
  const bool matrix_is_active =
      std::ranges::any_of(matrix, [&](VersionId id) { return ledger[id].active != nullptr; });
  const VersionId from = matrix_is_active ? AddResidual(recorder, *algorithm, inputs, output) : inputs.back();
  recorder.GetSteps().push_back(std::make_unique<LinearStep>(algorithm, matrix, from, output));
}

}  // namespace

void RecordAlgorithm(Recorder& recorder, const detail::LinearAlgorithm& algorithm, const Settings& settings,
                     const Selection& selection) {
  const std::span streams(algorithm.streams, algorithm.kind == Kind::kScan ? 2 : 4);
  Ledger& ledger = recorder.GetLedger();
  const auto lock = ledger.Lock();
  const Ledger::Quiet quiet(&ledger);
  // Either there is nothing to do, or the algorithm refuses the shapes.
  if (std::ranges::any_of(streams, [](const detail::StreamRef& stream) { return stream.shape.Size() == 0; }))
    return algorithm.run.call(algorithm.run.function);
  VersionIds inputs;
  for (const detail::StreamRef& stream : algorithm.kind == Kind::kScan ? streams.first(1) : streams)
    inputs.push_back(recorder.VersionToRead(DataOf(stream)));
  const bool is_active =
      std::ranges::any_of(inputs, [&](VersionId id) { return ledger[id].active != nullptr; });
  const Data written = DataOf(streams.back());
  const VersionId output =
      ledger.Add(written.GetForm(), is_active ? &RequireFloats(streams.back(), "an algorithm") : nullptr,
                 recorder.NextProducer());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    ledger[inputs[index]].is_read |= !ledger[output].IsRoot();
    ledger[inputs[index]].is_needed |= is_active && index + 1 < inputs.size();
  }
  try {
    ledger.Overwrite(written, output, false);
    algorithm.run.call(algorithm.run.function);
  } catch (...) {
    recorder.NoteFailure();
    throw;
  }
  const auto kept = std::make_shared<const Algorithm>(algorithm, settings, selection);
  recorder.GetSteps().push_back(std::make_unique<RunStep>(kept, inputs, output));
  if (is_active) AddDerivatives(recorder, kept, inputs, output);
}

}  // namespace pbricks::runtime::tape
