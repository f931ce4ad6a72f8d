#pragma once

#include <array>
#include <cstddef>

namespace pbricks::runtime {

/// The start of HIP 5's hipDeviceProp_t. Later versions keep this layout behind the symbol
/// hipGetDeviceProperties, whereas they renumber the attributes and have none for the architecture.
struct HipProperties {
  std::array<char, 256> name;
  std::size_t memory;
  std::size_t group_memory;
  int registers;
  int wave_size;
  int max_group_size;
  std::array<int, 9> dimensions_and_clocks;
  std::size_t constant_memory;
  std::array<int, 2> capability;
  int compute_units;
  int cache_bytes;
  std::array<int, 5> modes;
  int pci_domain;
  int pci_bus;
  int pci_device;
  std::size_t memory_per_unit;
  std::array<int, 3> board;
  std::array<char, 256> architecture;
  std::array<char, 1024> rest;
};

}  // namespace pbricks::runtime
