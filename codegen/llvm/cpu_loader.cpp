#include "codegen/llvm/cpu_loader.hpp"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <mutex>

#include "codegen/math/library.hpp"

namespace pbricks::codegen {
namespace {

namespace orc = llvm::orc;

/// Besides math, compiled code calls only what LLVM expects of the C and compiler libraries.
void* FindSymbol(const std::string& name) {
  if (void* math = FindMathSymbol(name)) return math;
  if (void* global = dlsym(RTLD_DEFAULT, name.c_str())) return global;
  static void* const compiler_library = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);
  return compiler_library != nullptr ? dlsym(compiler_library, name.c_str()) : nullptr;
}

class SymbolSource : public orc::DefinitionGenerator {
 public:
  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/, orc::JITDylib& library,
                            orc::JITDylibLookupFlags /*flags*/, const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [name, flags] : wanted) {
      if (void* address = FindSymbol((*name).str()))
        found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
    }
    return found.empty() ? llvm::Error::success() : library.define(orc::absoluteSymbols(std::move(found)));
  }
};

template <class T>
T Checked(llvm::Expected<T> result) {
  if (!result) throw Unsupported("cannot load CPU code: " + llvm::toString(result.takeError()));
  return std::move(*result);
}

struct Linker {
  std::mutex mutex;
  orc::ExecutionSession session{Checked(
      orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
  orc::ObjectLinkingLayer layer{session};
  std::uint64_t libraries = 0;
  std::string errors;
};

/// Never destroyed, because a static's destructor may still launch a kernel.
Linker& GetLinker() {
  static Linker* const linker = [] {
    auto* made = new Linker;
    made->session.setErrorReporter(
        [made](llvm::Error error) { made->errors += "; " + llvm::toString(std::move(error)); });
    return made;
  }();
  return *linker;
}

}  // namespace

CpuModule::CpuModule(const std::string& object) {
  Linker& linker = GetLinker();
  const std::scoped_lock lock(linker.mutex);
  library_ = &linker.session.createBareJITDylib(std::to_string(linker.libraries++));
  library_->addGenerator(std::make_unique<SymbolSource>());
  llvm::Error error = linker.layer.add(*library_, llvm::MemoryBuffer::getMemBufferCopy(object));
  if (!error) {
    auto symbol = linker.session.lookup({library_}, kEntryName);
    if (symbol) entry_ = symbol->toPtr<CpuEntry>();
    error = symbol.takeError();
  }
  if (!error) return;
  llvm::consumeError(linker.session.removeJITDylib(*library_));
  throw Unsupported("cannot load CPU code: " + llvm::toString(std::move(error)) +
                    std::exchange(linker.errors, {}));
}

CpuModule::~CpuModule() {
  Linker& linker = GetLinker();
  const std::scoped_lock lock(linker.mutex);
  llvm::consumeError(linker.session.removeJITDylib(*library_));
}

}  // namespace pbricks::codegen
