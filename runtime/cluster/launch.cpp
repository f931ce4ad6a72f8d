#include "runtime/cluster/launch.hpp"

#include <deque>
#include <map>

#include "pbricks/errors.hpp"
#include "runtime/cluster/halos.hpp"
#include "runtime/cluster/step.hpp"
#include "runtime/graph/bind.hpp"
#include "runtime/graph/captures.hpp"
#include "runtime/graph/launch.hpp"
#include "runtime/graph/run_stage.hpp"
#include "runtime/job/overlaps.hpp"
#include "runtime/mesh/mesh.hpp"
#include "runtime/schedule/scheduler.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/shapes.hpp"

namespace pbricks::runtime {
namespace {

using detail::Argument;
using detail::Piece;

/// The piece that an argument stands for, or null.
Piece* FindPiece(const Job& job, int parameter, const Argument& argument,
                 const detail::Transport& transport) {
  if (argument.kind == Argument::Kind::kMapped)
    return FindPiece(job, parameter, static_cast<const detail::MappedArgument*>(argument.data)->data,
                     transport);
  if (!job.operands[parameter].IsData() || argument.kind != Argument::Kind::kShape) return nullptr;
  Piece& piece = Piece::Of(static_cast<Piece*>(argument.data));
  if (transport.HasSameRanks(piece.transport)) return &piece;
  throw ArgumentError(Prefix(job.GetLocation()) + job.Describe(parameter) +
                      " lies on a communicator with other ranks than the launch's");
}

Stages BindAcross(detail::Transport& transport, const Brick& brick, const Argument* arguments) {
  Stages stages = Bind(brick, arguments);
  for (Stage& stage : stages) {
    stage.ranks.transport = &transport;
    for (int parameter = 0; parameter < stage.job.native->parameter_count; ++parameter) {
      const bool is_link = std::ranges::count(stage.ports, parameter, &Port::parameter) > 0;
      stage.ranks.pieces.push_back(is_link ? nullptr
                                           : FindPiece(stage.job, parameter, *arguments++, transport));
    }
  }
  return stages;
}

void AwaitEarlierLaunches(const Job& job) {
  for (const Use& use : UsesOf(job)) Operation::AwaitUsers(*use.storage, use.writes);
}

/// The kernels of a brick run one after another, each across all ranks.
class ClusterLaunch {
 public:
  ClusterLaunch(detail::Transport& transport, Counters& counters)
      : transport_(transport), agreement_(transport), counters_(counters) {}

  void Run(const std::function<Stages()>& bind) {
    std::string reaches;
    agreement_.Try([&] {
      Prepare(bind());
      for (const Step& step : steps_) step.PutReaches(reaches);
    });
    for (std::string_view bytes : agreement_.Meet(operation_, reaches)) {
      for (Step& step : steps_) step.TakeReaches(bytes);
    }
    for (const Step& step : steps_) step.Check();
    for (HaloExchange& exchange : exchanges_) exchange.Fetch();
    std::vector<Outcome> outcomes;
    for (Step& step : steps_) {
      Counters part;
      outcomes.emplace_back(step.Run(agreement_, part)).Check(step.GetJob());
      AddCounters(counters_, part);
      ReturnWrites(step, false);
    }
    for (Step& step : steps_) ReturnWrites(step, true);
    for (HaloExchange& exchange : exchanges_) exchange.Return(agreement_, counters_);
    for (std::size_t index = 0; index < steps_.size(); ++index)
      outcomes[index].Conclude(steps_[index].GetJob(), counters_);
    if (recorded_) recorded_->Started(nullptr);
  }

 private:
  void Prepare(Stages stages) {
    stages_ = std::move(stages);
    BindAllCaptures(stages_, counters_);
    if (Listener::current != nullptr) recorded_ = Listener::current->Hear(stages_);
    for (Stage& stage : stages_) {
      Settle(stage);
      AwaitEarlierLaunches(stage.job);
      operation_ += steps_.emplace_back(stage, FindTraffic(stage), transport_).DescribeMethod();
    }
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      for (Traffic& one : steps_[step].GetTraffic()) KeepFromWriters(step, one);
    }
    for (const HaloExchange& exchange : exchanges_) RequireSoleWriter(exchange);
    // Readers go first, so that a pipe's own stream is allocated once, with its halos.
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      for (Traffic& one : step->GetTraffic()) one.Allocate(counters_);
    }
    for (const auto& [copy, original] : copies_)
      copy->window.CopyFrom(original->window, copy->Own(), counters_);
    for (Step& step : steps_) step.Prepare(counters_);
  }

