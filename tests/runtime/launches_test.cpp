// What the library may do with a launch that it owns.
#include <thread>

#include "ir/format/stored.hpp"
#include "runtime/api/convert.hpp"
#include "runtime/devices/vendors.hpp"
#include "runtime/graph/bind.hpp"
#include "runtime/graph/launch.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/derived.hpp"
#include "runtime/order/handles.hpp"
#include "tests/runtime/kernels.hpp"
#include "tests/runtime/rig.hpp"

namespace pbricks::test {
namespace {

using detail::Argument;

template <class T>
Argument ArgumentOf(const Stream<T>& stream) {
  return {Argument::Kind::kStream, detail::StreamAccess::Data(stream), stream.GetShape()};
}

template <class Brick, class... T>
runtime::Stages StagesOf(const Brick& brick, const Stream<T>&... streams) {
  const Argument arguments[] = {ArgumentOf(streams)...};
  return runtime::Bind(runtime::BrickOf(brick.Info()), arguments);
}

TEST_CASE("A report is filled only as far as the caller's headers know it") {
  std::string provider;
  detail::PlainReport report{.size = offsetof(detail::PlainReport, bytes_to_device),
                             .provider = detail::SinkFor(provider),
                             .bytes_to_device = -1};
  runtime::Deliver({.provider = "cpu", .tasks = 3, .bytes_to_device = 7}, &report);
  CHECK((provider == "cpu" && report.tasks == 3 && report.bytes_to_device == -1));
}

TEST_CASE("Options are read only as far as the library knows them") {
  detail::PlainOptions plain{.size = offsetof(detail::PlainOptions, memory_limit)};
  const Options options{.memory_limit = 9, .recursion_depth = 5};
  detail::ReadOptions(&options, &plain);
  CHECK((plain.recursion_depth == 5 && plain.memory_limit == 0));
}

TEST_CASE("A launch runs on any box, and leaves the other elements alone") {
  const Rig rig(1 << 20, 2);
  const std::string provider = GENERATE_REF(std::string("seq"), std::string("native"), std::string("cpu"),
                                            rig.Name() + ":0", rig.Name() + ":1+cpu");
  const auto kernel = [](InputStream<int> in, OutputStream<int> out, Reduce<std::int64_t> sum) {
    out.Write(in.Current() + 1);
    sum.Sum(in.Current());
  };
  const Options options{.provider = provider, .memory_limit = GENERATE(std::size_t{0}, std::size_t{40000})};
  const auto brick = Strict(kernel, options);
  const Shape shape{6, 40, 70};
  const Stream<int> in(Iota(shape.Size()), shape);
  for (const ir::Box box : {ir::Box{{1, 1, 1}, {69, 39, 5}}, ir::Box{{33, 0, 0}, {34, 40, 6}},
                            ir::Box{{0, 7, 2}, {70, 9, 4}}, ir::Box{{5, 3, 4}, {50, 4, 5}}}) {
    Stream<int> out(shape, -1);
    const Stream<std::int64_t> sum(Shape{1});
    runtime::Stages stages = StagesOf(brick, in, out, sum);
    stages[0].box = box;
    Run(Plan(stages));

    Ints expected(shape.Size(), -1);
    std::int64_t total = 0;
    for (std::int64_t z = box.begin[2]; z < box.end[2]; ++z) {
      for (std::int64_t y = box.begin[1]; y < box.end[1]; ++y) {
        for (std::int64_t flat = (z * 40 + y) * 70 + box.begin[0], x = 0; x < box.Length(0); ++x, ++flat) {
          expected[flat] = static_cast<int>(flat + 1);
          total += flat;
        }
      }
    }
    CAPTURE(provider, box.begin[0]);
    CHECK(Same(out, expected));
    CHECK(sum.Read()[0] == total);
  }
}

TEST_CASE("A kept launch runs again after its brick and its captures are gone") {
  Stream<int> values(Shape{100});
  runtime::Stages kept;
  {
    int step = 7;
    const auto brick =
        Strict([&step](OutputStream<int> out) { out.Write(out.Current() + step); }, {.provider = "cpu"});
    kept = StagesOf(brick, values);
    kept[0].job.Detach();
    step = 0;
  }
  Run(Plan(kept));
  Submit(Plan(kept))->Wait();
  CHECK(Same(values, Ints(100, 14)));
}

TEST_CASE("The library launches a kernel of its own") {
  const auto model = [](InputStream<int> in, int factor, Reduce<std::int64_t> sum) {
    sum.Sum(factor * in.Current());
  };
  const detail::StoredKernel& stored = *GpuBrick(model).Info().kernel->describe();
  ir::Kernel kernel = ir::Restore({stored.bytes, stored.size});
  ir::Walk(kernel.body, [](ir::Instruction& instruction) {
    if (instruction.op == ir::Op::kReduce) instruction.b = static_cast<std::int64_t>(ir::Combiner::kMax);
  });

  const Stream<int> in(Iota(50));
  const Stream<std::int64_t> largest(Shape{1});
  const int factor = 3;
  const ir::Extents domain{{50, 1, 1}};
  runtime::Job job = runtime::MakeJob(
      runtime::CachedKernel::Of(ir::Store(kernel)), {.allow_fallback = false}, domain,
      {runtime::MakeOperand("values", ir::ParameterKind::kInput, 4, 4, domain,
                            detail::StreamAccess::Data(in)->storage),
       runtime::MakeConstant(std::as_bytes(std::span(&factor, 1))),
       runtime::MakeReduction(ir::Type::kI64, detail::StreamAccess::Data(largest)->storage)});
  CHECK(job.Describe(0) == "parameter 1 (values)");
  Submit(runtime::Plan({runtime::MakeStage(std::move(job), runtime::Selection::Cpu())}))->Wait();
  CHECK(largest.Read()[0] == 147);
}

TEST_CASE("Reductions are queued like any launch") {
  const Rig rig;
  const Options options{.provider = rig.Name()};
  const auto sum = Strict(Total(), options);
  const auto shift = Strict(
      [](std::int64_t total, OutputStream<int> x) { x.Write(x.Current() + static_cast<int>(total % 3)); },
      options);
  Stream<int> x(Shape{1000}, 1);
  Stream<std::int64_t> total(Shape{1});
  const auto step = [&] {
    total.Fill(1);
    sum.Launch(x, total);
    return shift.Launch(total, x);
  };
  for (int warm = 0; warm < 3; ++warm) step().Wait();

  const std::int64_t waits = rig->waits;
  Event last;
  for (int round = 0; round < 20; ++round) last = step();
  CHECK(rig->waits == waits);
  last.Wait();

  int value = 1;
  for (int round = 0; round < 23; ++round) value += (1 + 1000 * value) % 3;
  CHECK(Same(x, Ints(1000, value)));
}

TEST_CASE("A driver that changes the environment is opened by the thread that launches") {
  static std::atomic<std::thread::id> opener;
  const auto discover = [] {
    opener = std::this_thread::get_id();
    return runtime::Discovery{.absence = "it is only a test"};
  };
  runtime::RegisterProvider({.name = "meddler", .discover = discover, .sets_environment = true});
  const AutoBrick brick(Smear(), {.provider = "meddler"});
  const Stream<int> in(Shape{2000, 2000});
  Stream<int> out(in.GetShape());
  for (int launch = 0; launch < 100000 && opener == std::thread::id(); ++launch) brick.GetResults(in, out);
  CHECK(opener == std::this_thread::get_id());
}

TEST_CASE("A pipe of a thousand stages runs in a few dozen tasks") {
  using Stage = AnyBrick<InputStream<int>, OutputStream<int>>;
  const Stage one = MulticoreBrick(AddOne());
  const bool grows_at_end = GENERATE(true, false);
  Stage ten = one;
  for (int count = 1; count < 10; ++count) ten = PipeBrick(ten, one);
  Stage pipe = ten;
  for (int count = 1; count < 100; ++count) pipe = grows_at_end ? PipeBrick(pipe, ten) : PipeBrick(ten, pipe);
  const Ints in = Iota(5);
  Ints out(5);
  CHECK(pipe.GetResults(in, out).tasks < 40);
  CHECK(out == Iota(5, 1000));
}

}  // namespace
}  // namespace pbricks::test
