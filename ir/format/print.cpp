#include <algorithm>

#include "ir/format/literal.hpp"
#include "ir/format/text.hpp"
#include "ir/format/verify.hpp"
#include "ir/names.hpp"

namespace pbricks::ir {
namespace {

/// Deeper lines are indented no further, which keeps the text's size linear.
constexpr int kMaxIndent = 40;

bool IsConstruct(const Instruction& instruction) { return !instruction.regions.empty(); }

class Printer {
 public:
  explicit Printer(const Kernel& kernel) : kernel_(kernel), registers_(kernel.registers.size(), kNoReg) {
    Number(kernel.body, 0);
  }

  std::string Whole() {
    Declarations();
    for (const Instruction& instruction : kernel_.body) Nested(instruction, 0);
    return std::move(text_);
  }

  std::string Single(const Instruction& instruction) {
    Head(instruction);
    return std::move(text_);
  }

 private:
  void Number(const Region& region, int depth) {
    for (const Instruction& instruction : region) {
      for (const auto* defined : {&instruction.results, &instruction.parameters}) {
        for (const Reg reg : *defined) {
          if (reg < registers_.size() && registers_[reg] == kNoReg) registers_[reg] = next_register_++;
        }
      }
      if (!IsConstruct(instruction) || depth > kMaxNesting) continue;
      labels_.emplace(instruction.a, labels_.size());
      for (const Region& inner : instruction.regions) Number(inner, depth + 1);
    }
  }

  void Word(std::string_view word) {
    if (!text_.empty() && text_.back() != '\n' && text_.back() != ' ' && text_.back() != '(') text_ += ' ';
    text_ += word;
  }
  void Numbered(const char* prefix, std::int64_t number) { Word(prefix + std::to_string(number)); }

  void Place(const Location& location) {
    if (location == Location{}) return;
    Word("at " + Quote(location.file) + ":" + std::to_string(location.line));
  }

  void Declarations() {
    if (!kernel_.name.empty() || kernel_.location != Location{}) {
      Word("kernel " + Quote(kernel_.name));
      Place(kernel_.location);
      text_ += '\n';
    }
    if (kernel_.reach != Reach::kAnywhere || !kernel_.obstacle.empty() || !kernel_.remedy.empty() ||
        kernel_.obstacle_location != Location{}) {
      Word("reach");
      Word(Name(kernel_.reach));
      Word(Quote(kernel_.obstacle) + " " + Quote(kernel_.remedy));
      Place(kernel_.obstacle_location);
      text_ += '\n';
    }
    Table("parameter $", kernel_.parameters);
    Table("object @", kernel_.objects);
    Table("site !", kernel_.sites);
    Table("capture &", kernel_.captures);
  }

  template <class Row>
  void Table(const char* prefix, const std::vector<Row>& rows) {
    std::int64_t number = 0;
    for (const Row& row : rows) {
      Numbered(prefix, number++);
      Word(Name(row.kind));
      Details(row);
      text_ += '\n';
    }
  }

  void Details(const Parameter& parameter) {
    if (parameter.element_size != 0) Numbered("", parameter.element_size);
  }

  void Details(const Object& object) {
    if (object.parameter != -1)
      Numbered(object.kind == ObjectKind::kBuffer ? "argument " : "$", object.parameter);
    if (object.size != 0) Numbered("size ", object.size);
    if (object.alignment != 1) Numbered("align ", object.alignment);
    for (const std::int64_t step : object.path) Numbered("via ", step);
    if (!object.data.empty()) Word(Quote(object.data));
  }

  void Details(const Capture& capture) {
    if (capture.parameter != -1) Numbered("$", capture.parameter);
    if (capture.object != -1) Numbered("@", capture.object);
    if (capture.holder != -1) Numbered("&", capture.holder);
    if (capture.offset != 0) Numbered("offset ", capture.offset);
    if (capture.stride != 0) Numbered("stride ", capture.stride);
    if (capture.size != 0) Numbered("size ", capture.size);
    Place(capture.location);
  }

  void Details(const Site& site) {
    if (site.parameter != -1) Numbered("$", site.parameter);
    if (!site.text.empty()) Word(Quote(site.text));
    Place(site.location);
  }

  Type TypeOf(Reg reg) const { return reg < registers_.size() ? kernel_.TypeOf(reg) : Type::kI64; }

