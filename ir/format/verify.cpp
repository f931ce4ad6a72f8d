#include "ir/format/verify.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/format/text.hpp"
#include "ir/names.hpp"
#include "ir/signature.hpp"

namespace pbricks::ir {
namespace {

/// Offsets must stay clear of a pointer's tag.
constexpr std::int64_t kMaxSize = std::int64_t{1} << (kPointerTagShift - 1);

bool Below(std::int64_t index, std::size_t size) { return static_cast<std::uint64_t>(index) < size; }
bool IsSize(std::int64_t bytes) { return bytes >= 0 && bytes <= kMaxSize; }
bool IsAlignment(std::int64_t bytes) {
  return IsSize(bytes) && std::has_single_bit(static_cast<std::uint64_t>(bytes));
}
bool IsParameterOrNone(const Kernel& kernel, std::int64_t parameter) {
  return parameter == -1 || Below(parameter, kernel.parameters.size());
}

/// What is wrong with the object, or null.
const char* ObjectFlaw(const Kernel& kernel, const Object& object, std::vector<bool>& has_stream) {
  if (!IsValid(object.kind)) return "unknown kind";
  if (!IsSize(object.size)) return "its size is out of range";
  if (!IsAlignment(object.alignment)) return "its alignment is no power of two";
  if (!std::ranges::all_of(object.path, IsSize)) return "its path holds an offset out of range";
  if (object.kind == ObjectKind::kBuffer) return object.parameter < 0 ? "it needs an argument" : nullptr;
  if (!IsParameterOrNone(kernel, object.parameter)) return "no such parameter";
  const bool needs_parameter = object.kind == ObjectKind::kStream || object.kind == ObjectKind::kHost ||
                               object.kind == ObjectKind::kAccumulator;
  if (!needs_parameter) return nullptr;
  if (object.parameter < 0) return "it needs a parameter";
  const ParameterKind kind = kernel.parameters[object.parameter].kind;
  if (object.kind == ObjectKind::kAccumulator && kind != ParameterKind::kCustomReduce) {
    return "its parameter is no custom reduction";
  }
  if (object.kind != ObjectKind::kStream) return nullptr;
  if (kind > ParameterKind::kScatter) return "its parameter is no stream";
  if (has_stream[object.parameter]) return "its parameter already has an object";
  has_stream[object.parameter] = true;
  return nullptr;
}

/// What is wrong with the capture of that number, or null.
const char* CaptureFlaw(const Kernel& kernel, std::size_t number) {
  const Capture& capture = kernel.captures[number];
  if (!IsValid(capture.kind)) return "unknown kind";
  if (!IsSize(capture.size) || !IsSize(capture.stride) || capture.offset < -kMaxSize ||
      capture.offset > kMaxSize)
    return "its size, stride or offset is out of range";
  if (capture.kind == CaptureKind::kValue) {
    if (capture.parameter != -1 || capture.object == -1) return "a value has an object and no parameter";
  } else if (!Below(capture.parameter, kernel.parameters.size()) ||
             (kernel.parameters[capture.parameter].kind != ParameterKind::kGather &&
              kernel.parameters[capture.parameter].kind != ParameterKind::kScatter) ||
             kernel.parameters[capture.parameter].element_size == 0) {
    return "its parameter is no gather or scatter";
  }
  if (capture.kind == CaptureKind::kUnknown)
    return capture.object == -1 && capture.holder == -1 ? nullptr : "it can have no object or holder";
  if (capture.object == -1) {
    const bool is_held = Below(capture.holder, number) && kernel.captures[capture.holder].parameter != -1;
    return is_held && capture.kind != CaptureKind::kStream ? nullptr
                                                           : "it needs an object or an earlier holder";
  }
  if (capture.holder != -1 || !Below(capture.object, kernel.objects.size()) ||
      kernel.objects[capture.object].kind != ObjectKind::kHost) {
    return "its object is no host object";
  }
  const bool is_followed = capture.kind != CaptureKind::kValue && capture.kind != CaptureKind::kPointer;
  return is_followed && kernel.objects[capture.object].path.empty() ? "its object has no path" : nullptr;
}

void VerifyDeclarations(const Kernel& kernel) {
  const auto require = [](bool holds, const char* what, std::size_t number, const char* flaw) {
    if (!holds) throw InvalidKernel(what + (" " + std::to_string(number)) + ": " + flaw);
  };
  if (!IsValid(kernel.reach)) throw InvalidKernel("the kernel's reach is unknown");
  if (kernel.reach != Reach::kAnywhere && !kernel.body.empty()) {
    throw InvalidKernel("a kernel that needs the host has no body");
  }
  if (kernel.labels < 0) throw InvalidKernel("the number of labels is negative");
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    require(IsValid(kernel.parameters[i].kind), "parameter", i, "unknown kind");
    require(IsSize(kernel.parameters[i].element_size), "parameter", i, "its size is out of range");
  }
  std::vector<bool> has_stream(kernel.parameters.size());
  for (std::size_t i = 0; i < kernel.objects.size(); ++i) {
    const char* flaw = ObjectFlaw(kernel, kernel.objects[i], has_stream);
    require(flaw == nullptr, "object", i, flaw);
  }
  for (std::size_t i = 0; i < kernel.sites.size(); ++i) {
    require(IsValid(kernel.sites[i].kind), "site", i, "unknown kind");
    require(IsParameterOrNone(kernel, kernel.sites[i].parameter), "site", i, "no such parameter");
  }
  for (std::size_t i = 0; i < kernel.captures.size(); ++i) {
    const char* flaw = CaptureFlaw(kernel, i);
    require(flaw == nullptr, "capture", i, flaw);
  }
  for (std::size_t i = 0; i < kernel.registers.size(); ++i) {
    require(IsValid(kernel.registers[i]), "register", i, "unknown type");
  }
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), states_(kernel.registers.size()) {}

