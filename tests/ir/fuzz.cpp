#include <cstdint>

#include "tests/ir/readers.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
#ifdef PBRICKS_FUZZ_TEXT
  pbricks::test::AcceptsText(bytes);
#else
  pbricks::ir::FindStored(bytes);
  if (size >= pbricks::test::kStoredHeaderBytes)
    pbricks::test::AcceptsContent(bytes.substr(pbricks::test::kStoredHeaderBytes));
#endif
  return 0;
}
