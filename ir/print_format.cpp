#include "ir/print_format.hpp"

#include <charconv>

namespace pbricks::ir {
namespace {

constexpr std::string_view kDigits = "0123456789";

class Parser {
 public:
  explicit Parser(std::string_view format) : rest_(format) {}

  Conversion Next() {
    Conversion conversion{.before = Take(rest_.find('%'))};
    if (!Skip('%')) return conversion;
    const std::optional<int> numbered = Numbered();
    conversion.flags = TakeAll("-+ #0'I");
    conversion.width = Amount();
    if (Skip('.')) conversion.precision = Amount();
    conversion.length = TakeAll("hljztLqZ");
    if (!rest_.empty()) conversion.letter = Take(1).front();
    if (conversion.letter != '%') conversion.value = numbered ? *numbered : next_++;
    return conversion;
  }

 private:
  std::string_view Take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view TakeAll(std::string_view symbols) { return Take(rest_.find_first_not_of(symbols)); }
  bool Skip(char symbol) { return rest_.starts_with(symbol) && !Take(1).empty(); }

  /// The argument that "3$" names.
  std::optional<int> Numbered() {
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of(kDigits));
    int number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (number < 1 || !rest_.substr(digits.size()).starts_with('$')) return std::nullopt;
    Take(digits.size() + 1);
    return number - 1;
  }

  Conversion::Amount Amount() {
    if (!Skip('*')) return {TakeAll(kDigits)};
    const std::optional<int> numbered = Numbered();
    return {.argument = numbered ? *numbered : next_++};
  }

  std::string_view rest_;
  int next_ = 0;
};

}  // namespace

std::vector<Conversion> ParsePrintFormat(std::string_view format) {
  Parser parser(format);
  std::vector<Conversion> conversions;
  do {
    conversions.push_back(parser.Next());
  } while (conversions.back().letter != '\0');
  return conversions;
}

}  // namespace pbricks::ir
