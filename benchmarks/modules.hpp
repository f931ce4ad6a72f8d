// Opens the peers, which lie in peers/ beside the program as NAME.VARIANT.so.
#pragma once

#include <string>
#include <vector>

namespace benchmark {

struct Module {
  std::string variant;
  void* handle;

  /// Null if the module has no such function.
  void* Find(const char* function) const;
};

struct Peer {
  std::vector<Module> modules;  ///< The variants that this machine can run.
  std::string absence;          ///< Why there is none.
};

const Peer& OpenPeer(const std::string& name);

std::string ProgramFolder();

}  // namespace benchmark
