#include "ir/passes/promote.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "ir/builder.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {
namespace {

/// An object and an offset in it.
using Address = std::pair<std::int64_t, std::int64_t>;
/// The value of each cell: a run of bytes that every access covers wholly or not at all.
using Values = std::map<Address, Reg>;

/// Keeps the low bits, or fills with zeros.
Reg Convert(Builder& builder, Reg value, Type type) {
  if (builder.TypeOf(value) == type) return value;
  if (ByteWidth(builder.TypeOf(value)) == ByteWidth(type)) return builder.Emit(Op::kBitcast, type, {value});
  return builder.FromWord(builder.ToWord(value), type);
}

class Promoter {
 public:
  Promoter(Kernel& kernel, int first)
      : kernel_(kernel),
        first_(first),
        definitions_(kernel),
        loaded_(kernel.registers.size(), kNoReg),
        carried_(kernel.labels) {}

  void Run() {
    FindCells();
    Region body;
    Builder builder(kernel_, body);
    Values values;
    for (const auto& [address, type] : cells_) values[address] = builder.Const(type, 0);
    Rebuild(kernel_.body, values);
    builder.Append(std::move(kernel_.body));
    kernel_.body = std::move(body);
    kernel_.objects.resize(first_);
  }

 private:
  bool IsPromoted(const Instruction& instruction) const {
    return IsAccess(instruction) && instruction.a >= first_;
  }
  Address Begin(const Instruction& access) const {
    return {access.a, definitions_.Constant(access.operands[0]).value()};
  }
  Address End(const Instruction& access) const {
    return {access.a, Begin(access).second + ByteWidth(AccessType(kernel_, access))};
  }

  template <class Visitor>
  void ForCells(const Instruction& access, const Visitor& visit) const {
    for (auto cell = cells_.find(Begin(access)); cell != cells_.lower_bound(End(access)); ++cell)
      visit(cell->first, cell->second);
  }

  void FindCells() {
    std::set<Address> edges;
    Walk(kernel_.body, [&](const Instruction& access) {
      if (IsPromoted(access)) edges.insert({Begin(access), End(access)});
    });
    Walk(kernel_.body, [&](const Instruction& access) {
      if (!IsPromoted(access)) return;
      const Type whole = AccessType(kernel_, access);
      for (Address at = Begin(access); at < End(access);) {
        const auto room = static_cast<std::uint64_t>(edges.upper_bound(at)->second - at.second);
        const auto bytes = static_cast<std::int64_t>(std::bit_floor(room));
        cells_.try_emplace(at, bytes == ByteWidth(whole) ? whole : IntegerOfBytes(bytes));
        at.second += bytes;
      }
    });
  }

  void Rebuild(Region& region, Values values) {
    Builder builder(kernel_, region);
    for (Instruction& instruction : std::exchange(region, {})) {
      for (Reg& operand : instruction.operands) {
        if (loaded_[operand] != kNoReg) operand = loaded_[operand];
      }
      if (IsPromoted(instruction)) {
        instruction.op == Op::kLoad ? Load(builder, instruction, values)
                                    : Store(builder, instruction, values);
        continue;
      }
      if (IsBranch(instruction)) {
        for (const Address& cell : carried_[instruction.a]) instruction.operands.push_back(values[cell]);
      }
      if (!instruction.regions.empty()) Carry(instruction, values);
      builder.Append(std::move(instruction));
    }
  }

  /// The cells that a construct stores to become its results, and a loop's parameters.
  void Carry(Instruction& construct, Values& values) {
    std::set<Address>& carried = carried_[construct.a];
    for (const Region& inner : construct.regions) {
      Walk(inner, [&](const Instruction& store) {
        if (store.op != Op::kStore || !IsPromoted(store)) return;
        ForCells(store, [&](const Address& cell, Type) { carried.insert(cell); });
      });
    }
    for (const Address& cell : carried) {
      if (construct.op != Op::kLoop) break;
      construct.operands.push_back(values[cell]);
      values[cell] = construct.parameters.emplace_back(kernel_.NewRegister(cells_[cell]));
    }
    for (Region& inner : construct.regions) Rebuild(inner, values);
    for (const Address& cell : carried)
      values[cell] = construct.results.emplace_back(kernel_.NewRegister(cells_[cell]));
  }

  void Load(Builder& builder, const Instruction& load, Values& values) {
    const Type type = AccessType(kernel_, load);
    const Type bits = IntegerOfBytes(ByteWidth(type));
    Reg value = kNoReg;
    ForCells(load, [&](const Address& cell, Type) {
      const std::int64_t shift = 8 * (cell.second - Begin(load).second);
      if (shift == 0) {
        value = values[cell];
        return;
      }
      const Reg part = builder.With(Op::kShl, Convert(builder, values[cell], bits), shift);
      value = builder.Binary(Op::kOr, Convert(builder, value, bits), part);
    });
    loaded_[load.Result()] = Convert(builder, value, type);
  }

  void Store(Builder& builder, const Instruction& store, Values& values) const {
    const Reg value = store.operands[1];
    const Type bits = IntegerOfBytes(ByteWidth(kernel_.TypeOf(value)));
    ForCells(store, [&](const Address& cell, Type type) {
      const std::int64_t shift = 8 * (cell.second - Begin(store).second);
      const Reg part = shift == 0 ? value : builder.With(Op::kLShr, Convert(builder, value, bits), shift);
      values[cell] = Convert(builder, part, type);
    });
  }

  Kernel& kernel_;
  const int first_;
  const Definitions definitions_;
  std::map<Address, Type> cells_;
  Regs loaded_;                             ///< By a promoted load's result: what replaces it.
  std::vector<std::set<Address>> carried_;  ///< By label.
};

}  // namespace

void PromoteToRegisters(Kernel& kernel, int first) { Promoter(kernel, first).Run(); }

void SimplifyAndPromote(Kernel& kernel, int first) {
  Simplify(kernel);
  const Definitions definitions(kernel);
  const auto moves = [&](const Instruction& access) {
    return IsAccess(access) && access.a >= first && !definitions.Constant(access.operands[0]);
  };
  if (Contains(kernel.body, moves)) return;
  PromoteToRegisters(kernel, first);
  Simplify(kernel);
}

}  // namespace pbricks::ir
