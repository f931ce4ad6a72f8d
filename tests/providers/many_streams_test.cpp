// More streams than any driver takes as arguments.
#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

template <std::size_t>
using Field = GatherStream<int>;

template <std::size_t... kIndex>
void CheckWeightedSum(std::index_sequence<kIndex...> /*unused*/) {
  constexpr int kCount = sizeof...(kIndex);
  std::vector<std::vector<int>> fields;
  for (int field = 0; field < kCount; ++field) fields.push_back(Iota(5, field));
  const auto brick = Strict([](OutputStream<int> out, Field<kIndex>... field) {
    int sum = 0;
    for (const int term : {field[out.X()] * static_cast<int>(kIndex)...}) sum += term;
    out.Write(sum);
  });
  std::vector<int> sums(5);
  brick.GetResults(sums, fields[kIndex]...);
  int expected = 0;
  for (int field = 0; field < kCount; ++field) expected += (field + 4) * field;
  CHECK(sums[4] == expected);

  fields.back().pop_back();
  CHECK(Thrown<KernelError>([&] { brick.GetResults(sums, fields[kIndex]...); }).Index() == 4);
}

}  // namespace

TEST_CASE("A kernel takes hundreds of streams, and checks each") {
  CheckWeightedSum(std::make_index_sequence<260>{});
}

}  // namespace pbricks::test
