#include "codegen/compile.hpp"

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "codegen/dump.hpp"
#include "codegen/llvm/amdgcn_link.hpp"
#include "codegen/llvm/machine.hpp"
#include "codegen/llvm/masks.hpp"
#include "codegen/llvm/translate.hpp"
#include "codegen/math/library.hpp"
#include "codegen/shader/translate.hpp"
#include "codegen/spirv/emit.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {
namespace {

/// The back end would end the process on a broken module.
void VerifyAndDump(const Program& program, const llvm::Module& module, const char* stage) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (Dumping()) {
    module.print(stream, nullptr);
    Dump(program.kernel, stage, std::exchange(text, {}));
  }
  if (llvm::verifyModule(module, &stream))
    throw Unsupported("a bug in pbricks gave invalid LLVM IR: " + text);
}

std::string EmitWithLlvm(const Program& program, bool assembly) {
  const Target& target = program.target;
  const Machine machine(target, ir::CountInstructions(program.kernel.body));
  llvm::LLVMContext context;
  llvm::Module module("pbricks", context);
  machine.Configure(module);
  TranslateToLlvm(program, module);
  VerifyAndDump(program, module, "ll");
  LinkMathLibrary(module, target);
  machine.Optimize(module, program.schedule);
  for (llvm::Function& function : module) {
    if (target.isa != Isa::kCpu || function.isDeclaration()) continue;
    NarrowGatherIndices(function);
    SplitMasks(function, target);
  }
  VerifyAndDump(program, module, "optimized.ll");
  const bool is_ptx = target.isa == Isa::kPtx;
  if (Dumping())
    Dump(program.kernel, is_ptx ? "ptx" : "s", machine.Generate(*llvm::CloneModule(module), true));
  return machine.Generate(module, assembly || is_ptx);
}

bool IsSpirv(const Target& target) { return target.isa == Isa::kSpirv || target.isa == Isa::kVulkan; }

}  // namespace

std::string Emit(const Program& program) {
  if (IsSpirv(program.target)) {
    std::string module =
        program.target.isa == Isa::kVulkan ? shader::EmitShader(program) : EmitSpirv(program);
    if (Dumping()) Dump(program.kernel, "spvasm", DisassembleSpirv(module));
    return module;
  }
  const std::string code = EmitWithLlvm(program, false);
  return program.target.isa == Isa::kAmdgcn ? LinkCodeObject(code) : code;
}

std::string EmitAssembly(const Program& program) {
  return IsSpirv(program.target) ? DisassembleSpirv(Emit(program)) : EmitWithLlvm(program, true);
}

}  // namespace pbricks::codegen
