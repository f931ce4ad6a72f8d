#include "ir/splice.hpp"

#include <algorithm>

#include "ir/definitions.hpp"

namespace pbricks::ir {

Region Adopt(Kernel& whole, const Kernel& part) {
  const auto parameters = static_cast<int>(whole.parameters.size());
  const auto shift = [&](Immediate meaning, std::int64_t value) -> std::int64_t {
    switch (meaning) {
      case Immediate::kLabel: return value + whole.labels;
      case Immediate::kObject: return value + std::ssize(whole.objects);
      case Immediate::kSite: return value + std::ssize(whole.sites);
      case Immediate::kParameter: return value < 0 ? value : value + parameters;
      default: return value;
    }
  };
  Region body = part.body;
  Walk(body, [&](Instruction& instruction) {
    instruction.a = shift(Info(instruction.op).a, instruction.a);
    for (Regs* regs : {&instruction.results, &instruction.operands, &instruction.parameters}) {
      for (Reg& reg : *regs) reg += static_cast<Reg>(whole.registers.size());
    }
  });
  for (Object object : part.objects) {
    if (object.parameter >= 0) object.parameter += parameters;
    whole.objects.push_back(std::move(object));
  }
  for (Site site : part.sites) {
    if (site.parameter >= 0) site.parameter += parameters;
    if (site.location.file.empty()) site.location = part.location;
    whole.sites.push_back(std::move(site));
  }
  whole.parameters.insert(whole.parameters.end(), part.parameters.begin(), part.parameters.end());
  whole.registers.insert(whole.registers.end(), part.registers.begin(), part.registers.end());
  whole.labels += part.labels;
  return body;
}

void Enclose(Builder& builder, Region body) {
  builder.Block({}, [&](Label done) {
    const bool ended = !body.empty() && IsTerminator(body.back());
    builder.Append(std::move(body));
    if (!ended) builder.Break(done);
  });
}

void CopyBytes(Builder& builder, Cursor to, Cursor from, std::int64_t size, std::int64_t alignment) {
  const std::int64_t width = std::min<std::int64_t>(alignment, 8);
  const auto copy = [&](Reg at) {
    builder.Store(to.object, builder.Add(to.offset, at),
                  builder.Load(IntegerOfBytes(width), from.object, builder.Add(from.offset, at)));
  };
  if (size > 32 * width) return builder.For(builder.I64(0), builder.I64(size), builder.I64(width), copy);
  for (std::int64_t at = 0; at < size; at += width) copy(builder.I64(at));
}

}  // namespace pbricks::ir
