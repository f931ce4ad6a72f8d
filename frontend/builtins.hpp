// The calls that stand for our instructions while LLVM optimises a kernel.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "frontend/unit.hpp"

namespace pbricks::frontend {

using Builder = llvm::IRBuilder<>;

enum class Builtin : std::uint8_t {
  kNone,
  kOp,            ///< (opcode, a, b, operands...). An atomic takes a pointer, and a print its format.
  kCheck,         ///< See CheckOperand. A fault is a check of `false` before `unreachable`.
  kBase,          ///< (parameter): the start of a parameter's memory.
  kSlot,          ///< (flat, size): the byte offset of an element that is known to exist.
  kStream,        ///< (handle, element size): the first element of a captured Stream.
  kStreamExtent,  ///< (handle, element size, measure)
  kObstacle,      ///< (index into Unit::obstacles)
  kLostCallee     ///< (pointer): a call through a pointer to no function that we know.
};

enum OpOperand : std::uint8_t { kOpCode, kOpA, kOpB, kOpFirst };
enum CheckOperand : std::uint8_t {
  kCheckHolds,
  kCheckValue,
  kCheckKind,
  kCheckParameter,
  kCheckText,
  kCheckOtherText,  ///< Serves when the text turns out to be no constant.
  kCheckFile,
  kCheckLine,
};

/// A check's operands. What is null is unknown; the line then comes from the debug location.
struct Check {
  ir::SiteKind kind = ir::SiteKind::kTrap;
  llvm::Value* holds = nullptr;  ///< Null: never.
  llvm::Value* value = nullptr;
  llvm::Value* parameter = nullptr;
  llvm::Value* text = nullptr;
  llvm::Value* other_text = nullptr;
  llvm::Value* file = nullptr;
  llvm::Value* line = nullptr;
};

Builtin BuiltinOf(const llvm::Value* value);
/// The opcode of a kOp builtin.
std::optional<ir::Op> OpOf(const llvm::Value* value);

/// `a` and `b` may be null, or any integers that become constants.
llvm::CallInst* CreateOp(Builder& builder, ir::Op op, llvm::Type* type, llvm::ArrayRef<llvm::Value*> operands,
                         llvm::Value* a = nullptr, llvm::Value* b = nullptr);
llvm::CallInst* CreateCheck(Builder& builder, const Check& check);
llvm::Value* CreateBase(Builder& builder, llvm::Value* parameter);
llvm::Value* CreateSlot(Builder& builder, llvm::Value* base, llvm::Value* flat, llvm::Value* size);
/// Without a `measure` it makes a kStream, else a kStreamExtent.
llvm::Value* CreateStreamUse(Builder& builder, llvm::Value* handle, llvm::Value* size,
                             llvm::Value* measure = nullptr);
void CreateObstacle(Builder& builder, Unit& unit, Obstacle obstacle);
void CreateLostCallee(Builder& builder, llvm::Value* pointer);
/// Attaches a remark to some values. It changes no behaviour, and must be gone before emission.
void CreateNote(Builder& builder, llvm::StringRef tag, llvm::ArrayRef<llvm::Value*> values);
llvm::Value* CreateText(Builder& builder, llvm::StringRef text);
/// Ends the block with a fault in place of `from` and all after it.
void CreateFault(llvm::Instruction& from, const Check& check, const llvm::DebugLoc& location);

llvm::GlobalVariable* CreateStorage(Unit& unit, Storage storage);
llvm::AllocaInst* CreateLocal(llvm::Function& function, llvm::Type* type, llvm::Align alignment);

std::optional<std::int64_t> ConstantOf(const llvm::Value* value);
/// The C string that a pointer is known to address.
std::optional<llvm::StringRef> TextOf(const llvm::Value* value);

/// Whether the type is a float of more than 64 bits.
inline bool IsLongDouble(const llvm::Type* type) { return type->isX86_FP80Ty() || type->isFP128Ty(); }

/// A pointer, as another plus a constant.
struct Displaced {
  llvm::Value* base = nullptr;
  std::int64_t offset = 0;
};
Displaced StripOffset(llvm::Value* pointer, const llvm::DataLayout& layout);

/// Where a member of a struct, array or vector lies.
std::uint64_t MemberOffset(const llvm::DataLayout& layout, llvm::Type* type, unsigned index);

/// Gives the uses of `instruction` to `value`, which may be null if there are none, and erases it.
void Replace(llvm::Instruction& instruction, llvm::Value* value);

/// A snapshot, for loops that edit the function.
template <class T = llvm::Instruction>
std::vector<T*> All(llvm::Function& function) {
  std::vector<T*> found;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (auto* match = llvm::dyn_cast<T>(&instruction)) found.push_back(match);
  }
  return found;
}

}  // namespace pbricks::frontend
