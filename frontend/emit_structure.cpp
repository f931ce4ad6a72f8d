// Rebuilds structured control flow. Within a loop, or the function, each inner loop counts as one
// node, so the graph has no cycles. A node's successors with several ways in follow it, each after
// a construct that wraps all the branches to it.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include "frontend/checks.hpp"
#include "frontend/emission.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

constexpr int kMaxDepth = 400;

class Structurer {
 public:
  explicit Structurer(Emission& out)
      : out_(out), builder_(out.builder), tree_(*out.unit.entry), loops_(tree_) {}

  void Run() {
    Analyze();
    builder_.Block({}, [&](ir::Label label) {
      exit_ = label;
      Sequence(&out_.unit.entry->getEntryBlock());
    });
  }

 private:
  /// The loop whose graph has the block as a node. A header stands for its own loop.
  const Loop* LevelOf(const BasicBlock* block) const {
    const Loop* loop = loops_.getLoopFor(block);
    return loops_.isLoopHeader(block) ? loop->getParentLoop() : loop;
  }

  bool IsBackEdge(const BasicBlock* from, const BasicBlock* to) const {
    return loops_.isLoopHeader(to) && loops_.getLoopFor(to)->contains(from);
  }

  void Analyze() {
    const ReversePostOrderTraversal<Function*> order(out_.unit.entry);
    for (BasicBlock* block : order) {
      if (block->isEntryBlock()) continue;
      const BasicBlock* parent = tree_[block]->getIDom()->getBlock();
      const Loop* left = nullptr;
      for (const Loop* loop = loops_.getLoopFor(parent); loop != LevelOf(block); loop = loop->getParentLoop())
        left = loop;
      const auto ways_in =
          count_if(predecessors(block), [&](const BasicBlock* from) { return !IsBackEdge(from, block); });
      if (left != nullptr) {
        after_loop_[left].push_back(block);
      } else if (ways_in > 1) {
        after_block_[parent].push_back(block);
      } else {
        inline_.insert(block);
      }
    }
    for (const BasicBlock* block : reverse(order)) {
      const std::size_t weight = weights_[block] += block->size();
      if (!block->isEntryBlock()) weights_[tree_[block]->getIDom()->getBlock()] += weight;
    }
  }

  std::vector<ir::Type> TypesOf(BasicBlock* block) {
    std::vector<ir::Type> types;
    if (block == nullptr) return types;
    for (const PHINode& phi : block->phis()) {
      out_.current = &phi;
      types.push_back(out_.TypeOf(phi.getType()));
    }
    return types;
  }

  ir::Regs Arguments(const BasicBlock* from, BasicBlock* to) {
    ir::Regs values;
    for (PHINode& phi : to->phis()) values.push_back(out_.GetLike(phi.getIncomingValueForBlock(from), &phi));
    return values;
  }

  void BindPhis(BasicBlock* block, const ir::Regs& values) {
    if (block == nullptr) return;
    for (const auto [phi, value] : zip(block->phis(), values)) out_.Bind(&phi, value);
  }

  /// Emits a node and all that follows it in the current region, which it ends.
  void Sequence(BasicBlock* node) {
    if (++depth_ > kMaxDepth)
      out_.Refuse("nests its control flow too deeply", "split it into several kernels");
    while (node != nullptr) node = loops_.isLoopHeader(node) ? EmitLoop(node) : EmitBlock(node);
    --depth_;
  }

  /// Wraps what `core` emits in a block for each of the joins but the first, which `core` sees to.
  /// Gives the node that comes next.
  BasicBlock* Wrap(ArrayRef<BasicBlock*> joins, function_ref<BasicBlock*(BasicBlock* join)> core) {
    if (joins.size() <= 1) return core(joins.empty() ? nullptr : joins[0]);
    if (++depth_ > kMaxDepth) out_.Refuse("has a branch with too many targets", "use a table");
    BindPhis(joins.back(), builder_.Block(TypesOf(joins.back()), [&](ir::Label label) {
      breaks_[joins.back()] = label;
      Sequence(Wrap(joins.drop_back(), core));
    }));
    --depth_;
    return joins.back();
  }

