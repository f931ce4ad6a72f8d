// A launch is recorded before it runs, in three rounds over its stages. The first finds what is active, and
// refuses. The second adds the steps. The third saves what the launch will overwrite; it comes last because
// every stage reads the data as it was before the launch.
#include "runtime/tape/recorded_launch.hpp"

#include <algorithm>
#include <utility>

#include "pbricks/gradients/gradient_error.hpp"
#include "runtime/devices/seq_brick.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/overlaps.hpp"
#include "runtime/mesh/mesh.hpp"
#include "runtime/support/shapes.hpp"
#include "runtime/tape/launch_step.hpp"
#include "runtime/tape/rows.hpp"
#include "runtime/tape/twins.hpp"

namespace pbricks::runtime::tape {
namespace {

/// One operand, as the tape sees it.
struct Access {
  Data stream;  ///< Null for a link, a range, and what has no memory.
  Port* port = nullptr;
  bool is_range = false;
  bool reads = false;
  bool writes = false;
};

struct Examined {
  codegen::SmallVector<Access, 8> accesses;
  std::vector<Versions> versions;
  Casts casts;
  const Derived* derived = nullptr;  ///< Null unless it writes active data.
};

/// Those that a mesh adds are none of the tape's business.
int OperandCount(const Job& job) {
  return job.script ? Mesh::Of(job)->first_hidden : static_cast<int>(job.operands.size());
}

/// A SeqBrick's IR serves only the search for races.
bool HasIr(const Stage& stage) { return stage.job.IsLowered() && stage.selection != &SeqBrickSelection(); }

/// False if the tape cannot copy all the memory that the kernel may reach.
bool IsBounded(const Job& job) {
  return std::ranges::all_of(job.operands,
                             [](const Operand& operand) { return operand.captured <= Captured::kHull; });
}

Access AccessOf(Stage& stage, int parameter) {
  const Job& job = stage.job;
  const Operand& operand = job.operands[parameter];
  Access access;
  if ((!operand.IsData() && !operand.IsReduction()) || operand.extents.Size() == 0) return access;
  const auto port = std::ranges::find(stage.ports, parameter, &Port::parameter);
  if (port != stage.ports.end()) {
    access.port = &*port;
  } else if (parameter < std::ssize(stage.ranks.pieces) && stage.ranks.pieces[parameter] != nullptr) {
    access.stream = Data::Borrowing(stage.ranks.pieces[parameter]);
  } else if (operand.storage && operand.foreign == nullptr && !operand.storage->IsLent()) {
    access.stream = {operand.storage};
  } else if (operand.bytes > 0) {
    access.is_range = true;
  } else {
    return access;
  }
  access.reads = true;
  access.writes = operand.IsWritable() || operand.IsReduction();
  if (!job.IsLowered() || operand.IsReduction() || operand.mapped) return access;
  const ir::ParameterUsage& usage = job.kernel->GetUsage().parameters[parameter];
  const bool replaces =
      usage.always_written && usage.own_element && stage.box.Size() == operand.extents.Size();
  access.writes = usage.stores || usage.atomics || (access.port != nullptr && access.port->is_output);
  access.reads = usage.loads || usage.atomics || (access.writes && !replaces);
  return access;
}

const Layout* DeclaredFloats(const Job& job, int parameter) {
  if (!job.native || job.native->members == nullptr || parameter >= job.native->parameter_count)
    return nullptr;
  const detail::DescribeMembers describe = job.native->members[parameter];
  return describe != nullptr ? DeclaredType::Of(job.operands[parameter].info->element_size, describe).floats
                             : nullptr;
}

[[noreturn]] void RefuseWithoutIr(const Stage& stage) {
  const Job& job = stage.job;
  const std::string remedy = "; or give the launch a derivative with WithDerivative";
  if (job.kernel == nullptr || stage.selection == &SeqBrickSelection()) {
    throw GradientError(
        "active data reaches a kernel that is not compiled, as in a SeqBrick or a file built without the "
        "plugin; use a GpuBrick or MulticoreBrick that is built with the plugin" +
        remedy);
  }
  const ir::Kernel& kernel = job.kernel->Ir();
  throw GradientError(
      Prefix(kernel.obstacle_location.file.empty() ? kernel.location : kernel.obstacle_location) +
      "active data reaches a kernel that needs the host: " + kernel.obstacle + "; " + kernel.remedy + remedy);
}

class RecordedLaunch : public Recorded {
 public:
  explicit RecordedLaunch(Recorder& recorder) : recorder_(recorder), ledger_(recorder.GetLedger()) {}
  RecordedLaunch(const RecordedLaunch&) = delete;
  RecordedLaunch& operator=(const RecordedLaunch&) = delete;

