#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pbricks::ir {

/// Splits the text form into tokens: quoted strings, line ends, each of `{}()=:`, and the words
/// between. Commas count as spaces, and a semicolon starts a comment.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) { Take(); }

  /// Empty at the end of the text.
  std::string_view Peek() const { return token_; }
  bool StartsWith(char sigil) const { return token_.starts_with(sigil); }
  int Line() const { return line_; }

  std::string_view Take();
  bool Accept(std::string_view token);
  void Expect(std::string_view token);
  std::int64_t TakeInteger();
  int TakeInt();
  std::string TakeString();

  /// Both throw InvalidKernel, naming the line.
  [[noreturn]] void Fail(const std::string& flaw) const;
  [[noreturn]] void Expected(std::string_view what) const;

 private:
  std::size_t TokenLength() const;

  std::string_view rest_;
  std::string_view token_;
  int line_ = 1;
};

}  // namespace pbricks::ir
