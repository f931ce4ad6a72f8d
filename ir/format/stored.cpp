// The stored form. docs/ir.md gives the layout.
#include "ir/format/stored.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <utility>

#include "ir/format/literal.hpp"
#include "ir/format/verify.hpp"
#include "ir/names.hpp"
#include "ir/signature.hpp"

namespace pbricks::ir {
namespace {

constexpr std::string_view kMagic = "\x89PBRICKS";
constexpr std::size_t kVersionAt = 8;
constexpr std::size_t kSizeAt = 12;
constexpr std::size_t kDigestAt = 16;
constexpr std::size_t kHeaderBytes = 32;
/// A repeated string takes a byte or two to store, so its copies need a bound of their own.
constexpr std::size_t kMaxStringBytes = std::size_t{256} << 20;

[[noreturn]] void Damaged(const std::string& flaw) {
  throw InvalidKernel("the stored kernel is damaged: " + flaw);
}

void AppendFixed(std::string& bytes, std::uint64_t value, int size) {
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
}

std::uint64_t FixedAt(std::string_view bytes, std::size_t offset, int size) {
  std::uint64_t value = 0;
  for (int i = 0; i < size; ++i)
    value |= std::uint64_t{static_cast<unsigned char>(bytes[offset + i])} << (8 * i);
  return value;
}

/// The fields before the body, in stored order, for a Writer or a Reader.
template <class Archive, class KernelType>
void Declarations(Archive& archive, KernelType& kernel, std::uint64_t version) {
  const auto place = [&](auto& location) {
    archive.Text(location.file);
    archive.Signed(location.line);
  };
  archive.Text(kernel.name);
  place(kernel.location);
  archive.Enumerator(kernel.reach);
  archive.Text(kernel.obstacle);
  archive.Text(kernel.remedy);
  place(kernel.obstacle_location);
  archive.List(kernel.parameters, [&](auto& parameter) {
    archive.Enumerator(parameter.kind);
    archive.Signed(parameter.element_size);
  });
  archive.List(kernel.objects, [&](auto& object) {
    archive.Enumerator(object.kind);
    archive.Signed(object.parameter);
    archive.Signed(object.size);
    archive.Signed(object.alignment);
    archive.List(object.path, [&](auto& step) { archive.Signed(step); });
    archive.Bytes(object.data);
  });
  archive.List(kernel.sites, [&](auto& site) {
    archive.Enumerator(site.kind);
    archive.Signed(site.parameter);
    archive.Text(site.text);
    place(site.location);
  });
  if (version < 2) return;
  archive.List(kernel.captures, [&](auto& capture) {
    archive.Enumerator(capture.kind);
    for (auto* index : {&capture.parameter, &capture.object, &capture.holder}) archive.Signed(*index);
    for (auto* bytes : {&capture.offset, &capture.stride, &capture.size}) archive.Signed(*bytes);
    place(capture.location);
  });
}

std::uint32_t VersionFor(const Kernel& kernel) { return kernel.captures.empty() ? 1 : 2; }

class Writer {
 public:
  explicit Writer(const Kernel& kernel) : kernel_(kernel), numbers_(kernel.registers.size()) {}

  std::string Run() {
    Declarations(*this, kernel_, VersionFor(kernel_));
    WriteRegion(kernel_.body, 0);
    return std::move(bytes_);
  }

  void Unsigned(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }
  void Signed(std::int64_t value) {
    Unsigned(static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63));
  }
  void Bytes(std::string_view bytes) {
    Unsigned(bytes.size());
    bytes_ += bytes;
  }
  void Text(std::string_view text) {
    const auto [entry, is_new] = words_.emplace(text, words_.size());
    Unsigned(entry->second);
    if (is_new) Bytes(text);
  }
  template <class Enum>
  void Enumerator(Enum value) {
    Text(Name(value));
  }
  template <class Item, class Visitor>
  void List(const std::vector<Item>& items, const Visitor& visit) {
    Unsigned(items.size());
    for (const Item& item : items) visit(item);
  }

 private:
  void WriteImmediate(const Instruction& instruction, Immediate kind, std::int64_t value, int depth) {
    if (VisitEnumeration(kind, [&](auto sample) { Enumerator(static_cast<decltype(sample)>(value)); }))
      return;
    if (kind == Immediate::kBits) {
      Signed(SignExtend(static_cast<Bits>(value), kernel_.TypeOf(instruction.Result())));
    } else if (kind == Immediate::kLabel) {
      if (instruction.regions.empty()) Unsigned(depth - 1 - depths_.at(value));
    } else if (kind != Immediate::kNone) {
      Signed(value);
    }
  }

