// The corrections of arithmetic, on interpreted devices that have each flaw.
#include <cmath>
#include <random>

#include "codegen/shader/exact_floats.hpp"
#include "codegen/shader/number.hpp"
#include "codegen/shader/rounding.hpp"
#include "codegen/spirv_features.hpp"
#include "ir/analysis/interpreter.hpp"
#include "ir/format/text.hpp"
#include "tests/codegen/random/require.hpp"

namespace pbricks::test {
namespace {

namespace spirv = codegen::spirv;
using codegen::shader::Format;
using codegen::shader::Number;
using ir::Op;
using ir::Type;
using Flaws = std::vector<std::string_view>;

constexpr std::int64_t kSamples = 3000;

Number Flushed(Number x) {
  if (!IsFloat(x.Type())) return x;
  return Select(Magnitude(x) < Format(x.Type()).LeastNormal(), Sign(x).As(x.Type()), x);
}

/// Up to 3 units off for a float, and no better than a float for a double. `noise` decides by how much.
Number Rough(Number x, Number noise) {
  const Format format(x.Type());
  const Number error = ((noise.Bits() & 7).Apply(Op::kUMin, 6) - 3) << (format.fraction - 23);
  return Select(Magnitude(x).IsIn(2 * format.LeastNormal(), format.Power(format.bias)),
                (x.Bits() + error).As(x.Type()), x);
}

/// Makes the kernel compute as a device with the flaws in `type` would.
void Impair(ir::Kernel& kernel, const Flaws& flaws, Type type) {
  const auto has = [&](std::string_view flaw) { return std::ranges::count(flaws, flaw) > 0; };
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, ir::Reg& replacement) {
    const Op op = instruction.op;
    if ((op < Op::kFAdd || op > Op::kFLe) && op != Op::kFloatToFloat && op != Op::kInverseRoot) return false;
    const bool flushes = has(spirv::kFlushes) || (op == Op::kFma && has(spirv::kFlushingFma)) ||
                         (op >= Op::kFEq && op <= Op::kFLe && has(spirv::kFlushingComparison));
    ir::Regs operands;
    for (const ir::Reg reg : instruction.operands)
      operands.push_back(flushes ? Flushed({builder, reg}).Get() : reg);
    const Number a(builder, operands[0]);
    Number result = op == Op::kInverseRoot
                        ? Rough(a.Like(1).Apply(Op::kFDiv, a.Apply(Op::kSqrt)), a)
                        : a.With(builder.Emit(op, kernel.TypeOf(instruction.Result()), operands));
    if ((op == Op::kFDiv && has(spirv::kRoughDivision)) || (op == Op::kSqrt && has(spirv::kRoughRoot)))
      result = Rough(result, a.With(operands.back()));
    if (op == Op::kFma && a.Type() == type && has(spirv::kUnfusedFma))
      result = a * a.With(operands[1]) + a.With(operands[2]);
    if (op >= Op::kFloor && op <= Op::kRoundEven && has(spirv::kRoughRounding)) result = a;
    replacement = (flushes ? Flushed(result) : result).Get();
    return true;
  });
}

/// Four words for each sample. Products often cancel the third, or are subnormal and half-way between two
/// reals.
std::vector<ir::Bits> Operands(Type type, std::uint64_t seed) {
  const Format format(type);
  std::mt19937_64 random(seed);
  const auto draw = [&] {
    const auto near = static_cast<int>(random() % 30);
    const std::array exponents{near - 15,
                               -format.bias,
                               near - format.bias,
                               near - 20 - format.bias / 2,
                               format.bias + 1 - near % 3,
                               static_cast<int>(random() % (2 * format.bias)) - format.bias};
    const ir::Bits kept =
        format.LeastNormal() - (ir::Bits{1} << (random() % 2 == 0 ? 0 : random() % (format.fraction + 1)));
    const ir::Bits bits = format.Power(exponents[random() % exponents.size()]) |
                          ((random() % 9 == 0 ? ~ir::Bits{0} : random()) & kept);
    return (bits > static_cast<ir::Bits>(format.Infinity()) ? bits | format.LeastNormal() / 2 : bits) |
           (random() & 1) << (BitWidth(type) - 1);
  };
  std::vector<ir::Bits> words;
  for (int sample = 0; sample < kSamples; ++sample) {
    const ir::Bits a = draw();
    const ir::Bits b = draw();
    const ir::Bits opposite = ir::FromDouble(type, -ir::ToDouble(type, a) * ir::ToDouble(type, b));
    words.insert(words.end(), {a, b, sample % 4 == 0 ? opposite ^ (random() & 1) : draw(), 0});
  }
  return words;
}

std::vector<ir::Bits> Run(const ir::Kernel& kernel, std::vector<ir::Bits> words) {
  ir::Invocation invocation{.memory = {std::as_writable_bytes(std::span(words))}};
  invocation.facts.shapes = {{ir::kDomain, {{kSamples, 1, 1}}}, {0, {{4 * kSamples, 1, 1}}}};
  Interpret(kernel, invocation);
  return words;
}

