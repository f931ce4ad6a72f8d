#include "benchmarks/modules.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <map>

namespace benchmark {
namespace {

namespace fs = std::filesystem;

/// Peers are held to the instruction set that PBRICKS_CPU holds the JIT to.
int UsableVectorBits() {
#ifdef __x86_64__
  const char* setting = std::getenv("PBRICKS_CPU");
  const std::string cpu = setting ? setting : "";
  if (cpu == "x86-64" || cpu == "x86-64-v2" || !__builtin_cpu_supports("avx2")) return 128;
  return cpu == "x86-64-v3" || !__builtin_cpu_supports("avx512bw") ? 256 : 512;
#else
  return 128;
#endif
}

void SetPeerDefaults() {
  // Idle workers must stop spinning in the pause between two contenders, but not between one's runs.
  setenv("KMP_BLOCKTIME", "2", 0);
  setenv("OPENBLAS_THREAD_TIMEOUT", "22", 0);
  // OpenBLAS takes a processor newer than itself for a very old one.
  if (UsableVectorBits() > 128)
    setenv("OPENBLAS_CORETYPE", UsableVectorBits() == 512 ? "SkylakeX" : "Haswell", 0);
}

Peer Open(const std::string& name) {
  SetPeerDefaults();
  Peer peer{.absence = "not built"};
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(ProgramFolder() + "/peers", ignored)) {
    const std::string stem = file.stem();
    if (file.extension() != ".so" || !stem.starts_with(name + ".")) continue;
    const Module module{stem.substr(name.size() + 1), dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)};
    if (!module.handle) {
      peer.absence = dlerror();
    } else if (auto* bits = reinterpret_cast<int (*)()>(module.Find("VectorBits"));
               bits && bits() > UsableVectorBits()) {
      peer.absence = "built for wider vectors";
    } else {
      peer.modules.push_back(module);
    }
  }
  return peer;
}

}  // namespace

void* Module::Find(const char* function) const { return dlsym(handle, function); }

const Peer& OpenPeer(const std::string& name) {
  static std::map<std::string, Peer> peers;
  if (!peers.contains(name)) peers[name] = Open(name);
  return peers[name];
}

std::string ProgramFolder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

}  // namespace benchmark