  Piece& AddPiece(const Operand& operand) {
    return pieces_.emplace_back(transport_, operand.extents,
                                detail::ElementType{operand.info->element_size, operand.info->alignment});
  }

  /// Data that every rank holds and only reads has no traffic.
  std::vector<Traffic> FindTraffic(Stage& stage) {
    Job& job = stage.job;
    operation_ +=
        (&stage == stages_.data() ? "launches a kernel over " : ", then one over ") + Spell(job.domain);
    std::vector<Traffic> traffic;
    for (int parameter = 0; parameter < std::ssize(stage.ranks.pieces); ++parameter) {
      Operand& operand = job.operands[parameter];
      operand.overlaps = false;
      operand.twin = -1;
      if (job.script && parameter >= Mesh::Of(job)->first_hidden) break;
      if (operand.mapped) {
        AddExchange(stage, parameter);
        continue;
      }
      const auto port = std::ranges::find(stage.ports, parameter, &Port::parameter);
      Piece* piece = stage.ranks.pieces[parameter];
      if (port != stage.ports.end() && piece == nullptr) {
        if (port->is_output) links_[port->link] = &AddPiece(operand);
        piece = links_[port->link];
      }
      if (operand.kind < ir::ParameterKind::kConstant && operand.kind != ir::ParameterKind::kItem)
        operation_ += ", with " + job.Describe(parameter) + (piece != nullptr ? " distributed as " : " of ") +
                      Spell(operand.extents);
      if (piece != nullptr) {
        piece->guards.TellUse(operand.IsWritable());
        operand.bytes = piece->All().end;
        traffic.push_back({parameter, piece, false});
      } else if (operand.IsWritable() && parameter != stage.ranks.scratch) {
        traffic.push_back({parameter, &Replicate(job, parameter), true});
      }
    }
    return traffic;
  }

  void AddExchange(Stage& stage, int parameter) {
    const Job& job = stage.job;
    const Mapping& mapping = Mesh::Of(job)->MappingOf(parameter);
    Piece* piece = stage.ranks.pieces[parameter];
    const auto refuse = [&](const char* problem) {
      throw ArgumentError(Prefix(job.GetLocation()) + job.Describe(parameter) + problem);
    };
    operation_ += ", with " + job.Describe(parameter);
    if (mapping.halos && !transport_.HasSameRanks(*mapping.halos->transport))
      refuse(" has a map on a communicator with other ranks than the launch's");
    if (mapping.halos && job.group_item >= 0)
      refuse(" has a DistributedMap, whose pieces are no whole groups");
    if (piece == nullptr && job.operands[parameter].IsWritable())
      refuse(" cannot be distributed: ranks increment a DistributedStream, through a DistributedMap");
    if (piece == nullptr) return;
    if (piece->extents.rank != 1) refuse(" cannot be distributed: a map's targets are a stream of one axis");
    operation_ +=
        " of " + Spell(piece->extents) + " through map " + std::to_string(mapping.halos->fingerprint);
    piece->guards.TellUse(job.operands[parameter].IsWritable());
    exchanges_.emplace_back(stage, parameter, *mapping.halos, *piece, counters_);
  }

  void RequireSoleWriter(const HaloExchange& exchange) {
    const auto refuse = [&](const Job& job, int parameter) {
      throw ArgumentError(Prefix(job.GetLocation()) + exchange.Describe() + " and " +
                          job.Describe(parameter) + " are both written, and are the same stream");
    };
    if (!exchange.Increments()) return;
    for (const HaloExchange& other : exchanges_) {
      if (&other != &exchange && other.Increments() && &other.piece == &exchange.piece)
        refuse(other.stage.job, other.parameter);
    }
    for (Step& step : steps_) {
      for (const Traffic& other : step.GetTraffic()) {
        if (other.piece == &exchange.piece && step.GetJob().operands[other.parameter].IsWritable())
          refuse(step.GetJob(), other.parameter);
      }
    }
  }

