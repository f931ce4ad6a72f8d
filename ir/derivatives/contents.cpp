// Activity analysis. The type of an instruction says little about what it moves: compilers copy a float as
// an integer, and pack two into a register. So this follows each 32-bit word of each register, and of each
// element of each object, up a small lattice until nothing changes. Memory is not followed through time: a
// cell holds whatever any store may put there. An access reaches every cell that its offset's range and
// stride allow, except that an index into a member array is taken to stay clear of numbers of another type.
#include "ir/derivatives/contents.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "ir/analysis/affine.hpp"

namespace pbricks::ir::derivatives {
namespace {

using enum Word;
using Cells = std::vector<Word>;

constexpr std::int64_t kWordBytes = 4;
constexpr std::uint32_t kSignBit = 0x8000'0000;

[[noreturn]] void RefuseBits(const char* fate) {
  throw NoDerivative(
      std::string("the kernel computes with the bits of an active number, as bit_cast, a union, "
                  "a variant or a memmove of run-time length do, and ") +
      fate + "; use floating arithmetic, or WithDerivative");
}

Word Join(Word one, Word other) {
  return IsActive(one) && IsActive(other) && one != other ? kMangled : std::max(one, other);
}

Content Filled(Type type, Word word) { return {word, BitWidth(type) == 64 ? word : kZero}; }

Content ActiveNumber(Type type) {
  if (type == Type::kF16)
    throw NoDerivative("the kernel turns an active number into a _Float16; use float, or WithDerivative");
  return type == Type::kF32 ? Content{kSingle, kZero} : Content{kDoubleLow, kDoubleHigh};
}

/// The bits that a small change may move.
Bits FractionOf(Word word) {
  if (!IsActive(word)) return 0;
  return word == kSingle ? 0x7f'ffff : word == kDoubleHigh ? 0xf'ffff : 0xffff'ffff;
}

/// Half of a double is of no use.
Content Whole(Content content) {
  if (content == Content{kDoubleLow, kDoubleHigh}) return content;
  for (Word& word : content) word = word > kSingle ? kMangled : word;
  return content;
}

std::optional<Move> FindMaskedMove(Op op, Reg from, int half, std::uint32_t mask) {
  using enum Move::Sign;
  if (op == Op::kAnd && mask == 0) return Move{};
  if (op == Op::kAnd) mask = ~mask;
  if (mask == 0) return Move{from, half};
  if (mask != kSignBit) return std::nullopt;
  return Move{from, half, op == Op::kAnd ? kCleared : op == Op::kOr ? kSet : kFlipped};
}

class ContentFinder {
 public:
  ContentFinder(const Kernel& kernel, const std::vector<Role>& roles, const std::set<Reg>& detached)
      : kernel_(kernel),
        roles_(roles),
        detached_(detached),
        forms_(kernel),
        constructs_(kernel.labels),
        loaded_(kernel.objects.size()),
        stored_(kernel.objects.size()) {
    contents_.registers.resize(kernel.registers.size(), {kZero, kZero});
    contents_.results.resize(kernel.parameters.size());
    for (std::size_t object = 0; object < kernel.objects.size(); ++object) {
      if (kernel.objects[object].kind != ObjectKind::kStream) continue;
      for (const Number& number : roles[kernel.objects[object].parameter].active)
        Put(loaded_[object], Period(kernel.objects[object]), number.offset, ActiveNumber(number.type));
    }
  }

  Contents Run() && {
    FindCandidates();
    // The stores with a known place go first, and so decide the types of their cells.
    for (const bool takes_all : {false, true}) {
      takes_all_stores_ = takes_all;
      do {
        Walk(kernel_.body, [this](const Instruction& one) { Visit(one); });
      } while (std::exchange(changed_, false));
    }
    for (std::size_t index = 0; index < kernel_.objects.size(); ++index) {
      contents_.objects.push_back(!loaded_[index].empty() || !stored_[index].empty());
      const Object& object = kernel_.objects[index];
      if (object.kind == ObjectKind::kStream && !IsReadOnly(kernel_, object))
        contents_.results[object.parameter] = NumbersIn(IsOutput(object) ? stored_[index] : loaded_[index]);
    }
    return std::move(contents_);
  }

