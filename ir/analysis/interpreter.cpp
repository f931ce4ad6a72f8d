#include "ir/analysis/interpreter.hpp"

#include <algorithm>
#include <cstring>

#include "ir/builder.hpp"
#include "ir/error.hpp"
#include "ir/evaluate.hpp"
#include "ir/format/text.hpp"

namespace pbricks::ir {
namespace {

using Bytes = std::span<std::byte>;

/// Memory that nothing has written holds this, so that reading it shows.
constexpr std::byte kUninitialised{0xcd};

/// One element's progress. The frames are explicit so that it can pause for its group.
struct Element {
  struct Frame {
    const Instruction* construct = nullptr;
    const Region* region = nullptr;
    std::size_t next = 0;
  };
  Triple position{};
  std::int64_t index = 0;
  std::int64_t local_index = 0;
  std::vector<Frame> frames;
  std::vector<Bits> registers;
  std::vector<std::vector<std::byte>> private_memory;  ///< By object.
  const Instruction* waiting = nullptr;

  Bits Operand(const Instruction& instruction, std::size_t i) const {
    return registers[instruction.operands[i]];
  }
};

bool IsPrivate(const Object& object) {
  return object.kind == ObjectKind::kPrivate || object.kind == ObjectKind::kStack;
}

bool IsSubGroupWide(const Instruction& instruction) {
  return instruction.op == Op::kShuffle || instruction.op == Op::kBallot;
}

class Interpreter {
 public:
  Interpreter(const Kernel& kernel, const Invocation& invocation)
      : kernel_(kernel), invocation_(invocation), domain_(Shape(kDomain)), storage_(kernel.objects.size()) {
    for (int i = 0; i < std::ssize(kernel.parameters); ++i) {
      if (kernel.parameters[i].kind == ParameterKind::kGroupItem) group_ = Shape(i);
    }
    for (std::size_t i = 0; i < kernel.objects.size(); ++i)
      shared_.push_back(Bind(kernel.objects[i], storage_[i]));
    elements_.resize(group_.Size());
  }

  Outcome Run() {
    const Box box = invocation_.box.value_or(Box{.end = domain_.lengths});
    const Triple& step = group_.lengths;
    for (std::int64_t z = box.begin[2]; z < box.end[2]; z += step[2]) {
      for (std::int64_t y = box.begin[1]; y < box.end[1]; y += step[1]) {
        for (std::int64_t x = box.begin[0]; x < box.end[0]; x += step[0]) {
          RunGroup({x, y, z});
          if (outcome_.fault && invocation_.outside != nullptr) return std::move(outcome_);
        }
      }
    }
    for (std::size_t i = 0; i < kernel_.objects.size(); ++i) {
      const Object& object = kernel_.objects[i];
      if (object.kind == ObjectKind::kAccumulator) outcome_.accumulators[object.parameter] = storage_[i];
    }
    return std::move(outcome_);
  }

 private:
  [[noreturn]] void Fail(const Element& element, const Instruction& instruction,
                         const std::string& flaw) const {
    throw InvalidKernel("element " + std::to_string(element.index) + ", `" + Print(kernel_, instruction) +
                        "`: " + flaw);
  }

  const Extents& Shape(int parameter) const {
    const auto& shapes = invocation_.facts.shapes;
    if (const auto found = shapes.find(parameter); found != shapes.end()) return found->second;
    if (parameter != kDomain) {
      const ParameterKind kind = kernel_.parameters[parameter].kind;
      if (kind <= ParameterKind::kOutput || kind == ParameterKind::kItem) return Shape(kDomain);
    }
    throw InvalidKernel("the launch has no shape for " +
                        (parameter == kDomain ? "the domain" : "parameter " + std::to_string(parameter)));
  }

  Bytes Memory(int parameter) const {
    return parameter < std::ssize(invocation_.memory) ? invocation_.memory[parameter] : Bytes{};
  }

  Bytes HostBytes(const Object& object) const {
    const Bytes value = Memory(object.parameter);
    if (object.path.empty()) return value;
    std::byte* address = value.data();
    if (object.path.front() + sizeof(address) > value.size()) return {};
    for (const std::int64_t step : object.path)
      std::memcpy(static_cast<void*>(&address), address + step, sizeof(address));
    return {address, static_cast<std::size_t>(object.size)};
  }