  void Use(Reg reg) {
    const bool defined = reg < registers_.size() && registers_[reg] != kNoReg;
    Numbered(defined ? "%" : "%undefined", defined ? registers_[reg] : reg);
  }

  void Definition(Reg reg) {
    Use(reg);
    text_ += ':';
    text_ += Name(TypeOf(reg));
  }

  template <class Item>
  void List(std::size_t count, const Item& item) {
    for (std::size_t i = 0; i < count; ++i) {
      if (i > 0) text_ += ',';
      item(i);
    }
  }

  Type ValueType(const Instruction& instruction) const {
    if (!instruction.results.empty()) return TypeOf(instruction.Result());
    return instruction.operands.empty() ? Type::kI64 : TypeOf(instruction.operands.back());
  }

  void ImmediateValue(const Instruction& instruction, Immediate kind, std::int64_t value) {
    VisitEnumeration(kind, [&](auto sample) {
      using Enum = decltype(sample);
      Word(IsEnumerator<Enum>(value) ? Name(static_cast<Enum>(value)) : "?");
    });
    switch (kind) {
      case Immediate::kBits: Word(PrintLiteral(ValueType(instruction), static_cast<Bits>(value))); break;
      case Immediate::kNumber: Numbered("", value); break;
      case Immediate::kAxis: Word(value >= 0 && value < 3 ? kAxisNames.substr(value, 1) : "?"); break;
      case Immediate::kAlignment:
        if (value != ByteWidth(ValueType(instruction))) Numbered("align ", value);
        break;
      case Immediate::kLabel: {
        const auto found = labels_.find(value);
        Word(found == labels_.end() ? "^undefined" : "^" + std::to_string(found->second));
        break;
      }
      case Immediate::kObject: Numbered("@", value); break;
      case Immediate::kParameter: Word(value == kDomain ? "domain" : "$" + std::to_string(value)); break;
      case Immediate::kSite: Numbered("!", value); break;
      default: break;
    }
  }

  void Head(const Instruction& instruction) {
    List(instruction.results.size(), [&](std::size_t i) { Definition(instruction.results[i]); });
    if (!instruction.results.empty()) Word("=");
    Word(Name(instruction.op));
    if (!IsValid(instruction.op)) return;
    if (instruction.no_signed_wrap) Word("nsw");
    ImmediateValue(instruction, Info(instruction.op).a, instruction.a);
    ImmediateValue(instruction, Info(instruction.op).b, instruction.b);
    const bool has_parameters = !instruction.parameters.empty();
    if (has_parameters) Word("(");
    List(instruction.operands.size(), [&](std::size_t i) {
      if (i < instruction.parameters.size()) {
        Definition(instruction.parameters[i]);
        Word("=");
      }
      Use(instruction.operands[i]);
    });
    if (has_parameters) text_ += ')';
  }

  void Indent(int depth) { text_.append(2 * static_cast<std::size_t>(std::min(depth, kMaxIndent)), ' '); }

  /// How many instructions to show: a block or `if` that reaches its end needs no `break`.
  static std::size_t Shown(const Instruction& construct, const Region& region) {
    if (construct.op == Op::kLoop || region.empty()) return region.size();
    const Instruction& last = region.back();
    return region.size() - (last.op == Op::kBreak && last.a == construct.a && last.operands.empty() ? 1 : 0);
  }

  void Nested(const Instruction& instruction, int depth) {
    Indent(depth);
    Head(instruction);
    for (const Region& region : instruction.regions) {
      const bool is_first = &region == &instruction.regions.front();
      const std::size_t shown = depth > kMaxNesting ? 0 : Shown(instruction, region);
      if (!is_first && shown == 0) continue;
      text_ += is_first ? " {\n" : " else {\n";
      for (std::size_t i = 0; i < shown; ++i) Nested(region[i], depth + 1);
      Indent(depth);
      text_ += '}';
    }
    text_ += '\n';
  }

  const Kernel& kernel_;
  std::vector<Reg> registers_;
  Reg next_register_ = 0;
  std::unordered_map<Label, std::size_t> labels_;
  std::string text_;
};

}  // namespace

std::string Print(const Kernel& kernel) { return Printer(kernel).Whole(); }

std::string Print(const Kernel& kernel, const Instruction& instruction) {
  return Printer(kernel).Single(instruction);
}

}  // namespace pbricks::ir
