#include "codegen/lower/interface.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/analysis/interval.hpp"
#include "ir/analysis/usage.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;

/// OpenCL promises only 1024 bytes of arguments. Further host values go into a table.
constexpr std::size_t kMostScalarArguments = 64;

bool operator==(const Argument& a, const Argument& b) {
  return a.kind == b.kind && a.index == b.index && a.measure == b.measure &&
         a.source.parameter == b.source.parameter && a.source.path == b.source.path &&
         a.source.offset == b.source.offset && a.source.size == b.source.size;
}

int NumberOf(Program& program, const Argument& argument) {
  auto found =
      std::ranges::find_if(program.arguments, [&](const Argument& other) { return other == argument; });
  if (found == program.arguments.end()) found = program.arguments.insert(found, argument);
  return static_cast<int>(found - program.arguments.begin());
}

Reg Read(Program& program, ir::Builder& builder, const Argument& argument) {
  return builder.Emit(Op::kArgument, ir::Type::kI64, {}, NumberOf(program, argument));
}

bool IsHostLoad(const ir::Kernel& kernel, const ir::Instruction& instruction) {
  return instruction.op == Op::kLoad && kernel.objects[instruction.a].kind == ir::ObjectKind::kHost;
}

void BindScalars(Program& program) {
  ir::Kernel& kernel = program.kernel;
  const ir::Definitions definitions(kernel);
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, Reg& replacement) {
    if (instruction.op == Op::kExtent) {
      replacement = Read(program, builder,
                         {.kind = Argument::Kind::kExtent,
                          .index = static_cast<int>(instruction.a),
                          .measure = static_cast<ir::Measure>(instruction.b)});
    } else if (IsHostLoad(kernel, instruction)) {
      const auto offset = definitions.Constant(instruction.operands[0]);
      const ir::Object& object = kernel.objects[instruction.a];
      const ir::Type type = kernel.TypeOf(instruction.Result());
      if (!offset) return false;
      // A check or a branch keeps every element from this load, but an argument is always read.
      if (ir::IsOutside(object, *offset, type)) {
        replacement = builder.Const(type, 0);
        return true;
      }
      if (program.arguments.size() >= kMostScalarArguments) return false;
      const HostBytes source{object.parameter, object.path, *offset, ir::ByteWidth(type)};
      replacement = builder.FromWord(
          Read(program, builder, {.kind = Argument::Kind::kHostValue, .source = source}), type);
    }
    return replacement != ir::kNoReg;
  });
}

/// Lays out the host bytes that are still loaded, and gives what to add to each object's offsets.
std::map<std::int64_t, std::int64_t> PlaceTables(Program& program) {
  const ir::Kernel& kernel = program.kernel;
  const ir::Definitions definitions(kernel);
  std::map<std::int64_t, ir::Interval> needed;
  ir::Walk(kernel.body, [&](const ir::Instruction& load) {
    if (!IsHostLoad(kernel, load)) return;
    const auto offset = definitions.Constant(load.operands[0]);
    const ir::Interval bytes =
        offset ? ir::Interval{*offset, *offset + ir::ByteWidth(kernel.TypeOf(load.Result())) - 1}
               : ir::Interval{0, std::max<std::int64_t>(kernel.objects[load.a].size, 1) - 1};
    needed[load.a] = needed[load.a].Join(bytes);
  });
  std::map<std::int64_t, std::int64_t> shifts;
  for (const auto& [index, bytes] : needed) {
    const ir::Object& object = kernel.objects[index];
    const std::int64_t start = (program.table_bytes + 15) / 16 * 16 + (bytes.low & 15);
    const std::int64_t size = bytes.high - bytes.low + 1;
    program.tables.push_back({{object.parameter, object.path, bytes.low, size}, start});
    program.table_bytes = start + size;
    shifts[index] = start - bytes.low;
  }
  return shifts;
}

void BindMemory(Program& program) {
  ir::Kernel& kernel = program.kernel;
  const auto shifts = PlaceTables(program);
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, Reg&) {
    if (!ir::IsAccess(instruction)) return false;
    ir::Instruction access = instruction;
    if (kernel.objects[access.a].kind == ir::ObjectKind::kStream) {
      access.a = BufferObject(program, Argument::Kind::kStream, kernel.objects[access.a].parameter);
    } else if (IsHostLoad(kernel, access)) {
      access.operands[0] = builder.With(Op::kAdd, access.operands[0], shifts.at(access.a));
      access.a = BufferObject(program, Argument::Kind::kTables);
      // A reference may point into the middle of an object that the compiler knew to be aligned.
      access.b = std::min<std::int64_t>(access.b, ir::ByteWidth(kernel.TypeOf(access.Result())));
    }
    builder.Append(std::move(access));
    return true;
  });
}

void DropUnusedArguments(Program& program) {
  ir::Kernel& kernel = program.kernel;
  const std::vector<Argument> old = std::exchange(program.arguments, {});
  kernel.captures.clear();
  std::vector<bool> used(kernel.objects.size());
  ir::Walk(kernel.body, [&](ir::Instruction& instruction) {
    if (instruction.op == Op::kArgument) instruction.a = NumberOf(program, old[instruction.a]);
    if (ir::IsAccess(instruction)) used[instruction.a] = true;
  });
  for (std::size_t i = 0; i < used.size(); ++i) {
    ir::Object& object = kernel.objects[i];
    if (used[i] && object.kind == ir::ObjectKind::kBuffer)
      object.parameter = NumberOf(program, old[object.parameter]);
    // Constants stay, since a printed string is only pointed to.
    if (!used[i] && object.kind != ir::ObjectKind::kConstant) object = {};
  }
}

}  // namespace

int BufferObject(Program& program, Argument::Kind kind, int index) {
  const ir::Object buffer{.kind = ir::ObjectKind::kBuffer,
                          .parameter = NumberOf(program, {.kind = kind, .index = index})};
  const auto found = std::ranges::find(program.kernel.objects, buffer);
  if (found == program.kernel.objects.end()) return program.kernel.AddObject(buffer);
  return static_cast<int>(found - program.kernel.objects.begin());
}

Reg DispatchWord(Program& program, ir::Builder& builder, Dispatch::Word word, int axis) {
  return Read(program, builder, {.kind = Argument::Kind::kDispatch, .index = word + axis});
}

void BindArguments(Program& program) {
  ir::Simplify(program.kernel);
  BindScalars(program);
  BindMemory(program);
  ir::Simplify(program.kernel);
  DropUnusedArguments(program);
}

}  // namespace pbricks::codegen
