#include "ir/format/scanner.hpp"

#include <algorithm>
#include <utility>

#include "ir/error.hpp"
#include "ir/format/literal.hpp"

namespace pbricks::ir {

std::size_t Scanner::TokenLength() const {
  if (!rest_.starts_with('"')) return std::max<std::size_t>(rest_.find_first_of(" \t\r\n,;{}()=:\""), 1);
  std::size_t end = 1;
  while (end < rest_.size() && rest_[end] != '"' && rest_[end] != '\n') end += rest_[end] == '\\' ? 2 : 1;
  return end + 1;
}

std::string_view Scanner::Take() {
  const auto skip = [&](std::size_t count) { rest_.remove_prefix(std::min(count, rest_.size())); };
  if (token_ == "\n") ++line_;
  skip(rest_.find_first_not_of(" \t\r,"));
  if (rest_.starts_with(';')) skip(rest_.find('\n'));
  const std::string_view next = rest_.substr(0, TokenLength());
  skip(next.size());
  return std::exchange(token_, next);
}

bool Scanner::Accept(std::string_view token) {
  if (token_ != token) return false;
  Take();
  return true;
}

void Scanner::Expect(std::string_view token) {
  if (!Accept(token)) Expected(Quote(token));
}

std::int64_t Scanner::TakeInteger() {
  const auto bits = ParseLiteral(Type::kI64, token_);
  if (!bits) Expected("an integer");
  Take();
  return static_cast<std::int64_t>(*bits);
}

int Scanner::TakeInt() {
  const std::int64_t number = TakeInteger();
  if (!std::in_range<int>(number)) Fail("the number is too large");
  return static_cast<int>(number);
}

std::string Scanner::TakeString() {
  auto bytes = Unquote(token_);
  if (!bytes) Expected("a string");
  Take();
  return std::move(*bytes);
}

void Scanner::Fail(const std::string& flaw) const {
  throw InvalidKernel("line " + std::to_string(line_) + ": " + flaw);
}

void Scanner::Expected(std::string_view what) const {
  constexpr std::size_t kShown = 40;
  const bool ended = token_.empty() || token_ == "\n";
  Fail("expected " + std::string(what) + ", found " +
       (ended ? "the end of the line" : Quote(token_.substr(0, kShown))));
}

}  // namespace pbricks::ir
