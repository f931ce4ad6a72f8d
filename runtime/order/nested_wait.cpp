// Deadlock detection in a wait-for graph. An operation waits for those that it follows, and for whatever its
// kernel or callback waits for. The first kind of edge always points to an older operation, so only the
// second can close a cycle. Each of those is checked and added under one lock, and the wait that would close
// a cycle is refused. Launches that call no code of the program's never come here.
#include "runtime/order/nested_wait.hpp"

#include <mutex>
#include <unordered_set>
#include <vector>

#include "pbricks/errors.hpp"
#include "runtime/order/operation.hpp"

namespace pbricks::runtime {
namespace {

using Operations = std::vector<std::shared_ptr<Operation>>;

struct Edge {
  const NestedWait* wait;
  const Operation* from;
  std::shared_ptr<Operation> to;
};

constinit std::mutex mutex;

std::vector<Edge>& Edges() {
  static auto* const kEdges = new std::vector<Edge>;
  return *kEdges;
}

bool LeadsToOwnErrand(Operation& start) {
  std::unordered_set<std::shared_ptr<Operation>> seen;
  for (Operations open{start.shared_from_this()}; !open.empty();) {
    const std::shared_ptr<Operation> operation = std::move(open.back());
    open.pop_back();
    if (!seen.insert(operation).second) continue;
    if (Errand::IsFor(operation.get())) return true;
    operation->ListDependencies(open);
    for (const Edge& edge : Edges()) {
      if (edge.from == operation.get()) open.push_back(edge.to);
    }
  }
  return false;
}

}  // namespace

NestedWait::NestedWait(Operation& target) {
  std::vector<Edge> own;
  for (const Errand* errand = Errand::Innermost(); errand != nullptr; errand = errand->Outer())
    own.push_back({this, errand->Owner(), target.shared_from_this()});
  const std::scoped_lock lock(mutex);
  if (LeadsToOwnErrand(target)) Refuse();
  Edges().insert(Edges().end(), own.begin(), own.end());
}

NestedWait::~NestedWait() {
  const std::scoped_lock lock(mutex);
  std::erase_if(Edges(), [this](const Edge& edge) { return edge.wait == this; });
}

void NestedWait::Refuse() {
  throw ArgumentError(
      "a kernel or progress callback would wait for its own launch, or for one that cannot end before it; it "
      "may read the launch's inputs, and use streams that do not depend on the launch");
}

}  // namespace pbricks::runtime
