#include "runtime/cluster/npy.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

#include "pbricks/cluster/file_error.hpp"
#include "runtime/support/bytes.hpp"
#include "runtime/support/shapes.hpp"

namespace pbricks::runtime {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::int64_t kLongestHeader = 16 << 20;
constexpr int kDeepestNesting = 64;
constexpr const char* kDamaged = "its header is damaged";

std::string TypeCode(const detail::ElementType& type) { return type.kind + std::to_string(type.size); }

/// At most `count` bytes.
std::string ReadAt(detail::RankFile& file, std::int64_t offset, std::int64_t count) {
  std::string bytes(std::clamp<std::int64_t>(file.Size() - offset, 0, count), '\0');
  file.Read(offset, bytes.data(), std::ssize(bytes));
  return bytes;
}

void Skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

}  // namespace

std::string MakeNpyHeader(const ir::Extents& extents, const detail::ElementType& type) {
  const std::string shape = Spell(extents);
  std::string text = std::string("{'descr': '") + (type.size == 1 || type.kind == 'V' ? '|' : '<') +
                     TypeCode(type) + "', 'fortran_order': False, 'shape': (" +
                     shape.substr(1, shape.size() - 2) + (extents.rank == 1 ? ",), }" : "), }");
  // The elements start at a multiple of 64 bytes.
  text.append(63 - (kMagic.size() + 4 + text.size()) % 64, ' ') += '\n';
  std::string header(kMagic);
  Put(header, std::uint8_t{1}, std::uint8_t{0}, static_cast<std::uint16_t>(text.size()));
  return header + text;
}

NpyHeader::NpyHeader(detail::RankFile& file, std::string name) : file_(file), name_(std::move(name)) {
  const std::string start = ReadAt(file, 0, 12);
  if (start.starts_with("PK")) Refuse("it is a .npz archive; unpack it, or write one array with numpy.save");
  if (!start.starts_with(kMagic)) Refuse("it is no .npy file");
  if (start.size() < 12) Refuse("it is truncated within its header");
  std::string_view bytes = std::string_view(start).substr(kMagic.size());
  const int major = Take<std::uint8_t>(bytes);
  const int minor = Take<std::uint8_t>(bytes);
  if (major < 1 || major > 3 || minor != 0)
    Refuse("its format version is " + std::to_string(major) + '.' + std::to_string(minor) +
           ", not 1.0, 2.0 or 3.0");
  const std::int64_t length = major == 1 ? Take<std::uint16_t>(bytes) : Take<std::uint32_t>(bytes);
  data_offset_ = std::ssize(start) - std::ssize(bytes) + length;
  if (data_offset_ > file.Size()) Refuse("it is truncated within its header");
  if (length > kLongestHeader) Refuse(kDamaged);
  const std::string text = ReadAt(file, data_offset_ - length, length);
  std::string_view rest = text;
  dictionary_ = Parse(rest, 0);
}

void NpyHeader::Refuse(const std::string& problem) const {
  throw FileError("cannot load '" + name_ + "': " + problem);
}

NpyHeader::Value NpyHeader::Parse(std::string_view& text, int depth) const {
  Skip(text, " \t\r\nu");  // Python 2 marks Unicode strings with a u.
  if (text.empty() || depth > kDeepestNesting) Refuse(kDamaged);
  Value value;
  std::size_t length = 1;
  if (const std::size_t bracket = std::string_view("{[(").find(text.front());
      bracket != std::string_view::npos) {
    value.kind = '(';
    text.remove_prefix(1);
    while (Skip(text, " \t\r\n,:"), !text.starts_with("}])"[bracket]))
      value.items.push_back(Parse(text, depth + 1));
  } else if (text.front() == '\'' || text.front() == '"') {
    while (length < text.size() && text[length] != text.front()) length += text[length] == '\\' ? 2 : 1;
    value = {'\'', std::string(text.substr(1, length++ - 1))};
  } else {
    length = text.find_first_of(" \t\r\n,:}])");
    value.text = text.substr(0, length);
  }
  if (length == 0 || length > text.size()) Refuse(kDamaged);
  text.remove_prefix(length);
  return value;
}