/// `code` makes %r of %a, %b and %c. The device must get it wrong without the corrections, and right with
/// them.
void RequireCorrected(const Flaws& flaws, Type type, const std::string& code) {
  const std::string real = type == Type::kF32 ? ":f32" : ":f64";
  const ir::Kernel exact = ir::Parse(
      "parameter $words scatter 8\nobject @w stream $words align 8\n%index = index\n%first = mul %index, 32\n"
      "%second = add %first, 8\n%third = add %first, 16\n%fourth = add %first, 24\n%a" +
      real + " = load @w %first\n%b" + real + " = load @w %second\n%c" + real + " = load @w %third\n" + code +
      "\nstore @w %fourth, %r");
  codegen::Target target{.isa = codegen::Isa::kVulkan};
  for (const std::string_view flaw : flaws) {
    spirv::AddFeature(target, spirv::OfType(flaw, type));
    if (flaw == spirv::kFlushes) spirv::AddFeature(target, spirv::OfType(flaw, Type::kF32));
  }
  ir::Kernel corrected = exact;
  CorrectFloats(corrected, target, codegen::MathMode::kExact, codegen::shader::Subnormals::kKept);
  codegen::shader::ExpandRounding(corrected, target);
  ir::Kernel plain = exact;
  for (ir::Kernel* kernel : {&corrected, &plain}) Impair(*kernel, flaws, type);
  const Type result = exact.TypeOf(exact.body.back().operands[1]);
  for (const std::uint64_t seed : Seeds(1)) {
    const std::vector<ir::Bits> words = Operands(type, seed);
    const std::vector<ir::Bits> expected = Run(exact, words);
    const auto first_error = [&](const ir::Kernel& kernel) {
      const auto agree = [&](ir::Bits x, ir::Bits y) {
        return x == y || (std::isnan(ir::ToDouble(result, x)) && std::isnan(ir::ToDouble(result, y)));
      };
      const std::vector<ir::Bits> actual = Run(kernel, words);
      return (std::ranges::mismatch(actual, expected, agree).in1 - actual.begin()) / 4;
    };
    const std::int64_t wrong = first_error(corrected);
    const std::int64_t shown = 4 * std::min(wrong, kSamples - 1);
    INFO(code << real << " of " << std::hex << words[shown] << ", " << words[shown + 1] << ", "
              << words[shown + 2]);
    REQUIRE(wrong == kSamples);
    REQUIRE(first_error(plain) < kSamples);
  }
}

TEST_CASE("A device that flushes subnormals is made to keep them") {
  const Type type = GENERATE(Type::kF32, Type::kF64);
  for (const char* code :
       {"%r = fadd %a, %b", "%r = fsub %a, %b", "%r = fmul %a, %b", "%r = fdiv %a, %b", "%r = sqrt %a",
        "%r = fma %a, %b, %c", "%r = fneg %a", "%r = floor %a",
        "%x = fabs %a\n%y = fabs %b\n%r = fmin %x, %y", "%less = fle %a, %b\n%r = select %less, %a, %c",
        type == Type::kF32 ? "%r:f64 = ftof %a" : "%small = fmul %a, 1e-40\n%r:f32 = ftof %small"})
    RequireCorrected({spirv::kFlushes}, type, code);
}

TEST_CASE("Rough quotients and roots are made exact") {
  const Type type = GENERATE(Type::kF32, Type::kF64);
  Flaws flaws{spirv::kRoughDivision, spirv::kRoughRoot};
  if (const std::string_view other = GENERATE(spirv::kFlushes, spirv::kFlushingFma, spirv::kUnfusedFma);
      type == Type::kF32 || other != spirv::kUnfusedFma)
    flaws.push_back(other);
  RequireCorrected(flaws, type, "%r = fdiv %a, %b");
  RequireCorrected(flaws, type, "%r = sqrt %a");
}

TEST_CASE("A multiply-add that flushes or is not fused is made exact") {
  RequireCorrected({GENERATE(spirv::kFlushingFma, spirv::kUnfusedFma)}, Type::kF32, "%r = fma %a, %b, %c");
}

TEST_CASE("Comparisons that flush are made exact") {
  for (const std::string comparison : {"feq", "fne", "flt", "fle"})
    RequireCorrected({spirv::kFlushingComparison}, Type::kF32,
                     "%holds = " + comparison + " %a, %b\n%r = select %holds, %a, %c");
}

TEST_CASE("A device that rounds wrongly is made to find the right whole number") {
  const Type type = GENERATE(Type::kF32, Type::kF64);
  const std::string large =
      type == Type::kF32 ? "%large = fmul %a, 1024.0" : "%large = fmul %a, 549755813888.0";
  for (const std::string rounding : {"floor", "ceil", "roundtozero", "roundeven"}) {
    RequireCorrected({spirv::kRoughRounding}, type, "%r = " + rounding + " %a");
    RequireCorrected({spirv::kRoughRounding}, type, large + "\n%r = " + rounding + " %large");
  }
}

TEST_CASE("What cannot be corrected is refused, unless the math is fast") {
  const std::string flaw = GENERATE("+unfused-fma64", "+incorrigible64");
  const auto correct = [&](const std::string& type, codegen::MathMode math) {
    ir::Kernel kernel = ir::Parse("%n = argument 0\n%x:" + type + " = stof %n\n%y = fma %x, %x, %x");
    CorrectFloats(kernel, {.isa = codegen::Isa::kVulkan, .features = flaw}, math,
                  codegen::shader::Subnormals::kKept);
  };
  CHECK_THROWS_WITH(correct("f64", codegen::MathMode::kExact),
                    Catch::Contains("for double; Math::kFast accepts that"));
  CHECK_NOTHROW(correct("f64", codegen::MathMode::kFast));
  CHECK_NOTHROW(correct("f32", codegen::MathMode::kExact));
}

}  // namespace
}  // namespace pbricks::test
