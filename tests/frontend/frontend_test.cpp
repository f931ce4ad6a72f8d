#include <algorithm>
#include <fstream>
#include <string>

#include "ir/format/text.hpp"
#include "tests/frontend/samples.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {
namespace {

using ir::Op;

int Count(const ir::Kernel& kernel, Op op) {
  int count = 0;
  ir::Walk(kernel.body, [&](const ir::Instruction& instruction) { count += instruction.op == op ? 1 : 0; });
  return count;
}

int Count(const ir::Kernel& kernel, ir::ObjectKind kind) {
  return static_cast<int>(std::ranges::count(kernel.objects, kind, &ir::Object::kind));
}

std::string SourceLine(const ir::Location& location) {
  if (!location.file.ends_with("samples.cpp")) return location.file;
  std::ifstream file(PBRICKS_SAMPLES_SOURCE);
  std::string line;
  for (int number = 0; number < location.line; ++number) std::getline(file, line);
  return line;
}

/// `reason` is part of what the user is told, and `code` part of the line that it names.
void CheckObstacle(ir::Reach reach, const std::string& name, const std::string& reason,
                   const std::string& code) {
  for (const Samples* samples : {&DebugSamples(), &OptimizedSamples()}) {
    const ir::Kernel& kernel = samples->at(name);
    const std::string line = SourceLine(kernel.obstacle_location);
    CAPTURE(name, kernel.obstacle, line);
    CHECK(kernel.reach == reach);
    CHECK(kernel.obstacle.find(reason) != std::string::npos);
    CHECK(line.find(code) != std::string::npos);
    CHECK_FALSE(kernel.remedy.empty());
  }
}

TEST_CASE("a kernel lowers to the same IR at -O0 -g and at -O3") {
  for (const auto& [name, kernel] : DebugSamples()) {
    if (kernel.reach == ir::Reach::kAnywhere)
      CHECK(ir::Print(kernel) == ir::Print(OptimizedSamples().at(name)));
  }
}

TEST_CASE("the element's own slots need no check") {
  const ir::Kernel& kernel = DebugSamples().at("copy");
  CHECK(kernel.parameters == std::vector<ir::Parameter>{{ir::ParameterKind::kInput, 4},
                                                        {ir::ParameterKind::kOutput, 4},
                                                        {ir::ParameterKind::kClosure, 1}});
  CHECK(Count(kernel, Op::kLoad) == 1);
  CHECK(Count(kernel, Op::kStore) == 1);
  CHECK(Count(kernel, Op::kCheck) == 0);
  CHECK(SourceLine(kernel.location).find("\"copy\"") != std::string::npos);
}

TEST_CASE("an index into rows of a power of two stays a sum") {
  const ir::Kernel& kernel = DebugSamples().at("rows of 64");
  CHECK(Count(kernel, Op::kLoop) == 1);
  CHECK(Count(kernel, Op::kOr) == 0);
}

TEST_CASE("references and variables become host objects") {
  const ir::Kernel& kernel = DebugSamples().at("captures");
  CHECK(kernel.parameters.back() == ir::Parameter{ir::ParameterKind::kGlobal, 4});
  CHECK(Count(kernel, ir::ObjectKind::kHost) == 3);
  const auto table = std::ranges::find(kernel.objects, 48, &ir::Object::size);
  REQUIRE(table != kernel.objects.end());
  CHECK(table->path == std::vector<std::int64_t>{0});
  CHECK(Count(kernel, Op::kCheck) == 1);
}

TEST_CASE("a loop holds only its own code, and short branches become selects") {
  const ir::Kernel& kernel = DebugSamples().at("loop");
  REQUIRE(Count(kernel, Op::kLoop) == 1);
  CHECK(Count(kernel, Op::kSelect) >= 1);
  CHECK(Count(kernel, Op::kIf) <= 3);
  ir::Walk(kernel.body, [](const ir::Instruction& loop) {
    if (loop.op == Op::kLoop)
      CHECK_FALSE(ir::Contains(loop, [](const ir::Instruction& inner) { return inner.op == Op::kStore; }));
  });
}

TEST_CASE("a loop with several continues is one loop") {
  CHECK(Count(DebugSamples().at("continues"), Op::kLoop) == 1);
}

TEST_CASE("an ordered atomic has fences only where the order can be told") {
  CHECK(Count(DebugSamples().at("counting"), Op::kAtomic) == 1);
  CHECK(Count(DebugSamples().at("counting"), Op::kFence) == 0);
  CHECK(Count(DebugSamples().at("handing over"), Op::kFence) == 2);
}

TEST_CASE("an error path costs a check and no print") {
  const ir::Kernel& kernel = DebugSamples().at("guard");
  CHECK(Count(kernel, Op::kCheck) == 1);
  CHECK(Count(kernel, Op::kPrint) == 0);
}

TEST_CASE("small loops unroll, and their arrays become registers") {
  const ir::Kernel& kernel = DebugSamples().at("stencil");
  CHECK(Count(kernel, Op::kLoop) == 0);
  CHECK(Count(kernel, Op::kLoad) == 9);
  CHECK(Count(kernel, ir::ObjectKind::kPrivate) == 0);
}

TEST_CASE("an int index stays plain arithmetic") {
  const ir::Kernel& kernel = DebugSamples().at("shifted");
  REQUIRE(Count(kernel, Op::kLoad) == 1);
  CHECK(Count(kernel, Op::kShl) + Count(kernel, Op::kAShr) + Count(kernel, Op::kAnd) +
            Count(kernel, Op::kZExt) ==
        0);
}

TEST_CASE("what a kernel reads through pointers becomes captures") {
  const auto count = [](const std::string& name, ir::CaptureKind kind) {
    return std::ranges::count(OptimizedSamples().at(name).captures, kind, &ir::Capture::kind);
  };
  CHECK(count("vector", ir::CaptureKind::kVector) == 1);
  CHECK(count("span", ir::CaptureKind::kPointer) == 1);
  for (const char* name : {"pointer", "bound pointer"}) {
    CHECK(count(name, ir::CaptureKind::kValue) == 1);
    CHECK(OptimizedSamples().at(name).captures.size() == 1);
  }
}

TEST_CASE("a kernel that only needs the host may run in parallel") {
  const auto check = [](auto... texts) { CheckObstacle(ir::Reach::kNative, texts...); };
  check("allocation", "allocates", "std::vector");
  check("string", "", "to_string");
  check("map", "", "std::map");
  check("long double", "long double", "1.1L");
  check("pure function", "PureElsewhere", "PureElsewhere");
  check("static", "static variable", "kOnce");
  check("large array", "80000 bytes", "large array");
}

TEST_CASE("a kernel that may write outside its parameters runs in order") {
  const auto check = [](auto... texts) { CheckObstacle(ir::Reach::kSequential, texts...); };
  check("counter", "captured variable", "count +=");
  check("global", "counter", "counter =");
  check("atomic", "shared_counter", "shared_counter +=");
  check("through pointer", "captured pointer", "pointer[");
  check("push_back", "writes", "push_back");
  check("either", "captured variable", "own : count");
  check("write before throw", "writes", "clear");
  check("write after read", "captured variable", "count =");
  check("no body", "Elsewhere", "Elsewhere");
  check("file", "fputc", "fputc");
  check("stream", "C++ stream", "std::cout");
  check("random", "random numbers", "std::rand");
  check("endless", "recurses", "Indirect");
  check("function pointer", "function pointer", "function(1)");
  check("virtual", "virtual", "Get()");
  check("thread_local", "thread_local", "per_thread");
  check("assembly", "assembly", "asm");
  check("catch", "catches", ".at(");
  check("huge", "instructions", "Doubling");
}

}  // namespace
}  // namespace pbricks::test
