#include <stdexcept>

#include "ir/analysis/interpreter.hpp"
#include "ir/builder.hpp"
#include "tests/codegen/machine.hpp"

namespace pbricks::test {
namespace {

using ir::Op;

/// Turns the lowered kernel back into one that the interpreter takes: a team is a group, a buffer a
/// stream, and a scalar argument a constant.
ir::Kernel Raise(ir::Kernel kernel, const std::vector<Binding>& arguments) {
  kernel.parameters.assign(arguments.size(), {ir::ParameterKind::kScatter, 1});
  kernel.parameters.push_back({ir::ParameterKind::kGroupItem});
  for (ir::Object& object : kernel.objects) {
    const bool is_kept = object.kind == ir::ObjectKind::kConstant ||
                         object.kind == ir::ObjectKind::kPrivate || object.kind == ir::ObjectKind::kGroup;
    if (object.kind == ir::ObjectKind::kBuffer) {
      object.kind = ir::ObjectKind::kStream;
    } else if (is_kept) {
      object.parameter = -1;
    } else {
      object = {};
    }
  }
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, ir::Reg& replacement) {
    if (instruction.op == Op::kArgument)
      replacement = builder.I64(static_cast<std::int64_t>(arguments.at(instruction.a).scalar));
    if (instruction.op == Op::kWorker || instruction.op == Op::kTeam) {
      const Op op = instruction.op == Op::kWorker ? Op::kLocalPosition : Op::kGroupPosition;
      replacement =
          builder.Resize(builder.Emit(op, ir::Type::kI64, {}, instruction.a), ir::Type::kI32, false);
    }
    return replacement != ir::kNoReg;
  });
  return kernel;
}

class SimulatedGpu : public Machine {
 public:
  void Load(const codegen::Program& program, const std::string& /*code*/) override { program_ = program; }

  void Run(const codegen::Dispatch& dispatch, const std::vector<Binding>& arguments) override {
    ir::Invocation invocation{.sub_group_size = program_.target.sub_group_size,
                              .ended_are_excused = program_.target.isa == codegen::Isa::kPtx};
    const ir::Triple& teams = dispatch.teams;
    invocation.facts.shapes[ir::kDomain] = {{teams[0] * program_.workers, teams[1], teams[2]}, 3};
    invocation.facts.shapes[static_cast<int>(arguments.size())] = {{program_.workers, 1, 1}, 3};
    for (const Binding& argument : arguments) {
      invocation.memory.push_back(argument.buffer != nullptr ? *argument.buffer : std::span<std::byte>());
    }
    const ir::Kernel kernel = Raise(program_.kernel, arguments);
    ir::Walk(kernel.body, [&](const ir::Instruction& access) {
      if (Info(access.op).b != ir::Immediate::kAlignment) return;
      const ir::Object& object = kernel.objects[access.a];
      const auto base = object.kind == ir::ObjectKind::kStream
                            ? static_cast<std::int64_t>(arguments.at(object.parameter).alignment)
                            : object.alignment;
      if (access.b > base) throw std::runtime_error("an access claims more alignment than its object has");
    });
    Interpret(kernel, invocation);
  }

 private:
  codegen::Program program_;
};

}  // namespace

std::unique_ptr<Machine> MakeSimulatedGpu() { return std::make_unique<SimulatedGpu>(); }

}  // namespace pbricks::test
