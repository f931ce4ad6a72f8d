// Finds accesses that each lane can make as one, as a superword (SLP) vectoriser would.
//
// A region is read in order. Accesses to one object at the same register plus different constants collect in
// a candidate, which is closed by anything that they could not be moved past: a way out of the region, a
// barrier, an atomic, or a conflicting access that is not known to lie elsewhere in the same record. Only a
// lane's own order matters, since two elements that touch one address without a barrier race anyway.
#include "codegen/llvm/records.hpp"

#include <algorithm>

#include "ir/analysis/counters.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;

/// Fields further apart than this share no load.
constexpr std::int64_t kWidestGap = 16;

struct Place {
  std::int64_t object;
  ir::Reg start;
  std::int64_t offset;
  int width;

  bool Overlaps(const Place& other) const {
    return offset < other.offset + other.width && other.offset < offset + width;
  }
};

class RecordFinder {
 public:
  explicit RecordFinder(const Lanes& lanes) : lanes_(lanes) {}

  std::vector<Record> Run() && {
    Visit(lanes_.Kernel().body);
    return std::move(records_);
  }

 private:
  struct Member {
    const ir::Instruction* access;
    Place place;
  };
  struct Candidate {
    std::vector<Member> members;  ///< In the program's order.
    std::vector<Place> written;   ///< What may be stored after the first member, if that is a load.

    bool Loads() const { return members[0].access->op == Op::kLoad; }
  };
  using Candidates = std::vector<Candidate>;

  void Visit(const ir::Region& region) {
    Candidates open;
    for (const ir::Instruction& instruction : region) {
      if (!open.empty() && ir::CanLeave(instruction)) CloseIf(open, [](Candidate&) { return true; });
      ir::Contains(instruction, [&](const ir::Instruction& part) {
        CloseIf(open, [&](Candidate& candidate) { return Disturbs(part, candidate); });
        return open.empty();
      });
      if (IsScattered(instruction)) Join(instruction, open);
      for (const ir::Region& nested : instruction.regions) Visit(nested);
    }
    CloseIf(open, [](Candidate&) { return true; });
  }

  bool IsScattered(const ir::Instruction& access) const {
    if ((access.op != Op::kLoad && access.op != Op::kStore) ||
        ir::IsPrivate(lanes_.Kernel().objects[access.a]))
      return false;
    const ir::Stride stride = lanes_.GetUniformity().strides[access.operands[0]];
    return !stride || std::abs(*stride) > PlaceOf(access).width;
  }

  Place PlaceOf(const ir::Instruction& access) const {
    const ir::Definition sum = lanes_.GetDefinitions()[access.operands[0]];
    const auto offset = sum.op == Op::kAdd ? lanes_.GetDefinitions().Constant(sum.operands[1]) : std::nullopt;
    const bool is_near = offset && *offset > INT32_MIN && *offset < INT32_MAX;
    return {access.a, is_near ? sum.operands[0] : access.operands[0], is_near ? *offset : 0,
            ir::ByteWidth(ir::AccessType(lanes_.Kernel(), access))};
  }

  /// True if the candidate's members cannot pass the instruction.
  bool Disturbs(const ir::Instruction& instruction, Candidate& candidate) const {
    const ir::Effect effect = ir::Info(instruction.op).effect;
    if (instruction.op != Op::kLoad && instruction.op != Op::kStore)
      return effect == ir::Effect::kWrite || effect == ir::Effect::kConvergent;
    if ((candidate.Loads() && instruction.op == Op::kLoad) ||
        ir::IsPrivate(lanes_.Kernel().objects[instruction.a]))
      return false;
    const Place place = PlaceOf(instruction), own = candidate.members[0].place;
    if (place.object != own.object) return lanes_.GetProgram().aliased;
    if (place.start != own.start) return true;
    if (candidate.Loads()) candidate.written.push_back(place);
    return !candidate.Loads() && std::ranges::any_of(candidate.members, [&](const Member& store) {
      return store.place.Overlaps(place);
    });
  }

  void Join(const ir::Instruction& access, Candidates& open) {
    const Place place = PlaceOf(access);
    const auto fits = [&](const Candidate& candidate) {
      const Member& first = candidate.members[0];
      return first.access->op == access.op && first.place.object == place.object &&
             first.place.start == place.start && first.place.width == place.width &&
             (first.place.offset - place.offset) % place.width == 0 &&
             std::ranges::none_of(candidate.written,
                                  [&](const Place& other) { return other.Overlaps(place); });
    };
    const auto found = std::ranges::find_if(open, fits);
    if (found != open.end()) return found->members.push_back({&access, place});
    // A store that is still collected may come to lie after this access.
    Candidate fresh{{{&access, place}}};
    for (const Candidate& other : open) {
      if (other.Loads() || !fresh.Loads()) continue;
      for (const Member& store : other.members) {
        if (store.place.object == place.object) fresh.written.push_back(store.place);
      }
    }
    open.push_back(std::move(fresh));
  }

  template <class Test>
  void CloseIf(Candidates& open, const Test& test) {
    for (auto candidate = open.begin(); candidate != open.end();) {
      if (test(*candidate)) {
        Close(*candidate);
        candidate = open.erase(candidate);
      } else {
        ++candidate;
      }
    }
  }

  /// Cuts the candidate into records at its gaps.
  void Close(const Candidate& candidate) {
    std::map<std::int64_t, const ir::Instruction*> sorted;
    for (const Member& member : candidate.members) sorted.emplace(member.place.offset, member.access);
    const int width = candidate.members[0].place.width;
    const std::int64_t step = candidate.Loads() ? std::max<std::int64_t>(kWidestGap - width, width) : width;
    for (auto next = sorted.begin(); next != sorted.end();) {
      Record record{width};
      const std::int64_t lowest = next->first;
      for (std::int64_t last = lowest; next != sorted.end() && next->first - last <= step;
           last = next++->first) {
        record.fields[static_cast<int>((next->first - lowest) / width)] = next->second;
        // The members lie in one region, so their addresses give their order.
        if (record.leader == nullptr || (next->second < record.leader) == candidate.Loads())
          record.leader = next->second;
      }
      if (record.fields.size() > 1 && !IsBetterApart(record)) records_.push_back(std::move(record));
    }
  }

  /// Where the lanes are close together but their records leave gaps or overlap, a field by itself is a few
  /// whole vectors and a shuffle.
  bool IsBetterApart(const Record& record) const {
    const std::int64_t stride = lanes_.GetUniformity().strides[record.leader->operands[0]].value_or(0);
    const bool can_skip = record.leader->op == Op::kLoad || lanes_.GetProgram().target.vector_bytes == 64;
    return can_skip && stride > 0 && stride <= 4 * record.width && stride % record.width == 0 &&
           stride != record.Length() * record.width;
  }

  const Lanes& lanes_;
  std::vector<Record> records_;
};

}  // namespace

std::vector<Record> FindRecords(const Lanes& lanes) {
  return lanes.Count() > 1 ? RecordFinder(lanes).Run() : std::vector<Record>{};
}

}  // namespace pbricks::codegen
