#include "runtime/mesh/map.hpp"

#include <algorithm>
#include <climits>
#include <numeric>
#include <string>

#include "pbricks/errors.hpp"

namespace pbricks::runtime {
namespace {

/// Of plans, and of scratch memory.
constexpr std::size_t kMostKept = 4;

[[noreturn]] void Refuse(const std::string& problem) { throw ArgumentError("Map: " + problem); }

void CheckCount(std::int64_t count, const char* what) {
  if (count < 0 || count >= INT_MAX)
    Refuse("it can have from 0 to " + std::to_string(INT_MAX - 1) + ' ' + what + ", not " +
           std::to_string(count));
}

void CheckIndices(const MeshMap& map) {
  const std::span<const int> indices = map.indices.Values();
  const auto bad =
      std::ranges::find_if(indices, [&](int index) { return index < 0 || index >= map.targets; });
  if (bad == indices.end()) return;
  std::int64_t row = map.first_source;
  while (map.Begin(row + 1) <= bad - indices.begin()) ++row;
  Refuse("row " + std::to_string(row) + " names target " + std::to_string(*bad) + ", but there are " +
         std::to_string(map.targets) + " targets, which count from 0");
}

void CheckStarts(std::span<const int> starts, std::int64_t entries) {
  if (starts.empty()) Refuse("the starts are empty; they need one value more than there are rows");
  CheckCount(std::ssize(starts) - 1, "rows");
  if (starts.front() != 0)
    Refuse("row 0 starts at " + std::to_string(starts.front()) + ", and must start at 0");
  if (const auto fall = std::ranges::adjacent_find(starts, std::greater()); fall != starts.end()) {
    Refuse("row " + std::to_string(fall - starts.begin()) + " starts at " + std::to_string(fall[0]) +
           " and ends before that, at " + std::to_string(fall[1]));
  }
  if (starts.back() != entries) {
    Refuse("the rows end at " + std::to_string(starts.back()) + ", but there are " + std::to_string(entries) +
           " indices");
  }
}

std::shared_ptr<MeshMap> OfEntries(const IntArray& indices, std::int64_t sources, std::int64_t targets) {
  auto map = std::make_shared<MeshMap>();
  map->sources = sources;
  map->targets = targets;
  map->indices = map->names = indices;
  map->whole_entries = indices.Size();
  return map;
}

}  // namespace

IntArray::IntArray(std::int64_t count)
    : storage_(std::make_shared<Storage>((count + 1) * std::int64_t{sizeof(int)}, alignof(int))) {
  Counters ignored;
  values_ = {reinterpret_cast<int*>(storage_->Fetch({}, ignored)), static_cast<std::size_t>(count)};
  storage_->MarkWritten(nullptr, storage_->All());
}

IntArray::IntArray(std::span<const int> values) : IntArray(std::ssize(values)) {
  std::ranges::copy(values, values_.begin());
}

std::shared_ptr<MeshMap> MeshMap::Make(std::span<const int> indices, std::int64_t arity, std::int64_t targets,
                                       std::int64_t first_source) {
  CheckCount(std::ssize(indices), "indices");
  CheckCount(targets, "targets");
  if (arity < 1 || arity > INT_MAX)
    Refuse("rows cannot have " + std::to_string(arity) + " indices; pass starts for rows that may be empty");
  if (const std::int64_t rest = std::ssize(indices) % arity; rest != 0) {
    Refuse("row " + std::to_string(std::ssize(indices) / arity) + " has only " + std::to_string(rest) +
           " of its " + std::to_string(arity) + " indices");
  }
  auto map = OfEntries(IntArray(indices), std::ssize(indices) / arity, targets);
  map->first_source = first_source;
  map->arity = static_cast<int>(arity);
  CheckIndices(*map);
  return map;
}

std::shared_ptr<MeshMap> MeshMap::Make(std::span<const int> indices, std::span<const int> starts,
                                       std::int64_t targets) {
  CheckCount(std::ssize(indices), "indices");
  CheckCount(targets, "targets");
  CheckStarts(starts, std::ssize(indices));
  auto map = OfRows(IntArray(indices), IntArray(starts), targets);
  CheckIndices(*map);
  return map;
}

std::shared_ptr<MeshMap> MeshMap::OfRows(const IntArray& indices, IntArray starts, std::int64_t targets) {
  auto map = OfEntries(indices, starts.Size() - 1, targets);
  const int first = map->sources > 0 ? starts[1] : 0;
  const auto differs = [first](int begin, int end) { return end - begin != first; };
  if (first > 0 && std::ranges::adjacent_find(starts.Values(), differs) == starts.Values().end()) {
    map->arity = first;
  } else {
    map->starts = std::move(starts);
  }
  return map;
}

std::shared_ptr<const void> MeshMap::Remember(
    std::type_index type, const std::vector<std::int64_t>& key,
    const std::function<std::shared_ptr<const void>()>& make) const {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(plans_, [&](const Kept& kept) { return kept.type == type && kept.key == key; });
  if (found != plans_.end()) {
    std::rotate(found, found + 1, plans_.end());
  } else {
    if (plans_.size() == kMostKept) plans_.erase(plans_.begin());
    plans_.push_back({type, key, make()});
  }
  return plans_.back().plan;
}

const Inverse& MeshMap::GetInverse() const {
  const std::scoped_lock lock(mutex_);
  if (!inverse_) inverse_.emplace(indices.Values(), targets);
  return *inverse_;
}

void MeshMap::LeaveDevices() const {
  const std::scoped_lock lock(mutex_);
  scratch_.clear();
  std::vector<IntArray> arrays{indices, starts, names};
  if (inverse_) arrays.insert(arrays.end(), {inverse_->starts, inverse_->places});
  for (const IntArray& array : arrays) {
    if (array.GetStorage()) array.GetStorage()->LeaveDevices();
  }
}

std::shared_ptr<Storage> MeshMap::LendScratch(std::int64_t bytes, std::int64_t alignment,
                                              const Storage* owner) const {
  const std::scoped_lock lock(mutex_);
  for (Scratch& scratch : scratch_) {
    const bool is_free = scratch.storage.use_count() == 1 || (owner != nullptr && scratch.owner == owner);
    if (!is_free || scratch.storage->All().end != bytes || scratch.alignment != alignment) continue;
    scratch.owner = owner;
    return scratch.storage;
  }
  if (scratch_.size() == kMostKept) scratch_.erase(scratch_.begin());
  return scratch_.emplace_back(Scratch{std::make_shared<Storage>(bytes, alignment), alignment, owner})
      .storage;
}

Inverse::Inverse(std::span<const int> list, std::int64_t count)
    : starts(count + 1), places(std::ssize(list)) {
  // A counting sort. Filling from the back leaves each end where its run begins.
  for (const int value : list) ++starts[value];
  std::partial_sum(starts.Values().begin(), starts.Values().end(), starts.Values().begin());
  for (auto place = static_cast<int>(list.size()); place-- > 0;) places[--starts[list[place]]] = place;
}

std::shared_ptr<MeshMap> Transpose(const MeshMap& map) {
  const Inverse inverse(map.indices.Values(), map.targets);
  std::vector<int> source_of(map.indices.Size());
  for (int source = 0; source < map.sources; ++source)
    std::fill(source_of.begin() + map.Begin(source), source_of.begin() + map.Begin(source + 1), source);
  for (int& place : inverse.places.Values()) place = source_of[place];
  return MeshMap::OfRows(inverse.places, inverse.starts, map.sources);
}

}  // namespace pbricks::runtime