  void CheckRegion(const Region& region, int depth) {
    const std::size_t outer = visible_.size();
    for (const Instruction& instruction : region) {
      current_ = &instruction;
      number_ = next_number_++;
      CheckInstruction(instruction);
      Require(Info(instruction.op).effect != Effect::kTerminator || &instruction == &region.back(),
              "instructions follow this terminator");
      if (!instruction.regions.empty()) CheckConstruct(instruction, depth);
      Reveal(instruction.results);
    }
    HideFrom(outer);
  }

 private:
  enum class State : std::uint8_t { kUndefined, kHidden, kVisible };

  void Require(bool holds, const char* flaw) const {
    if (!holds) Fail(flaw);
  }

  [[noreturn]] void Fail(const std::string& flaw) const {
    throw InvalidInstruction("`" + Print(kernel_, *current_) + "`: " + flaw, number_);
  }

  void Define(const std::vector<Reg>& regs) {
    for (const Reg reg : regs) {
      Require(reg < states_.size(), "it defines a register that has no type");
      Require(states_[reg] == State::kUndefined, "it assigns a register a second time");
      states_[reg] = State::kHidden;
    }
  }

  void Reveal(const std::vector<Reg>& regs) {
    for (const Reg reg : regs) {
      states_[reg] = State::kVisible;
      visible_.push_back(reg);
    }
  }

  void HideFrom(std::size_t count) {
    for (; visible_.size() > count; visible_.pop_back()) states_[visible_.back()] = State::kHidden;
  }

  void CheckInstruction(const Instruction& instruction) {
    Require(IsValid(instruction.op), "unknown opcode");
    for (const Reg reg : instruction.operands) {
      Require(reg < states_.size() && states_[reg] == State::kVisible, "an operand is not in scope");
    }
    Define(instruction.results);
    Define(instruction.parameters);
    Signature signature(instruction.op);
    CheckTypes(signature, signature.Operands(), instruction.operands, "operands");
    CheckTypes(signature, signature.Results(), instruction.results, "results");
    Require(std::cmp_equal(instruction.regions.size(), RegionCount(instruction.op)),
            "wrong number of regions");
    Require(instruction.op == Op::kLoop || instruction.parameters.empty(), "only a loop has parameters");
    Require(!instruction.no_signed_wrap || MayCarryNoSignedWrap(instruction.op), "it cannot carry nsw");
    CheckImmediate(Info(instruction.op).a, instruction.a);
    CheckImmediate(Info(instruction.op).b, instruction.b);
    CheckWidths(instruction);
    CheckSubject(instruction);
  }

  void CheckTypes(Signature& signature, std::string_view letters, const std::vector<Reg>& regs,
                  const char* what) const {
    if (letters == Signature::kAnyNumber) return;
    if (regs.size() != letters.size()) Fail(std::string("wrong number of ") + what);
    for (std::size_t i = 0; i < regs.size(); ++i) {
      const Type type = kernel_.TypeOf(regs[i]);
      if (signature.Bind(letters[i], type)) continue;
      Fail(std::string(Name(type)) + " is the wrong type among its " + what + " (the signature is " +
           std::string(Info(current_->op).signature) + ")");
    }
  }

  /// The type that a memory access or a combiner works on.
  Type ValueType() const {
    return kernel_.TypeOf(current_->results.empty() ? current_->operands.back() : current_->Result());
  }

  void CheckImmediate(Immediate kind, std::int64_t value) const {
    VisitEnumeration(kind, [&](auto sample) {
      Require(IsEnumerator<decltype(sample)>(value), "unknown function, combiner or measure");
    });
    const auto bits = static_cast<Bits>(value);
    switch (kind) {
      case Immediate::kNone: Require(value == 0, "it has an immediate that means nothing"); break;
      case Immediate::kBits:
        Require(Truncate(bits, ValueType()) == bits, "bits beyond its type are set");
        break;
      case Immediate::kNumber: Require(value >= 0, "the number is negative"); break;
      case Immediate::kAxis: Require(Below(value, kAxisNames.size()), "no such axis"); break;
      case Immediate::kAlignment: Require(IsAlignment(value), "the alignment is no power of two"); break;
      case Immediate::kLabel: Require(value >= 0 && value < kernel_.labels, "no such label"); break;
      case Immediate::kObject: Require(Below(value, kernel_.objects.size()), "no such object"); break;
      case Immediate::kParameter: Require(IsParameterOrNone(kernel_, value), "no such parameter"); break;
      case Immediate::kSite: Require(Below(value, kernel_.sites.size()), "no such site"); break;
      default: break;
    }
  }

