#include <utility>

#include "ir/format/literal.hpp"
#include "ir/format/scanner.hpp"
#include "ir/format/text.hpp"
#include "ir/format/verify.hpp"
#include "ir/names.hpp"
#include "ir/signature.hpp"

namespace pbricks::ir {
namespace {

/// A register's name or a literal, and its type if that is known yet.
struct Term {
  std::string_view text;
  std::optional<Type> type;

  bool IsRegister() const { return text.starts_with('%'); }
};

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {}

  Kernel Run() {
    while (Declaration()) EndStatement();
    Statements(kernel_.body, 0);
    if (!in_.Peek().empty()) in_.Expected("an instruction");
    try {
      Verify(kernel_);
    } catch (const InvalidInstruction& error) {
      throw InvalidKernel("line " + std::to_string(lines_.at(error.Number())) + ": " + error.what());
    }
    return std::move(kernel_);
  }

 private:
  bool AtEnd() const { return in_.Peek().empty() || in_.Peek() == "\n" || in_.Peek() == "}"; }
  void EndStatement() const {
    if (!AtEnd()) in_.Expected("the end of the line");
  }
  void SkipBlankLines() {
    while (in_.Peek() == "\n") in_.Take();
  }

  template <class Enum>
  Enum Enumerator(std::string_view what) {
    const auto value = FromName<Enum>(in_.Peek());
    if (!value) in_.Expected(what);
    in_.Take();
    return *value;
  }

  void Declare(std::string_view name, std::int64_t value) {
    if (!symbols_.emplace(name, value).second) in_.Fail(Quote(name) + " is already defined");
  }

  std::int64_t Lookup(std::string_view name) const {
    const auto found = symbols_.find(name);
    if (found == symbols_.end()) in_.Fail(Quote(name) + " is not defined");
    return found->second;
  }

  std::string_view Symbol(char sigil) {
    if (!in_.StartsWith(sigil)) in_.Expected(std::string("a name that starts with ") + sigil);
    return in_.Take();
  }

  int Optional(char sigil) { return in_.StartsWith(sigil) ? static_cast<int>(Lookup(in_.Take())) : -1; }
  int OptionalParameter() { return Optional('$'); }

  Location Place() {
    Location location;
    if (!in_.Accept("at")) return location;
    location.file = in_.TakeString();
    in_.Expect(":");
    location.line = in_.TakeInt();
    return location;
  }

  template <class Row>
  Row& NewRow(char sigil, std::vector<Row>& rows) {
    Declare(Symbol(sigil), std::ssize(rows));
    Row& row = rows.emplace_back();
    row.kind = Enumerator<decltype(row.kind)>("a kind");
    return row;
  }

  bool Declaration() {
    SkipBlankLines();
    if (in_.Accept("kernel")) {
      kernel_.name = in_.TakeString();
      kernel_.location = Place();
    } else if (in_.Accept("reach")) {
      kernel_.reach = Enumerator<Reach>("a reach");
      kernel_.obstacle = in_.TakeString();
      kernel_.remedy = in_.TakeString();
      kernel_.obstacle_location = Place();
    } else if (in_.Accept("parameter")) {
      Parameter& parameter = NewRow('$', kernel_.parameters);
      if (!AtEnd()) parameter.element_size = in_.TakeInteger();
    } else if (in_.Accept("object")) {
      ObjectDetails(NewRow('@', kernel_.objects));
    } else if (in_.Accept("site")) {
      Site& site = NewRow('!', kernel_.sites);
      site.parameter = OptionalParameter();
      if (in_.StartsWith('"')) site.text = in_.TakeString();
      site.location = Place();
    } else if (in_.Accept("capture")) {
      CaptureDetails(NewRow('&', kernel_.captures));
    } else {
      return false;
    }
    return true;
  }

  void ObjectDetails(Object& object) {
    const bool is_buffer = object.kind == ObjectKind::kBuffer;
    object.parameter = is_buffer && in_.Accept("argument") ? in_.TakeInt() : OptionalParameter();
    if (in_.Accept("size")) object.size = in_.TakeInteger();
    if (in_.Accept("align")) object.alignment = in_.TakeInteger();
    while (in_.Accept("via")) object.path.push_back(in_.TakeInteger());
    if (in_.StartsWith('"')) object.data = in_.TakeString();
  }

