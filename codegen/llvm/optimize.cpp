#include "codegen/llvm/optimize.hpp"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

#include <string>

namespace pbricks::codegen {
namespace {

constexpr const char* kQuick = "always-inline,function(sroa,early-cse,simplifycfg,adce),globaldce";

/// What SIMD code needs of the usual pipeline, in a third of its time. The rest of that would also
/// unswitch and unroll loops whose vectors already fill the registers.
constexpr const char* kForLanes =
    "always-inline,function(sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,jump-"
    "threading,simplifycfg,"
    "aggressive-instcombine,loop-mssa(licm,loop-rotate,licm),loop(indvars,loop-deletion,loop-unroll-"
    "full),"
    "sroa,"
    "early-cse<memssa>,instcombine<no-verify-fixpoint>,vector-combine,aggressive-instcombine,adce,"
    "simplifycfg,"
    "instcombine<no-verify-fixpoint>)";

/// Gives a counting loop a middle stretch without the checks on its counter, and a short loop a copy for each
/// way of taking atomics. Beside vectors those tests cost
/// too little to pay for the copies.
constexpr const char* kSplitLoops =
    "always-inline,function(sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa("
    "licm,loop-rotate,simple-loop-unswitch<nontrivial>),irce),";

/// With one lane, a loop along the element's own row takes the vectors. It reorders no floating sum.
constexpr const char* kAlongRows =
    ",function(loop-mssa(licm,loop-rotate),loop-vectorize,instcombine<no-verify-fixpoint>,simplifycfg)";

/// Code of one lane keeps in a register what the next trip would load again, and still has vectors for the
/// members of a struct ("edge-flux").
constexpr const char* kPackMembers =
    ",function(loop-load-elim,slp-vectorizer,vector-combine,instcombine<no-verify-fixpoint>)";

}  // namespace

void OptimizeModule(llvm::Module& module, llvm::TargetMachine& machine, const Target& target, bool quick,
                    const Schedule& schedule) {
  llvm::PipelineTuningOptions options;
  options.LoopVectorization = false;
  options.LoopInterleaving = false;
  options.SLPVectorization = false;
  llvm::PassBuilder builder(&machine, options);
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  // No C library is there to call, and the host's would give other bits when LLVM folds a call.
  llvm::TargetLibraryInfoImpl library(module.getTargetTriple());
  library.disableAllFunctions();
  functions.registerPass([&] { return llvm::TargetLibraryAnalysis(library); });
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);

  std::string pipeline = quick ? kQuick : target.isa == Isa::kCpu ? kForLanes : "default<O2>";
  if (!quick && target.isa == Isa::kCpu && schedule.workers == 1)
    pipeline = kSplitLoops + pipeline + (schedule.run > 0 ? kAlongRows : "") + kPackMembers;
  // Without it the kernel asks for every hidden argument, and some machines cannot give a host-call buffer.
  if (quick && target.isa == Isa::kAmdgcn) pipeline += ",amdgpu-attributor";
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline))
    throw Unsupported(llvm::toString(std::move(error)));
  passes.run(module, modules);
}

}  // namespace pbricks::codegen
