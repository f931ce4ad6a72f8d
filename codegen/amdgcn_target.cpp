#include "codegen/amdgcn_target.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/TargetParser/TargetParser.h>

namespace pbricks::codegen {

Target AmdgcnTarget(std::string_view id, int wave_size) {
  llvm::SmallVector<llvm::StringRef, 3> parts;
  llvm::StringRef(id).split(parts, ':');
  const llvm::AMDGPU::GPUKind kind = llvm::AMDGPU::parseArchAMDGCN(parts[0]);
  if (kind == llvm::AMDGPU::GK_NONE || llvm::AMDGPU::getIsaVersion(parts[0]).Major < 8) {
    throw Unsupported("'" + std::string(id) + "' is not an AMD GPU from gfx8 on that LLVM knows");
  }
  const bool has_wave32 = (llvm::AMDGPU::getArchAttrAMDGCN(kind) & llvm::AMDGPU::FEATURE_WAVE32) != 0;

  Target target;
  target.isa = Isa::kAmdgcn;
  target.architecture = llvm::AMDGPU::getArchNameAMDGCN(kind).str();
  // Generic processors came with version 6.
  target.version = target.architecture.ends_with("-generic") ? 6 : 5;
  target.sub_group_size = has_wave32 && wave_size != 64 ? 32 : 64;
  target.group_memory = 64 << 10;
  target.features = "+wavefrontsize" + std::to_string(target.sub_group_size);
  for (const llvm::StringRef mode : llvm::drop_begin(parts)) {
    for (const std::string name : {"sramecc", "xnack"}) {
      if (mode == name + "+" || mode == name + "-") target.features += "," + (mode.back() + name);
    }
  }
  return target;
}

void CheckAmdgcnModes(std::string_view id) {
  llvm::SmallVector<llvm::StringRef, 3> parts;
  llvm::StringRef(id).split(parts, ':');
  unsigned unset = llvm::AMDGPU::getArchAttrAMDGCN(llvm::AMDGPU::parseArchAMDGCN(parts[0]));
  for (const llvm::StringRef mode : llvm::drop_begin(parts)) {
    unsigned bit = 0;
    if (mode == "sramecc+" || mode == "sramecc-") bit = llvm::AMDGPU::FEATURE_SRAMECC;
    if (mode == "xnack+" || mode == "xnack-") bit = llvm::AMDGPU::FEATURE_XNACK;
    if ((unset & bit) == 0) {
      throw Unsupported("'" + std::string(id) + "' cannot have the mode '" + mode.str() +
                        "'; write sramecc and xnack at most once, with + or -, where the processor has them");
    }
    unset &= ~bit;
  }
}

}  // namespace pbricks::codegen
