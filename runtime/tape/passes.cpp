// The passes run in order. One with a log runs on stretches of the domain, so that the log
// of each fits a fixed budget. If the longest loop would make them all short, they are halved one by one
// instead. So elements with long loops cost their neighbours no memory beyond a stretch.
#include "runtime/tape/passes.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/derived.hpp"
#include "runtime/job/pieces.hpp"
#include "runtime/support/shapes.hpp"
#include "runtime/tape/rows.hpp"

namespace pbricks::runtime::tape {
namespace {

using enum ad::Source::Kind;

/// Enough elements to fill a GPU, with some hundred records each.
constexpr std::int64_t kLogBudget = std::int64_t{1} << 28;
/// Stretches of this many elements are not worth a look at each element's need.
constexpr std::int64_t kLongStretch = 1 << 15;
constexpr std::int64_t kWord = sizeof(std::int64_t);

class PassRunner {
 public:
  PassRunner(const Stage& original, const Derived& derived, std::span<const PassData> data,
             Workshop& workshop)
      : original_(original), job_(original.job), derived_(derived), data_(data), workshop_(workshop) {}

  void Run() {
    workshop_.WorkBeside(original_);
    for (const ad::Temporary& temporary : derived_.plan.temporaries) temporaries_.push_back(Make(temporary));
    if (derived_.count) PlanLog(*derived_.count);
    for (const DerivedPass& pass : derived_.passes) RunPass(pass);
    for (Data& temporary : temporaries_) workshop_.Recycle(std::move(temporary));
    workshop_.Recycle(std::move(log_));
  }

 private:
  struct Stretch {
    ir::Box box;
    ad::LogShape shape;
  };

  ir::Extents ShapeOf(int shape) const {
    return shape == ad::kSingle ? ir::Extents{} : job_.ExtentsOf(shape);
  }

  ir::Extents ShapeOf(const ad::Temporary& temporary) const {
    return temporary.extents.value_or(ShapeOf(temporary.shape));
  }

  /// It is distributed if the data that it goes with is.
  Data Make(const ad::Temporary& temporary) {
    const ir::Extents extents = ShapeOf(temporary);
    Form form{BytesOf(extents, temporary.element_size)};
    for (int parameter = 0; parameter < std::ssize(data_); ++parameter) {
      const detail::Piece* piece =
          (data_[parameter].wanted ? data_[parameter].wanted : data_[parameter].given).piece.get();
      if (piece != nullptr && (temporary.shape == ir::kDomain || temporary.shape == parameter))
        form = Form::Across(*piece, extents, temporary.element_size, form.alignment);
    }
    if (temporary.start == 0) return workshop_.Zeros(form);
    Data data = workshop_.Blank(form);
    if (temporary.start)
      workshop_.Fill(data, std::as_bytes(std::span(&*temporary.start, 1)).first(temporary.element_size));
    return data;
  }

  std::int64_t LogBytes(const ad::LogShape& shape) const {
    return BytesOf({{shape.records, shape.elements, 1}, 2}, derived_.plan.record_bytes);
  }

  /// An odd number of cache lines keeps one element's records out of one set of a cache.
  Stretch StretchOf(const ir::Box& box, std::int64_t records) const {
    constexpr std::int64_t kLine = 32;
    const std::int64_t room =
        box.Size() < kLine * kLine ? box.Size() : ((box.Size() + kLine - 1) / kLine | 1) * kLine;
    return {box, {job_.FlatIndex(box.begin), room, records}};
  }

  void Divide(const ir::Box& box, std::int64_t budget, const std::int64_t* needs) {
    const std::int64_t* first = needs + job_.FlatIndex(box.begin);
    const Stretch stretch = StretchOf(box, *std::max_element(first, first + box.Size()));
    const Cut halves(job_, box, (box.Size() + 1) / 2);
    if (LogBytes(stretch.shape) <= budget || halves.Count() == 1 || !job_.IsConsecutive(halves[0]))
      return stretches_.push_back(stretch);
    for (std::int64_t half = 0; half < halves.Count(); ++half) Divide(halves[half], budget, needs);
  }

