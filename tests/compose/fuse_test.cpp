#include "ir/passes/fuse.hpp"

#include <random>

#include "ir/analysis/interpreter.hpp"
#include "ir/builder.hpp"
#include "ir/format/text.hpp"
#include "ir/format/verify.hpp"
#include "ir/passes/simplify.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::ir {
namespace {

constexpr std::array<Link, 1> kLink{{{1, 0}}};

Kernel Stage(const std::string& body, int size = 4) {
  return Parse("parameter $in input " + std::to_string(size) + "\nparameter $out output " +
               std::to_string(size) +
               "\nparameter $sum reduce 4\nobject @in stream $in align 8\nobject @out stream $out align 8\n"
               "%index = index\n%own = mul %index, " +
               std::to_string(size) + "\n" + body);
}

void RequireFused(const std::string& producer, const std::string& consumer, const std::string& body) {
  const std::optional<Fused> fused = Fuse(Stage(producer), Stage(consumer), kLink);
  REQUIRE(fused);
  Verify(fused->kernel);
  Kernel expected = Parse(R"(
    parameter $in input 4
    parameter $made output 4
    parameter $first_sum reduce 4
    parameter $used input 4
    parameter $out output 4
    parameter $sum reduce 4
    object @in stream $in align 8
    object @out stream $out align 8
  )" + body);
  expected.name = fused->kernel.name;
  Simplify(expected);
  CHECK(Print(fused->kernel) == Print(expected));
}

const std::string kCopy = "%v:i32 = load @in %own\nstore @out %own, %v\n";
const std::string kShift = "%x = neighbor x 1\n%at = mul %x, 4\n%v:i32 = load @in %at\nstore @out %own, %v\n";

TEST_CASE("A stored value becomes the consumer's operand") {
  RequireFused("%v:i32 = load @in %own\n%w = mul %v, %v\nstore @out %own, %w",
               "%v:i32 = load @in %own\n%w = xor %v, 9\nstore @out %own, %w",
               "%i = index\n%own = mul %i, 4\n%v:i32 = load @in %own\n%w = mul %v, %v\n%u = xor %w, 9\n"
               "store @out %own, %u");
}

TEST_CASE("A slot that is never written is zero") {
  RequireFused("", kCopy, "%zero:i32 = const 0\n%i = index\n%own = mul %i, 4\nstore @out %own, %zero");
}

TEST_CASE("A neighbour's value is computed at the neighbour") {
  RequireFused(
      kCopy, kShift,
      "%i = index\n%four:i64 = const 4\n%own = mul %i, %four\n%x = neighbor x 1\n%at = mul %x, %four\n"
      "%v:i32 = load @in %at\nstore @out %own, %v");
}

TEST_CASE("Fusion refuses unknown slots, and to repeat effects or much work") {
  CHECK(!Fuse(Stage(kCopy), Stage("%v:i32 = load @in 8\nstore @out %own, %v"), kLink));
  const Kernel reducing = Stage(kCopy + "reduce $sum add %v");
  CHECK(Fuse(reducing, Stage(kCopy), kLink));
  CHECK(!Fuse(reducing, Stage(kShift), kLink));
  const Kernel scanning = Stage(R"(
    loop ^again (%d = 0:i64) {
      %x = neighbor x %d
      %at = mul %x, 4
      %v:i32 = load @in %at
      %found = ne %v, 0
      if %found { break ^again }
      %next = add %d, 1
      continue ^again %next
    })");
  CHECK(!Fuse(Stage(kCopy), scanning, kLink));
}

/// Moves pieces of 16-byte elements about, in any types and under any control flow.
class RandomStage {
 public:
  explicit RandomStage(std::mt19937& random) : random_(random), builder_(kernel_, kernel_.body) {}

  Kernel Make(int statements) && {
    for (int count = 0; count < statements; ++count) Statement({});
    Verify(kernel_);
    return std::move(kernel_);
  }

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }
  Type AnyType() {
    return std::array{Type::kI8, Type::kI16, Type::kI32, Type::kI64, Type::kF32, Type::kF64}[Below(6)];
  }

  Reg Offset(Type type, bool may_leave) {
    Reg flat = builder_.Emit(Op::kIndex, Type::kI64);
    if (may_leave && Below(5) == 0) {
      const Reg y = builder_.Emit(Op::kNeighbor, Type::kI64, {builder_.I64(Below(3) - 1)}, 1);
      const Reg x = builder_.Emit(Op::kNeighbor, Type::kI64, {builder_.I64(Below(5) - 2)}, 0);
      flat = builder_.Add(builder_.Mul(y, builder_.Extent(0, Measure::kWidth)), x);
    }
    return builder_.With(Op::kAdd, builder_.With(Op::kMul, flat, 16),
                         Below(16 / ByteWidth(type)) * ByteWidth(type));
  }

  Reg Word() {
    if (Below(8) == 0) return builder_.Emit(Op::kPosition, Type::kI64, {}, Below(2));
    const int object = Below(4) == 0 ? 1 : 0;
    const Type type = AnyType();
    return builder_.ToWord(builder_.Load(type, object, Offset(type, object == 0)));
  }

  Reg Coin() { return builder_.With(Op::kEq, builder_.With(Op::kAnd, Word(), 1), 0); }

  void Statement(std::vector<Label> around) {
    const int kind = Below(around.size() < 2 ? 7 : 4);
    const auto nested = [&](Label label) {
      around.push_back(label);
      for (int count = Below(3); count >= 0; --count) Statement(around);
      around.pop_back();
    };
    const auto closed = [&](Label label) { nested(label), builder_.Break(label); };
    if (kind == 0 && !around.empty()) {
      builder_.When(Coin(), [&] { builder_.Break(around[Below(static_cast<int>(around.size()))]); });
    } else if (kind < 4) {
      const Type type = AnyType();
      const Reg value = builder_.FromWord(builder_.With(Op::kAdd, Word(), Below(99)), type);
      builder_.Store(1, Offset(type, false), value);
    } else if (kind < 6) {
      builder_.If(Coin(), {}, closed, closed);
    } else {
      builder_.Loop({builder_.I64(0)}, {}, [&](Label label, const Regs& trips) {
        builder_.When(builder_.With(Op::kEq, trips[0], 2), [&] { builder_.Break(label); });
        nested(label);
        builder_.Continue(label, {builder_.With(Op::kAdd, trips[0], 1)});
      });
    }
  }

  std::mt19937& random_;
  Kernel kernel_ = Stage("", 16);
  Builder builder_;
};

TEST_CASE("Random stages compute the same fused as apart") {
  using Bytes = std::vector<std::byte>;
  const Facts facts{.shapes = {{kDomain, {{4, 3, 1}, 2}}}};
  std::array<int, 2> fusions{};
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const Kernel producer = RandomStage(random).Make(3);
    const Kernel consumer = RandomStage(random).Make(2);
    const std::optional<Fused> fused = Fuse(producer, consumer, kLink);
    if (!fused) continue;
    ++fusions[fused->recomputes ? 1 : 0];
    Verify(fused->kernel);
    Bytes in(12 * 16), between(in.size());
    for (std::byte& byte : in) byte = static_cast<std::byte>(random());
    Bytes apart = in, together = in;
    Interpret(producer, {facts, {in, between, {}}});
    Interpret(consumer, {facts, {between, apart, {}}});
    Interpret(fused->kernel, {facts, {in, {}, {}, {}, together, {}}});
    CAPTURE(seed);
    REQUIRE((together == apart));
  }
  CHECK(fusions[0] > 50);
  CHECK(fusions[1] > 20);
}

}  // namespace
}  // namespace pbricks::ir