  ~RecordedLaunch() override {
    const auto lock = ledger_.Lock();
    if (is_open_) recorder_.NoteFailure();
    ledger_.EndLaunch(is_open_);
  }

  void Record(Stages& stages) {
    const auto lock = ledger_.Lock();
    const Ledger::Quiet quiet(&ledger_);
    for (Stage& stage : stages) stage.is_auto = false;
    std::optional<Stages> twins = MakeTwins(stages);
    may_exchange_ = !twins;
    RecordAll(twins ? *twins : stages);
    for (std::size_t index = 0; twins && index < stages.size(); ++index) {
      stages[index].ports = (*twins)[index].ports;
      stages[index].ranks = (*twins)[index].ranks;
      stages[index].ranks.pieces.resize(
          std::min(stages[index].ranks.pieces.size(), stages[index].job.operands.size()));
    }
  }

  void Started(std::shared_ptr<Operation> operation) override {
    is_open_ = false;
    recorder_.NoteStarted(std::move(operation));
    // The launch has its own hold on the links, and nothing else of the program's will see them.
    for (const auto& [number, link] : links_) {
      if (link.data) link.data.GetGuards().Tell(Guard::Event::kDrop);
    }
  }

 private:
  struct Link {
    const Layout* active = nullptr;
    VersionId version = kNoVersion;
    Data data;
  };

  void RecordAll(Stages& stages) {
    codegen::SmallVector<Examined, 1> examined;
    for (Stage& stage : stages) examined.push_back(Examine(stage));
    is_open_ = true;
    for (std::size_t index = 0; index < stages.size(); ++index) AddStep(stages[index], examined[index]);
    for (std::size_t index = 0; index < stages.size(); ++index) Overwrite(stages[index], examined[index]);
    if (!has_exchanged_) return;
    for (std::size_t index = 0; index < stages.size(); ++index)
      FollowExchanges(stages[index], examined[index]);
  }

