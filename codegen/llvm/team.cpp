#include "codegen/llvm/team.hpp"

#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

namespace pbricks::codegen {
namespace {

using ir::Op;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

Value* ShuffleLanes(Lanes& lanes, const ir::Instruction& shuffle) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  const ir::Reg source = shuffle.operands[0];
  if (lanes.GetUniformity().IsUniform(source)) return lanes.Get(source);
  Value* values = lanes.Vector(source);
  Value* from = builder.CreateAnd(lanes.Like(shuffle.operands[1], shuffle.Result()), lanes.Count() - 1);
  if (!from->getType()->isVectorTy()) return builder.CreateExtractElement(values, from);
  if (llvm::isa<llvm::Constant>(from)) return builder.CreateShuffleVector(values, values, from);
  Value* slot = lanes.NewSlot(values->getType());
  builder.CreateStore(values, slot);
  Value* pointers = builder.CreateGEP(values->getType()->getScalarType(), slot, builder.CreateFreeze(from));
  return builder.CreateMaskedGather(values->getType(), pointers, llvm::Align(1));
}

Value* EmitOnCpu(Lanes& lanes, const ir::Instruction& instruction) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  switch (instruction.op) {
    case Op::kWorker:
    case Op::kLane: return builder.getInt32(0);
    case Op::kSubGroupSize: return builder.getInt32(lanes.Count());
    case Op::kTeam: {
      llvm::Function* function = builder.GetInsertBlock()->getParent();
      return function->getArg(function->arg_size() - 3 + instruction.a);
    }
    case Op::kShuffle: return ShuffleLanes(lanes, instruction);
    case Op::kBallot:
      return builder.CreateZExt(
          lanes.Bits(builder.CreateLogicalAnd(lanes.Mask(), lanes.Vector(instruction.operands[0]))),
          builder.getInt64Ty());
    default: return nullptr;  // Lanes run in lockstep, so a barrier is nothing.
  }
}

/// The hardware exchanges 32 bits at a time.
Value* ShuffleThreads(Lanes& lanes, Value* value, Value* lane) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  llvm::Type* bits = builder.getIntNTy(value->getType()->getScalarSizeInBits());
  Value* word = builder.CreateZExt(builder.CreateBitCast(value, bits), builder.getInt64Ty());
  Value* result = builder.getInt64(0);
  for (unsigned shift = 0; shift < bits->getIntegerBitWidth(); shift += 32) {
    Value* part = builder.CreateTrunc(builder.CreateLShr(word, shift), builder.getInt32Ty());
    part = lanes.GetIsa() == Isa::kPtx
               ? builder.CreateIntrinsic(intrinsic::nvvm_shfl_sync_idx_i32,
                                         {builder.getInt32(~0U), part, lane, builder.getInt32(31)})
               : builder.CreateIntrinsic(intrinsic::amdgcn_ds_bpermute, {builder.CreateShl(lane, 2), part});
    result =
        builder.CreateOr(result, builder.CreateShl(builder.CreateZExt(part, builder.getInt64Ty()), shift));
  }
  return builder.CreateBitCast(builder.CreateTrunc(result, bits), value->getType());
}

Value* EmitOnGpu(Lanes& lanes, const ir::Instruction& instruction) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  const bool ptx = lanes.GetIsa() == Isa::kPtx;
  const int size = lanes.GetProgram().target.sub_group_size;
  const auto read = [&](intrinsic::ID nvidia, intrinsic::ID amd) {
    return builder.CreateIntrinsic(ptx ? nvidia : amd, {});
  };
  const auto worker = [&] {
    return read(intrinsic::nvvm_read_ptx_sreg_tid_x, intrinsic::amdgcn_workitem_id_x);
  };
  switch (instruction.op) {
    case Op::kWorker: return worker();
    case Op::kLane: return builder.CreateAnd(worker(), size - 1);
    case Op::kSubGroupSize: return builder.getInt32(size);
    case Op::kTeam:
      if (instruction.a == 0)
        return read(intrinsic::nvvm_read_ptx_sreg_ctaid_x, intrinsic::amdgcn_workgroup_id_x);
      if (instruction.a == 1)
        return read(intrinsic::nvvm_read_ptx_sreg_ctaid_y, intrinsic::amdgcn_workgroup_id_y);
      return read(intrinsic::nvvm_read_ptx_sreg_ctaid_z, intrinsic::amdgcn_workgroup_id_z);
    case Op::kShuffle:
      return ShuffleThreads(lanes, lanes.Get(instruction.operands[0]), lanes.Get(instruction.operands[1]));
    case Op::kBallot: {
      Value* vote = lanes.Get(instruction.operands[0]);
      Value* votes =
          ptx ? builder.CreateIntrinsic(intrinsic::nvvm_vote_ballot_sync, {builder.getInt32(~0U), vote})
              : builder.CreateIntrinsic(intrinsic::amdgcn_ballot, {builder.getIntNTy(size)}, {vote});
      return builder.CreateZExt(votes, builder.getInt64Ty());
    }
    default: break;
  }
  if (ptx) {
    builder.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_aligned_all, {builder.getInt32(0)});
  } else {
    builder.CreateFence(llvm::AtomicOrdering::Release, SyncScope(lanes, true));
    builder.CreateIntrinsic(intrinsic::amdgcn_s_barrier, {});
    builder.CreateFence(llvm::AtomicOrdering::Acquire, SyncScope(lanes, true));
  }
  return nullptr;
}

}  // namespace

bool IsTeamInstruction(Op op) {
  return op == Op::kWorker || op == Op::kTeam || op == Op::kLane || op == Op::kSubGroupSize ||
         op == Op::kShuffle || op == Op::kBallot || op == Op::kBarrier || op == Op::kFence;
}

Value* EmitTeamInstruction(Lanes& lanes, const ir::Instruction& instruction) {
  if (instruction.op == Op::kFence)
    return lanes.Builder().CreateFence(llvm::AtomicOrdering::SequentiallyConsistent, SyncScope(lanes, false));
  return lanes.GetIsa() == Isa::kCpu ? EmitOnCpu(lanes, instruction) : EmitOnGpu(lanes, instruction);
}

llvm::SyncScope::ID SyncScope(Lanes& lanes, bool team_only) {
  llvm::LLVMContext& context = lanes.Builder().getContext();
  if (lanes.GetIsa() == Isa::kCpu) return llvm::SyncScope::System;
  if (lanes.GetIsa() == Isa::kPtx) return context.getOrInsertSyncScopeID(team_only ? "block" : "device");
  return context.getOrInsertSyncScopeID(team_only ? "workgroup" : "agent");
}

}  // namespace pbricks::codegen
