// Each rank is a tile of the mesh. Before a launch, owners send the values that other ranks' entries read. In
// the launch a shared entry increments a local value of its own, which starts as zero and so ends as the
// entry's slot. Afterwards the slots go to the owners, who add them rank by rank. Ranks hold consecutive
// sources, so that is the order of the global entries, and the bits are those of one process.
#include "runtime/cluster/halos.hpp"

#include <algorithm>
#include <cstring>

#include "ir/format/stored.hpp"
#include "pbricks/errors.hpp"
#include "runtime/mesh/host_adder.hpp"
#include "runtime/support/bytes.hpp"
#include "runtime/support/shapes.hpp"

namespace pbricks::runtime {
namespace {

/// Finds one rank's halos. Each step may fail on that rank alone, and the ranks meet between them.
class HaloFinder {
 public:
  HaloFinder(const detail::Piece& indices, std::int64_t targets)
      : indices_(indices),
        transport_(indices.transport),
        targets_(targets),
        own_(TargetsOf(transport_.Rank())) {}

  /// Gives what the other ranks need to know.
  std::string FindRemoteEntries() {
    const ir::Extents& shape = indices_.extents;
    if (shape.rank != 2)
      throw ArgumentError("DistributedMap: the indices have the shape " + Spell(shape) +
                          ", and need {sources, arity}");
    Counters ignored;
    const auto* first = reinterpret_cast<const int*>(indices_.window.Fetch(indices_.Own(), ignored));
    const std::span rows(first, Length(indices_.Own()) / sizeof(int));
    map_ = MeshMap::Make(rows, shape.lengths[0], targets_,
                         detail::RowsOfRank(shape.lengths[1], transport_.Rank(), transport_.Size()).begin);
    map_->whole_entries = shape.Size();
    Share([this](int target) { return !IsOwn(target); });
    std::string news;
    Put(news, ir::Hash({reinterpret_cast<const char*>(first), rows.size_bytes()})[0]);
    for (int rank = 0; rank < transport_.Size(); ++rank) Put(news, std::ssize(NamedAt(rank)));
    return news;
  }

  void MakeRoom(const std::vector<std::string>& news) {
    for (std::string_view bytes : news) {
      halos_->fingerprint = halos_->fingerprint * 31 + Take<std::uint64_t>(bytes);
      bytes.remove_prefix(transport_.Rank() * sizeof(std::int64_t));
      halos_->named_by.emplace_back(Take<std::int64_t>(bytes));
    }
  }

  void TellOwners() {
    for (int rank = 0; rank < transport_.Size(); ++rank) {
      std::vector<int>& theirs = halos_->named_by[rank];
      transport_.Receive(rank, theirs.data(), std::ssize(std::as_bytes(std::span(theirs))));
      transport_.Send(rank, NamedAt(rank).data(), std::ssize(std::as_bytes(NamedAt(rank))));
    }
    transport_.Wait();
  }

  std::unique_ptr<MapHandle> Finish() {
    std::vector<bool> is_named_elsewhere(own_.Count());
    for (const std::vector<int>& named : halos_->named_by) {
      for (const int target : named) is_named_elsewhere[target - own_.begin] = true;
    }
    Share([&](int target) { return !IsOwn(target) || is_named_elsewhere[target - own_.begin]; });
    const std::span<const int> at_home = NamedAt(transport_.Rank());
    halos_->named_by[transport_.Rank()].assign(at_home.begin(), at_home.end());
    for (std::vector<int>& named : halos_->named_by) {
      for (int& target : named) target -= static_cast<int>(own_.begin);
    }
    halos_->transport = indices_.keeper;
    halos_->own_targets = own_.Count();
    auto handle = std::make_unique<MapHandle>(map_);
    handle->sources = indices_.extents.lengths[1];
    handle->local = MakeLocalMap();
    handle->halos = halos_;
    return handle;
  }

 private:
  detail::Rows TargetsOf(int rank) const { return detail::RowsOfRank(targets_, rank, transport_.Size()); }
  bool IsOwn(int target) const { return target >= own_.begin && target < own_.end; }

  std::span<const int> NamedAt(int rank) const {
    return {named_.data() + halos_->entries_of[rank], named_.data() + halos_->entries_of[rank + 1]};
  }

  /// Lists the entries whose targets pass the test.
  template <class Test>
  void Share(const Test& test) {
    shared_.clear();
    for (int entry = 0; entry < map_->indices.Size(); ++entry) {
      if (test(map_->indices[entry])) shared_.push_back(entry);
    }
    const auto target_of = [this](int entry) { return map_->indices[entry]; };
    std::ranges::sort(shared_, {}, [&](int entry) { return std::pair(target_of(entry), entry); });
    named_.resize(shared_.size());
    std::ranges::transform(shared_, named_.begin(), target_of);
    halos_->entries_of.assign(1, 0);
    for (int rank = 0; rank < transport_.Size(); ++rank)
      halos_->entries_of.push_back(std::ranges::lower_bound(named_, TargetsOf(rank).end) - named_.begin());
  }