  Bytes Bind(const Object& object, std::vector<std::byte>& storage) const {
    const auto keep = [&](std::span<const std::byte> bytes) { storage.assign(bytes.begin(), bytes.end()); };
    switch (object.kind) {
      case ObjectKind::kStream: return Memory(object.parameter);
      case ObjectKind::kHost: return HostBytes(object);
      case ObjectKind::kConstant: keep(std::as_bytes(std::span(object.data))); break;
      case ObjectKind::kAccumulator: keep(Memory(object.parameter)); break;
      case ObjectKind::kGroup:
        storage.resize(object.parameter < 0 ? object.size
                                            : Shape(object.parameter).Size() *
                                                  kernel_.parameters[object.parameter].element_size);
        break;
      default: break;
    }
    return storage;
  }

  void Start(Element& element, const Triple& origin, std::int64_t local_index) const {
    const Triple& size = group_.lengths;
    const Triple position{origin[0] + local_index % size[0], origin[1] + local_index / size[0] % size[1],
                          origin[2] + local_index / size[0] / size[1]};
    element.position = position;
    element.index = (position[2] * domain_.lengths[1] + position[1]) * domain_.lengths[0] + position[0];
    element.local_index = local_index;
    element.frames.assign(1, {.region = &kernel_.body});
    element.waiting = nullptr;
    element.registers.resize(kernel_.registers.size());
    element.private_memory.resize(kernel_.objects.size());
    for (std::size_t i = 0; i < kernel_.objects.size(); ++i) {
      const Object& object = kernel_.objects[i];
      const std::int64_t frames = object.kind == ObjectKind::kStack ? invocation_.facts.stack_limit : 1;
      if (IsPrivate(object)) element.private_memory[i].assign(object.size * frames, kUninitialised);
    }
  }

  void RunGroup(const Triple& origin) {
    for (std::size_t i = 0; i < kernel_.objects.size(); ++i) {
      const Object& object = kernel_.objects[i];
      if (object.kind == ObjectKind::kGroup)
        std::ranges::fill(storage_[i], object.parameter < 0 ? kUninitialised : std::byte{0});
    }
    for (std::int64_t i = 0; i < std::ssize(elements_); ++i) Start(elements_[i], origin, i);
    group_faulted_ = false;
    do {
      for (Element& element : elements_) Advance(element);
    } while (!group_faulted_ && Release());
  }

  /// Completes what the elements wait at. False once they have all finished.
  bool Release() {
    const std::span all(elements_);
    const auto size = static_cast<std::size_t>(invocation_.sub_group_size);
    bool released = false;
    for (std::size_t first = 0; first < all.size(); first += size) {
      const auto members = all.subspan(first, std::min(size, all.size() - first));
      const auto waiter = std::ranges::find_if(members, [](const Element& element) {
        return element.waiting != nullptr && IsSubGroupWide(*element.waiting);
      });
      if (waiter == members.end()) continue;
      Meet(members, *waiter->waiting);
      released = true;
    }
    if (released) return true;
    const auto waiter =
        std::ranges::find_if(all, [](const Element& element) { return element.waiting != nullptr; });
    if (waiter == all.end()) return false;
    Meet(all, *waiter->waiting);
    return true;
  }

  void Meet(std::span<Element> members, const Instruction& instruction) const {
    for (Element& member : members) {
      if (invocation_.ended_are_excused && member.frames.empty()) continue;
      if (std::exchange(member.waiting, nullptr) != &instruction)
        Fail(member, instruction, "it never arrives here");
    }
    if (instruction.op == Op::kBarrier) return;
    const Reg result = instruction.Result();
    if (instruction.op == Op::kBroadcast || instruction.op == Op::kShuffle) {
      for (Element& member : members) {
        // A last sub-group may be short, and a lane that it lacks gives some value.
        const Bits source = std::min<Bits>(member.Operand(instruction, 1), members.size() - 1);
        member.registers[result] = members[source].Operand(instruction, 0);
      }
      return;
    }
    const Bits total =
        instruction.op == Op::kBallot ? Votes(members, instruction) : Scan(members, instruction);
    if (instruction.op != Op::kBallot && instruction.op != Op::kGroupReduce) return;
    for (Element& member : members) member.registers[result] = total;
  }

