#include "frontend/loop_primitives.hpp"

#include "frontend/builtins.hpp"
#include "frontend/source.hpp"

namespace pbricks::frontend {
using namespace llvm;

void LowerLoopPrimitives(const Unit& unit, Function& function) {
  for (CallInst* call : All<CallInst>(function)) {
    const StringRef name = PrimitiveName(call->getCalledOperand());
    Builder builder(call);
    const auto argument = [&](unsigned index) { return call->getArgOperand(index); };
    if (name == "HasDomainShape") {
      Replace(*call, builder.getInt1(!unit.is_boxed));
    } else if (name == "StreamExtent") {
      Replace(*call, CreateStreamUse(builder, argument(0), argument(1), argument(2)));
    } else if (name == "StreamElement") {
      Replace(*call, CreateSlot(builder, CreateStreamUse(builder, argument(0), argument(1)), argument(2),
                                argument(1)));
    } else if (name == "StreamData") {
      Replace(*call, CreateStreamUse(builder, argument(0), argument(1)));
    } else if (name == "StreamPart") {
      Value* starts_inside = builder.CreateICmpULE(argument(2), argument(4));
      Value* fits = builder.CreateICmpULE(argument(3), builder.CreateSub(argument(4), argument(2)));
      CreateCheck(builder,
                  {.kind = ir::SiteKind::kMisuse,
                   .holds = builder.CreateAnd(starts_inside, fits),
                   .text = CreateText(builder, "asked for elements that are not all within a Stream")});
      Replace(*call, CreateStreamUse(builder, argument(0), argument(1)));
    } else if (name == "CheckIndex") {
      CreateCheck(builder, {.kind = ir::SiteKind::kContainer,
                            .holds = builder.CreateICmpULT(argument(0), argument(1)),
                            .value = argument(0),
                            .text = argument(2),
                            .file = argument(3),
                            .line = argument(4)});
      Replace(*call, nullptr);
    } else if (name == "Require") {
      CreateCheck(builder, {.kind = ir::SiteKind::kMisuse,
                            .holds = argument(0),
                            .text = argument(1),
                            .file = argument(2),
                            .line = argument(3)});
      Replace(*call, nullptr);
    }
  }
}

}  // namespace pbricks::frontend
