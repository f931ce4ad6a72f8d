// Targets are ordered by recursive bisection. METIS cuts the graph of targets that share a row in two with
// few edges between, cuts each half again, and numbers the parts as the leaves of that tree. Sorted by part,
// any stretch of targets is then a few whole subtrees, and so has a short border. Within a part the order is
// breadth-first.
#include "runtime/mesh/renumber.hpp"

#include <metis.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <string>
#include <utility>

#include "pbricks/errors.hpp"

namespace pbricks::runtime {
namespace {

/// Parts have from this many targets to twice as many. Smaller ones cost time and gain little.
constexpr std::size_t kPartSize = 96;
/// The targets of a longer row are joined in a ring, not each with each, which keeps the graph linear in the
/// map.
constexpr std::size_t kLongestClique = 8;

/// In METIS's form. Its vertices are the targets that have a neighbour.
struct Graph {
  std::vector<int> targets;
  std::vector<idx_t> starts{0};
  std::vector<idx_t> neighbors;

  std::span<const idx_t> Around(std::int64_t vertex) const {
    return {neighbors.data() + starts[vertex], neighbors.data() + starts[vertex + 1]};
  }
};

template <class Visit>
void ForEachLink(const MeshMap& map, const Visit& visit) {
  for (std::int64_t source = 0; source < map.sources; ++source) {
    const std::span<const int> row = map.Row(source);
    for (std::size_t k = 0; k < row.size(); ++k) {
      if (row.size() > kLongestClique) visit(row[k], row[(k + 1) % row.size()]);
      for (std::size_t other = 0; other < k && row.size() <= kLongestClique; ++other)
        visit(row[k], row[other]);
    }
  }
}

Graph MakeGraph(const MeshMap& map) {
  std::vector<std::int64_t> starts(map.targets + 1);
  ForEachLink(map, [&](int one, int other) {
    if (one != other) ++starts[one], ++starts[other];
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> links(starts.back());
  ForEachLink(map, [&](int one, int other) {
    if (one != other) links[--starts[one]] = other, links[--starts[other]] = one;
  });
  Graph graph;
  std::vector<idx_t> vertex_of(map.targets);
  for (int target = 0; target < map.targets; ++target) {
    const std::span around(links.data() + starts[target], links.data() + starts[target + 1]);
    if (around.empty()) continue;
    std::ranges::sort(around);
    std::ranges::unique_copy(around, std::back_inserter(graph.neighbors));
    if (std::cmp_greater(graph.neighbors.size(), IDX_MAX))
      throw ArgumentError("OrderTargets: the mesh has more links than METIS can count");
    vertex_of[target] = static_cast<idx_t>(graph.targets.size());
    graph.targets.push_back(target);
    graph.starts.push_back(static_cast<idx_t>(graph.neighbors.size()));
  }
  for (idx_t& neighbor : graph.neighbors) neighbor = vertex_of[neighbor];
  return graph;
}

/// METIS seeds and draws from rand(). While this lives, that is a generator of our own, and the program's
/// rests.
class OwnRandomNumbers {
 public:
  OwnRandomNumbers() : lock_(Mutex()), programs_(initstate(1, state_.data(), state_.size())) {}
  OwnRandomNumbers(const OwnRandomNumbers&) = delete;
  OwnRandomNumbers& operator=(const OwnRandomNumbers&) = delete;
  ~OwnRandomNumbers() { setstate(programs_); }

 private:
  static std::mutex& Mutex() {
    static constinit std::mutex mutex;
    return mutex;
  }

  std::scoped_lock<std::mutex> lock_;
  alignas(8) std::array<char, 128> state_{};
  char* programs_;
};

std::vector<int> Partition(Graph& graph, idx_t parts) {
  std::vector<idx_t> part_of(graph.targets.size());
  auto vertices = static_cast<idx_t>(part_of.size());
  idx_t constraints = 1;
  idx_t cut = 0;
  const OwnRandomNumbers numbers;
  const int status = parts == 1
                         ? METIS_OK
                         : METIS_PartGraphRecursive(&vertices, &constraints, graph.starts.data(),
                                                    graph.neighbors.data(), nullptr, nullptr, nullptr, &parts,
                                                    nullptr, nullptr, nullptr, &cut, part_of.data());
  if (status == METIS_ERROR_MEMORY) throw std::bad_alloc();
  if (status != METIS_OK)
    throw ProviderError("OrderTargets: METIS failed with status " + std::to_string(status));
  return {part_of.begin(), part_of.end()};
}

/// METIS numbers the two halves of a piece either way round. From the top down, this puts first the half that
/// borders more on the piece before, and last the half that borders more on the piece after.
void OrientHalves(const Graph& graph, std::vector<int>& part_of, int parts) {
  for (int half = parts / 4; half > 0; half /= 2) {
    std::vector<std::int64_t> merit(parts / (2 * half));
    const int shift = std::countr_zero(static_cast<unsigned>(2 * half));
    for (std::int64_t vertex = 0; vertex < std::ssize(part_of); ++vertex) {
      const int piece = part_of[vertex] >> shift;
      for (const idx_t neighbor : graph.Around(vertex)) {
        const int step = (part_of[neighbor] >> shift) - piece;
        if (std::abs(step) == 1) merit[piece] += (part_of[vertex] & half) != 0 ? step : -step;
      }
    }
    for (int& part : part_of) part ^= merit[part >> shift] < 0 ? half : 0;
  }
}

/// For each old number the new one.
std::vector<int> Invert(const char* function, std::span<const int> order, std::int64_t count,
                        const std::string& of) {
  const auto refuse = [&](const std::string& problem) {
    return ArgumentError(function + (": the order of the " + of) + ' ' + problem +
                         "; it must hold each number below " + std::to_string(count) + " once");
  };
  if (std::ssize(order) != count) throw refuse("has " + std::to_string(order.size()) + " numbers");
  std::vector<int> inverse(count, -1);
  for (int place = 0; place < count; ++place) {
    const int old = order[place];
    const bool is_known = old >= 0 && old < count;
    if (!is_known || inverse[old] >= 0)
      throw refuse("has " + std::to_string(old) + (is_known ? " again" : "") + " at place " +
                   std::to_string(place));
    inverse[old] = place;
  }
  return inverse;
}

}  // namespace

void OrderTargets(const MeshMap& map, std::span<int> order) {
  Graph graph = MakeGraph(map);
  const auto parts =
      static_cast<idx_t>(std::bit_floor(std::max<std::size_t>(graph.targets.size() / kPartSize, 1)));
  std::vector<int> part_of = Partition(graph, parts);
  OrientHalves(graph, part_of, parts);
  const Inverse by_part(part_of, parts);
  std::vector<bool> placed(map.targets);
  std::vector<idx_t> queue;
  const auto place = [&](idx_t vertex) {
    if (placed[graph.targets[vertex]]) return;
    placed[graph.targets[vertex]] = true;
    queue.push_back(vertex);
  };
  for (std::size_t next = 0; const int seed : by_part.places.Values()) {
    for (place(seed); next < queue.size(); ++next) {
      for (const idx_t neighbor : graph.Around(queue[next])) {
        if (part_of[neighbor] == part_of[seed]) place(neighbor);
      }
    }
  }
  auto out =
      std::ranges::transform(queue, order.begin(), [&](idx_t vertex) { return graph.targets[vertex]; }).out;
  for (int target = 0; target < map.targets; ++target) {
    if (!placed[target]) *out++ = target;
  }
}

void OrderSources(const MeshMap& map, std::span<const int> target_order, std::span<int> order) {
  const std::vector<int> renamed = Invert("OrderSources", target_order, map.targets, "targets");
  std::vector<int> lowest(map.sources, static_cast<int>(map.targets));
  for (std::int64_t source = 0; source < map.sources; ++source) {
    for (const int target : map.Row(source)) lowest[source] = std::min(lowest[source], renamed[target]);
  }
  std::ranges::copy(Inverse(lowest, map.targets + 1).places.Values(), order.begin());
}

std::shared_ptr<MeshMap> Renumber(const MeshMap& map, std::span<const int> source_order,
                                  std::span<const int> target_order) {
  Invert("Map::Renumbered", source_order, map.sources, "sources");
  const std::vector<int> renamed = Invert("Map::Renumbered", target_order, map.targets, "targets");
  const IntArray indices(map.indices.Size());
  const IntArray starts(map.sources + 1);
  int entry = 0;
  for (std::int64_t source = 0; source < map.sources; ++source) {
    for (const int target : map.Row(source_order[source])) indices[entry++] = renamed[target];
    starts[source + 1] = entry;
  }
  return MeshMap::OfRows(indices, starts, map.targets);
}

}  // namespace pbricks::runtime
