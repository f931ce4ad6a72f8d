#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <spirv/unified1/spirv.hpp11>
#include <string>
#include <string_view>
#include <vector>

namespace pbricks::codegen::spirv {

using Id = std::uint32_t;
using Words = std::vector<std::uint32_t>;

/// Numbers and enumerators as words.
template <class... Values>
Words Pack(Values... values) {
  return {static_cast<std::uint32_t>(values)...};
}

/// Appends one instruction.
void Encode(Words& words, spv::Op op, const Words& operands);

enum class Dialect : bool { kKernel, kShader };

inline constexpr int kFirstVersionWithShuffles = 13;

/// The sections of a module with one entry point, apart from its code.
class Module {
 public:
  explicit Module(Dialect dialect);

  Id NewId() { return bound_++; }
  /// OpenCL's functions, or GLSL's.
  Id Library() const { return library_; }

  void Require(spv::Capability capability) { capabilities_.insert(capability); }
  void RequireExtension(std::string name) { extensions_.insert(std::move(name)); }
  /// As 10 * major + minor. The module has the lowest version that it can.
  void RequireVersion(int version);

  /// Equal requests give one id.
  Id Type(spv::Op op, const Words& operands = {});
  Id Constant(spv::Op op, Id type, const Words& operands = {});
  /// A type of its own, which can be decorated.
  Id NewStruct(const Words& members);
  Id NewArray(Id element, std::int64_t length);
  Id Integer(int bits);
  Id Pointer(spv::StorageClass storage, Id pointee) {
    return Type(spv::Op::OpTypePointer, Pack(storage, pointee));
  }
  Id Array(Id element, std::int64_t length) {
    return Type(spv::Op::OpTypeArray, {element, U32(static_cast<std::uint32_t>(length))});
  }
  Id U32(std::uint32_t value) { return Constant(spv::Op::OpConstant, Integer(32), {value}); }
  Id U64(std::uint64_t value) { return Constant(spv::Op::OpConstant, Integer(64), Pack(value, value >> 32)); }

  /// A variable outside the function. An initialiser of 0 means none.
  Id Variable(spv::StorageClass storage, Id type, Id initializer = 0);
  Id BuiltIn(spv::BuiltIn which, Id type);
  void Decorate(Id target, spv::Decoration decoration, const Words& operands = {});
  void DecorateMember(Id type, std::size_t member, spv::Decoration decoration, const Words& operands = {});
  void SetMode(spv::ExecutionMode mode, const Words& operands = {});

  Id Entry() const { return entry_; }
  /// The whole module, around the instructions that define Entry.
  Words Finish(std::string_view entry_name, const Words& function) const;

 private:
  bool is_shader_;
  Id bound_ = 1;
  Id library_ = NewId();
  Id entry_ = NewId();
  int version_ = 10;
  std::set<spv::Capability> capabilities_;
  std::set<std::string> extensions_;
  std::map<spv::BuiltIn, Id> built_ins_;
  std::map<std::pair<spv::Op, Words>, Id> known_;
  Words interface_;  ///< The variables that the entry point must name.
  Words modes_;
  Words decorations_;
  Words globals_;
};

}  // namespace pbricks::codegen::spirv
