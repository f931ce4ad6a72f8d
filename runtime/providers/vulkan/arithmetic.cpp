// Vulkan promises little of a device's arithmetic, and devices keep more than it promises.
//
// So one kernel for each type tries every operation on seeded operands, and the IR's own evaluator says what
// each should give. Half of the operands are ordinary, and half are near the ends of the range. Which results
// are wrong tells which corrections the device needs. A second run then tests the corrected code.
#include "runtime/providers/vulkan/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <set>
#include <sstream>
#include <utility>

#include "codegen/shader/number.hpp"
#include "codegen/spirv_features.hpp"
#include "ir/analysis/interpreter.hpp"
#include "ir/format/text.hpp"
#include "runtime/providers/own_kernel.hpp"
#include "runtime/providers/self_tests.hpp"
#include "runtime/support/floating_point.hpp"
#include "runtime/support/log.hpp"

namespace pbricks::runtime {
namespace {

namespace spirv = codegen::spirv;
using ir::Type;

constexpr std::size_t kSamples = 1 << 14;
constexpr const char* kEndsLoops = "ends loops";

struct Operation {
  const char* code;
  /// What it shows if it is wrong for ordinary operands, and if it is wrong only for the others.
  std::string_view if_always = spirv::kFlushes;
  std::string_view if_extreme = spirv::kFlushes;
};

constexpr auto kOperations = std::to_array<Operation>({
    {"fdiv %a, %b", spirv::kRoughDivision, spirv::kRoughDivision},
    {"sqrt %a", spirv::kRoughRoot, spirv::kRoughRoot},
    {"fma %a, %b, %c", spirv::kUnfusedFma, spirv::kFlushingFma},
    {"fabs %a", spirv::kFlushingAbs, spirv::kFlushingAbs},
    {"select %less, %a, %c", spirv::kFlushingComparison, spirv::kFlushingComparison},
    {"select %is_zero, %b, %c", spirv::kFlushingComparison, spirv::kFlushingComparison},
    {"ftof %converted", spirv::kFlushingWidening, spirv::kFlushingWidening},
    {"floor %quarters", spirv::kRoughRounding, spirv::kRoughRounding},
    {"ceil %quarters", spirv::kRoughRounding, spirv::kRoughRounding},
    {"roundtozero %quarters", spirv::kRoughRounding, spirv::kRoughRounding},
    {"roundeven %quarters", spirv::kRoughRounding, spirv::kRoughRounding},
    {"ftof %other"},
    {"fadd %a, %b"},
    {"fsub %a, %b"},
    {"fmul %a, %b"},
    {"fmul %a, 0.0"},
    {"fadd %a, 0.0"},
    {"fneg %a"},
    {"floor %a"},
    {"fmax %size_a, %size_b"},
    {"stof %whole"},
});
/// Each sample's words: four operands, and then the results.
constexpr std::size_t kWords = 4 + kOperations.size();

std::string KernelText(Type type, bool has_double) {
  const std::string real = type == Type::kF32 ? "f32" : "f64";
  const std::string other = type == Type::kF64 ? "f32" : has_double ? "f64" : "f16";
  std::string text =
      "kernel \"arithmetic test\"\nparameter $words scatter 8\nobject @words stream $words align 8\n%index = "
      "index\n"
      "%at = mul %index, " +
      std::to_string(8 * kWords) + "\n";
  for (std::size_t word = 0; word < kWords; ++word)
    text += "%at" + std::to_string(word) + " = add %at, " + std::to_string(8 * word) + "\n";
  text += "%a:" + real + " = load @words %at0\n%b:" + real + " = load @words %at1\n%c:" + real +
          " = load @words %at2\n";
  text += "%other:" + other + " = load @words %at3\n%whole:i64 = load @words %at3\n%converted:" + other +
          " = ftof %a\n%less = flt %a, %b\n%is_zero = feq %a, 0.0\n%size_a = fabs %a\n%size_b = fabs %b\n";
  // Numbers of either sign whose last two bits are a fraction, so that a quarter of them are ties.
  text += "%hash = mul %index, 0x5851f42d4c957f2d\n%digits = ashr %hash, " +
          std::to_string(64 - codegen::shader::Format(type).fraction) + "\n%count:" + real +
          " = stof %digits\n%quarters = fmul %count, 0.25\n";
  for (std::size_t i = 0; i < kOperations.size(); ++i) {
    const std::string result = "%r" + std::to_string(i);
    text.append(result).append(":" + real + " = ").append(kOperations[i].code);
    text.append("\nstore @words %at" + std::to_string(4 + i) + ", ").append(result + "\n");
  }
  return text;
}

ir::Bits Draw(std::mt19937_64& random, Type type, bool is_ordinary) {
  const codegen::shader::Format format(type);
  const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  const std::array exponents{between(-8, 8),
                             -format.bias,
                             between(-format.bias, format.fraction - format.bias),
                             between(-format.bias, format.bias + 1),
                             between(-8, 8) - format.bias / 2,
                             format.bias + 1};
  const int exponent = exponents[is_ordinary ? 0 : random() % exponents.size()];
  const ir::Bits quiet = exponent > format.bias ? format.LeastNormal() / 2 : 0;
  const ir::Bits fraction = random() % 8 == 0 ? 0 : random() % format.LeastNormal() | quiet;
  return (random() & 1) << (BitWidth(type) - 1) | format.Power(exponent) | fraction;
}

/// By operation: whether it was wrong for ordinary operands, and whether it was for any.
struct Errors {
  std::array<bool, kOperations.size()> ordinary{};
  std::array<bool, kOperations.size()> any{};
};

Errors FindErrors(Device& device, const codegen::Target& target, Type type) {
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> words(kSamples * kWords);
  for (std::size_t sample = 0; sample < kSamples; ++sample) {
    std::uint64_t* own = &words[sample * kWords];
    for (int operand = 0; operand < 3; ++operand) own[operand] = Draw(random, type, sample % 2 == 0);
    own[3] = Draw(random, Type::kF32, sample % 2 == 0);
    if (type == Type::kF32 && target.has_double)
      own[3] = ir::FromDouble(Type::kF64, ir::ToDouble(Type::kF32, own[3])) + (random() >> 34);
  }
  const std::string text = KernelText(type, target.has_double);
  const std::vector<std::uint64_t> results = OwnKernel(device, target, text).Transform(words, kSamples);
  ir::Invocation invocation{.memory = {std::as_writable_bytes(std::span(words))}};
  invocation.facts.shapes = {{ir::kDomain, {{kSamples, 1, 1}}}, {0, {{kSamples * kWords, 1, 1}}}};
  ir::Interpret(ir::Parse(text), invocation);

  Errors errors;
  const auto is_nan = [&](ir::Bits bits) { return std::isnan(ir::ToDouble(type, bits)); };
  for (std::size_t word = 0; word < words.size(); ++word) {
    if (results[word] == words[word] || (is_nan(results[word]) && is_nan(words[word]))) continue;
    const std::size_t operation = std::min(word % kWords - 4, kOperations.size() - 1);
    if (!std::exchange(errors.any[operation], true)) {
      std::ostringstream message;
      message << "with '" << target.features << "', " << kOperations[operation].code << " on "
              << BitWidth(type) << " bits gives " << std::hex << results[word] << ", not " << words[word]
              << ", for";
      for (const std::uint64_t operand : std::span(words).subspan(word / kWords * kWords, 4))
        message << ' ' << operand;
      Log(LogLevel::kInfo, message.str());
    }
    if (word / kWords % 2 == 0) errors.ordinary[operation] = true;
  }
  return errors;
}

/// False if there are none.
bool AddFlaws(Device& device, codegen::Target& target, Type type) {
  const Errors errors = FindErrors(device, target, type);
  std::set<std::string_view> flaws;
  for (std::size_t i = 0; i < kOperations.size(); ++i) {
    if (errors.any[i]) flaws.insert(kOperations[i].if_extreme);
  }
  // That alone explains every wrong result for an extreme operand.
  if (flaws.contains(spirv::kFlushes)) flaws = {spirv::kFlushes};
  for (std::size_t i = 0; i < kOperations.size(); ++i) {
    if (errors.ordinary[i]) flaws.insert(kOperations[i].if_always);
  }
  for (const std::string_view flaw : flaws) spirv::AddFeature(target, spirv::OfType(flaw, type));
  return errors.any != Errors{}.any;
}

bool CorrectionsFail(Device& device, const codegen::Target& target, Type type) {
  try {
    return FindErrors(device, target, type).any != Errors{}.any;
  } catch (const codegen::Unsupported&) {
    return false;  // The same exception refuses just the kernels that have the operation.
  }
}

/// Tries every ordinary float, and judges each root by Tuckerman's test. That takes a GPU a few milliseconds.
bool OneStepFindsRoots(Device& device, codegen::Target target) {
  const auto has = [&](std::string_view flaw) { return HasFeature(target, spirv::OfType(flaw, Type::kF32)); };
  if (!has(spirv::kRoughRoot) || has(spirv::kUnfusedFma)) return false;
  spirv::AddFeature(target, spirv::OfType(spirv::kOneStepRoot, Type::kF32));
  const OwnKernel kernel(device, target, R"(
    kernel "root test"
    parameter $words scatter 8
    object @words stream $words align 8
    %first:i32 = load @words 0
    %index = index
    %step:i32 = trunc %index
    %bits = add %first, %step
    %x:f32 = bitcast %bits
    %root = sqrt %x
    %negated = fneg %root
    %root_bits:i32 = bitcast %root
    %below_bits = sub %root_bits, 1
    %above_bits = add %root_bits, 1
    %below:f32 = bitcast %below_bits
    %above:f32 = bitcast %above_bits
    %past_below = fma %negated, %below, %x
    %past_above = fma %negated, %above, %x
    %is_low_enough = flt 0.0, %past_below
    %is_high_enough = fle %past_above, 0.0
    %is_nearest = and %is_low_enough, %is_high_enough
    if ^test %is_nearest {
      break ^test
    } else {
      store @words 8, %bits
    }
  )");
  const codegen::shader::Format format(Type::kF32);
  const auto first = static_cast<std::uint64_t>(format.LeastOrdinary());
  return kernel.Transform({first, 0}, format.PastOrdinary() - format.LeastOrdinary())[1] == 0;
}

std::string FindFeatures(Device& device, codegen::Target target) {
  std::vector<Type> flawed;
  if (AddFlaws(device, target, Type::kF32)) flawed.push_back(Type::kF32);
  if (target.has_double && AddFlaws(device, target, Type::kF64)) flawed.push_back(Type::kF64);
  if (OneStepFindsRoots(device, target))
    spirv::AddFeature(target, spirv::OfType(spirv::kOneStepRoot, Type::kF32));
  std::erase_if(flawed, [&](Type type) { return !CorrectionsFail(device, target, type); });
  for (const Type type : flawed) spirv::AddFeature(target, spirv::OfType(spirv::kIncorrigible, type));
  return target.features;
}

/// Lavapipe 22 leaves any loop once a shader has made 65,535 turns in all.
bool EndsLoopsEarly(Device& device, const codegen::Target& target) {
  constexpr std::uint64_t kTurns = 200'000;
  const OwnKernel kernel(device, target, R"(
    kernel "loop test"
    parameter $words scatter 8
    object @words stream $words align 8
    %turns:i64 = load @words 0
    %zero:i64 = const 0
    %hash:i64 = loop ^again (%turn = %zero, %so_far = %zero) {
      %done = eq %turn, %turns
      if ^test %done {
        break ^again %so_far
      } else {
        break ^test
      }
      %tripled = mul %so_far, 3
      %mixed = xor %tripled, %turn
      %next = add %turn, 1
      continue ^again %next, %mixed
    }
    store @words 0, %hash
  )");
  std::uint64_t hash = 0;
  for (std::uint64_t turn = 0; turn < kTurns; ++turn) hash = 3 * hash ^ turn;
  return kernel.Transform({kTurns}, 1)[0] != hash;
}

}  // namespace

void TestArithmetic(Device& device, DeviceDescription& description) {
  const std::string answer = Remembered("arithmetic", description, [&]() -> std::string {
    const DefaultFloatingPoint environment;
    return EndsLoopsEarly(device, description.target) ? kEndsLoops : FindFeatures(device, description.target);
  });
  if (answer == kEndsLoops)
    throw DriverError(description.name + " ends long loops early; a newer driver may not");
  description.target.features = answer;
}

}  // namespace pbricks::runtime