  void WriteRegion(const Region& region, int depth) {
    List(region, [&](const Instruction& instruction) {
      const Signature signature(instruction.op);
      Enumerator(instruction.op);
      if (MayCarryNoSignedWrap(instruction.op)) Unsigned(instruction.no_signed_wrap ? 1 : 0);
      if (signature.Operands() == Signature::kAnyNumber) Unsigned(instruction.operands.size());
      for (const Reg reg : instruction.operands) Unsigned(defined_ - 1 - numbers_[reg]);
      if (signature.Results() == Signature::kAnyNumber) Unsigned(instruction.results.size());
      for (const Reg reg : instruction.results) {
        Unsigned(static_cast<std::uint64_t>(kernel_.TypeOf(reg)));
        numbers_[reg] = defined_++;
      }
      for (const Reg reg : instruction.parameters) numbers_[reg] = defined_++;
      WriteImmediate(instruction, Info(instruction.op).a, instruction.a, depth);
      WriteImmediate(instruction, Info(instruction.op).b, instruction.b, depth);
      if (!instruction.regions.empty()) depths_[instruction.a] = depth;
      for (const Region& inner : instruction.regions) WriteRegion(inner, depth + 1);
    });
  }

  const Kernel& kernel_;
  std::string bytes_;
  std::unordered_map<std::string_view, std::size_t> words_;
  std::vector<Reg> numbers_;
  Reg defined_ = 0;
  std::unordered_map<Label, int> depths_;
};

/// Nothing is allocated ahead of the bytes that describe it, so a false count just runs out of them.
class Reader {
 public:
  explicit Reader(std::string_view content) : rest_(content) {}

  Kernel Run(std::uint64_t version) {
    Declarations(*this, kernel_, version);
    ReadRegion(kernel_.body);
    if (!rest_.empty()) Damaged("bytes follow its body");
    return std::move(kernel_);
  }

  template <class Integer>
  void Signed(Integer& field) {
    const std::uint64_t folded = Unsigned();
    const auto value = static_cast<std::int64_t>(folded >> 1 ^ -(folded & 1));
    if (!std::in_range<Integer>(value)) Damaged("a number is out of range");
    field = static_cast<Integer>(value);
  }
  void Bytes(std::string& field) { field = Take(Unsigned()); }
  void Text(std::string& field) {
    const std::string_view word = Word();
    string_bytes_ += word.size();
    if (string_bytes_ > kMaxStringBytes) Damaged("its strings are too long");
    field = word;
  }
  template <class Enum>
  void Enumerator(Enum& field) {
    constexpr std::size_t kShown = 40;
    const std::string_view word = Word();
    const auto value = FromName<Enum>(word);
    if (!value) {
      throw InvalidKernel("the stored kernel uses " + Quote(word.substr(0, kShown)) +
                          ", which this version of pbricks does not know; update the library");
    }
    field = *value;
  }
  template <class Item, class Visitor>
  void List(std::vector<Item>& items, const Visitor& visit) {
    for (std::uint64_t count = Unsigned(); count > 0; --count) visit(items.emplace_back());
  }

 private:
  std::string_view Take(std::uint64_t size) {
    if (size > rest_.size()) Damaged("it ends early");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::uint64_t Unsigned() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(Take(1).front());
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    Damaged("a number is too long");
  }

  std::size_t Below(std::size_t limit) {
    const std::uint64_t value = Unsigned();
    if (value >= limit) Damaged("an index is out of range");
    return value;
  }

  /// An index counted from the last of `count` items.
  std::size_t Backwards(std::size_t count) { return count - 1 - Below(count); }

  std::string_view Word() {
    const std::size_t index = Below(words_.size() + 1);
    if (index == words_.size()) words_.push_back(Take(Unsigned()));
    return words_[index];
  }

  std::uint64_t Count(std::string_view letters) {
    return letters == Signature::kAnyNumber ? Unsigned() : letters.size();
  }

