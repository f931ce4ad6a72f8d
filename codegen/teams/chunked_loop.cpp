// A loop in chunks, with double buffering. In each round all workers start the loads of the next chunk's
// terms, the owners run the rest of the loop on this chunk, and then the workers finish the next chunk and
// store it:
//
//   for (chunk = -1; chunk < chunks; ++chunk) {
//     loaded = loads(chunk + 1);
//     for (trip : chunk) sum += buffer[chunk % 2][trip][own seat];
//     buffer[(chunk + 1) % 2][...] = finish(loaded);
//     barrier;
//   }
//
// Each owner makes the same operations in the same order as before, so the result keeps its bits. Terms are
// grouped into panels by the axes along which they differ, and each is computed once for all the seats that
// share it. For a matrix product that gives the usual two panels.
//
// In a packed loop the trips of all seats are numbered in one row, and a worker finds the seat of a trip by
// binary search. So a long row of a sparse matrix is loaded by the whole team.
#include "codegen/teams/chunked_loop.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Regs;
using ir::Type;

constexpr std::int64_t kWidestAccess = 16;
/// These bound the instructions of the terms that one worker has in flight, and of the owner's unrolled
/// steps.
constexpr std::int64_t kFillBudget = 1200;
constexpr std::int64_t kStepsBudget = 1400;
constexpr std::int64_t kMostStepsTogether = 8;
/// Such steps wait mostly for their loads, so twice as many go together.
constexpr std::int64_t kSmallStep = 16;

/// The terms that differ along the same axes. A step of a few trips has a record of them for each seat.
/// Records are cut into pieces of up to 16 bytes, and the same piece of neighbouring seats lies together.
struct Panel {
  Axes axes = 0;
  Regs values;
  ir::Region code;
  std::size_t early = 0;             ///< How much of the code runs before the owners' turn.
  std::vector<std::int64_t> fields;  ///< By value: where its trips start in a record.
  std::int64_t piece = 0;
  std::int64_t pieces = 0;
  std::int64_t pitch = 0;  ///< From a step to the next.
  std::int64_t start = 0;  ///< In a buffer.
  Crew::Duty duty;
  Reg steps = ir::kNoReg;  ///< Of the seat that the worker computes for.
  Regs names;
};

/// Terms whose loads are under way.
struct Pending {
  Reg started = ir::kNoReg;
  ir::Region late;
};

class ChunkedLoop {
 public:
  ChunkedLoop(ir::Builder& builder, const Crew& crew, const SharedLoop& shared)
      : b_(builder),
        kernel_(builder.GetKernel()),
        crew_(crew),
        seats_(crew.GetSeats()),
        shared_(shared),
        parts_(shared.parts),
        workers_(crew.GetProgram().workers),
        stores_(ir::Uses(parts_.terms, Op::kStore)),
        checks_(ir::Contains(parts_.terms, ir::CanFault)) {
    FindPanels();
    LayOutBuffers();
  }

  Regs Emit(Reg active) {
    // If not even one step fits, the owners make all the trips themselves.
    if (2 * buffer_bytes_ > crew_.MostWorkspace()) return shared_.loop.operands;
    buffers_ = crew_.Workspace(2 * buffer_bytes_);
    CountSteps(active);
    AssignPanels();
    Regs initial{b_.I32(-chunk_), b_.I32(buffer_bytes_)};
    std::vector<Type> types;
    for (const std::size_t parameter : parts_.carried) {
      initial.push_back(shared_.loop.operands[parameter]);
      types.push_back(kernel_.TypeOf(initial.back()));
    }
    const Regs results = b_.Loop(initial, types, [&](ir::Label rounds, const Regs& now) {
      const Regs carried(now.begin() + 2, now.end());
      b_.When(b_.Binary(Op::kSLe, total_, now[0]), [&] { b_.Break(rounds, carried); });
      Regs next{b_.With(Op::kAdd, now[0], chunk_), b_.With(Op::kXor, now[1], buffer_bytes_)};
      std::vector<Pending> pending;
      for (const Panel& panel : panels_) StartFill(panel, next[0], next[1], pending);
      for (const Reg value : Consume(carried, now[0], now[1])) next.push_back(value);
      for (const Pending& terms : pending) crew_.Attempt(b_, terms.started, terms.late, {});
      crew_.Meet(b_, checks_);
      b_.Continue(rounds, next);
    });
    Regs names = crew_.NamesInTrip(b_, shared_, {}, b_.Sub(end_, begin_), trips_, 0);
    for (std::size_t i = 0; i < results.size(); ++i)
      names[shared_.loop.parameters[parts_.carried[i]]] = results[i];
    Regs parameters;
    for (const Reg parameter : shared_.loop.parameters) parameters.push_back(names[parameter]);
    return parameters;
  }