 private:
  Content Of(Reg reg) const { return contents_.registers[reg]; }

  bool IsOutput(const Object& object) const {
    return object.kind == ObjectKind::kStream &&
           kernel_.parameters[object.parameter].kind == ParameterKind::kOutput;
  }

  /// The bytes after which an object's layout repeats.
  std::int64_t Period(const Object& object) const {
    const std::int64_t bytes =
        object.parameter >= 0 ? kernel_.parameters[object.parameter].element_size : object.size;
    return std::max<std::int64_t>(bytes, 1);
  }

  void Raise(Word& word, Word more) {
    const Word joined = Join(word, more);
    changed_ |= std::exchange(word, joined) != joined;
  }

  void Raise(Reg reg, Content content) {
    const Type type = kernel_.TypeOf(reg);
    if (detached_.contains(reg)) content = Filled(type, kPassive);
    content = Whole(content);
    if (IsFloat(type) && IsActive(content) && content != ActiveNumber(type))
      RefuseBits("makes a number of them again");
    for (const int half : {0, 1}) Raise(contents_.registers[reg][half], content[half]);
  }

  void Put(Cells& cells, std::int64_t period, std::int64_t offset, Content content) {
    cells.resize((period + kWordBytes - 1) / kWordBytes, kPassive);
    for (const int half : {0, 1}) {
      if (IsActive(content[half]))
        Raise(cells[(offset / kWordBytes + half) % std::ssize(cells)], content[half]);
    }
  }

  static Numbers NumbersIn(const Cells& cells) {
    Numbers numbers;
    for (std::int64_t cell = 0; cell < std::ssize(cells); ++cell) {
      if (cells[cell] == kMangled)
        throw NoDerivative("the kernel keeps active numbers of two types in a union; give each a member");
      if (cells[cell] == kSingle || cells[cell] == kDoubleLow)
        numbers.push_back({cell * kWordBytes, cells[cell] == kSingle ? Type::kF32 : Type::kF64});
    }
    return numbers;
  }

  /// The offsets within one period that an access may have.
  std::vector<std::int64_t> Candidates(const Instruction& access, const Bounds& bounds) {
    const std::int64_t period = Period(kernel_.objects[access.a]);
    const Affine& form = forms_.Of(access.operands[0]);
    std::int64_t step = period;
    Interval span = Interval::Of(form.constant);
    for (const auto [reg, factor] : form.terms) {
      // Whole elements do not count, so `cells[i].parts[i]` stays within its array.
      const std::int64_t rest = factor % period;
      if (rest == 0) continue;
      step = std::gcd(step, rest);
      const Interval part = Bound(Op::kMul, Type::kI64, Type::kI64, bounds(reg), Interval::Of(rest), false);
      span = Bound(Op::kAdd, Type::kI64, Type::kI64, span, part, false);
    }
    if (kernel_.objects[access.a].kind == ObjectKind::kPrivate) {
      const Interval whole = bounds(access.operands[0]);
      if (whole.Within({0, period})) span = whole;
    }
    const int width = ByteWidth(AccessType(kernel_, access));
    const std::int64_t alignment =
        std::gcd(period, Info(access.op).b == Immediate::kAlignment ? access.b : width);
    const bool is_bounded = !span.Empty() && span.Within({INT32_MIN, INT32_MAX});
    std::vector<std::int64_t> offsets;
    for (std::int64_t at = (form.constant % step + step) % step; at < period; at += step) {
      const bool is_reached =
          !is_bounded || ((at - span.low) % period + period) % period <= span.high - span.low;
      if (at % alignment == 0 && is_reached) offsets.push_back(at);
    }
    return offsets;
  }

