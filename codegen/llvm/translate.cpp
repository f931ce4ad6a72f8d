#include "codegen/llvm/translate.hpp"

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include "codegen/argument_table.hpp"
#include "codegen/llvm/arithmetic.hpp"
#include "codegen/llvm/control.hpp"
#include "codegen/llvm/memory.hpp"
#include "codegen/llvm/team.hpp"

namespace pbricks::codegen {
namespace {

using llvm::Function;
using llvm::Value;

bool Writes(const ir::Kernel& kernel, unsigned argument) {
  return ir::Contains(kernel.body, [&](const ir::Instruction& access) {
    if (!ir::IsAccess(access) || access.op == ir::Op::kLoad) return false;
    const ir::Object& object = kernel.objects[access.a];
    return object.kind == ir::ObjectKind::kBuffer && object.parameter == static_cast<int>(argument);
  });
}

/// A function with a parameter for each argument. The CPU's also takes scratch memory and the team.
Function* DeclareBody(const Program& program, llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  const bool is_cpu = program.target.isa == Isa::kCpu;
  std::vector<llvm::Type*> parameters;
  parameters.reserve(program.arguments.size());
  for (const Argument& argument : program.arguments) {
    parameters.push_back(argument.IsBuffer() ? static_cast<llvm::Type*>(types.getPtrTy(is_cpu ? 0 : 1))
                                             : types.getInt64Ty());
  }
  if (is_cpu)
    parameters.insert(parameters.end(),
                      {types.getPtrTy(), types.getInt32Ty(), types.getInt32Ty(), types.getInt32Ty()});
  Function* function = Function::Create(llvm::FunctionType::get(types.getVoidTy(), parameters, false),
                                        is_cpu ? Function::InternalLinkage : Function::ExternalLinkage,
                                        is_cpu ? "body" : kEntryName, module);
  function->setDoesNotThrow();
  // Threads of a team pass data through memory at a barrier, which `noalias` would let LLVM ignore.
  const bool shares = !is_cpu && ir::Uses(program.kernel.body, ir::Op::kBarrier);
  for (llvm::Argument& parameter : function->args()) {
    if (!parameter.getType()->isPointerTy() || program.aliased) continue;
    if (!shares || !Writes(program.kernel, parameter.getArgNo())) parameter.addAttr(llvm::Attribute::NoAlias);
  }
  return function;
}

void AddTargetAttributes(const Program& program, Function& function) {
  const std::string workers = std::to_string(program.workers);
  if (program.target.isa == Isa::kCpu) {
    const std::string bits = std::to_string(8 * program.target.vector_bytes);
    function.addFnAttr("prefer-vector-width", bits);
    function.addFnAttr("min-legal-vector-width", bits);
    return;
  }
  function.setConvergent();
  if (program.target.isa == Isa::kPtx) {
    function.setCallingConv(llvm::CallingConv::PTX_Kernel);
    function.addFnAttr("nvvm.reqntid", workers);
    if (program.hints.resident > 0)
      function.addFnAttr("nvvm.minctasm", std::to_string(program.hints.resident));
  } else {
    function.setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
    function.addFnAttr("amdgpu-flat-work-group-size", workers + "," + workers);
    function.addFnAttr("uniform-work-group-size", "true");
  }
}

/// The CpuEntry, which unpacks the arguments.
void DefineCpuEntry(const Program& program, Function& body) {
  llvm::IRBuilder<> builder(body.getContext());
  llvm::Type* word = builder.getInt32Ty();
  Function* entry = Function::Create(
      llvm::FunctionType::get(builder.getVoidTy(), {builder.getPtrTy(), builder.getPtrTy(), word, word, word},
                              false),
      Function::ExternalLinkage, kEntryName, body.getParent());
  entry->setDoesNotThrow();
  AddTargetAttributes(program, *entry);
  builder.SetInsertPoint(llvm::BasicBlock::Create(body.getContext(), "entry", entry));
  std::vector<Value*> arguments;
  arguments.reserve(body.arg_size());
  for (std::size_t i = 0; i < program.arguments.size(); ++i) {
    arguments.push_back(builder.CreateLoad(
        body.getArg(i)->getType(), builder.CreateConstGEP1_64(builder.getInt64Ty(), entry->getArg(0), i)));
  }
  for (llvm::Argument& passed : llvm::drop_begin(entry->args())) arguments.push_back(&passed);
  builder.CreateCall(&body, arguments);
  // Stores that bypass the cache are not ordered by the lock that tells the caller we are done.
  if (!program.hints.streamed.empty() && body.getParent()->getTargetTriple().isX86())
    builder.CreateIntrinsic(llvm::Intrinsic::x86_sse_sfence, {});
  builder.CreateRetVoid();
  // Inlining would run every pass over the body a second time.
  body.addFnAttr(llvm::Attribute::NoInline);
}

/// Makes `body` an inlined part of a new kernel, which reads the later arguments from their table.
void DefineEntryWithTable(const Program& program, Function& body) {
  llvm::IRBuilder<> builder(body.getContext());
  const std::size_t direct = DirectArguments(program);
  std::vector<llvm::Type*> parameters = body.getFunctionType()->params().take_front(direct).vec();
  parameters.push_back(builder.getPtrTy(1));
  body.setName("body");
  body.setLinkage(Function::InternalLinkage);
  body.setCallingConv(llvm::CallingConv::C);
  body.addFnAttr(llvm::Attribute::AlwaysInline);
  Function* entry = Function::Create(llvm::FunctionType::get(builder.getVoidTy(), parameters, false),
                                     Function::ExternalLinkage, kEntryName, body.getParent());
  entry->setDoesNotThrow();
  AddTargetAttributes(program, *entry);
  builder.SetInsertPoint(llvm::BasicBlock::Create(body.getContext(), "entry", entry));
  std::vector<Value*> arguments;
  for (std::size_t i = 0; i < direct; ++i) arguments.push_back(entry->getArg(i));
  for (llvm::Argument& parameter : llvm::drop_begin(body.args(), direct)) {
    // Inlining takes quadratic time in the number of such parameters.
    parameter.removeAttr(llvm::Attribute::NoAlias);
    Value* slot = builder.CreateConstGEP1_64(builder.getInt64Ty(), entry->getArg(direct),
                                             parameter.getArgNo() - direct);
    llvm::LoadInst* load = builder.CreateLoad(parameter.getType(), slot);
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(body.getContext(), {}));
    arguments.push_back(load);
  }
  builder.CreateCall(&body, arguments);
  builder.CreateRetVoid();
}

}  // namespace