  static Bits Votes(std::span<const Element> members, const Instruction& ballot) {
    Bits votes = 0;
    for (std::size_t lane = 0; lane < members.size(); ++lane) {
      if (!members[lane].frames.empty()) votes |= members[lane].Operand(ballot, 0) << lane;
    }
    return votes;
  }

  /// Gives each member its prefix, and returns the total.
  Bits Scan(std::span<Element> members, const Instruction& instruction) const {
    const auto combiner = static_cast<Combiner>(instruction.b);
    const Type type = kernel_.TypeOf(instruction.Result());
    Bits total = combiner == Combiner::kAdd ? 0 : Identity(combiner, type);
    for (Element& member : members) {
      const Bits before = total;
      const Bits value = member.Operand(instruction, 0);
      total = &member == members.data() ? value : Combine(combiner, type, total, value);
      member.registers[instruction.Result()] = instruction.op == Op::kExclusiveScan ? before : total;
    }
    return total;
  }

  /// Runs the element until it ends or must wait.
  void Advance(Element& element) {
    while (!element.frames.empty() && element.waiting == nullptr) {
      Element::Frame& frame = element.frames.back();
      if (frame.next == frame.region->size()) {
        element.frames.clear();
        return;
      }
      const Instruction& instruction = (*frame.region)[frame.next++];
      if (invocation_.observe) invocation_.observe(instruction, element.index, element.registers);
      operands_.resize(instruction.operands.size());
      for (std::size_t i = 0; i < operands_.size(); ++i) operands_[i] = element.Operand(instruction, i);
      Execute(element, instruction);
    }
  }

  void Execute(Element& element, const Instruction& instruction) {
    const OpInfo& info = Info(instruction.op);
    if (info.effect == Effect::kPure) {
      const auto value = Evaluate(kernel_, instruction, operands_);
      element.registers[instruction.Result()] =
          value ? *value : static_cast<Bits>(Query(element, instruction));
    } else if (info.a == Immediate::kObject) {
      Access(element, instruction);
    } else if (info.a == Immediate::kSite) {
      Report(element, instruction);
    } else if (info.effect == Effect::kConvergent) {
      element.waiting = &instruction;
    } else if (info.effect == Effect::kConstruct) {
      const bool otherwise = instruction.op == Op::kIf && operands_[0] == 0;
      element.frames.push_back({&instruction, &instruction.regions[otherwise ? 1 : 0]});
      Assign(element, instruction.parameters);
    } else if (instruction.op == Op::kReduce) {
      Reduce(element, instruction);
    } else if (info.effect == Effect::kTerminator) {
      Jump(element, instruction);
    } else if (instruction.op != Op::kFence) {
      Fail(element, instruction, "the interpreter lacks this instruction");
    }
  }

  void Assign(Element& element, const std::vector<Reg>& regs) const {
    for (std::size_t i = 0; i < regs.size(); ++i) element.registers[regs[i]] = operands_[i];
  }

  void Jump(Element& element, const Instruction& jump) const {
    while (element.frames.back().construct->a != jump.a) element.frames.pop_back();
    const Instruction& target = *element.frames.back().construct;
    element.frames.back().next = 0;
    if (jump.op == Op::kBreak) element.frames.pop_back();
    Assign(element, jump.op == Op::kBreak ? target.results : target.parameters);
  }

  std::int64_t Query(const Element& element, const Instruction& instruction) const {
    const auto axis = static_cast<std::size_t>(instruction.a);
    switch (instruction.op) {
      case Op::kPosition: return element.position[axis];
      case Op::kIndex: return element.index;
      case Op::kNeighbor: {
        const std::int64_t at = element.position[axis];
        return at + std::clamp(static_cast<std::int64_t>(operands_[0]), -at, domain_.lengths[axis] - 1 - at);
      }
      case Op::kExtent:
        return Shape(static_cast<int>(instruction.a)).Get(static_cast<Measure>(instruction.b));
      case Op::kStackLimit: return invocation_.facts.stack_limit;
      case Op::kLocalPosition: return element.position[axis] % group_.lengths[axis];
      case Op::kGroupPosition: return element.position[axis] / group_.lengths[axis];
      case Op::kSubGroupSize: return invocation_.sub_group_size;
      case Op::kLane: return element.local_index % invocation_.sub_group_size;
      default: Fail(element, instruction, "only lowered kernels hold this");
    }
  }

