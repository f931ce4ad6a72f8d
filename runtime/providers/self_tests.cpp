#include "runtime/providers/self_tests.hpp"

#include <bit>
#include <numeric>

#include "runtime/cache/disk_cache.hpp"
#include "runtime/providers/own_kernel.hpp"

namespace pbricks::runtime {
namespace {

constexpr std::int64_t kGroup = 128;
constexpr std::int64_t kItems = 2 * kGroup;

/// Every second sub-group takes the branch. Each item then writes what its neighbour had, its sub-group's
/// votes, and two sums of its group's first items.
constexpr const char* kExchanges = R"(
  kernel "sub-group test"
  parameter $words scatter 8
  parameter $item groupitem
  object @words stream $words align 8
  %index = index
  %at = mul %index, 32
  %size = subgroupsize
  %wide_size:i64 = zext %size
  %parity = and %index, %wide_size
  %is_odd = ne %parity, 0
  %lane = lane
  %other = xor %lane, 1
  %neighbor:i64 = if ^choice %is_odd {
    %passed = shuffle %index, %other
    break ^choice %passed
  } else {
    break ^choice %index
  }
  store @words %at, %neighbor
  %rest = urem %index, 3
  %vote = eq %rest, 0
  %votes = ballot %vote
  %at1 = add %at, 8
  store @words %at1, %votes
  %sum = inclusivescan add %index
  %at2 = add %at, 16
  store @words %at2, %sum
  %real:f32 = utof %index
  %real_sum = inclusivescan add %real
  %whole_sum:i64 = ftou %real_sum
  %at3 = add %at, 24
  store @words %at3, %whole_sum
)";

bool SubGroupsWork(Device& device, const codegen::Target& target) {
  const auto lanes = static_cast<std::uint64_t>(target.sub_group_size);
  std::vector<std::uint64_t> expected;
  for (std::uint64_t item = 0, sum = 0; item < kItems; ++item) {
    std::uint64_t votes = 0;
    for (std::uint64_t lane = 0; lane < lanes; ++lane)
      votes |= std::uint64_t{(item / lanes * lanes + lane) % 3 == 0} << lane;
    sum = item % kGroup == 0 ? item : sum + item;
    expected.insert(expected.end(), {(item & lanes) != 0 ? item ^ 1 : item, votes, sum, sum});
  }
  codegen::Request request;
  request.facts.shapes[1] = {{kGroup, 1, 1}};
  return OwnKernel(device, target, kExchanges, request)
             .Transform(std::vector<std::uint64_t>(expected.size()), kItems) == expected;
}

}  // namespace

std::string Remembered(const std::string& name, const DeviceDescription& device,
                       const std::function<std::string()>& test) {
  const std::string key =
      name + '\n' + device.name + '\n' + device.driver_version + '\n' + TargetKey(device.target);
  if (std::optional<std::string> known = ReadNote(key)) return std::move(*known);
  std::string answer = test();
  WriteNote(key, answer);
  return answer;
}

void TestSubGroups(Device& device, DeviceDescription& description) {
  codegen::Target& target = description.target;
  if (target.sub_group_size == 1) return;
  try {
    if (Remembered("sub-groups", description,
                   [&] { return SubGroupsWork(device, target) ? "work" : "fail"; }) == "work")
      return;
  } catch (const std::runtime_error&) {
    // A driver that cannot compile the test may still take kernels without sub-groups.
  }
  target.sub_group_size = 1;
}

}  // namespace pbricks::runtime
