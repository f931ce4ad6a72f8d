// The command line of an example.
#pragma once

#include <string>
#include <vector>

class Arguments {
 public:
  /// Throws std::runtime_error with `usage` for an option, or for too few or too many arguments.
  Arguments(int argc, char** argv, int least, int most, const char* usage);

  /// Positions count from 1. These throw std::runtime_error for an argument that does not suit.
  int Number(int position, int fallback, int low, int high) const;
  std::string Input(int position) const { return words_.at(position); }
  /// A file to write, which no other argument may name.
  std::string Output(int position, const std::string& fallback) const;

 private:
  std::vector<std::string> words_;
  const char* usage_;
};