void TranslateToLlvm(const Program& program, llvm::Module& module) {
  const bool is_cpu = program.target.isa == Isa::kCpu;
  Function& function = *DeclareBody(program, module);
  AddTargetAttributes(program, function);
  Lanes lanes(program, function);
  Memory memory(lanes, function, is_cpu ? function.getArg(program.arguments.size()) : nullptr);
  EmitControlFlow(lanes, [&](const ir::Instruction& instruction) {
    Value* value = nullptr;
    if (instruction.op == ir::Op::kArgument) {
      value = lanes.Builder().CreateBitOrPointerCast(function.getArg(instruction.a),
                                                     lanes.Builder().getInt64Ty());
    } else if (ir::IsAccess(instruction)) {
      value = memory.Emit(instruction);
    } else if (IsTeamInstruction(instruction.op)) {
      value = EmitTeamInstruction(lanes, instruction);
    } else {
      value = EmitArithmetic(lanes, instruction);
    }
    if (!instruction.results.empty()) lanes.Set(instruction.Result(), value);
  });
  lanes.Builder().CreateRetVoid();
  if (is_cpu) {
    DefineCpuEntry(program, function);
  } else if (DirectArguments(program) < program.arguments.size()) {
    DefineEntryWithTable(program, function);
  }
}

}  // namespace pbricks::codegen