  Examined Examine(Stage& stage) {
    const Job& job = stage.job;
    Examined examined{.versions = std::vector<Versions>(OperandCount(job))};
    if (stage.box.Size() == 0) {
      recorder_.NoteEmptyLaunch();
      return examined;
    }
    for (int parameter = 0; parameter < OperandCount(job); ++parameter) {
      const Access& access = examined.accesses.emplace_back(AccessOf(stage, parameter));
      Cast& cast = examined.casts.emplace_back(
          Cast{.is_seeded = access.writes, .is_on_cluster = stage.ranks.transport != nullptr});
      if (access.writes && !job.operands[parameter].IsReduction())
        cast.declared = DeclaredFloats(job, parameter);
      if (access.port != nullptr && !access.port->is_output) cast.active = links_[access.port->link].active;
      if (access.is_range && ledger_.LiesInActiveStream(job.operands[parameter])) {
        throw GradientError(
            Prefix(job.GetLocation()) + job.Describe(parameter) +
            " reaches an active stream through a span, pointer or lease, which the tape cannot "
            "follow; use the Stream itself, or a copy from Detach");
      }
      if (!access.stream || !access.reads) continue;
      examined.versions[parameter].read = recorder_.VersionToRead(access.stream);
      cast.active = ledger_[examined.versions[parameter].read].active;
    }
    if (std::ranges::all_of(examined.casts, [](const Cast& cast) { return cast.active == nullptr; }))
      return examined;
    if (!HasIr(stage)) RefuseWithoutIr(stage);
    const Derived& derived = Derive(job, true, examined.casts);
    if (job.script) RequirePlainSums(job, derived);
    if (job.script) RequireDistributedReads(stage, examined.casts);
    for (int parameter = 0; parameter < OperandCount(job); ++parameter) {
      const Access& access = examined.accesses[parameter];
      if (derived.results[parameter] == nullptr || !access.writes) continue;
      if (access.is_range) {
        throw GradientError(Prefix(job.GetLocation()) + job.Describe(parameter) +
                            " gets an active result, but is a range, view, variable or other memory of the "
                            "program; make the target a Stream, "
                            "or give the launch copies from Detach");
      }
      if (access.port != nullptr) links_[access.port->link].active = derived.results[parameter];
      examined.derived = &derived;
    }
    if (examined.derived != nullptr && !IsBounded(job)) {
      throw GradientError(Prefix(job.GetLocation()) +
                          "the kernel has active results, and follows pointers to memory that the tape "
                          "cannot copy; keep that data in Streams or flat vectors");
    }
    return examined;
  }

  static Form LinkForm(const Stage& stage, int parameter) {
    const Operand& operand = stage.job.operands[parameter];
    const auto [size, alignment] = std::pair(operand.info->element_size, operand.info->alignment);
    if (stage.ranks.transport == nullptr) return {BytesOf(operand.extents, size), alignment};
    return Form::Across(detail::Piece(*stage.ranks.transport, {}, {}), operand.extents, size, alignment);
  }

  /// A link starts as zeros.
  void OpenLink(Stage& stage, int parameter, const Access& access, Versions& versions) {
    Link& link = links_[access.port->link];
    if (access.port->is_output) {
      const Form form = LinkForm(stage, parameter);
      link.data = access.reads ? ledger_.GetWorkshop().Zeros(form) : ledger_.GetWorkshop().Blank(form);
      if (access.reads) {
        link.version = ledger_.Add(form, nullptr, recorder_.NextProducer());
        const std::vector<std::byte> zero(stage.job.operands[parameter].info->element_size);
        recorder_.GetSteps().push_back(MakeFillStep(link.version, zero));
        if (ledger_[link.version].IsRoot())
          ledger_.Save(link.version, [&] { return ledger_.GetWorkshop().Zeros(form); });
      }
    }
    if (access.reads) versions.read = link.version;
    access.port->kept = link.data.storage;
    if (link.data.piece) Attach(stage, parameter, link.data);
  }

  void AddStep(Stage& stage, Examined& examined) {
    const Job& job = stage.job;
    if (examined.accesses.empty()) return;
    ledger_.GetWorkshop().WorkBeside(stage);
    const auto has_range = [](const Access& access) { return access.is_range && access.reads; };
    // A passive launch is cheaper to keep by its results than by copies of its ranges.
    const bool is_kept =
        examined.derived != nullptr || (HasIr(stage) && IsBounded(job) && ReplayOf(*job.kernel) != nullptr &&
                                        std::ranges::none_of(examined.accesses, has_range));
    for (int parameter = 0; parameter < OperandCount(job); ++parameter) {
      const Access& access = examined.accesses[parameter];
      if (access.port != nullptr) OpenLink(stage, parameter, access, examined.versions[parameter]);
      if (is_kept && has_range(access))
        examined.versions[parameter].read = recorder_.VersionOfRange(job.operands[parameter]);
    }
    const int producer = is_kept && ReplayOf(*job.kernel) != nullptr ? recorder_.NextProducer() : -1;
    for (int parameter = 0; parameter < OperandCount(job); ++parameter) {
      const Access& access = examined.accesses[parameter];
      auto& [read, written] = examined.versions[parameter];
      if (read != kNoVersion) {
        ledger_[read].is_read |= producer >= 0 || examined.derived != nullptr;
        ledger_[read].is_needed |= examined.derived != nullptr && examined.derived->needs[parameter];
      }
      if (!access.writes) continue;
      const Operand& operand = job.operands[parameter];
      const Data& memory = access.port != nullptr ? links_[access.port->link].data : access.stream;
      written =
          ledger_.Add(memory ? memory.GetForm() : Form{operand.bytes, operand.info->alignment},
                      examined.derived != nullptr ? examined.derived->results[parameter] : nullptr, producer);
      if (access.port != nullptr) links_[access.port->link].version = written;
    }
    if (is_kept)
      recorder_.GetSteps().push_back(
          MakeLaunchStep(Kept(stage, examined), examined.versions, examined.casts));
  }

