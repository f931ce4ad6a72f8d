#include "tests/providers/hip_double/code_object.hpp"

#include <amd_comgr.h>
#include <elf.h>

#include <cstring>
#include <memory>
#include <stdexcept>

namespace pbricks::test {
namespace {

void Check(amd_comgr_status_t status, const std::string& what) {
  if (status != AMD_COMGR_STATUS_SUCCESS) throw std::runtime_error("comgr cannot read " + what);
}

class Node {
 public:
  explicit Node(amd_comgr_data_t data) { Check(amd_comgr_get_data_metadata(data, &node_), "the metadata"); }
  Node(const Node& map, const char* key) { Check(amd_comgr_metadata_lookup(map.node_, key, &node_), key); }
  Node(const Node& list, std::size_t index) {
    Check(amd_comgr_index_list_metadata(list.node_, index, &node_), "an item");
  }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() { amd_comgr_destroy_metadata(node_); }

  std::size_t Length() const {
    std::size_t length = 0;
    Check(amd_comgr_get_metadata_list_size(node_, &length), "a list");
    return length;
  }
  std::string Text(const char* key) const {
    const Node value(*this, key);
    std::size_t size = 0;
    Check(amd_comgr_get_metadata_string(value.node_, &size, nullptr), key);
    std::string text(size, '\0');
    Check(amd_comgr_get_metadata_string(value.node_, &size, text.data()), key);
    return text.substr(0, text.find('\0'));
  }
  std::size_t Number(const char* key) const { return std::stoul(Text(key)); }

 private:
  amd_comgr_metadata_node_t node_{};
};

}  // namespace

CodeObject::CodeObject(const void* image) {
  if (std::memcmp(image, ELFMAG, SELFMAG) != 0) throw std::runtime_error("the image is not ELF");
  Elf64_Ehdr header{};
  std::memcpy(&header, image, sizeof header);
  if (header.e_machine != EM_AMDGPU || header.e_type != ET_DYN)
    throw std::runtime_error("it is no linked code object");
  version = header.e_ident[EI_ABIVERSION] + 2;

  amd_comgr_data_t data{};
  Check(amd_comgr_create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data), "the image");
  const std::shared_ptr<void> release(nullptr, [data](void*) { amd_comgr_release_data(data); });
  // HIP is given no size either, and takes the section headers for the end.
  Check(amd_comgr_set_data(data, header.e_shoff + header.e_shnum * header.e_shentsize,
                           static_cast<const char*>(image)),
        "the image");
  const Node root(data);
  target = root.Text("amdhsa.target");
  const Node kernels(root, "amdhsa.kernels");
  if (kernels.Length() != 1) throw std::runtime_error("it does not hold one kernel");
  const Node entry(kernels, std::size_t{0});
  kernel = entry.Text(".name");
  wave_size = entry.Number(".wavefront_size");
  max_group_size = entry.Number(".max_flat_workgroup_size");
  group_memory = entry.Number(".group_segment_fixed_size");
  if (entry.Number(".kernarg_segment_size") == 0) return;
  const Node list(entry, ".args");
  for (std::size_t index = 0; index < list.Length(); ++index) {
    const Node argument(list, index);
    // Some machines cannot give them all.
    const std::string kind = argument.Text(".value_kind");
    if (kind.starts_with("hidden_")) throw std::runtime_error("the kernel asks for " + kind);
    arguments.push_back({argument.Number(".offset"), argument.Number(".size")});
  }
}

}  // namespace pbricks::test
