#include "ir/analysis/footprint.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/analysis/uniformity.hpp"
#include "ir/analysis/usage.hpp"
#include "ir/definitions.hpp"
#include "tests/codegen/random/require.hpp"
#include "tests/ir/support.hpp"

namespace pbricks::ir {
namespace {

using test::Trial;

constexpr const char* kDeclarations = R"(
  parameter $in input 4
  parameter $out output 8
  parameter $bins scatter 4
  parameter $n constant 8
  object @in stream $in align 4
  object @out stream $out align 8
  object @bins stream $bins align 4
  object @n host $n size 8 align 8
  %i = index
  %four = mul nsw %i, 4
  %eight = mul nsw %i, 8
  %some = slt %i, 9
)";

Kernel WithBody(const std::string& body) { return Parse(kDeclarations + body); }

/// The stride along the flat index of the register that the body defines last.
Stride LastStride(const std::string& body) {
  const Kernel kernel = WithBody(body);
  const auto source = [](const Instruction& instruction) {
    return Stride(instruction.op == Op::kIndex ? 1 : 0);
  };
  return FindUniformity(kernel, source).strides[kernel.body.back().Result()];
}

TEST_CASE("Uniformity follows arithmetic and control") {
  CHECK(LastStride("%n:i64 = load @n 0") == kUniform);
  CHECK(LastStride("%a = sub %four, %eight") == -4);
  CHECK(LastStride("%a = mul %i, %i") == kVarying);
  CHECK(LastStride("%a:i32 = load @in %four") == kVarying);
  CHECK(LastStride("%a:i32 = if ^c %some { break ^c 1 } else { break ^c 2 }") == kVarying);
  const auto count_to = [](const std::string& end) {
    return "%a:i64 = loop ^l (%k:i64 = 0) {\n%done = sle " + end +
           ", %k\nif %done { break ^l %k }\n%next = add %k, 1\ncontinue ^l %next\n}";
  };
  CHECK(LastStride(count_to("10")) == kUniform);
  CHECK(LastStride(count_to("%i")) == kVarying);
}

TEST_CASE("Usage knows when an output is always written") {
  const auto always = [](const std::string& body) {
    return FindUsage(WithBody(body)).parameters[1].always_written;
  };
  CHECK(always("store @out %eight, %i"));
  CHECK(always("if %some { store @out %eight, %i } else { store @out %eight, %four }"));
  CHECK(always("%upper = add %eight, 4\nstore @out %eight, 1:i32\nstore @out %upper, 2:i32"));
  CHECK_FALSE(always("store @out %eight, 1:i32"));
  CHECK_FALSE(always("if %some { store @out %eight, %i }"));
  CHECK_FALSE(always("block ^b {\nif %some { break ^b }\nstore @out %eight, %i\n}"));
}

TEST_CASE("Usage tells atomics, foreign slots and steering values apart") {
  const Usage usage =
      FindUsage(WithBody("%n:i64 = load @n 0\n%old:i32 = atomic @bins add %n, 1\n%x:i32 = load @in %four"));
  CHECK(usage.parameters[0].own_element);
  CHECK(usage.parameters[0].loads_after_write);
  CHECK(usage.parameters[2].atomics);

  CHECK_FALSE(usage.parameters[2].own_element);
  CHECK(usage.steering_values == std::vector<HostValue>{{3, 0, Type::kI64}});
}

TEST_CASE("A footprint covers the halo of a box, and all of a stream that data indexes") {
  const Kernel kernel = WithBody(R"(
    %left = neighbor x -2
    %at = mul nsw %left, 4
    %bin:i32 = load @in %at
    %wide:i64 = sext %bin
    store @bins %wide, %bin
    store @out %eight, %i)");
  const Facts facts{.shapes = {{kDomain, {{100, 1, 1}, 1}}, {2, {{7, 1, 1}, 1}}}};
  const std::vector<Footprint> footprints = FindFootprints(kernel, facts, {{10, 0, 0}, {20, 1, 1}});
  CHECK(footprints[0].read == ByteRange{32, 72});
  CHECK(footprints[0].written.Empty());
  CHECK(footprints[1].written == ByteRange{80, 160});
  CHECK(footprints[2].written == ByteRange{0, 28});
}

TEST_CASE("A counter that is tested after its step is bounded") {
  const Kernel kernel = Parse(R"(
    parameter $a scatter 1
    object @a stream $a align 1
    loop ^k (%before:i32 = 3) {
      %k = add nsw %before, 1
      %more = slt %k, 40
      if %more {} else { break ^k }
      %at:i64 = sext %k
      store @a %at, 0:i8
      continue ^k %k
    }
  )");
  CHECK(FindRanges(kernel, {}, DomainBounds({})).offsets.begin()->second == Interval{4, 39});
}

/// Watches a launch on the later half of the domain, and notes what contradicts the analyses.
class Auditor {
 public:
  explicit Auditor(const Trial& trial)
      : trial_(trial),
        facts_(WithHostValues(trial)),
        box_(LaterHalf(trial)),
        ranges_(FindRanges(trial.kernel, facts_, box_)),
        footprints_(FindFootprints(trial.kernel, facts_, box_)),
        usage_(FindUsage(trial.kernel)) {}

