#include "codegen/llvm/amdgcn_link.hpp"

#include <dlfcn.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>

#include <fstream>
#include <mutex>
#include <tuple>

#include "codegen/target.hpp"

namespace pbricks::codegen {
namespace {

std::string FindLld() {
  const std::string version = std::to_string(LLVM_VERSION_MAJOR);
  for (const std::string& name : {"ld.lld-" + version, std::string("ld.lld")}) {
    if (auto path = llvm::sys::findProgramByName(name)) return *path;
  }
  if (auto path = llvm::sys::findProgramByName("ld.lld",
                                               {"/usr/lib/llvm-" + version + "/bin", "/opt/rocm/llvm/bin"})) {
    return *path;
  }
  throw Unsupported("ld.lld is not installed");
}

std::string ReadFile(const std::string& path) {
  const auto file = llvm::MemoryBuffer::getFile(path);
  return file ? (*file)->getBuffer().str() : "";
}

std::string IsaName(const std::string& relocatable) {
  auto object = llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(relocatable, "kernel"));
  if (!object) throw Unsupported(llvm::toString(object.takeError()));
  return "amdgcn-amd-amdhsa--" + (*object)->tryGetCPUName().value_or("").str();
}

/// The few calls of amd_comgr.h that linking needs. Each of its objects is one 64-bit handle.
class Comgr {
 public:
  using Handle = std::uint64_t;
  static constexpr int kRelocatable = 7;
  static constexpr int kExecutable = 8;

  Comgr() {
    for (const char* file : {"libamd_comgr.so.3", "libamd_comgr.so.2", "/opt/rocm/lib/libamd_comgr.so"}) {
      if (library_ == nullptr) library_ = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    }
    if (library_ == nullptr) throw Unsupported("comgr is not installed");
  }

  template <class... Arguments>
  void Call(const std::string& name, Arguments... arguments) const {
    if (const int status = Find<int(Arguments...)>(name)(arguments...)) {
      throw Unsupported("amd_comgr_" + name + " failed with status " + std::to_string(status));
    }
  }

  /// Calls a function whose last argument receives an object, which `release` frees at the end.
  template <class... Arguments>
  Handle Create(const std::string& name, const std::string& release, Arguments... arguments) {
    auto* free = Find<int(Handle)>(release);
    Handle handle = 0;
    Call(name, arguments..., &handle);
    objects_.emplace_back(nullptr, [free, handle](void*) { free(handle); });
    return handle;
  }

  /// Version 3 renumbered the actions.
  int LinkAction() const {
    std::size_t major = 0;
    std::size_t minor = 0;
    Find<void(std::size_t*, std::size_t*)>("get_version")(&major, &minor);
    return major >= 3 ? 7 : 9;
  }

 private:
  template <class Signature>
  Signature* Find(const std::string& name) const {
    void* function = dlsym(library_, ("amd_comgr_" + name).c_str());
    if (function == nullptr) throw Unsupported("comgr has no amd_comgr_" + name);
    return reinterpret_cast<Signature*>(function);
  }

  void* library_ = nullptr;  // Never closed: it holds an LLVM, with exit handlers.
  std::vector<std::shared_ptr<void>> objects_;
};

}  // namespace

std::string LinkWithLld(const std::string& relocatable) {
  const std::string lld = FindLld();
  llvm::SmallString<128> prefix;
  llvm::SmallString<128> folder;
  llvm::sys::path::system_temp_directory(true, prefix);
  if (const std::error_code error = llvm::sys::fs::createUniqueDirectory(prefix + "/pbricks", folder)) {
    throw Unsupported("no folder for ld.lld in " + prefix.str().str() + ": " + error.message());
  }
  const llvm::scope_exit remove([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  const std::string input = (folder + "/kernel.o").str();
  const std::string output = (folder + "/kernel.hsaco").str();
  const std::string log = (folder + "/log").str();
  if (!(std::ofstream(input, std::ios::binary) << relocatable << std::flush))
    throw Unsupported("cannot write " + input);
  std::string failure;
  const int status = llvm::sys::ExecuteAndWait(
      lld, {"ld.lld", "-shared", "--no-undefined", "--threads=1", input, "-o", output}, std::nullopt,
      {"", log, log}, 0, 0, &failure);
  if (status != 0) throw Unsupported("ld.lld failed: " + failure + ReadFile(log));
  return ReadFile(output);
}

std::string LinkWithComgr(const std::string& relocatable) {
  // Older versions run lld in this process without a lock of their own.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  Comgr comgr;
  const Comgr::Handle object = comgr.Create("create_data", "release_data", Comgr::kRelocatable);
  comgr.Call("set_data", object, relocatable.size(), relocatable.data());
  comgr.Call("set_data_name", object, "kernel.o");
  const Comgr::Handle inputs = comgr.Create("create_data_set", "destroy_data_set");
  comgr.Call("data_set_add", inputs, object);
  const Comgr::Handle outputs = comgr.Create("create_data_set", "destroy_data_set");
  const Comgr::Handle action = comgr.Create("create_action_info", "destroy_action_info");
  comgr.Call("action_info_set_isa_name", action, IsaName(relocatable).c_str());
  comgr.Call("do_action", comgr.LinkAction(), action, inputs, outputs);

  const Comgr::Handle linked =
      comgr.Create("action_data_get_data", "release_data", outputs, Comgr::kExecutable, std::size_t{0});
  std::size_t size = 0;
  comgr.Call("get_data", linked, &size, static_cast<char*>(nullptr));
  std::string code(size, '\0');
  comgr.Call("get_data", linked, &size, code.data());
  return code;
}

std::string LinkCodeObject(const std::string& relocatable) {
  std::string reasons;
  for (auto* link : {LinkWithLld, LinkWithComgr}) {
    try {
      return link(relocatable);
    } catch (const Unsupported& error) {
      reasons += (reasons.empty() ? "" : "; ") + std::string(error.what());
    }
  }
  throw Unsupported("the AMD code object cannot be linked: " + reasons);
}

}  // namespace pbricks::codegen