  BasicBlock* EmitLoop(BasicBlock* header) {
    ir::Regs initial;
    for (PHINode& phi : header->phis()) initial.push_back(out_.Get(&phi));
    return Wrap(after_loop_[loops_.getLoopFor(header)], [&](BasicBlock* join) {
      BindPhis(join, builder_.Loop(initial, TypesOf(join), [&](ir::Label label, const ir::Regs& parameters) {
        continues_[header] = breaks_[join] = label;
        BindPhis(header, parameters);
        Sequence(EmitBlock(header));
      }));
      // Every way out of this loop leaves an outer construct too, or there is none.
      if (join == nullptr) builder_.Break(exit_);
      return join;
    });
  }

  BasicBlock* EmitBlock(BasicBlock* block) {
    Instruction* last = block->getTerminator();
    for (Instruction& instruction : make_range(block->getFirstNonPHIIt(), last->getIterator()))
      EmitInstruction(out_, instruction);
    out_.current = last;
    if (auto* branch = dyn_cast<BranchInst>(last)) {
      if (branch->isUnconditional()) return Go(block, branch->getSuccessor(0));
      return Wrap(after_block_[block], [&](BasicBlock* join) { return EmitBranch(*branch, join); });
    }
    if (isa<ReturnInst>(last)) {
      builder_.Break(exit_);
    } else if (!isa<UnreachableInst>(last)) {
      out_.RefuseAsUnsupported();
    } else if (FinalFault(*block) == nullptr) {
      builder_.Do(ir::Op::kFault, {builder_.I64(0)}, out_.SiteOf({.text = "code with undefined behaviour"}));
    }
    return nullptr;
  }

  BasicBlock* EmitBranch(BranchInst& branch, BasicBlock* join) {
    BasicBlock* from = branch.getParent();
    const auto weight = [&](unsigned side) {
      return inline_.contains(branch.getSuccessor(side)) ? weights_[branch.getSuccessor(side)] : 0;
    };
    // With no join, the longer arm follows the `if`, so that early exits do not deepen the nesting.
    const unsigned longer = weight(0) > weight(1) ? 0 : 1;
    const auto arm = [&](unsigned side) {
      return [&, side](ir::Label label) {
        if (join == nullptr && side == longer) return builder_.Break(label);
        breaks_[join] = label;
        Sequence(Go(from, branch.getSuccessor(side)));
      };
    };
    BindPhis(join, builder_.If(out_.Get(branch.getCondition()), TypesOf(join), arm(0), arm(1)));
    return join != nullptr ? join : Go(from, branch.getSuccessor(longer));
  }

  /// Takes an edge. Gives its target if that is to be emitted here.
  BasicBlock* Go(const BasicBlock* from, BasicBlock* to) {
    ir::Regs values = Arguments(from, to);
    if (IsBackEdge(from, to)) {
      builder_.Continue(continues_.at(to), std::move(values));
    } else if (!inline_.contains(to)) {
      builder_.Break(breaks_.at(to), std::move(values));
    } else {
      BindPhis(to, values);
      return to;
    }
    return nullptr;
  }

  Emission& out_;
  ir::Builder& builder_;
  DominatorTree tree_;
  LoopInfo loops_;
  /// The joins that a node dominates, in an order in which branches only go forward.
  std::map<const BasicBlock*, std::vector<BasicBlock*>> after_block_;
  std::map<const Loop*, std::vector<BasicBlock*>> after_loop_;
  SmallPtrSet<const BasicBlock*, 32> inline_;
  DenseMap<const BasicBlock*, std::size_t> weights_;
  std::map<const BasicBlock*, ir::Label> breaks_;
  std::map<const BasicBlock*, ir::Label> continues_;
  ir::Label exit_ = 0;
  int depth_ = 0;
};

}  // namespace

void EmitStructured(Emission& out) { Structurer(out).Run(); }

}  // namespace pbricks::frontend
