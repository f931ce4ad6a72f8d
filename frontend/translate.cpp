#include "frontend/translate.hpp"

#include <llvm/IR/Verifier.h>

#include "frontend/atomic_loops.hpp"
#include "frontend/branches.hpp"
#include "frontend/builtins.hpp"
#include "frontend/captures.hpp"
#include "frontend/emission.hpp"
#include "frontend/expand.hpp"
#include "frontend/externals.hpp"
#include "frontend/flatten.hpp"
#include "frontend/library_calls.hpp"
#include "frontend/reach.hpp"
#include "frontend/source.hpp"
#include "frontend/variable_arrays.hpp"
#include "ir/format/verify.hpp"
#include "ir/passes/array_sizes.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

class Translator {
 public:
  Translator(Function& entry, const ReferenceFields& fields)
      : original_(entry),
        unit_(MakeUnit(*entry.getParent())),
        importer_(unit_),
        host_(unit_, fields),
        passes_(*unit_.module) {}

  Translation Run(bool keep_llvm_text) {
    Translation result;
    try {
      ReadSignature(original_, unit_, result.kernel);
      Lower(result);
    } catch (const Obstacle& obstacle) {
      Record(obstacle, result.kernel);
    } catch (const std::exception& error) {
      Record(
          {reach_, std::string("met a bug in the pbricks plugin (") + error.what() + ")", "please report it"},
          result.kernel);
    }
    if (keep_llvm_text && unit_.entry != nullptr) raw_string_ostream(result.llvm_text) << *unit_.entry;
    return result;
  }

 private:
  static Unit MakeUnit(const Module& user) {
    Unit unit;
    unit.module = std::make_unique<Module>("kernel", user.getContext());
    // Told that 64 bits are native, LLVM would compute `int` indices in them, between two shifts.
    std::string layout = user.getDataLayoutStr();
    if (const std::size_t at = layout.find("32:64", layout.find("-n")); at != std::string::npos)
      layout.erase(at + 2, 3);
    unit.module->setDataLayout(layout);
    unit.module->setTargetTriple(user.getTargetTriple());
    return unit;
  }

  void Lower(Translation& result) {
    Flatten(unit_, importer_, host_, passes_, original_);
    // Members that share a register would share their origins.
    SplitAggregates(*unit_.entry);
    const auto classify = [&](const CallBase& call) { return ClassifyCallee(importer_, call); };
    std::optional<Obstacle> obstacle = Judge(classify);
    if (obstacle && obstacle->reach == ir::Reach::kNative && LeaveHeapToLaunch(unit_))
      obstacle = Judge(classify);
    if (obstacle) throw std::move(*obstacle);
    reach_ = ir::Reach::kNative;

    const std::vector<PendingCapture> captures = Legalize(*unit_.entry, classify);
    PointsTo legal(unit_, classify);
    ir::Kernel kernel = result.kernel;
    kernel.parameters = unit_.parameters;
    Emission out(unit_, legal, kernel);
    EmitStructured(out);
    EmitCaptures(out, captures);
    CheckPrivateMemory(kernel);
    ir::Verify(kernel);
    result.globals = std::move(out.globals);
    result.kernel = std::move(kernel);
  }

  std::optional<Obstacle> Judge(PointsTo::Classify classify) const {
    PointsTo points_to(unit_, classify);
    const std::optional<Obstacle> obstacle = FindObstacle(unit_, importer_, points_to);
    return obstacle ? obstacle : FindWait(unit_, points_to);
  }

  /// Nothing that canonicalises may follow this, or it would bring back what was expanded.
  std::vector<PendingCapture> Legalize(Function& entry, PointsTo::Classify classify) {
    DropIdleFences(entry);
    ChainSmallSwitches(entry);
    passes_.Run(entry, "lower-switch,unreachableblockelim");
    FormSelects(entry);
    ExpandMemoryIntrinsics(entry);
    SplitAggregates(entry);
    passes_.Run(entry, "adce");
    Scalarize(passes_, entry);
    ExpandBfloats(entry);
    LowerLibraryCalls(importer_, entry);
    ExpandArithmetic(entry);
    SplitAggregates(entry);
    passes_.Run(entry, "adce");
    SplitOddAccesses(entry);
    LegalizeIntegers(entry);
    std::vector<PendingCapture> captures = BindCaptures(unit_, host_.GetReferents(), classify);
    // LLVM 22's fix-irreducible loses phi operands when a conditional branch enters a cycle.
    passes_.Run(entry, "early-cse,adce,unreachableblockelim,break-crit-edges,fix-irreducible");
    passes_.RunOnLoops(entry, "lcssa");
    std::string flaws;
    raw_string_ostream stream(flaws);
    if (verifyFunction(entry, &stream)) throw std::logic_error(StringRef(flaws).split('\n').first.str());
    return captures;
  }

  static void CheckPrivateMemory(const ir::Kernel& kernel) {
    std::int64_t bytes = 0;
    for (const ir::Object& object : kernel.objects) {
      if (object.kind == ir::ObjectKind::kPrivate || object.kind == ir::ObjectKind::kStack)
        bytes += object.size;
    }
    if (bytes <= ir::kMaxPrivateBytes) return;
    throw Obstacle{ir::Reach::kNative,
                   "has " + std::to_string(bytes) + " bytes of local arrays, and the limit is " +
                       std::to_string(ir::kMaxPrivateBytes),
                   "keep them in a ScatterStream"};
  }

  void Record(const Obstacle& obstacle, ir::Kernel& kernel) const {
    // A loop's caller has promised that its elements are independent.
    kernel.reach = unit_.is_loop ? ir::Reach::kNative : obstacle.reach;
    kernel.obstacle = "the kernel " + obstacle.what;
    kernel.remedy = obstacle.remedy;
    kernel.obstacle_location = UserLocation(unit_, obstacle.location);
    if (kernel.obstacle_location.line == 0) kernel.obstacle_location = kernel.location;
  }

  Function& original_;
  Unit unit_;
  Importer importer_;
  HostObjects host_;
  Passes passes_;
  /// The best that is known so far, should a later stage fail.
  ir::Reach reach_ = ir::Reach::kSequential;
};

}  // namespace

Translation Translate(Function& entry, const ReferenceFields& fields, bool keep_llvm_text) {
  return Translator(entry, fields).Run(keep_llvm_text);
}

}  // namespace pbricks::frontend