 private:
  int WidthOf(Reg reg) const { return ir::ByteWidth(kernel_.TypeOf(reg)); }

  void FindPanels() {
    // Checks and stores keep their order among the terms only within one panel.
    const bool whole = shared_.ragged || stores_ || checks_;
    std::map<Axes, Regs> values;
    if (whole) values[seats_.Spanned()];
    for (const Reg value : parts_.staged)
      values[whole ? seats_.Spanned() : crew_.GetSharing().axes[value]].push_back(value);
    for (auto& [axes, list] : values) {
      std::ranges::sort(list, {}, [&](Reg value) { return std::pair(-WidthOf(value), value); });
      Panel& panel = panels_.emplace_back(Panel{axes, list});
      panel.code = whole ? parts_.terms : ir::Slice(parts_.terms, {list.begin(), list.end()});
      for (std::size_t i = 0; i < panel.code.size(); ++i) {
        const auto waits = [](const ir::Instruction& part) {
          return part.op == Op::kLoad || ir::CanFault(part);
        };
        if (ir::Contains(panel.code[i], waits)) panel.early = i + 1;
      }
    }
    if (shared_.packed || Volume(crew_.GetProgram().schedule.tile) > 1) return;
    int widest = 4;
    for (const Reg value : parts_.staged) widest = std::max(widest, WidthOf(value));
    trips_ = kWidestAccess / widest;
  }

  std::int64_t SeatsOf(const Panel& panel) const { return shared_.packed ? 1 : seats_.Count(panel.axes); }