  std::shared_ptr<MeshMap> MakeLocalMap() const {
    std::vector<int> indices;
    indices.reserve(map_->indices.Size());
    for (const int target : map_->indices.Values()) indices.push_back(target - static_cast<int>(own_.begin));
    std::int64_t targets = own_.Count();
    for (const int entry : shared_) indices[entry] = static_cast<int>(targets++);
    std::shared_ptr<MeshMap> local = MeshMap::Make(indices, map_->arity, targets, map_->first_source);
    local->names = map_->names;
    local->whole_entries = map_->whole_entries;
    return local;
  }

  const detail::Piece& indices_;
  detail::Transport& transport_;
  const std::int64_t targets_;
  const detail::Rows own_;
  std::shared_ptr<MeshMap> map_;
  std::shared_ptr<Halos> halos_ = std::make_shared<Halos>();
  std::vector<int> shared_;  ///< Entries.
  std::vector<int> named_;   ///< Their targets.
};

}  // namespace

std::unique_ptr<MapHandle> DistributeMap(const detail::Piece& indices, std::int64_t targets) {
  const std::string operation =
      "makes a map of " + indices.Describe() + " to " + std::to_string(targets) + " targets";
  Agreement agreement(indices.transport);
  HaloFinder finder(indices, targets);
  std::string own;
  agreement.Try([&] { own = finder.FindRemoteEntries(); });
  const std::vector<std::string> news = agreement.Meet(operation, own);
  agreement.Try([&] { finder.MakeRoom(news); });
  agreement.Meet(operation);
  finder.TellOwners();
  std::unique_ptr<MapHandle> handle;
  agreement.Try([&] { handle = finder.Finish(); });
  agreement.Meet(operation);
  return handle;
}

HaloExchange::HaloExchange(Stage& stage, int parameter, const Halos& halos, detail::Piece& piece,
                           Counters& counters)
    : stage(stage), parameter(parameter), piece(piece), halos_(halos) {
  const std::int64_t size = piece.type.size;
  const std::int64_t own_bytes = Length(piece.Own());
  local_ = std::make_shared<Storage>(own_bytes + halos.entries_of.back() * size, piece.type.alignment);
  local_->MarkWritten(nullptr, local_->All());
  values_ = local_->Fetch({}, counters);
  CopyBytes(values_, piece.window.Fetch(piece.Own(), counters), own_bytes);
  GiveMemory(stage.job.operands[parameter], local_);
  for (const std::vector<int>& named : halos.named_by) {
    std::byte* packed = theirs_.emplace_back(std::ssize(named) * size, piece.type.alignment).Data();
    for (std::size_t at = 0; at < named.size() && !Increments(); ++at)
      std::memcpy(packed + at * size, values_ + named[at] * size, size);
  }
  if (!Increments()) return;
  const std::string& zero = Mesh::Of(stage.job)->MappingOf(parameter).zero;
  RepeatBytes(values_ + own_bytes, local_->All().end - own_bytes,
              reinterpret_cast<const std::byte*>(zero.data()), size);
}

std::span<std::byte> HaloExchange::SharedWith(int rank) const {
  const auto address = [&](int of) {
    return values_ + (halos_.own_targets + halos_.entries_of[of]) * piece.type.size;
  };
  return {address(rank), address(rank + 1)};
}

void HaloExchange::Fetch() {
  if (Increments()) return;
  detail::Transport& transport = piece.transport;
  for (int rank = 0; rank < transport.Size(); ++rank) {
    transport.Receive(rank, SharedWith(rank).data(), std::ssize(SharedWith(rank)));
    transport.Send(rank, theirs_[rank].Data(), std::ssize(halos_.named_by[rank]) * piece.type.size);
  }
  transport.Wait();
}

void HaloExchange::Return(Agreement& agreement, Counters& counters) {
  if (!Increments()) return;
  detail::Transport& transport = piece.transport;
  agreement.Try([&] { local_->Fetch(local_->All(), counters); });
  for (int rank = 0; rank < transport.Size(); ++rank) {
    transport.Receive(rank, theirs_[rank].Data(), std::ssize(halos_.named_by[rank]) * piece.type.size);
    transport.Send(rank, SharedWith(rank).data(), std::ssize(SharedWith(rank)));
  }
  transport.Wait();
  agreement.Try([&] {
    const HostAdder adder(stage.job, Mesh::Of(stage.job)->MappingOf(parameter), stage.route.tier, counters);
    for (int rank = 0; rank < transport.Size(); ++rank)
      adder.AddSorted(values_, theirs_[rank].Data(), halos_.named_by[rank]);
  });
  agreement.Meet("adds its increments");
  CopyBytes(piece.window.Claim(piece.Own()), values_, Length(piece.Own()));
}

}  // namespace pbricks::runtime
