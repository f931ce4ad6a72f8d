#include "frontend/prints.hpp"

#include <unistd.h>

#include "frontend/builtins.hpp"
#include "ir/print_format.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

constexpr int kNone = -1;

/// A function of <cstdio>. The numbers are those of its arguments.
struct Printer {
  StringRef name;
  int file;
  int first;  ///< The format, or else the one thing that it prints.
  StringRef format;
};

constexpr std::array<Printer, 9> kPrinters = {{
    {"printf", kNone, 0, ""},
    {"__printf_chk", kNone, 1, ""},
    {"fprintf", 0, 1, ""},
    {"__fprintf_chk", 0, 2, ""},
    {"puts", kNone, 0, "%s\n"},
    {"fputs", 1, 0, "%s"},
    {"putchar", kNone, 0, "%c"},
    {"fputc", 1, 0, "%c"},
    {"putc", 1, 0, "%c"},
}};

int DescriptorOf(const CallBase& call, int index) {
  if (index == kNone) return STDOUT_FILENO;
  const auto* load =
      index < static_cast<int>(call.arg_size()) ? dyn_cast<LoadInst>(call.getArgOperand(index)) : nullptr;
  if (load == nullptr || !isa<GlobalVariable>(load->getPointerOperand())) return kNone;
  const StringRef name = load->getPointerOperand()->getName();
  return name == "stdout" ? STDOUT_FILENO : name == "stderr" ? STDERR_FILENO : kNone;
}

const Printer* FindPrinter(StringRef name) {
  const auto* printer = find_if(kPrinters, [&](const Printer& row) { return row.name == name; });
  return printer == kPrinters.end() ? nullptr : printer;
}

}  // namespace

bool PrintsToStandardError(StringRef name, const CallBase& call) {
  if (name == "perror") return true;
  if (name == "vfprintf" || name == "__vfprintf_chk" || name == "fflush")
    return DescriptorOf(call, 0) == STDERR_FILENO;
  if (name == "fwrite") return DescriptorOf(call, 3) == STDERR_FILENO;
  const Printer* printer = FindPrinter(name);
  return printer != nullptr && DescriptorOf(call, printer->file) == STDERR_FILENO;
}

Value* LowerPrint(StringRef name, CallInst& call) {
  // A kernel's text is written when its launch ends, whenever it asks.
  if (name == "fflush" && DescriptorOf(call, 0) != kNone) return Constant::getNullValue(call.getType());
  const Printer* printer = FindPrinter(name);
  if (printer == nullptr || printer->first >= static_cast<int>(call.arg_size())) return nullptr;
  const int descriptor = DescriptorOf(call, printer->file);
  if (descriptor == kNone) return nullptr;
  Builder builder(&call);
  SmallVector<Value*> operands(drop_begin(call.args(), printer->first));
  if (!printer->format.empty()) operands = {CreateText(builder, printer->format), operands.front()};
  return CreateOp(builder, ir::Op::kPrint, call.getType(), operands, builder.getInt32(descriptor));
}

std::optional<Obstacle> FindPrintObstacle(const Unit& unit, PointsTo& points_to, CallBase& print) {
  const std::optional<StringRef> format = TextOf(print.getArgOperand(kOpFirst));
  if (!format) return Obstacle{.what = "prints with a format that is no literal", .remedy = "pass a literal"};
  if (!print.use_empty()) return Obstacle{.what = "uses the result of printf", .remedy = "ignore it"};
  const auto is_literal = [&](const Value* object) {
    return isa<GlobalVariable>(object) && unit.Find(object) == nullptr;
  };
  for (const ir::Conversion& conversion : ir::ParsePrintFormat(*format)) {
    if (conversion.letter == '\0' || conversion.letter == '%') continue;
    const unsigned index = kOpFirst + 1 + conversion.value;
    if (!StringRef("diouxXbBfFeEgGaAcCsSp").contains(conversion.letter) || index >= print.arg_size()) {
      return Obstacle{
          .what = std::string("prints with %") + conversion.letter + ", or with too few arguments",
          .remedy = "print numbers, characters and literals"};
    }
    const Targets targets = points_to.Of(print.getArgOperand(index));
    if (conversion.letter != 's' && conversion.letter != 'S') {
      if (targets.IsMadeUp()) return Obstacle{.what = "prints an address", .remedy = "print an index"};
    } else if (targets.foreign || targets.lost || !all_of(targets.objects, is_literal)) {
      return Obstacle{.what = "prints a string that is no literal",
                      .remedy = "print its characters one by one"};
    }
  }
  return std::nullopt;
}

}  // namespace pbricks::frontend