  void LayOutBuffers() {
    std::int64_t step_bytes = 0;
    std::int64_t step_instructions = 0;
    for (Panel& panel : panels_) {
      std::int64_t record = 0;
      for (const Reg value : panel.values)
        panel.fields.push_back(std::exchange(record, record + trips_ * WidthOf(value)));
      panel.piece = std::min(kWidestAccess,
                             static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(record))));
      panel.pieces = (record + panel.piece - 1) / panel.piece;
      // An odd pitch spreads the stores of neighbouring steps over the banks.
      panel.pitch = panel.piece * (SeatsOf(panel) | 1);
      step_bytes += panel.pieces * panel.pitch;
      step_instructions += SeatsOf(panel) * trips_ * ir::CountInstructions(panel.code);
    }
    chunk_ = std::max<std::int64_t>(crew_.GetProgram().schedule.chunk / trips_, 1);
    const auto is_too_long = [&] {
      return 2 * (chunk_ * step_bytes + kWidestAccess * std::ssize(panels_)) > crew_.MostWorkspace() ||
             (chunk_ * step_instructions > kFillBudget * workers_ &&
              chunk_ * SeatsOf(panels_.back()) > workers_);
    };
    while (chunk_ > 1 && is_too_long()) chunk_ /= 2;
    for (Panel& panel : panels_) {
      panel.start = buffer_bytes_;
      buffer_bytes_ +=
          (panel.pieces * chunk_ * panel.pitch + kWidestAccess - 1) / kWidestAccess * kWidestAccess;
    }
  }

  /// Numbers the team's steps from 0 up to `total_`, of which the worker's own element has `begin_` up to
  /// `end_`.
  void CountSteps(Reg active) {
    const Reg steps = b_.With(
        Op::kUDiv, crew_.CountTrips(b_, shared_, (1 << 30) / (shared_.packed ? seats_.Count() : 1)), trips_);
    const Reg own = b_.Select(active, steps, b_.I32(0));
    const auto over_team = [&](Op op, ir::Combiner combiner) {
      return b_.Emit(op, Type::kI32, {own}, 0, static_cast<std::int64_t>(combiner));
    };
    begin_ = shared_.packed ? over_team(Op::kExclusiveScan, ir::Combiner::kAdd) : b_.I32(0);
    end_ = b_.Add(begin_, own);
    total_ = steps;
    if (!shared_.ragged) return;
    ends_ = kernel_.AddObject({.kind = ir::ObjectKind::kGroup, .size = 4 * (workers_ + 1), .alignment = 4});
    BeginOf(b_, b_.I32(0)).Store(b_, b_.I32(0));
    BeginOf(b_, b_.Emit(Op::kWorker, Type::kI32), 1).Store(b_, end_);
    crew_.Meet(b_, false);
    total_ = shared_.packed ? BeginOf(b_, b_.I32(workers_)).Load(b_, Type::kI32)
                            : over_team(Op::kGroupReduce, ir::Combiner::kMax);
  }

  GroupSlot BeginOf(ir::Builder& builder, Reg seat, std::int64_t later = 0) const {
    return {ends_, builder.With(Op::kMul, seat, 4), 4 * later, 4};
  }

  void AssignPanels() {
    for (Panel& panel : panels_) {
      panel.steps = total_;
      if (shared_.packed) {
        panel.duty = crew_.Assign(b_, 0, true, chunk_);
        continue;
      }
      panel.duty =
          crew_.Assign(b_, panel.axes, RunsAlongTrips(crew_.GetSharing(), shared_, panel.axes), chunk_);
      panel.names = crew_.NamesAt(b_, shared_, panel.duty.seat);
      if (shared_.ragged)
        panel.steps = BeginOf(b_, seats_.Encode(b_, panel.duty.seat), 1).Load(b_, Type::kI32);
    }
  }

  /// Adds the names of each trip of the team's `step` to `copies`.
  void NameTrips(ir::Builder& builder, const Panel& panel, Reg step, std::vector<Regs>& copies) const {
    if (!shared_.packed) {
      for (int trip = 0; trip < trips_; ++trip)
        copies.push_back(crew_.NamesInTrip(builder, shared_, panel.names, step, trips_, trip));
      return;
    }
    Reg seat = builder.I32(0);
    for (std::int64_t gap = seats_.Count() / 2; gap > 0; gap /= 2) {
      const Reg passed =
          builder.Binary(Op::kSLe, BeginOf(builder, seat, gap).Load(builder, Type::kI32), step);
      seat = builder.Select(passed, builder.With(Op::kAdd, seat, gap), seat);
    }
    const Reg trip = builder.Sub(step, BeginOf(builder, seat).Load(builder, Type::kI32));
    copies.push_back(crew_.NamesInTrip(
        builder, shared_, crew_.NamesAt(builder, shared_, seats_.Decode(builder, seat)), trip, 1, 0));
  }

  /// The offset of a seat's record for the chunk's step numbered `step`.
  Reg RecordOf(ir::Builder& builder, const Panel& panel, Reg buffer, const Position& seat, Reg step) const {
    const Reg row = builder.Add(buffer, builder.With(Op::kMul, step, panel.pitch));
    return shared_.packed ? row
                          : builder.Add(row, builder.With(Op::kMul, seats_.Encode(builder, seat, panel.axes),
                                                          panel.piece));
  }

  /// A value's slot for the trip numbered `trip` from the step of `record` on.
  GroupSlot SlotOf(const Panel& panel, Reg record, std::size_t value, std::int64_t trip) const {
    const std::int64_t byte = panel.fields[value] + trip % trips_ * WidthOf(panel.values[value]);
    const std::int64_t row = byte / panel.piece * chunk_ + trip / trips_;
    return {buffers_, record, panel.start + row * panel.pitch + byte % panel.piece, panel.piece};
  }

  /// Starts the worker's part of the chunk that begins at the step `first`. A step past the end repeats the
  /// last one, unless it would store.
  void StartFill(const Panel& panel, Reg first, Reg buffer, std::vector<Pending>& pending) {
    const Crew::Duty& duty = panel.duty;
    const std::int64_t together = stores_ ? duty.lanes : chunk_;
    for (std::int64_t from = 0; from < chunk_; from += together) {
      const auto step_at = [&](std::int64_t offset) {
        return b_.With(Op::kAdd, b_.Add(first, duty.lane), offset);
      };
      ir::Region early;
      Pending& terms = pending.emplace_back();
      ir::Builder before(kernel_, early);
      ir::Builder after(kernel_, terms.late);
      std::vector<Regs> copies;
      for (std::int64_t offset = from; offset < from + together; offset += duty.lanes) {
        const Reg step = step_at(offset);
        NameTrips(before, panel,
                  offset == from ? step : b_.Binary(Op::kSMin, step, b_.With(Op::kSub, panel.steps, 1)),
                  copies);
      }
      Crew::RunTogether(before, std::span(panel.code).first(panel.early), copies);
      Crew::RunTogether(after, std::span(panel.code).subspan(panel.early), copies);
      const Reg record = RecordOf(after, panel, buffer, duty.seat, duty.lane);
      for (std::size_t value = 0; value < panel.values.size(); ++value) {
        for (std::int64_t copy = 0; copy < std::ssize(copies); ++copy) {
          const std::int64_t trip = (from + copy / trips_ * duty.lanes) * trips_ + copy % trips_;
          SlotOf(panel, record, value, trip).Store(after, copies[copy][panel.values[value]]);
        }
      }
      const Reg wanted = b_.And(duty.has_one, b_.Binary(Op::kSLt, step_at(from), panel.steps));
      terms.started = crew_.Attempt(b_, wanted, early, Crew::Outputs(early, ir::FindInputs(terms.late)));
    }
  }

  /// Runs the worker's own steps in the chunk that begins at `first`: several at a time, then singly.
  Regs Consume(Regs carried, Reg first, Reg buffer) {
    const Reg past = b_.Binary(Op::kSMin, end_, b_.With(Op::kAdd, first, chunk_));
    carried.push_back(b_.Binary(Op::kSMax, begin_, first));
    std::vector<Type> types;
    for (const Reg value : carried) types.push_back(kernel_.TypeOf(value));
    const std::int64_t size = trips_ * (ir::CountInstructions(parts_.rest) + std::ssize(parts_.staged));
    std::int64_t together =
        std::min(size <= kSmallStep ? 2 * kMostStepsTogether : kMostStepsTogether, chunk_);
    while (together > 1 && together * size > kStepsBudget) together /= 2;
    for (const std::int64_t steps : std::set<std::int64_t, std::greater<>>{together, 1}) {
      carried = b_.Loop(carried, types, [&](ir::Label loop, Regs now) {
        const Reg step = now.back();
        const Reg next = b_.With(Op::kAdd, step, steps);
        b_.When(b_.Binary(Op::kSLt, past, next), [&] { b_.Break(loop, now); });
        TakeSteps(steps, step, b_.Sub(step, first), buffer, now);
        now.back() = next;
        b_.Continue(loop, now);
      });
    }
    carried.pop_back();
    return carried;
  }

  void TakeSteps(std::int64_t steps, Reg step, Reg step_in_chunk, Reg buffer, Regs& carried) {
    std::vector<Regs> copies;
    for (int trip = 0; trip < steps * trips_; ++trip)
      copies.push_back(crew_.NamesInTrip(b_, shared_, {}, b_.Sub(step, begin_), trips_, trip));
    for (int trip = 0; trip < steps * trips_; ++trip) {
      if (trip % trips_ == 0) LoadStep(step_in_chunk, buffer, trip, copies);
      Crew::RunRest(b_, shared_, copies[trip], carried);
    }
  }

  void LoadStep(Reg step_in_chunk, Reg buffer, int first_trip, std::vector<Regs>& copies) {
    for (const Panel& panel : panels_) {
      const Reg record = RecordOf(b_, panel, buffer, crew_.OwnSeat(), step_in_chunk);
      for (std::size_t value = 0; value < panel.values.size(); ++value) {
        const Reg reg = panel.values[value];
        for (int trip = first_trip; trip < first_trip + trips_; ++trip)
          copies[trip][reg] = SlotOf(panel, record, value, trip).Load(b_, kernel_.TypeOf(reg));
      }
    }
  }

  ir::Builder& b_;
  ir::Kernel& kernel_;
  const Crew& crew_;
  const Seats& seats_;
  const SharedLoop& shared_;
  const ir::LoopTerms& parts_;
  std::int64_t workers_;
  bool stores_;
  bool checks_;
  std::vector<Panel> panels_;
  std::int64_t trips_ = 1;  ///< In a step.
  std::int64_t chunk_ = 1;  ///< In steps.
  std::int64_t buffer_bytes_ = 0;
  int buffers_ = 0;
  int ends_ = 0;  ///< In a ragged loop: 0, then each worker's `end_`.
  Reg begin_ = ir::kNoReg;
  Reg end_ = ir::kNoReg;
  Reg total_ = ir::kNoReg;
};

}  // namespace

Regs EmitChunkedLoop(ir::Builder& builder, const Crew& crew, const SharedLoop& shared, Reg active) {
  return ChunkedLoop(builder, crew, shared).Emit(active);
}

}  // namespace pbricks::codegen