  /// An access that cannot run has none.
  void FindCandidates() {
    const Facts facts{.stack_limit = INT32_MAX};
    FindRanges(kernel_, facts, DomainBounds(facts), [this](const Instruction& access, const Bounds& bounds) {
      const ObjectKind kind = kernel_.objects[access.a].kind;
      if (kind != ObjectKind::kHost && kind != ObjectKind::kConstant)
        candidates_[&access] = Candidates(access, bounds);
    });
  }

  /// The candidates that hold no active number of another type than `content`, unless all do.
  std::vector<std::int64_t> Fitting(const Instruction& access, Content content) {
    std::vector<std::int64_t> offsets = candidates_[&access];
    if (offsets.size() < 2 || loaded_[access.a].empty() || !IsActive(content)) return offsets;
    std::erase_if(offsets, [&](std::int64_t offset) {
      const Content cell = Read(access, offset);
      return Join(cell[0], content[0]) == kMangled || Join(cell[1], content[1]) == kMangled;
    });
    return offsets.empty() ? candidates_[&access] : offsets;
  }

  bool IsWhole(const Instruction& access, std::int64_t offset) const {
    const std::int64_t width = ByteWidth(AccessType(kernel_, access));
    return (offset | width | Period(kernel_.objects[access.a])) % kWordBytes == 0;
  }

  Content Read(const Instruction& access, std::int64_t offset) const {
    const Type type = AccessType(kernel_, access);
    const Cells& cells = loaded_[access.a];
    const auto at = [&](std::int64_t byte) {
      return cells[(offset + byte) / kWordBytes % std::ssize(cells)];
    };
    if (IsWhole(access, offset)) return {at(0), BitWidth(type) == 64 ? at(kWordBytes) : kZero};
    const int last = ByteWidth(type) - 1;
    return Filled(type,
                  IsActive(at(0)) || IsActive(at(last / 2)) || IsActive(at(last)) ? kMangled : kPassive);
  }

  Content Load(const Instruction& access) {
    Content content = Filled(AccessType(kernel_, access), kPassive);
    if (loaded_[access.a].empty()) return content;
    const Type type = AccessType(kernel_, access);
    for (const std::int64_t offset : Fitting(access, type > Type::kF16 ? ActiveNumber(type) : Content{})) {
      const Content cell = Whole(Read(access, offset));
      content = {Join(content[0], cell[0]), Join(content[1], cell[1])};
    }
    return content;
  }

  /// What is left of a stored value if only the declared floats may be active.
  Content Declared(const Object& object, std::int64_t offset, Content content) const {
    if (object.kind != ObjectKind::kStream || !roles_[object.parameter].declared) return content;
    const Numbers& declared = *roles_[object.parameter].declared;
    if (content[0] == kDoubleLow)
      return std::ranges::binary_search(declared, Number{offset, Type::kF64}) ? content : Content{};
    for (const int half : {0, 1}) {
      if (!std::ranges::binary_search(declared, Number{offset + half * kWordBytes, Type::kF32}))
        content[half] = kPassive;
    }
    return content;
  }

  void Store(const Instruction& access) {
    const Object& object = kernel_.objects[access.a];
    const Content value = Whole(Of(access.operands.back()));
    if (!IsActive(value)) return RequireWholeOverwrite(access);
    if (object.kind == ObjectKind::kAccumulator) {
      throw NoDerivative(
          "the kernel gives an active number to a Reduce with its own operator; use the "
          "built-in operators, or WithDerivative");
    }
    if (std::ranges::count(value, kMangled) > 0) RefuseBits("stores them");
    const std::size_t places = candidates_[&access].size();
    if (places == 0 || (places > 1 && !takes_all_stores_)) return;
    std::array<bool, 2> has_place{!IsActive(value[0]), !IsActive(value[1])};
    for (const std::int64_t offset : Fitting(access, value)) {
      if (!IsWhole(access, offset))
        throw NoDerivative("the kernel stores an active number that is not aligned; do not pack its struct");
      const Content placed = Declared(object, offset, value);
      for (const int half : {0, 1}) has_place[half] |= IsActive(placed[half]);
      Put(IsOutput(object) ? stored_[access.a] : loaded_[access.a], Period(object), offset, placed);
    }
    if (!has_place[0] || !has_place[1]) {
      throw NoDerivative(
          "the kernel copies an active number into an integer, a union or another type's "
          "bytes; store it in a float or double");
    }
  }