  std::string Run() {
    test::Memory memory = trial_.memory;
    Invocation invocation = trial_.Invoke(memory);
    invocation.box = box_;
    invocation.observe = [this](const Instruction& instruction, std::int64_t index,
                                std::span<const Bits> registers) {
      CheckRanges(instruction, registers);
      if (IsAccess(instruction))
        CheckAccess(instruction, index, static_cast<std::int64_t>(registers[instruction.operands[0]]));
    };
    Interpret(trial_.kernel, invocation);
    return flaw_;
  }

 private:
  static Box LaterHalf(const Trial& trial) {
    Box box{.end = trial.Domain().lengths};
    const int axis = trial.Domain().rank - 1;
    if (!trial.HasGroups()) box.begin[axis] = box.end[axis] / 2;
    return box;
  }

  void Require(bool holds, const Instruction& instruction, const char* what) {
    if (!holds && flaw_.empty()) flaw_ = "`" + Print(trial_.kernel, instruction) + "` contradicts " + what;
  }

  void CheckRanges(const Instruction& instruction, std::span<const Bits> registers) {
    for (const Reg reg : instruction.operands) {
      const Type type = trial_.kernel.TypeOf(reg);
      const auto value =
          IsInteger(type) ? SignExtend(registers[reg], type) : static_cast<std::int64_t>(registers[reg]);
      Require(IsFloat(type) || Interval::Of(value).Within(ranges_.values[reg]), instruction,
              "an operand's range");
    }
  }

  void CheckAccess(const Instruction& access, std::int64_t index, std::int64_t offset) {
    const Object& object = trial_.kernel.objects[access.a];
    if (object.kind != ObjectKind::kStream) return;
    const std::int64_t end = offset + ByteWidth(AccessType(trial_.kernel, access));
    const auto covers = [&](ByteRange range) { return range.begin <= offset && end <= range.end; };
    const Footprint& footprint = footprints_[object.parameter];
    Require(access.op == Op::kStore || covers(footprint.read), access, "the bytes read");
    Require(access.op == Op::kLoad || covers(footprint.written), access, "the bytes written");
    const std::int64_t size = trial_.kernel.parameters[object.parameter].element_size;
    Require(!usage_.parameters[object.parameter].own_element || covers({index * size, (index + 1) * size}),
            access, "own_element");
  }

  const Trial& trial_;
  Facts facts_;
  Box box_;
  Ranges ranges_;
  std::vector<Footprint> footprints_;
  Usage usage_;
  std::string flaw_;
};

TEST_CASE("Ranges, footprints and usage hold for what random kernels do") {
  for (const std::uint64_t seed : test::Seeds(60)) {
    test::RequireFlawless(test::GenerateTrial(seed, 20'000),
                          [](const Trial& trial, const test::Result&) { return Auditor(trial).Run(); });
  }
}

}  // namespace
}  // namespace pbricks::ir
