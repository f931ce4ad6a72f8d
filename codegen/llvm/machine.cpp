#include "codegen/llvm/machine.hpp"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <mutex>

#include "codegen/llvm/known_faults.hpp"
#include "codegen/llvm/optimize.hpp"

namespace pbricks::codegen {
namespace {

/// Past these sizes, first some of the optimiser's passes and then the back end's take quadratic time.
constexpr std::int64_t kLargestOptimized = 8000;
constexpr std::int64_t kLargestScheduled = 20000;

llvm::CodeGenOptLevel BackEndLevel(const Target& target, std::int64_t instructions) {
  if (instructions <= kLargestOptimized) return llvm::CodeGenOptLevel::Default;
  // Unoptimised AMDGCN would spill more than a thread's private memory holds.
  return instructions <= kLargestScheduled || target.isa == Isa::kAmdgcn ? llvm::CodeGenOptLevel::Less
                                                                         : llvm::CodeGenOptLevel::None;
}

void InitializeBackEnd(Isa isa) {
  static std::mutex mutex;
  static std::array<bool, 3> ready{};
  const std::scoped_lock lock(mutex);
  // LLVM's registry is read without a lock, so all targets enter it before any is used.
  if (ready == std::array<bool, 3>{}) {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeAMDGPUTargetInfo();
  }
  if (std::exchange(ready[static_cast<int>(isa)], true)) return;
  if (isa == Isa::kPtx) {
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  } else if (isa == Isa::kAmdgcn) {
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
  }
}

llvm::Triple TripleOf(Isa isa) {
  if (isa == Isa::kCpu) return llvm::Triple(llvm::sys::getProcessTriple());
  return llvm::Triple(isa == Isa::kPtx ? "nvptx64-nvidia-cuda" : "amdgcn-amd-amdhsa");
}

/// LLVM's own handler ends the process on an error.
class ErrorCollector : public llvm::DiagnosticHandler {
 public:
  explicit ErrorCollector(std::shared_ptr<std::string> errors) : errors_(std::move(errors)) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo& diagnostic) override {
    if (diagnostic.getSeverity() == llvm::DS_Error && errors_->empty()) {
      llvm::raw_string_ostream stream(*errors_);
      llvm::DiagnosticPrinterRawOStream printer(stream);
      diagnostic.print(printer);
    }
    return true;
  }

 private:
  std::shared_ptr<std::string> errors_;
};

}  // namespace

Machine::Machine(const Target& target, std::int64_t instructions)
    : target_(target), quick_(instructions > kLargestOptimized) {
  InitializeBackEnd(target.isa);
  const llvm::Triple triple = TripleOf(target.isa);
  std::string error;
  const llvm::Target* back_end = llvm::TargetRegistry::lookupTarget(triple, error);
  if (back_end == nullptr) throw Unsupported(error);
  const std::unique_ptr<llvm::MCSubtargetInfo> known(back_end->createMCSubtargetInfo(triple, "", ""));
  if (!known->isCPUStringValid(target.architecture))
    throw Unsupported("LLVM knows no processor named '" + target.architecture + "' for " + triple.str());
  const std::string features = target.isa == Isa::kPtx && target.version != 0
                                   ? "+ptx" + std::to_string(target.version)
                                   : target.features;
  llvm::TargetOptions options;
  // A short loop that crosses a cache line of code takes twice as long ("histogram").
  if (target.isa == Isa::kCpu) options.LoopAlignment = 64;
  machine_.reset(back_end->createTargetMachine(triple, target.architecture, features, options,
                                               llvm::Reloc::PIC_, llvm::CodeModel::Small,
                                               BackEndLevel(target, instructions)));
}

Machine::~Machine() = default;

void Machine::Configure(llvm::Module& module) const {
  module.setTargetTriple(machine_->getTargetTriple());
  module.setDataLayout(machine_->createDataLayout());
  if (target_.isa == Isa::kAmdgcn) {
    module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version",
                         100 * (target_.version != 0 ? target_.version : 5));
  }
}

void Machine::Optimize(llvm::Module& module, const Schedule& schedule) const {
  OptimizeModule(module, *machine_, target_, quick_, schedule);
}

std::string Machine::Generate(llvm::Module& module, bool assembly) const {
  const auto errors = std::make_shared<std::string>();
  module.getContext().setDiagnosticHandler(std::make_unique<ErrorCollector>(errors));
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  if (!machine_->getTargetTriple().isX86()) KeepChoicesOfZero(module);
  if (target_.isa == Isa::kAmdgcn) HideZeroAddends(module);
  const auto passes = SoundBackEndPasses(target_);
  const auto kind = assembly ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
  if (machine_->addPassesToEmitFile(*passes, stream, nullptr, kind))
    throw Unsupported("LLVM cannot write code for " + target_.architecture);
  passes->run(module);
  if (!errors->empty())
    throw Unsupported("LLVM cannot compile the kernel for " + target_.architecture + ": " + *errors);
  return target_.isa == Isa::kPtx ? GuardNarrowStores(code.str()) : std::string(code);
}

}  // namespace pbricks::codegen