  void PlanLog(const DerivedPass& count) {
    needs_ = workshop_.Blank({BytesOf(job_.domain, kWord)});
    most_needed_ = workshop_.Zeros({kWord});
    RunPass(count);
    std::int64_t records = 0;
    std::memcpy(&records, Workshop::Read(most_needed_), kWord);
    const std::size_t limit = job_.settings.memory_limit;
    const auto budget = static_cast<std::int64_t>(
        std::bit_floor(std::min<std::size_t>(kLogBudget, limit > 0 ? limit / 2 : SIZE_MAX)));
    // What is left is for the padding.
    const std::int64_t fitting =
        budget / 16 * 15 / derived_.plan.record_bytes / std::max<std::int64_t>(records, 1);
    const Cut even(job_, job_.Whole(), std::max<std::int64_t>(fitting, 1));
    if (even.Count() == 1 || (fitting >= kLongStretch && job_.IsConsecutive(even[0]))) {
      for (std::int64_t index = 0; index < even.Count(); ++index)
        stretches_.push_back(StretchOf(even[index], records));
    } else {
      Divide(job_.Whole(), budget, reinterpret_cast<const std::int64_t*>(Workshop::Read(needs_)));
    }
    std::int64_t bytes = kWord;
    for (const Stretch& stretch : stretches_) bytes = std::max(bytes, LogBytes(stretch.shape));
    // Few sizes let the pool serve the next launch too.
    log_ = workshop_.Blank({static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(bytes)))});
    workshop_.Recycle(std::move(needs_));
    workshop_.Recycle(std::move(most_needed_));
  }

  std::pair<Data, ir::Extents> Find(const ad::Source& source) const {
    switch (source.kind) {
      case kShape: return {{}, ShapeOf(source.index)};
      case kValue: return {data_[source.index].value, ShapeOf(source.index)};
      case kGiven: return {data_[source.index].given, ShapeOf(source.index)};
      case kWanted: return {data_[source.index].wanted, ShapeOf(source.index)};
      case kTemporary: return {temporaries_[source.index], ShapeOf(derived_.plan.temporaries[source.index])};
      case kLog: return {log_, {{log_.storage->All().end / kWord, 1, 1}}};
      case kNeeds: return {needs_, job_.domain};
      case kMostNeeded: return {most_needed_, {}};
      default: return {};
    }
  }

  Stage StageOf(const DerivedPass& pass, std::vector<Data>& copies) {
    Stage stage = original_;
    Job& job = stage.job;
    job.kernel = pass.kernel;
    job.domain = pass.domain.folded.value_or(ShapeOf(pass.domain.shape));
    job.script = nullptr;
    job.operands.resize(data_.size());
    job.operands.resize(pass.operands.size());
    if (derived_.plan.must_repeat) job.settings.math = codegen::MathMode::kExact;
    if (job.group_item >= 0 && pass.operands[job.group_item].kind != ir::ParameterKind::kGroupItem)
      job.group_item = -1;
    stage.box = job.Whole();
    for (int parameter = 0; parameter < std::ssize(pass.operands); ++parameter) {
      const ad::Source& source = pass.sources[parameter];
      if (source.kind == kShape && pass.operands[parameter].kind >= ir::ParameterKind::kConstant) continue;
      auto [data, extents] = Find(source);
      if (source.is_copy) data = copies.emplace_back(workshop_.Clone(data));
      Operand& operand = job.operands[parameter] = pass.operands[parameter];
      operand.extents = operand.kind <= ir::ParameterKind::kOutput ? job.domain : extents;
      operand.bytes = data.storage ? data.storage->All().end : 0;
      if (source.kind == kValue) operand.origin = job_.operands[source.index].origin;
      if (source.kind == kLog) stage.ranks.scratch = parameter;
      Attach(stage, parameter, data);
    }
    if (job_.script) FollowMaps(job, job_, derived_, pass);
    return stage;
  }

  void RunPass(const DerivedPass& pass) {
    std::vector<Data> copies;
    Stage stage = StageOf(pass, copies);
    const auto shape = std::ranges::find(pass.sources, kLogShape, &ad::Source::kind) - pass.sources.begin();
    if (pass.has_log) {
      for (const Stretch& stretch : stretches_) {
        stage.job.operands[shape] = MakeConstant(std::as_bytes(std::span(&stretch.shape, 1)));
        stage.box = stretch.box;
        workshop_.Launch(stage);
      }
    } else {
      // A log that is never read is dropped, but the checks that it has room stay.
      const ad::LogShape roomy{.elements = 1, .records = INT32_MAX};
      if (shape < std::ssize(pass.sources))
        stage.job.operands[shape] = MakeConstant(std::as_bytes(std::span(&roomy, 1)));
      workshop_.Launch(std::move(stage));
    }
    for (Data& copy : copies) workshop_.Recycle(std::move(copy));
  }

  const Stage& original_;
  const Job& job_;
  const Derived& derived_;
  std::span<const PassData> data_;
  Workshop& workshop_;

  std::vector<Data> temporaries_;
  std::vector<Stretch> stretches_;
  Data needs_;
  Data most_needed_;
  Data log_;
};

}  // namespace

void RunPasses(const Stage& original, const Derived& derived, std::span<const PassData> data,
               Workshop& workshop) {
  if (!workshop.IsDry()) PassRunner(original, derived, data, workshop).Run();
}

}  // namespace pbricks::runtime::tape