  void Access(Element& element, const Instruction& instruction) {
    const Op op = instruction.op;
    const Type type = kernel_.TypeOf(op == Op::kStore ? instruction.operands[1] : instruction.Result());
    const ObjectKind kind = kernel_.objects[instruction.a].kind;
    OutsideMemory* outside =
        kind == ObjectKind::kStream || kind == ObjectKind::kHost ? invocation_.outside : nullptr;
    const auto offset = static_cast<std::int64_t>(operands_[0]);
    const Bytes bytes = outside != nullptr ? Bytes{} : Locate(element, instruction, ByteWidth(type));
    Bits old = outside != nullptr ? outside->Read(instruction, offset, element.index) : 0;
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(&old));
    if (op != Op::kStore) element.registers[instruction.Result()] = old;
    if (op == Op::kLoad || (op == Op::kCompareExchange && old != operands_[1])) return;
    const Bits value = op == Op::kAtomic
                           ? Combine(static_cast<Combiner>(instruction.b), type, old, operands_[1])
                           : operands_.back();
    if (outside != nullptr) return outside->Write(instruction, offset, element.index, value);
    std::memcpy(bytes.data(), &value, bytes.size());
  }

  Bytes Locate(Element& element, const Instruction& instruction, Bits width) const {
    const Bytes bytes = IsPrivate(kernel_.objects[instruction.a]) ? element.private_memory[instruction.a]
                                                                  : shared_[instruction.a];
    const Bits offset = operands_[0];
    const auto refuse = [&](const std::string& flaw) {
      Fail(element, instruction,
           "offset " + std::to_string(static_cast<std::int64_t>(offset)) + " is " + flaw);
    };
    if (offset > bytes.size() || width > bytes.size() - offset) {
      refuse("outside an object of " + std::to_string(bytes.size()) + " bytes");
    }
    if (offset %
            (Info(instruction.op).b == Immediate::kAlignment ? static_cast<Bits>(instruction.b) : width) !=
        0)
      refuse("misaligned");
    return bytes.subspan(offset, width);
  }

  void Reduce(const Element& element, const Instruction& instruction) {
    const auto combiner = static_cast<Combiner>(instruction.b);
    const auto [entry, is_first] = outcome_.reductions.insert(
        {{static_cast<int>(instruction.a), combiner}, {operands_[0], element.index}});
    if (is_first) return;
    Outcome::Reduction& reduction = entry->second;
    reduction.value =
        Combine(combiner, kernel_.TypeOf(instruction.operands[0]), reduction.value, operands_[0]);
    reduction.first_use = std::min(reduction.first_use, element.index);
  }

  void Report(Element& element, const Instruction& instruction) {
    const auto site = static_cast<int>(instruction.a);
    if (instruction.op == Op::kPrint) {
      outcome_.prints.push_back({element.index, site, operands_});
      return;
    }
    if (instruction.op == Op::kCheck && operands_[0] != 0) return;
    if (!outcome_.fault || element.index < outcome_.fault->index)
      outcome_.fault = {element.index, site, {operands_.back()}};
    element.frames.clear();
    group_faulted_ = true;
  }

  const Kernel& kernel_;
  const Invocation& invocation_;
  Extents domain_;
  Extents group_;
  /// By object: the memory that the interpreter owns, and all memory that is not private.
  std::vector<std::vector<std::byte>> storage_;
  std::vector<Bytes> shared_;
  std::vector<Element> elements_;
  bool group_faulted_ = false;
  std::vector<Bits> operands_;
  Outcome outcome_;
};

}  // namespace

Outcome Interpret(const Kernel& kernel, const Invocation& invocation) {
  return Interpreter(kernel, invocation).Run();
}

}  // namespace pbricks::ir