  static Stage Kept(const Stage& stage, const Examined& examined) {
    Stage kept{stage.job, stage.box, &CompiledSelection(*stage.selection)};
    kept.ranks.transport = stage.ranks.transport;
    kept.job.settings.progress = {};
    kept.job.understudy = nullptr;
    kept.job.Detach();
    for (int parameter = 0; parameter < OperandCount(kept.job); ++parameter) {
      Operand& operand = kept.job.operands[parameter];
      const Access& access = examined.accesses[parameter];
      if (access.port != nullptr) operand.bytes = BytesOf(operand.extents, operand.info->element_size);
      if (!access.reads && !access.writes) operand.bytes = 0;
      operand.captured = Captured::kNo;
      Attach(kept, parameter, {});
    }
    return kept;
  }

  void Overwrite(Stage& stage, Examined& examined) {
    // A launch without elements changes nothing, but still takes its turn on its streams.
    for (int parameter = 0; parameter < OperandCount(stage.job) && stage.box.Size() == 0; ++parameter) {
      if (const Data stream = AccessOf(stage, parameter).stream) ledger_.Entrust(stream);
    }
    for (int parameter = 0; parameter < std::ssize(examined.accesses); ++parameter) {
      const Access& access = examined.accesses[parameter];
      const VersionId written = examined.versions[parameter].written;
      if (access.stream) ledger_.Entrust(access.stream);
      if (written == kNoVersion || access.is_range) continue;
      if (access.port != nullptr) {
        ledger_.Overwrite(links_[access.port->link].data, written, false);
        ledger_.Entrust(links_[access.port->link].data);
        continue;
      }
      const std::optional<VersionId> old = ledger_.Find(access.stream);
      const Data now = ledger_.Overwrite(access.stream, written, may_exchange_ && !access.reads);
      ledger_.Entrust(now);
      Attach(stage, parameter, now);
      has_exchanged_ |= old && ledger_[*old].is_held;
    }
  }

  /// A reader of a stream that has other memory now needs the old.
  void FollowExchanges(Stage& stage, const Examined& examined) {
    for (int parameter = 0; parameter < std::ssize(examined.accesses); ++parameter) {
      const Access& access = examined.accesses[parameter];
      if (!access.stream || access.writes) continue;
      Attach(stage, parameter, ledger_.BeforeExchange(access.stream));
    }
    if (stage.ranks.transport == nullptr) FindOverlaps(stage.job);
  }

  Recorder& recorder_;
  Ledger& ledger_;
  const Unheard unheard_;
  std::map<int, Link> links_;
  bool may_exchange_ = false;
  bool has_exchanged_ = false;
  bool is_open_ = false;
};

}  // namespace

std::unique_ptr<Recorded> RecordLaunch(Recorder& recorder, Stages& stages) {
  auto launch = std::make_unique<RecordedLaunch>(recorder);
  launch->Record(stages);
  return launch;
}

}  // namespace pbricks::runtime::tape
