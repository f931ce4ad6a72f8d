// The library's side of Event.
#include "runtime/api/events.hpp"

#include "runtime/api/convert.hpp"
#include "runtime/order/handles.hpp"

namespace pbricks::runtime {
namespace {

class Finished : public Work {
 public:
  void Run(Counters& /*counters*/) override {}
  bool IsBrief() const override { return true; }
};

}  // namespace

detail::Counted* DoneEvent(Counters counters) {
  return AtBoundary([&] {
    const std::shared_ptr<Operation> operation = Operation::Enter({});
    operation->SubmitHere(std::make_unique<Finished>(), std::move(counters));
    return new detail::Counted(operation);
  });
}

}  // namespace pbricks::runtime

namespace pbricks::detail {

void abi2::WaitForEvent(Counted* event, PlainReport* report) {
  runtime::AtBoundary([&] { runtime::Deliver(event->operation->Wait(), report); });
}

bool IsEventDone(Counted* event) {
  return runtime::AtBoundary([&] { return event->operation->Poll(); });
}

}  // namespace pbricks::detail
