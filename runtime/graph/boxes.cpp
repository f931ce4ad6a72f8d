#include "runtime/graph/boxes.hpp"

#include <algorithm>
#include <span>

#include "pbricks/box.hpp"
#include "pbricks/errors.hpp"
#include "runtime/support/shapes.hpp"

namespace pbricks::runtime {
namespace {

using detail::Argument;
using enum ir::ParameterKind;

const Box* FindBox(const Job& job, const Argument* arguments) {
  const std::span all(arguments, job.native->parameter_count);
  const auto found = std::ranges::find(all, Argument::Kind::kBox, &Argument::kind);
  return found != all.end() ? static_cast<const Box*>(found->data) : nullptr;
}

/// An empty box lies anywhere.
ir::Box Convert(const Box& box) {
  ir::Box converted;
  for (int axis = 0; axis < box.Rank(); ++axis) {
    converted.begin[axis] = box.First(box.Rank() - 1 - axis);
    converted.end[axis] = box.End(box.Rank() - 1 - axis);
  }
  return box.GetShape().Size() > 0 ? converted : ir::Box{.end = {0, 1, 1}};
}

std::string Name(const Box& box) {
  std::string first;
  std::string end;
  for (int axis = 0; axis < box.Rank(); ++axis) {
    first += (axis > 0 ? ", " : "") + std::to_string(box.First(axis));
    end += (axis > 0 ? ", " : "") + std::to_string(box.End(axis));
  }
  return "the Box from {" + first + "} to {" + end + "}";
}

}  // namespace

bool BindBox(Job& job, const Argument* arguments) {
  const Box* given = FindBox(job, arguments);
  if (given == nullptr) return false;
  const auto refuse = [&](const std::string& problem) {
    throw ArgumentError(Prefix(job.GetLocation()) + problem);
  };
  const ir::Box box = Convert(*given);
  if (std::ranges::count(job.operands, kItem, &Operand::kind) > 1 || job.group_item >= 0)
    refuse("a kernel that runs on a Box takes one Item and no GroupItem");
  if (std::ranges::min(box.begin) < 0)
    refuse(Name(*given) +
           " starts before its arrays do; shift it, or use ForEach, whose indices may be negative");
  job.domain = {box.end, given->Rank()};
  // The first output gives the domain its shape, or else the first input.
  for (const ir::ParameterKind kind : {kInput, kOutput}) {
    for (int parameter = job.native->parameter_count - 1; parameter >= 0; --parameter) {
      Operand& operand = job.operands[parameter];
      if (operand.kind != kind) continue;
      const bool contains =
          box.Size() == 0 || std::ranges::equal(box.end, operand.extents.lengths, std::less_equal());
      if (operand.extents.rank != given->Rank() || !contains)
        refuse(job.Describe(parameter) + " has the shape " + Spell(operand.extents) +
               ", which does not contain " + Name(*given));
      job.domain = operand.extents;
      operand.kind = kind == kInput ? kGather : kScatter;
    }
  }
  BytesOf(job.domain, 1);
  std::ranges::find(job.operands, kItem, &Operand::kind)->extents = job.domain;
  return true;
}

ir::Box BoxOf(const Job& job, const Argument* arguments) {
  const Box* given = FindBox(job, arguments);
  return given != nullptr ? Convert(*given) : job.Whole();
}

}  // namespace pbricks::runtime
