#include "runtime/tape/layout.hpp"

#include <algorithm>
#include <cfloat>

#include "runtime/support/intern_table.hpp"

namespace pbricks::runtime::tape {
namespace {

using Kind = detail::MemberSink::Kind;

struct Member {
  std::int64_t offset;
  std::int64_t size;
  Kind kind;

  auto operator<=>(const Member&) const = default;
};

std::vector<Member> ListMembers(detail::DescribeMembers describe) {
  std::vector<Member> members;
  describe({&members, [](void* list, std::int64_t offset, std::int64_t size, Kind kind) {
              static_cast<std::vector<Member>*>(list)->push_back({offset, size, kind});
            }});
  std::ranges::sort(members);
  members.erase(std::ranges::unique(members).begin(), members.end());
  return members;
}

DeclaredType Classify(std::int64_t element_size, const std::vector<Member>& members) {
  DeclaredType type;
  ad::Numbers numbers;
  std::int64_t end = 0;
  for (std::size_t index = 0; index < members.size(); ++index) {
    const auto [offset, size, kind] = members[index];
    if (kind == Kind::kUnknown) return {nullptr, "only Clang can tell where a struct's numbers lie"};
    const bool overlaps =
        offset < end || (index + 1 < members.size() && members[index + 1].offset < offset + size);
    end = std::max(end, offset + size);
    if (kind == Kind::kOtherReal) type.obstacle = "it holds reals other than float and double";
    if (kind != Kind::kFloat) continue;
    if (overlaps) {
      type.obstacle = "it holds a number in a union";
    } else if ((offset | element_size) % size != 0) {
      type.obstacle = "it holds a number that is not aligned";
    } else {
      numbers.push_back({offset, size == sizeof(float) ? ir::Type::kF32 : ir::Type::kF64});
    }
  }
  type.floats = &Layout::Of(element_size, numbers);
  return type;
}

struct KnownType {
  KnownType(std::int64_t element_size, detail::DescribeMembers describe)
      : element_size(element_size), describe(describe), type(Classify(element_size, ListMembers(describe))) {}

  std::int64_t element_size;
  detail::DescribeMembers describe;
  DeclaredType type;
};

constinit InternTable<Layout, 64> layouts;
constinit InternTable<KnownType, 64> types;

}  // namespace

const Layout& Layout::Of(std::int64_t element_size, const ad::Numbers& numbers) {
  const auto matches = [&](const Layout& known) {
    return known.element_size == element_size && known.numbers == numbers;
  };
  return layouts.Get(element_size + numbers.size(), matches, Layout{element_size, numbers});
}

bool Layout::Includes(const Layout* whole, const Layout* part) {
  return part == nullptr || (whole != nullptr && std::ranges::includes(whole->numbers, part->numbers));
}

double Layout::Epsilon() const {
  return std::ranges::count(numbers, ir::Type::kF32, &ad::Number::type) > 0 ? FLT_EPSILON : DBL_EPSILON;
}

const DeclaredType& DeclaredType::Of(std::int64_t element_size, detail::DescribeMembers describe) {
  const auto matches = [&](const KnownType& known) {
    return known.describe == describe && known.element_size == element_size;
  };
  return types.Get(reinterpret_cast<std::size_t>(describe) / 16, matches, element_size, describe).type;
}

}  // namespace pbricks::runtime::tape