const NpyHeader::Value& NpyHeader::Entry(std::string_view key) const {
  for (std::size_t index = 0; index + 1 < dictionary_.items.size(); index += 2) {
    if (dictionary_.items[index].text == key) return dictionary_.items[index + 1];
  }
  Refuse(std::string(kDamaged) + ": it has no '" + std::string(key) + "'");
}

std::int64_t NpyHeader::Number(std::string_view text) const {
  if (text.ends_with('L')) text.remove_suffix(1);  // Python 2's long integers.
  std::int64_t number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  if (number < 0 || end != text.data() + text.size()) Refuse(kDamaged);
  return number;
}

std::int64_t NpyHeader::Times(std::int64_t size, const Value& shape) const {
  if (shape.kind != '(') Refuse(kDamaged);
  for (const Value& length : shape.items) {
    if (__builtin_mul_overflow(size, Number(length.text), &size)) Refuse(kDamaged);
  }
  return size;
}

std::int64_t NpyHeader::ItemSize(const Value& description) const {
  std::int64_t size = 0;
  for (const Value& field : description.items) {
    if (field.items.size() < 2) Refuse(kDamaged);
    const std::int64_t one = ItemSize(field.items[1]);
    if (__builtin_add_overflow(size, field.items.size() > 2 ? Times(one, field.items[2]) : one, &size))
      Refuse(kDamaged);
  }
  if (description.kind == '(') return size;
  std::string_view code = description.text;
  Skip(code, "<>|=");
  if (code.empty()) Refuse(kDamaged);
  if (code.front() == 'O') Refuse("its element type holds Python objects");
  size = std::min(Number(code.substr(1, code.find('[') - 1)), INT64_MAX / 4) * (code.front() == 'U' ? 4 : 1);
  if (description.text.starts_with('>') && size > 1) {
    Refuse("its byte order is big-endian ('" + description.text +
           "'); save a.astype(a.dtype.newbyteorder('<'))");
  }
  return size;
}

Shape NpyHeader::GetShape() const {
  const Value& shape = Entry("shape");
  Times(1, shape);
  const auto length = [&](int axis) { return Number(shape.items[axis].text); };
  switch (shape.items.size()) {
    case 1: return Shape{length(0)};
    case 2: return Shape{length(0), length(1)};
    case 3: return Shape{length(0), length(1), length(2)};
    default: Refuse("its shape has " + std::to_string(shape.items.size()) + " axes, and a stream has 1 to 3");
  }
}

std::int64_t NpyHeader::Require(const ir::Extents& extents, const detail::ElementType& type) const {
  const Value& description = Entry("descr");
  const std::int64_t size = ItemSize(description);
  const bool has_fields = description.kind == '(';
  std::string_view code = description.text;
  Skip(code, "<>|=");
  if (has_fields ? type.kind != 'V' || size != type.size : code != TypeCode(type)) {
    const auto name = [](std::string_view code, std::int64_t bytes) {
      return code.starts_with('V') ? "a record of " + std::to_string(bytes) + " bytes"
                                   : "'" + std::string(code) + "'";
    };
    Refuse("its element type is " + name(has_fields ? "V" : code, size) + ", but the stream's is " +
           name(TypeCode(type), type.size));
  }
  Times(size, Entry("shape"));
  const ir::Extents found = ExtentsOf(GetShape());
  if (found != extents) Refuse("its shape is " + Spell(found) + ", but the stream's is " + Spell(extents));
  const std::string& is_fortran = Entry("fortran_order").text;
  if (is_fortran != "True" && is_fortran != "False") Refuse(kDamaged);
  if (is_fortran == "True" && found.Size() > std::ranges::max(found.lengths))
    Refuse("it is in Fortran order; save numpy.ascontiguousarray(a)");
  const std::int64_t bytes = found.Size() * size;
  const std::int64_t present = file_.Size() - data_offset_;
  // NumPy can append one array to another, and reads the first.
  if (present < bytes ||
      (present > bytes && ReadAt(file_, data_offset_ + bytes, std::ssize(kMagic)) != kMagic)) {
    Refuse(std::string(present < bytes ? "it is truncated" : "it is too long") +
           ": the size of its data is " + std::to_string(present) + " bytes, but its shape needs " +
           std::to_string(bytes));
  }
  return data_offset_;
}

}  // namespace pbricks::runtime