  void CheckWidths(const Instruction& instruction) const {
    if (instruction.results.empty() || instruction.operands.empty()) return;
    const int from = BitWidth(kernel_.TypeOf(instruction.operands.front()));
    const int to = BitWidth(ValueType());
    switch (instruction.op) {
      case Op::kTrunc: Require(to < from, "it must narrow"); break;
      case Op::kZExt:
      case Op::kSExt: Require(to > from, "it must widen"); break;
      case Op::kFloatToFloat: Require(to != from, "it must change the type"); break;
      case Op::kBitcast: Require(to == from, "it must keep the width"); break;
      case Op::kMath1:
      case Op::kMath2:
        Require(std::cmp_equal(instruction.operands.size(),
                               Info(static_cast<MathFunction>(instruction.a)).operands),
                "the function takes another number of operands");
        [[fallthrough]];
      case Op::kAtomic:
      case Op::kCompareExchange: Require(to >= 32, "it works on 32 and 64 bits only"); break;
      default: break;
    }
  }

  /// Whether the instruction suits what its immediates name.
  void CheckSubject(const Instruction& instruction) const {
    const OpInfo& info = Info(instruction.op);
    if (info.b == Immediate::kCombiner && IsFloat(ValueType())) {
      const auto combiner = static_cast<Combiner>(instruction.b);
      Require(combiner != Combiner::kUMin && combiner != Combiner::kUMax, "floats have no unsigned order");
    }
    if (info.a == Immediate::kObject && info.effect == Effect::kWrite) {
      const ObjectKind kind = kernel_.objects[instruction.a].kind;
      Require(kind != ObjectKind::kHost && kind != ObjectKind::kConstant, "the object is read-only");
    }
    if (info.a == Immediate::kSite) {
      const SiteKind kind = kernel_.sites[instruction.a].kind;
      Require((kind == SiteKind::kPrint || kind == SiteKind::kErrorPrint) == (instruction.op == Op::kPrint),
              "the site is of the wrong kind");
    }
    if (instruction.op == Op::kReserve) {
      Require(instruction.a >= 0 && instruction.a < std::ssize(kernel_.objects) &&
                  kernel_.objects[instruction.a].kind == ObjectKind::kPrivate,
              "the number is that of no private object");
    }
    if (instruction.op == Op::kWideReduce) {
      Require(instruction.a != kDomain && kernel_.parameters[instruction.a].element_size == 16 &&
                  static_cast<Combiner>(instruction.b) <= Combiner::kUMax,
              "the parameter or the combiner is not for 128 bits");
    }
    if (instruction.op == Op::kReduce || instruction.op == Op::kWideReduce) {
      Require(instruction.a != kDomain && kernel_.parameters[instruction.a].kind == ParameterKind::kReduce,
              "the parameter is no reduction");
    }
    if (instruction.op == Op::kBreak || instruction.op == Op::kContinue) CheckJump(instruction);
  }

  void CheckJump(const Instruction& jump) const {
    const auto found = constructs_.find(jump.a);
    Require(found != constructs_.end() && found->second != nullptr, "the label names no enclosing construct");
    const Instruction& target = *found->second;
    Require(jump.op == Op::kBreak || target.op == Op::kLoop, "the label names no loop");
    Require(SameTypes(jump.operands, jump.op == Op::kBreak ? target.results : target.parameters),
            "its values do not match what the construct declares");
  }

  bool SameTypes(const std::vector<Reg>& left, const std::vector<Reg>& right) const {
    return std::ranges::equal(left, right,
                              [&](Reg a, Reg b) { return kernel_.TypeOf(a) == kernel_.TypeOf(b); });
  }

  void CheckConstruct(const Instruction& construct, int depth) {
    Require(depth < kMaxNesting, "constructs nest too deeply");
    Require(constructs_.emplace(construct.a, &construct).second, "another construct has this label");
    Require(construct.op != Op::kLoop || SameTypes(construct.operands, construct.parameters),
            "the first values do not match the parameters");
    for (const Region& region : construct.regions) {
      Require(!region.empty() && IsValid(region.back().op) &&
                  Info(region.back().op).effect == Effect::kTerminator,
              "a region does not end in a terminator");
    }
    const std::size_t outer = visible_.size();
    Reveal(construct.parameters);
    for (const Region& region : construct.regions) CheckRegion(region, depth + 1);
    HideFrom(outer);
    constructs_[construct.a] = nullptr;
  }

  const Kernel& kernel_;
  std::vector<State> states_;
  std::vector<Reg> visible_;
  /// Null once the construct has ended.
  std::unordered_map<Label, const Instruction*> constructs_;
  const Instruction* current_ = nullptr;
  std::size_t number_ = 0;
  std::size_t next_number_ = 0;
};

}  // namespace

void Verify(const Kernel& kernel) {
  VerifyDeclarations(kernel);
  Verifier(kernel).CheckRegion(kernel.body, 0);
}

}  // namespace pbricks::ir
