#include "tests/derivatives/interpreted.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <deque>
#include <stdexcept>

#include "ir/analysis/interpreter.hpp"
#include "ir/evaluate.hpp"
#include "ir/format/verify.hpp"

namespace pbricks::test {
namespace {

using Bytes = std::span<std::byte>;
using enum ad::Source::Kind;

Bytes BytesOf(Reals& reals) { return std::as_writable_bytes(std::span(reals)); }

/// Joins the reductions into their targets, whose words all have 8 bytes.
void Run(const ir::Kernel& kernel, const ir::Invocation& invocation) {
  ir::Verify(kernel);
  const ir::Outcome outcome = ir::Interpret(kernel, invocation);
  if (outcome.fault) throw std::runtime_error("a fault: " + kernel.sites[outcome.fault->site].text);
  for (const auto& [key, reduction] : outcome.reductions) {
    ir::Type type = ir::Type::kF64;
    ir::Walk(kernel.body, [&](const ir::Instruction& reduce) {
      if (reduce.op == ir::Op::kReduce && reduce.a == key.first) type = kernel.TypeOf(reduce.operands[0]);
    });
    ir::Bits bits = 0;
    std::memcpy(&bits, invocation.memory[key.first].data(), sizeof(bits));
    bits = ir::Combine(key.second, type, bits, reduction.value);
    std::memcpy(invocation.memory[key.first].data(), &bits, sizeof(bits));
  }
}

class PassRunner {
 public:
  PassRunner(const SmoothLaunch& launch, const ad::Derivative& derivative, State given)
      : launch_(launch), derivative_(derivative), values_(launch.state), given_(std::move(given)) {
    for (std::size_t parameter = 0; parameter < given_.size(); ++parameter) {
      const ad::Effort effort = derivative.efforts[parameter];
      wanted_.emplace_back(given_[parameter].size(), effort == ad::Effort::kWrites ? NAN : 0);
      if (effort == ad::Effort::kContinues) wanted_.back() = given_[parameter];
    }
    for (const ad::Temporary& temporary : derivative.temporaries) {
      temporaries_.emplace_back(
          (temporary.extents.value_or(ShapeOf(temporary.shape)).Size() * temporary.element_size + 7) / 8,
          temporary.start ? std::bit_cast<double>(*temporary.start) : NAN);
    }
    log_shape_.elements = ShapeOf(ir::kDomain).Size();
    needs_.resize(log_shape_.elements);
  }

  State RunAll() && {
    if (derivative_.count) RunPass(*derivative_.count);
    log_.resize(log_shape_.records * log_shape_.elements * derivative_.record_bytes / 8 + 1);
    for (const ad::Pass& pass : derivative_.passes) RunPass(pass);
    if (values_ != launch_.state) throw std::runtime_error("a pass changed the launch's data");
    return std::move(wanted_);
  }

 private:
  ir::Extents ShapeOf(int shape) const {
    return shape == ad::kSingle ? ir::Extents{} : launch_.facts.shapes.at(shape);
  }

  std::pair<Bytes, int> Find(const ad::Source& source) {
    switch (source.kind) {
      case kShape: return {{}, source.index};
      case kValue: return {BytesOf(values_[source.index]), source.index};
      case kGiven: return {BytesOf(given_[source.index]), source.index};
      case kWanted: return {BytesOf(wanted_[source.index]), source.index};
      case kTemporary:
        return {BytesOf(temporaries_[source.index]), derivative_.temporaries[source.index].shape};
      case kLog: return {BytesOf(log_), ad::kSingle};
      case kLogShape: return {std::as_writable_bytes(std::span(&log_shape_, 1)), ad::kSingle};
      case kNeeds: return {BytesOf(needs_), ir::kDomain};
      default: return {std::as_writable_bytes(std::span(&log_shape_.records, 1)), ad::kSingle};
    }
  }

  void RunPass(const ad::Pass& pass) {
    ir::Invocation invocation;
    invocation.facts.shapes[ir::kDomain] = pass.domain.folded.value_or(ShapeOf(pass.domain.shape));
    std::deque<std::vector<std::byte>> copies;
    for (const ad::Source& source : pass.sources) {
      const auto [bytes, shape] = Find(source);
      invocation.facts.shapes[static_cast<int>(invocation.memory.size())] = ShapeOf(shape);
      invocation.memory.push_back(source.is_copy ? copies.emplace_back(bytes.begin(), bytes.end()) : bytes);
    }
    Run(pass.kernel, invocation);
  }

  const SmoothLaunch& launch_;
  const ad::Derivative& derivative_;
  State values_;
  State given_;
  State wanted_;
  State temporaries_;
  Reals needs_;
  Reals log_;
  ad::LogShape log_shape_;
};

}  // namespace

State Interpreted(const SmoothLaunch& launch, State state) {
  ir::Invocation invocation{.facts = launch.facts};
  for (Reals& reals : state) invocation.memory.push_back(BytesOf(reals));
  Run(launch.kernel, invocation);
  return state;
}

State Interpreted(const SmoothLaunch& launch, const ad::Derivative& derivative, State given) {
  return PassRunner(launch, derivative, std::move(given)).RunAll();
}

ad::Question QuestionAbout(const SmoothLaunch& launch) {
  ad::Question question;
  for (std::size_t parameter = 0; parameter < launch.state.size(); ++parameter) {
    ad::Role& role = question.roles.emplace_back(ad::Role{.is_seeded = true});
    const std::int64_t size =
        launch.is_active[parameter] ? launch.kernel.parameters[parameter].element_size : 0;
    for (std::int64_t offset = 0; offset < size; offset += 8) role.active.push_back({offset, ir::Type::kF64});
  }
  return question;
}

}  // namespace pbricks::test