  void CaptureDetails(Capture& capture) {
    capture.parameter = OptionalParameter();
    capture.object = Optional('@');
    capture.holder = Optional('&');
    if (in_.Accept("offset")) capture.offset = in_.TakeInteger();
    if (in_.Accept("stride")) capture.stride = in_.TakeInteger();
    if (in_.Accept("size")) capture.size = in_.TakeInteger();
    capture.location = Place();
  }

  Term TakeTerm() {
    if (AtEnd()) in_.Expected("a value");
    Term term{in_.Take(), std::nullopt};
    if (in_.Accept(":")) term.type = Enumerator<Type>("a type");
    return term;
  }

  Term Operand() {
    Term term = TakeTerm();
    if (!term.IsRegister()) return term;
    const Type type = kernel_.TypeOf(static_cast<Reg>(Lookup(term.text)));
    if (term.type.value_or(type) != type) in_.Fail(Quote(term.text) + " has another type");
    return {term.text, type};
  }

  Type TypeOf(const Term& term) const {
    if (!term.type) in_.Fail("the type of " + Quote(term.text) + " is unknown; add one, as in :i32");
    return *term.type;
  }

  std::int64_t Literal(const Term& term) const {
    const auto bits = ParseLiteral(TypeOf(term), term.text);
    if (!bits) in_.Fail(Quote(term.text) + " is no value of type " + std::string(Name(TypeOf(term))));
    return static_cast<std::int64_t>(*bits);
  }

  Instruction& Append(Region& region, Instruction instruction) {
    lines_.push_back(in_.Line());
    return region.emplace_back(std::move(instruction));
  }

  Reg Use(Region& region, const Term& term) {
    if (term.IsRegister()) return static_cast<Reg>(Lookup(term.text));
    return Append(region, {.a = Literal(term), .results = {kernel_.NewRegister(TypeOf(term))}}).Result();
  }

  Reg Define(const Term& term) {
    if (!term.IsRegister()) in_.Fail(Quote(term.text) + " is no register");
    const Reg reg = kernel_.NewRegister(TypeOf(term));
    Declare(term.text, reg);
    return reg;
  }

  Label NewLabel() {
    const Label label = kernel_.NewLabel();
    if (in_.StartsWith('^')) Declare(in_.Take(), label);
    return label;
  }

  std::int64_t ImmediateValue(Op op, Immediate kind, const std::vector<Term>& results) {
    std::int64_t value = 0;
    VisitEnumeration(kind, [&](auto sample) {
      value = static_cast<std::int64_t>(Enumerator<decltype(sample)>("a function, combiner or measure"));
    });
    switch (kind) {
      case Immediate::kBits:
        if (results.size() != 1) in_.Fail("a constant has one result");
        return Literal({TakeTerm().text, TypeOf(results.front())});
      case Immediate::kNumber: return in_.TakeInteger();
      case Immediate::kAxis:
        while (value < 3 && !in_.Accept(kAxisNames.substr(value, 1))) ++value;
        if (value == 3) in_.Expected("x, y or z");
        return value;
      case Immediate::kAlignment: return in_.Accept("align") ? in_.TakeInteger() : 0;
      case Immediate::kLabel: return RegionCount(op) > 0 ? NewLabel() : Lookup(Symbol('^'));
      case Immediate::kObject: return Lookup(Symbol('@'));
      case Immediate::kParameter: return in_.Accept("domain") ? kDomain : Lookup(Symbol('$'));
      case Immediate::kSite: return Lookup(Symbol('!'));
      default: return value;
    }
  }

