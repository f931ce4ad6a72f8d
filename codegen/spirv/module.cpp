#include "codegen/spirv/module.hpp"

#include <algorithm>

#include "codegen/target.hpp"

namespace pbricks::codegen::spirv {
namespace {

Words Join(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words Literal(std::string_view text) {
  Words words(text.size() / 4 + 1);
  for (std::size_t i = 0; i < text.size(); ++i)
    words[i / 4] |= static_cast<std::uint32_t>(text[i]) << (i % 4 * 8);
  return words;
}

}  // namespace

void Encode(Words& words, spv::Op op, const Words& operands) {
  const std::size_t count = operands.size() + 1;
  if (count > spv::OpCodeMask)
    throw Unsupported("the kernel has more paths to one place than SPIR-V can encode");
  words.push_back(static_cast<std::uint32_t>(count << spv::WordCountShift) | static_cast<std::uint32_t>(op));
  words.insert(words.end(), operands.begin(), operands.end());
}

Module::Module(Dialect dialect) : is_shader_(dialect == Dialect::kShader) {
  using enum spv::Capability;
  capabilities_ = is_shader_ ? std::set{Shader, PhysicalStorageBufferAddresses, VulkanMemoryModel}
                             : std::set{Addresses, Kernel};
  if (is_shader_) RequireVersion(15);
}

void Module::RequireVersion(int version) { version_ = std::max(version_, version); }

Id Module::Type(spv::Op op, const Words& operands) {
  Id& id = known_[{op, operands}];
  if (id != 0) return id;
  id = NewId();
  Encode(globals_, op, Join({id}, operands));
  return id;
}

Id Module::Constant(spv::Op op, Id type, const Words& operands) {
  Id& id = known_[{op, Join({type}, operands)}];
  if (id != 0) return id;
  id = NewId();
  Encode(globals_, op, Join({type, id}, operands));
  return id;
}

Id Module::NewStruct(const Words& members) {
  const Id id = NewId();
  Encode(globals_, spv::Op::OpTypeStruct, Join({id}, members));
  return id;
}

Id Module::NewArray(Id element, std::int64_t length) {
  const Id count = U32(static_cast<std::uint32_t>(length));
  const Id id = NewId();
  Encode(globals_, spv::Op::OpTypeArray, {id, element, count});
  return id;
}

Id Module::Integer(int bits) {
  if (bits == 8) Require(spv::Capability::Int8);
  if (bits == 16) Require(spv::Capability::Int16);
  if (bits == 64) Require(spv::Capability::Int64);
  return Type(spv::Op::OpTypeInt, Pack(bits, 0));
}

Id Module::Variable(spv::StorageClass storage, Id type, Id initializer) {
  const Id id = NewId();
  Words operands = Pack(Pointer(storage, type), id, storage);
  if (initializer != 0) operands.push_back(initializer);
  Encode(globals_, spv::Op::OpVariable, operands);
  if (is_shader_ || storage == spv::StorageClass::Input) interface_.push_back(id);
  return id;
}

Id Module::BuiltIn(spv::BuiltIn which, Id type) {
  Id& id = built_ins_[which];
  if (id != 0) return id;
  id = Variable(spv::StorageClass::Input, type);
  Decorate(id, spv::Decoration::BuiltIn, Pack(which));
  if (!is_shader_) Decorate(id, spv::Decoration::Constant);
  return id;
}

void Module::Decorate(Id target, spv::Decoration decoration, const Words& operands) {
  Encode(decorations_, spv::Op::OpDecorate, Join(Pack(target, decoration), operands));
}

void Module::DecorateMember(Id type, std::size_t member, spv::Decoration decoration, const Words& operands) {
  Encode(decorations_, spv::Op::OpMemberDecorate, Join(Pack(type, member, decoration), operands));
}

void Module::SetMode(spv::ExecutionMode mode, const Words& operands) {
  Encode(modes_, spv::Op::OpExecutionMode, Join(Pack(entry_, mode), operands));
}

Words Module::Finish(std::string_view entry_name, const Words& function) const {
  Words words = Pack(spv::MagicNumber, (version_ / 10) << 16 | (version_ % 10) << 8, 0, bound_, 0);
  for (const spv::Capability capability : capabilities_)
    Encode(words, spv::Op::OpCapability, Pack(capability));
  for (const std::string& name : extensions_) Encode(words, spv::Op::OpExtension, Literal(name));
  Encode(words, spv::Op::OpExtInstImport,
         Join({library_}, Literal(is_shader_ ? "GLSL.std.450" : "OpenCL.std")));
  Encode(words, spv::Op::OpMemoryModel,
         is_shader_ ? Pack(spv::AddressingModel::PhysicalStorageBuffer64, spv::MemoryModel::Vulkan)
                    : Pack(spv::AddressingModel::Physical64, spv::MemoryModel::OpenCL));
  const Words entry = Pack(is_shader_ ? spv::ExecutionModel::GLCompute : spv::ExecutionModel::Kernel, entry_);
  Encode(words, spv::Op::OpEntryPoint, Join(Join(entry, Literal(entry_name)), interface_));
  for (const Words* section : {&modes_, &decorations_, &globals_, &function}) {
    words.insert(words.end(), section->begin(), section->end());
  }
  return words;
}

}  // namespace pbricks::codegen::spirv
