#include "runtime/cache/disk_cache.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/stat.h>

#include <cstdlib>
#include <cstring>
#include <span>

#include "codegen/compile.hpp"
#include "runtime/cache/cache_folder.hpp"

namespace pbricks::runtime {
namespace {

/// Fields joined so that no two lists of them give the same bytes.
class Key {
 public:
  Key& operator<<(std::string_view text) {
    *this << text.size();
    bytes_ += text;
    return *this;
  }
  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  Key& operator<<(T value) {
    bytes_ += std::to_string(static_cast<std::int64_t>(value)) + ",";
    return *this;
  }
  const std::string& Bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

std::string FindBuildId(std::string_view notes, std::size_t alignment) {
  const auto padded = [&](std::size_t size) { return (size + alignment - 1) / alignment * alignment; };
  ElfW(Nhdr) note{};
  while (notes.size() >= sizeof note) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t start = padded(sizeof note + note.n_namesz);
    if (start + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID) return std::string(notes.substr(start, note.n_descsz));
    notes.remove_prefix(std::min(notes.size(), padded(start + note.n_descsz)));
  }
  return "";
}

/// What tells this build of the library, and so of its LLVM, from any other: the linker's hash of
/// the file, or else the file's place, size and time. Empty if neither is known.
std::string FindBuildIdentity() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&FindBuildIdentity), &library) == 0) return "";
  const auto* base = static_cast<const char*>(library.dli_fbase);
  const auto* header = static_cast<const ElfW(Ehdr)*>(library.dli_fbase);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(base + header->e_phoff), header->e_phnum);
  std::optional<ElfW(Addr)> first_address;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_LOAD && !first_address) first_address = segment.p_vaddr - segment.p_offset;
    if (segment.p_type != PT_NOTE || !first_address) continue;
    std::string id = FindBuildId({base + (segment.p_vaddr - *first_address), segment.p_memsz},
                                 segment.p_align == 8 ? 8 : 4);
    if (!id.empty()) return id;
  }
  struct stat file{};
  if (stat(library.dli_fname, &file) != 0) return "";
  return (Key() << file.st_dev << file.st_ino << file.st_size << file.st_mtim.tv_sec << file.st_mtim.tv_nsec)
      .Bytes();
}

std::optional<ir::Digest> EntryKey(std::string_view kind, std::string_view key) {
  // Not destroyed, because a launch may come from the destructor of a static.
  static const auto* const identity = new std::string(FindBuildIdentity());
  if (identity->empty()) return std::nullopt;
  return ir::Hash((Key() << *identity << kind << key).Bytes());
}

std::string ProgramKey(const codegen::Program& program, const std::string& driver_version) {
  Key key;
  key << driver_version << TargetKey(program.target) << program.math << program.aliased << program.borrowed
      << program.workers << ir::Store(program.kernel);
  for (const codegen::Argument& argument : program.arguments) key << argument.kind;
  for (const ir::Label label : program.hints.rare) key << label;
  for (const int object : program.hints.streamed) key << object;
  key << program.hints.prefetches << program.hints.resident << program.schedule.run;
  return key.Bytes();
}

}  // namespace

std::string TargetKey(const codegen::Target& target) {
  // Naming every field makes a new one a compile error here, and not a stale entry.
  const auto& [isa, architecture, features, version, vector_bytes, lanes, cache_bytes, compute_units,
               sub_group_size, max_group_size, group_memory, argument_bytes, has_double, has_half,
               has_float_atomic_add, has_int64_atomics, reaches_pinned_memory] = target;
  Key key;
  key << isa << architecture << features << version << vector_bytes << lanes << cache_bytes << compute_units
      << sub_group_size << max_group_size << group_memory << argument_bytes << has_double << has_half
      << has_float_atomic_add << has_int64_atomics << reaches_pinned_memory;
  return key.Bytes();
}

std::string CompileCached(const codegen::Program& program, const std::string& driver_version,
                          bool& compiled) {
  const char* dump = std::getenv("PBRICKS_DUMP");
  const bool dumping = dump != nullptr && *dump != '\0';
  const auto key = dumping ? std::nullopt : EntryKey("code", ProgramKey(program, driver_version));
  const CacheFolder folder = CacheFolder::FromEnvironment();
  std::optional<std::string> code = key ? folder.Read(*key) : std::nullopt;
  compiled = !code;
  if (code) return std::move(*code);
  code = codegen::Emit(program);
  if (key) folder.Write(*key, *code);
  return std::move(*code);
}

std::optional<std::string> ReadNote(std::string_view key) {
  const auto entry = EntryKey("note", key);
  return entry ? CacheFolder::FromEnvironment().Read(*entry) : std::nullopt;
}

void WriteNote(std::string_view key, std::string_view value) {
  if (const auto entry = EntryKey("note", key)) CacheFolder::FromEnvironment().Write(*entry, value);
}

}  // namespace pbricks::runtime