  void RequireWholeOverwrite(const Instruction& access) {
    if (loaded_[access.a].empty() || IsOutput(kernel_.objects[access.a])) return;
    const std::vector<std::int64_t>& offsets = candidates_[&access];
    const auto splits = [&](std::int64_t offset) { return Whole(Read(access, offset))[0] == kMangled; };
    if (!offsets.empty() && std::ranges::all_of(offsets, splits)) RefuseBits("changes a part of them");
  }

  void VisitAtomic(const Instruction& atomic) {
    const bool adds = atomic.op == Op::kAtomic && static_cast<Combiner>(atomic.b) == Combiner::kAdd &&
                      IsFloat(AccessType(kernel_, atomic));
    if (!adds && (IsActive(Load(atomic)) || IsActive(Of(atomic.operands.back())))) {
      throw NoDerivative(
          "the kernel applies an atomic other than AtomicAdd to active data; use a reduction, "
          "or WithDerivative");
    }
    Store(atomic);
    Raise(atomic.Result(), Load(atomic));
  }

  void VisitReduce(const Instruction& reduce) {
    const Type type = kernel_.TypeOf(reduce.operands[0]);
    if (std::ranges::none_of(reduce.operands, [this](Reg reg) { return IsActive(Of(reg)); })) return;
    if (!IsFloat(type)) RefuseBits("reduces them");
    contents_.results[reduce.a] = {{0, type}};
  }

  /// True for a shift or mask that leaves only signs and exponents, which a small change does not move.
  bool DropsFractions(const Instruction& instruction) const {
    const Op op = instruction.op;
    if (op != Op::kLShr && op != Op::kAShr && op != Op::kAnd) return false;
    const std::optional<std::int64_t> constant = forms_.GetDefinitions().Constant(instruction.operands[1]);
    if (!constant) return false;
    const Bits kept = op == Op::kAnd ? static_cast<Bits>(*constant) : ~Bits{0} << (*constant & 63);
    const Content content = Of(instruction.operands[0]);
    return ((FractionOf(content[0]) | FractionOf(content[1]) << 32) & kept) == 0;
  }

  Content Compute(const Instruction& instruction) const {
    const Type type = kernel_.TypeOf(instruction.Result());
    const auto& operands = instruction.operands;
    const bool is_fed = std::ranges::any_of(operands, [this](Reg reg) { return IsActive(Of(reg)); });
    const bool takes_floats = !operands.empty() && IsFloat(kernel_.TypeOf(operands[0]));
    switch (instruction.op) {
      case Op::kConst:
        return {Truncate(instruction.a, Type::kI32) == 0 ? kZero : kPassive,
                instruction.a >> 32 == 0 ? kZero : kPassive};
      case Op::kSelect:
        return {Join(Of(operands[1])[0], Of(operands[2])[0]), Join(Of(operands[1])[1], Of(operands[2])[1])};
      case Op::kBitcast:
      case Op::kBroadcast:
      case Op::kShuffle: return Of(operands[0]);
      default: break;
    }
    if (type == Type::kBool || (takes_floats && !IsFloat(type))) return Filled(type, kPassive);
    if (IsFloat(type)) {
      if (is_fed && !takes_floats) RefuseBits("makes a number of them again");
      return is_fed ? ActiveNumber(type) : Filled(type, kPassive);
    }
    Content content = Filled(type, is_fed && !DropsFractions(instruction) ? kMangled : kPassive);
    for (int half = 0; half * 32 < BitWidth(type); ++half) {
      const auto move = FindMove(kernel_, forms_.GetDefinitions(), contents_.registers, instruction, half);
      if (!move) continue;
      const Word word = move->from == kNoReg ? kZero : Of(move->from)[move->half];
      content[half] = move->sign == Move::Sign::kKept ? word
                      : word == kDoubleLow            ? kMangled
                                                      : std::max(word, kPassive);
    }
    return content;
  }