  Piece& Replicate(const Job& job, int parameter) {
    const Operand& operand = job.operands[parameter];
    if (operand.foreign != nullptr) {
      throw ArgumentError(Prefix(job.GetLocation()) + job.Describe(parameter) +
                          " cannot be distributed: ranks cannot write to a DeviceView; pass a stream");
    }
    Piece& piece = AddPiece(operand);
    piece.window = Window(operand);
    return piece;
  }

  /// Refuses two writers of one stream, and gives a reader a copy if it would see new values.
  void KeepFromWriters(std::size_t index, Traffic& traffic) {
    const Step& step = steps_[index];
    const Operand& operand = step.GetJob().operands[traffic.parameter];
    for (std::size_t earlier = 0; earlier <= index; ++earlier) {
      const Job& job = steps_[earlier].GetJob();
      for (const Traffic& writer : steps_[earlier].GetTraffic()) {
        if (&writer == &traffic || writer.piece != traffic.piece ||
            !job.operands[writer.parameter].IsWritable() || !writer.piece->keeper)
          continue;
        if (operand.IsWritable()) {
          throw ArgumentError(Prefix(job.GetLocation()) + job.Describe(writer.parameter) + " and " +
                              step.GetJob().Describe(traffic.parameter) +
                              " are both written, and are the same stream");
        }
        if (earlier == index && step.KeepsToOwnSlot(traffic.parameter) &&
            step.KeepsToOwnSlot(writer.parameter))
          return;
        traffic.piece = copies_.emplace_back(&AddPiece(operand), writer.piece).first;
        return;
      }
    }
  }

  /// Replicated data waits for the last kernel, so that all read it as it was.
  void ReturnWrites(Step& step, bool replicated) {
    for (Traffic& one : step.GetTraffic()) {
      if (one.is_replicated != replicated || !one.HasReturns()) continue;
      agreement_.Try([&] { one.PrepareReturn(counters_); });
      agreement_.Meet("returns what it wrote");
      one.Return();
    }
  }

  detail::Transport& transport_;
  Agreement agreement_;
  Counters& counters_;
  std::string operation_;
  std::unique_ptr<Recorded> recorded_;
  Stages stages_;
  std::deque<Step> steps_;
  std::deque<HaloExchange> exchanges_;
  std::deque<Piece> pieces_;
  std::map<int, Piece*> links_;
  std::vector<std::pair<Piece*, const Piece*>> copies_;
};

}  // namespace

Counters RunAcrossRanks(detail::Transport& transport, const std::function<Brick()>& describe,
                        const Argument* arguments) {
  Counters counters;
  ClusterLaunch(transport, counters).Run([&] { return BindAcross(transport, describe(), arguments); });
  return counters;
}

Counters RunAcrossRanks(Stage stage) {
  Counters counters;
  ClusterLaunch(*stage.ranks.transport, counters).Run([&] { return Stages{std::move(stage)}; });
  return counters;
}

Counters RunOnPieces(detail::Transport& transport, const Brick& brick, const Argument* arguments) {
  Stages stages = Bind(brick, arguments);
  Stage& stage = stages.front();
  for (int parameter = 0; parameter < brick.kernel.parameter_count; ++parameter) {
    Piece* piece = FindPiece(stage.job, parameter, arguments[parameter], transport);
    if (piece == nullptr) continue;
    piece->guards.TellUse(stage.job.operands[parameter].IsWritable());
    piece->window.Attach(stage.job.operands[parameter], piece->Own().begin);
  }
  FindOverlaps(stage.job);
  stage.selection = &SelectionOfRank(brick.selection->Name(), transport.NodeRank());
  // A tape could not follow a piece into its window, so it must refuse active data.
  const Unheard unheard;
  return Run(Plan(std::move(stages)));
}

}  // namespace pbricks::runtime
