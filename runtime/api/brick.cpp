// The library's side of GetResults and Launch.
#include "pbricks/detail/brick.hpp"

#include "pbricks/cluster/detail/interface.hpp"
#include "runtime/api/convert.hpp"
#include "runtime/api/events.hpp"
#include "runtime/cluster/launch.hpp"
#include "runtime/graph/bind.hpp"
#include "runtime/graph/launch.hpp"
#include "runtime/order/handles.hpp"
#include "runtime/tape/recorder.hpp"

namespace pbricks::detail {
namespace {

using runtime::AtBoundary;
using runtime::BrickOf;

runtime::Counters AcrossRanks(Transport& transport, const BrickInfo& brick, const Argument* arguments) {
  if (runtime::tape::Recorder* recorder = runtime::tape::Recorder::Current())
    recorder->AgreeOnLimit(transport);
  return runtime::RunAcrossRanks(transport, [&] { return BrickOf(brick); }, arguments);
}

}  // namespace

void abi2::RunBrick(const BrickInfo& brick, const Argument* arguments, PlainReport* report) {
  AtBoundary([&] { Deliver(Run(Plan(Bind(BrickOf(brick), arguments))), report); });
}

Counted* LaunchBrick(const BrickInfo& brick, const Argument* arguments) {
  return AtBoundary([&] { return new Counted(Submit(Plan(Bind(BrickOf(brick), arguments)))); });
}

void abi2::RunAcrossRanks(Transport& transport, const BrickInfo& brick, const Argument* arguments,
                          PlainReport* report) {
  AtBoundary([&] { Deliver(AcrossRanks(transport, brick, arguments), report); });
}

Counted* abi2::LaunchAcrossRanks(Transport& transport, const BrickInfo& brick, const Argument* arguments) {
  return AtBoundary([&] { return DoneEvent(AcrossRanks(transport, brick, arguments)); });
}

void abi2::RunOnPieces(Transport& transport, const BrickInfo& brick, const Argument* arguments,
                       PlainReport* report) {
  AtBoundary([&] { Deliver(runtime::RunOnPieces(transport, BrickOf(brick), arguments), report); });
}

void RefuseEmptyBrick() { throw ArgumentError("the AnyBrick holds no brick"); }

}  // namespace pbricks::detail