  void Pass(const std::vector<Reg>& values, const std::vector<Reg>& receivers) {
    for (std::size_t i = 0; i < values.size(); ++i) Raise(receivers[i], Of(values[i]));
  }

  void Visit(const Instruction& instruction) {
    if (!instruction.regions.empty()) constructs_[instruction.a] = &instruction;
    switch (instruction.op) {
      case Op::kLoop: return Pass(instruction.operands, instruction.parameters);
      case Op::kContinue: return Pass(instruction.operands, constructs_[instruction.a]->parameters);
      case Op::kBreak: return Pass(instruction.operands, constructs_[instruction.a]->results);
      case Op::kLoad: return Raise(instruction.Result(), Load(instruction));
      case Op::kStore: return Store(instruction);
      case Op::kAtomic:
      case Op::kCompareExchange: return VisitAtomic(instruction);
      case Op::kWideReduce:
      case Op::kReduce: return VisitReduce(instruction);
      default:
        if (instruction.regions.empty() && !instruction.results.empty())
          Raise(instruction.Result(), Compute(instruction));
    }
  }

  const Kernel& kernel_;
  const std::vector<Role>& roles_;
  const std::set<Reg>& detached_;
  AffineForms forms_;
  std::vector<const Instruction*> constructs_;
  /// By object, and empty while it is passive. What is stored to an output is never loaded again.
  std::vector<Cells> loaded_;
  std::vector<Cells> stored_;
  Contents contents_;
  std::map<const Instruction*, std::vector<std::int64_t>> candidates_;
  bool takes_all_stores_ = false;
  bool changed_ = false;
};

}  // namespace

std::optional<Move> FindMove(const Kernel& kernel, const Definitions& definitions,
                             const std::vector<Content>& registers, const Instruction& instruction,
                             int half) {
  if (instruction.operands.empty()) return std::nullopt;
  const Op op = instruction.op;
  const Reg left = instruction.operands.front();
  const Reg right = instruction.operands.back();
  const int width = BitWidth(kernel.TypeOf(instruction.Result()));
  if (op == Op::kZExt && half == 1) return Move{};
  if (width < 32 || BitWidth(kernel.TypeOf(left)) < 32) return std::nullopt;
  const std::optional<std::int64_t> constant = definitions.Constant(right);
  switch (op) {
    case Op::kTrunc:
    case Op::kZExt:
    case Op::kSExt: return half == 0 ? std::optional(Move{left, 0}) : std::nullopt;
    case Op::kShl:
    case Op::kLShr:
    case Op::kAShr:
      if (width != 64 || constant != 32 || (op == Op::kAShr && half == 1)) return std::nullopt;
      return (op == Op::kShl) == (half == 1) ? Move{left, 1 - half} : Move{};
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor:
      if (op != Op::kAnd && registers[left][half] == kZero) return Move{right, half};
      if (constant)
        return FindMaskedMove(op, left, half, static_cast<std::uint32_t>(*constant >> (32 * half)));
      return op != Op::kAnd && registers[right][half] == kZero ? std::optional(Move{left, half})
                                                               : std::nullopt;
    default: return std::nullopt;
  }
}

Contents FindContents(const Kernel& kernel, const std::vector<Role>& roles, const std::set<Reg>& detached) {
  return ContentFinder(kernel, roles, detached).Run();
}

}  // namespace pbricks::ir::derivatives
