#include "runtime/job/prints.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <span>
#include <utility>

#include "ir/print_format.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/support/log.hpp"

namespace pbricks::runtime {
namespace {

struct Record {
  std::uint64_t index;
  std::uint32_t site;
  std::span<const std::uint64_t> operands;
};

/// Formats one call. Each conversion goes to snprintf alone, with the type that it names.
class Formatter {
 public:
  Formatter(const Job& job, std::span<const std::uint64_t> operands, std::string& text)
      : job_(job), operands_(operands), text_(text) {}

  void Run(std::string_view format) {
    for (const ir::Conversion& conversion : ir::ParsePrintFormat(format)) {
      text_ += conversion.before;
      if (conversion.letter != '\0') Convert(conversion);
    }
  }

 private:
  std::uint64_t Operand(std::size_t index) const { return index < operands_.size() ? operands_[index] : 0; }

  std::string Digits(const ir::Conversion::Amount& amount) const {
    return amount.argument ? std::to_string(static_cast<int>(Operand(*amount.argument)))
                           : std::string(amount.digits);
  }

  void Convert(const ir::Conversion& conversion) {
    std::string spec = '%' + std::string(conversion.flags) + Digits(conversion.width);
    if (conversion.precision && !Digits(*conversion.precision).starts_with('-'))
      spec += '.' + Digits(*conversion.precision);
    const char letter = conversion.letter;
    const auto is_any_of = [letter](std::string_view letters) {
      return letters.find(letter) != std::string_view::npos;
    };
    const std::uint64_t value = Operand(conversion.value);
    const bool is_wide = conversion.length == "l" || is_any_of("CS");
    if (is_any_of("diouxXbB") && (conversion.length.empty() || conversion.length[0] == 'h')) {
      Append(spec + std::string(conversion.length) + letter, static_cast<int>(value));
    } else if (is_any_of("diouxXbB")) {
      Append(spec + "ll" + letter, static_cast<long long>(value));
    } else if (is_any_of("fFeEgGaA")) {
      Append(spec + letter, std::bit_cast<double>(value));
    } else if (is_any_of("cC")) {
      Append(spec + (is_wide ? "lc" : "c"), static_cast<int>(value));
    } else if (is_any_of("sS")) {
      AppendString(spec, value, is_wide);
    } else if (letter == 'p') {
      Append(spec + letter, reinterpret_cast<void*>(value));
    } else {
      text_ += letter == '%' ? "%" : spec + letter;
    }
  }

  void AppendString(const std::string& spec, std::uint64_t pointer, bool is_wide) {
    const std::string bytes = StringAt(pointer);
    if (!is_wide || pointer == 0) return Append(spec + 's', bytes.c_str());
    std::wstring wide(bytes.size() / sizeof(wchar_t), L'\0');
    std::memcpy(wide.data(), bytes.data(), wide.size() * sizeof(wchar_t));
    Append(spec + "ls", wide.c_str());
  }

  template <class T>
  void Append(const std::string& spec, T value) {
    const int size = std::snprintf(nullptr, 0, spec.c_str(), value);
    if (size <= 0) return;
    text_.resize(text_.size() + size);
    std::snprintf(text_.data() + text_.size() - size, size + 1, spec.c_str(), value);
  }

  std::string StringAt(std::uint64_t pointer) const {
    const std::vector<ir::Object>& objects = job_.kernel->Ir().objects;
    const std::uint64_t tag = pointer >> ir::kPointerTagShift;
    if (tag == 0 || tag > objects.size()) return "(null)";
    const ir::Object& object = objects[tag - 1];
    std::string bytes = object.data;
    if (object.kind == ir::ObjectKind::kHost) {
      bytes.resize(object.size);
      job_.ReadHost(object.parameter, object.path, 0, object.size, bytes.data());
    }
    const std::uint64_t offset = pointer - (tag << ir::kPointerTagShift);
    return offset < bytes.size() ? bytes.substr(offset) : "(a string in the kernel's memory)";
  }

  const Job& job_;
  std::span<const std::uint64_t> operands_;
  std::string& text_;
};

}  // namespace

std::int64_t PrintWordsUsed(std::uint64_t first_word) {
  return 1 + static_cast<std::int64_t>(std::min<std::uint64_t>(first_word, codegen::kPrintWords - 1));
}

void Prints::Add(const Job& job, const std::uint64_t* words) {
  std::vector<Record> records;
  std::span<const std::uint64_t> rest(words + 1, words + PrintWordsUsed(words[0]));
  while (rest.size() >= 2 && rest.size() - 2 >= rest[0] >> 32) {
    const std::size_t count = rest[0] >> 32;
    records.push_back({rest[1], static_cast<std::uint32_t>(rest[0]), rest.subspan(2, count)});
    rest = rest.subspan(2 + count);
  }
  if (words[0] >= codegen::kPrintWords) {
    WarnOnce(Prefix(job.GetLocation()) + "the kernel printed more than its buffer holds; some text is lost");
  }
  std::ranges::sort(records, {},
                    [](const Record& record) { return std::pair(record.index, record.operands.data()); });
  for (const Record& record : records) {
    const ir::Site& site = job.kernel->Ir().sites.at(record.site);
    Formatter(job, record.operands, site.kind == ir::SiteKind::kErrorPrint ? errors_ : output_)
        .Run(site.text);
  }
}

void Prints::Append(const Prints& later) {
  output_ += later.output_;
  errors_ += later.errors_;
}

void Prints::Write() {
  if (!output_.empty()) std::fwrite(output_.data(), 1, output_.size(), stdout);
  if (!errors_.empty()) std::fwrite(errors_.data(), 1, errors_.size(), stderr);
  output_.clear();
  errors_.clear();
}

}  // namespace pbricks::runtime