  std::int64_t ReadImmediate(const Instruction& instruction, Immediate kind) {
    std::int64_t value = 0;
    const auto read_word = [&](auto enumerator) {
      Enumerator(enumerator);
      value = static_cast<std::int64_t>(enumerator);
    };
    if (kind == Immediate::kNone || VisitEnumeration(kind, read_word)) return value;
    if (kind == Immediate::kLabel) {
      return RegionCount(instruction.op) > 0 ? kernel_.NewLabel() : enclosing_[Backwards(enclosing_.size())];
    }
    Signed(value);
    if (kind != Immediate::kBits) return value;
    return static_cast<std::int64_t>(
        Truncate(static_cast<Bits>(value), kernel_.TypeOf(instruction.Result())));
  }

  void ReadHead(Instruction& instruction) {
    Enumerator(instruction.op);
    const Signature signature(instruction.op);
    if (MayCarryNoSignedWrap(instruction.op)) instruction.no_signed_wrap = Below(2) == 1;
    for (std::uint64_t count = Count(signature.Operands()); count > 0; --count) {
      instruction.operands.push_back(static_cast<Reg>(Backwards(kernel_.registers.size())));
    }
    for (std::uint64_t count = Count(signature.Results()); count > 0; --count) {
      instruction.results.push_back(kernel_.NewRegister(static_cast<Type>(Below(kNames<Type>.size()))));
    }
    if (instruction.op == Op::kLoop) {
      for (const Reg reg : instruction.operands)
        instruction.parameters.push_back(kernel_.NewRegister(kernel_.TypeOf(reg)));
    }
    instruction.a = ReadImmediate(instruction, Info(instruction.op).a);
    instruction.b = ReadImmediate(instruction, Info(instruction.op).b);
  }

  void ReadRegion(Region& region) {
    if (std::ssize(enclosing_) > kMaxNesting) Damaged("constructs nest too deeply");
    List(region, [&](Instruction& instruction) {
      ReadHead(instruction);
      instruction.regions.resize(RegionCount(instruction.op));
      enclosing_.push_back(instruction.a);
      for (Region& inner : instruction.regions) ReadRegion(inner);
      enclosing_.pop_back();
    });
  }

  std::string_view rest_;
  Kernel kernel_;
  std::vector<std::string_view> words_;
  std::size_t string_bytes_ = 0;
  std::vector<Label> enclosing_;
};

}  // namespace

Digest Hash(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.empty() ? "" : bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

std::string Store(const Kernel& kernel) {
  Verify(kernel);
  const std::string content = Writer(kernel).Run();
  if (!std::in_range<std::uint32_t>(content.size())) throw InvalidKernel("the kernel is too large to store");
  std::string bytes(kMagic);
  AppendFixed(bytes, VersionFor(kernel), 4);
  AppendFixed(bytes, content.size(), 4);
  for (const std::uint64_t word : Hash(content)) AppendFixed(bytes, word, 8);
  return bytes + content;
}

Kernel Restore(std::string_view bytes) {
  const Digest digest = StoredDigest(bytes);
  const std::uint64_t version = FixedAt(bytes, kVersionAt, 4);
  if (version == 0) Damaged("its version is 0");
  if (version > kStoredVersion) {
    throw InvalidKernel("the kernel is stored in format " + std::to_string(version) +
                        ", and this version of pbricks reads up to " + std::to_string(kStoredVersion) +
                        "; update the library");
  }
  const std::string_view content = bytes.substr(kHeaderBytes);
  if (content.size() != FixedAt(bytes, kSizeAt, 4)) Damaged("its size is wrong");
  if (Hash(content) != digest) Damaged("its checksum is wrong");
  Kernel kernel = Reader(content).Run(version);
  Verify(kernel);
  return kernel;
}

Digest StoredDigest(std::string_view bytes) {
  if (bytes.size() < kHeaderBytes || !bytes.starts_with(kMagic))
    throw InvalidKernel("the bytes are no stored kernel");
  return {FixedAt(bytes, kDigestAt, 8), FixedAt(bytes, kDigestAt + 8, 8)};
}

std::vector<std::string_view> FindStored(std::string_view file) {
  std::vector<std::string_view> found;
  for (std::size_t at = file.find(kMagic); at != std::string_view::npos; at = file.find(kMagic)) {
    file.remove_prefix(at);
    if (file.size() < kHeaderBytes) break;
    const std::size_t size = kHeaderBytes + FixedAt(file, kSizeAt, 4);
    const bool is_whole =
        size <= file.size() && Hash(file.substr(kHeaderBytes, size - kHeaderBytes)) == StoredDigest(file);
    if (is_whole) found.push_back(file.substr(0, size));
    file.remove_prefix(is_whole ? size : kMagic.size());
  }
  return found;
}

}  // namespace pbricks::ir