  /// Gives each term without a type the one that the signature or a jump's target implies.
  void InferTypes(const Instruction& instruction, std::vector<Term>& results, std::vector<Term>& operands) {
    Signature signature(instruction.op);
    const auto match = [&](std::string_view letters, std::vector<Term>& terms) {
      for (std::size_t i = 0; i < terms.size() && i < letters.size(); ++i) {
        std::optional<Type>& type = terms[i].type;
        if (!type) type = signature.Known(letters[i]);
        if (type) signature.Bind(letters[i], *type);
      }
    };
    for (int round = 0; round < 2; ++round) {
      match(signature.Results(), results);
      match(signature.Operands(), operands);
    }
    if (instruction.op != Op::kBreak && instruction.op != Op::kContinue) return;
    const auto& expected = (instruction.op == Op::kBreak ? break_values_ : continue_values_)[instruction.a];
    for (std::size_t i = 0; i < operands.size() && i < expected.size(); ++i) {
      if (!operands[i].type) operands[i].type = kernel_.TypeOf(expected[i]);
    }
  }

  void LoopParameters(std::vector<Term>& parameters, std::vector<Term>& operands) {
    while (!in_.Accept(")")) {
      Term& parameter = parameters.emplace_back(TakeTerm());
      in_.Expect("=");
      Term& first = operands.emplace_back(Operand());
      if (!parameter.type) parameter.type = first.type;
      if (!first.type) first.type = parameter.type;
    }
  }

  /// Reads an instruction up to its regions.
  Instruction& Head(Region& region) {
    std::vector<Term> results;
    std::vector<Term> parameters;
    std::vector<Term> operands;
    while (in_.StartsWith('%')) results.push_back(TakeTerm());
    if (!results.empty()) in_.Expect("=");
    Instruction instruction{.op = Enumerator<Op>("an opcode"), .no_signed_wrap = in_.Accept("nsw")};
    const OpInfo& info = Info(instruction.op);
    instruction.a = ImmediateValue(instruction.op, info.a, results);
    instruction.b = ImmediateValue(instruction.op, info.b, results);
    if (instruction.op == Op::kLoop && in_.Accept("(")) LoopParameters(parameters, operands);
    while (!AtEnd() && in_.Peek() != "{") operands.push_back(Operand());
    InferTypes(instruction, results, operands);
    for (const Term& term : operands) instruction.operands.push_back(Use(region, term));
    for (const Term& term : results) instruction.results.push_back(Define(term));
    for (const Term& term : parameters) instruction.parameters.push_back(Define(term));
    if (info.b == Immediate::kAlignment && instruction.b == 0 && !operands.empty()) {
      instruction.b = ByteWidth(TypeOf(results.empty() ? operands.back() : results.front()));
    }
    return Append(region, std::move(instruction));
  }

  void EndRegion(const Instruction& construct, Region& region) {
    if (construct.op == Op::kLoop) return;
    if (!region.empty() && Info(region.back().op).effect == Effect::kTerminator) return;
    Append(region, {.op = Op::kBreak, .a = construct.a});
  }

  void Regions(Instruction& construct, int depth) {
    if (depth >= kMaxNesting) in_.Fail("constructs nest too deeply");
    break_values_[construct.a] = construct.results;
    continue_values_[construct.a] = construct.parameters;
    for (int i = 0; i < RegionCount(construct.op); ++i) {
      Region& region = construct.regions.emplace_back();
      if (i == 0 || in_.Accept("else")) {
        in_.Expect("{");
        Statements(region, depth + 1);
        in_.Expect("}");
      }
      EndRegion(construct, region);
    }
  }

  void Statements(Region& region, int depth) {
    for (SkipBlankLines(); !AtEnd(); SkipBlankLines()) {
      Instruction& instruction = Head(region);
      if (RegionCount(instruction.op) > 0) Regions(instruction, depth);
      EndStatement();
    }
  }

  Scanner in_;
  Kernel kernel_;
  /// Every name, with its sigil.
  std::unordered_map<std::string_view, std::int64_t> symbols_;
  std::unordered_map<Label, std::vector<Reg>> break_values_;
  std::unordered_map<Label, std::vector<Reg>> continue_values_;
  /// Of each instruction, in the order of Walk.
  std::vector<int> lines_;
};

}  // namespace

Kernel Parse(std::string_view text) { return Parser(text).Run(); }

}  // namespace pbricks::ir
