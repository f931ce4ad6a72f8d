#include "runtime/job/prints.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <span>
#include <utility>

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
  Formatter(const Job& job, const Record& record, std::string& text)
      : job_(job),
        format_(job.kernel->Ir().sites.at(record.site).text),
        operands_(record.operands),
        text_(text) {}

  void Run() {
    while (!format_.empty()) {
      text_ += Take(format_.find('%'));
      if (!format_.empty()) Convert();
    }
  }

 private:
  std::string_view Take(std::size_t count) {
    const std::string_view taken = format_.substr(0, count);
    format_.remove_prefix(taken.size());
    return taken;
  }

  std::uint64_t Next() {
    if (operands_.empty()) return 0;
    return std::exchange(operands_, operands_.subspan(1)).front();
  }

  void Convert() {
    std::string spec(Take(1));
    for (const char symbol : Take(format_.find_first_not_of("-+ #0123456789.*'"))) {
      if (symbol != '*') {
        spec += symbol;
      } else if (const auto number = static_cast<int>(Next()); number < 0 && spec.back() == '.') {
        spec.pop_back();
      } else {
        spec += std::to_string(number);
      }
    }
    const std::string_view length = Take(format_.find_first_not_of("hljztLq"));
    const std::string_view letter = Take(1);
    spec += letter;
    if (letter.empty() || letter == "%") {
      text_ += '%';
    } else if (letter.find_first_of("diouxXbB") == 0) {
      AppendInteger(spec, length);
    } else if (letter.find_first_of("fFeEgGaA") == 0) {
      Append(spec, std::bit_cast<double>(Next()));
    } else if (letter == "c") {
      Append(spec, static_cast<int>(Next()));
    } else if (letter == "s") {
      Append(spec, StringAt(Next()).c_str());
    } else if (letter == "p") {
      Append(spec, reinterpret_cast<void*>(Next()));
    } else {
      text_ += spec;
      Next();
    }
  }

  void AppendInteger(std::string spec, std::string_view length) {
    if (length.empty() || length[0] == 'h')
      return Append(spec.insert(spec.size() - 1, length), static_cast<int>(Next()));
    Append(spec.insert(spec.size() - 1, "ll"), static_cast<long long>(Next()));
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
  std::string_view format_;
  std::span<const std::uint64_t> operands_;
  std::string& text_;
};

}  // namespace

std::int64_t PrintWordsUsed(std::uint64_t first_word) {
  return 1 + static_cast<std::int64_t>(std::min<std::uint64_t>(first_word, codegen::kPrintWords - 1));
}

std::string FormatPrints(const Job& job, const std::uint64_t* words) {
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
  std::string text;
  for (const Record& record : records) Formatter(job, record, text).Run();
  return text;
}

}  // namespace pbricks::runtime
