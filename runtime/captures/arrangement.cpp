// Pointers that may be the same memory become offsets into one object. Every later pass keeps the accesses to
// one object in order, so none of them needs to know of aliasing:
//
//   store @a %i, %x              %j = add %i, (load @shifts 0)
//   %y = load @b %i       =>     store @group %j, %x
//                                %k = add %i, (load @shifts 8)
//                                %y = load @group %k
//
// On a device, scattered blocks of the host's memory lie packed in one buffer. The pointers in them keep
// their host values, and each access finds its block by binary search, so no byte has to be translated either
// way.
#include "runtime/captures/arrangement.hpp"

#include <algorithm>
#include <cstddef>

#include "ir/builder.hpp"
#include "ir/definitions.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

constexpr std::int64_t kWord = sizeof(std::int64_t);

class Arranger {
 public:
  Arranger(ir::Kernel& kernel, const Arrangement& arrangement)
      : kernel_(kernel), arrangement_(arrangement), late_(FindLateLoads(kernel, arrangement.is_rehearsal)) {
    const std::int64_t bytes = kWord * std::ssize(arrangement.members);
    shifts_ = kernel.AddObject(
        {ir::ObjectKind::kHost, AddParameter(ir::ParameterKind::kConstant, bytes), bytes, kWord});
    for (const Arrangement::Group& group : arrangement.groups) {
      const auto kind = group.writes ? ir::ParameterKind::kScatter : ir::ParameterKind::kGather;
      groups_.push_back(AddStream(kind, group.element_size));
      if (group.is_packed) table_ = AddStream(ir::ParameterKind::kGather, sizeof(Segment));
    }
  }

  void Run() {
    ir::Expand(kernel_, [&](ir::Builder& builder, const ir::Instruction& instruction, Reg& replacement) {
      if (const ir::Capture* missing = FindMissing(instruction)) {
        Check(builder, builder.Bool(false), builder.I64(0),
              {ir::SiteKind::kMisuse, -1, "followed a null pointer, or one to memory that is not there",
               missing->location});
        if (!instruction.results.empty())
          replacement = builder.Const(kernel_.TypeOf(instruction.Result()), 0);
        return true;
      }
      return ir::IsAccess(instruction) && Move(builder, instruction);
    });
    for (ir::Capture& capture : kernel_.captures) Follow(capture);
  }

 private:
  int AddParameter(ir::ParameterKind kind, std::int64_t element_size) {
    kernel_.parameters.push_back({kind, element_size});
    return static_cast<int>(kernel_.parameters.size() - 1);
  }

  /// Keeps the capture's parameter the one that its accesses use.
  void Follow(ir::Capture& capture) const {
    for (const Arrangement::Member& member : arrangement_.members) {
      const ir::Object& object = kernel_.objects[member.object];
      if (object.kind != ir::ObjectKind::kStream || object.parameter != capture.parameter) continue;
      if (!member.is_checked) capture.parameter = kernel_.objects[groups_[member.group]].parameter;
      return;
    }
  }

  int AddStream(ir::ParameterKind kind, std::int64_t element_size) {
    return kernel_.AddObject({ir::ObjectKind::kStream, AddParameter(kind, element_size), 0, kWord});
  }

  void Check(ir::Builder& builder, Reg holds, Reg value, ir::Site site) {
    auto found = std::ranges::find(kernel_.sites, site);
    if (found == kernel_.sites.end()) found = kernel_.sites.insert(found, std::move(site));
    builder.Do(Op::kCheck, {holds, value}, found - kernel_.sites.begin());
  }

  const ir::Capture* FindMissing(const ir::Instruction& use) const {
    if (use.op != Op::kExtent && !ir::IsAccess(use)) return nullptr;
    const std::int64_t parameter = use.op == Op::kExtent ? use.a : kernel_.objects[use.a].parameter;
    for (const int number : arrangement_.missing) {
      const ir::Capture& capture = kernel_.captures[number];
      const bool is_value = capture.kind == ir::CaptureKind::kValue;
      if (is_value ? use.op == Op::kLoad && use.a == capture.object : parameter == capture.parameter)
        return &capture;
    }
    return nullptr;
  }

  ir::Location LocationOf(const ir::Instruction& access) const {
    const auto capture =
        std::ranges::find(kernel_.captures, kernel_.objects[access.a].parameter, &ir::Capture::parameter);
    return capture != kernel_.captures.end() ? capture->location : kernel_.location;
  }

  bool Move(ir::Builder& builder, const ir::Instruction& access) {
    const auto member = std::ranges::find(arrangement_.members, access.a, &Arrangement::Member::object);
    if (member == arrangement_.members.end()) return false;
    if (kernel_.objects[access.a].kind == ir::ObjectKind::kHost && !late_.contains(access.Result()))
      return false;
    const Arrangement::Group& group = arrangement_.groups[member->group];
    const std::int64_t width = ir::ByteWidth(ir::AccessType(kernel_, access));
    const Reg shift =
        builder.Load(Type::kI64, shifts_, builder.I64(kWord * (member - arrangement_.members.begin())));
    ir::Instruction moved = access;
    moved.a = groups_[member->group];
    Reg& offset = moved.operands[0];
    offset = builder.Add(offset, shift);
    if (group.is_packed) {
      offset = Translate(builder, offset, width, LocationOf(access));
    } else if (member->is_checked) {
      const Reg count = builder.Extent(kernel_.objects[moved.a].parameter, ir::Measure::kSize);
      const Reg last = builder.With(Op::kSub, builder.With(Op::kMul, count, group.element_size), width);
      Check(
          builder,
          builder.And(builder.Binary(Op::kULe, offset, last), builder.Binary(Op::kSLe, builder.I64(0), last)),
          offset, {ir::SiteKind::kOffset, -1, "a Resident range", LocationOf(access)});
    }
    builder.Append(std::move(moved));
    return true;
  }

  Reg Translate(ir::Builder& builder, Reg address, std::int64_t width, ir::Location location) {
    const auto field = [&](Reg segment, std::int64_t offset) {
      return builder.Load(Type::kI64, table_,
                          builder.With(Op::kAdd, builder.With(Op::kMul, segment, sizeof(Segment)), offset));
    };
    const Reg count = builder.Extent(kernel_.objects[table_].parameter, ir::Measure::kSize);
    const Reg segment =
        builder.Loop({builder.I64(0), count}, {Type::kI64}, [&](ir::Label loop, const ir::Regs& state) {
          const Reg first = state[0];
          const Reg half = builder.With(Op::kLShr, state[1], 1);
          builder.When(builder.With(Op::kEq, half, 0), [&] { builder.Break(loop, {first}); });
          const Reg middle = builder.Add(first, half);
          const Reg is_later = builder.Binary(Op::kSLe, field(middle, offsetof(Segment, begin)), address);
          builder.Continue(loop, {builder.Select(is_later, middle, first), builder.Sub(state[1], half)});
        })[0];
    const Reg within = builder.Sub(address, field(segment, offsetof(Segment, begin)));
    const Reg last = builder.With(Op::kSub, field(segment, offsetof(Segment, bytes)), width);
    Check(
        builder,
        builder.And(builder.Binary(Op::kSLe, builder.I64(0), within), builder.Binary(Op::kSLe, within, last)),
        address, {ir::SiteKind::kMisuse, -1, "followed a pointer out of its container", std::move(location)});
    return builder.Add(within, field(segment, offsetof(Segment, offset)));
  }

  ir::Kernel& kernel_;
  const Arrangement& arrangement_;
  std::set<Reg> late_;
  int shifts_ = 0;
  int table_ = 0;
  std::vector<int> groups_;
};

void AddLateLoads(const ir::Kernel& kernel, const ir::Region& region, bool& has_written,
                  std::set<Reg>& late) {
  const auto writes = [&](const ir::Instruction& access) {
    return ir::IsAccess(access) && access.op != Op::kLoad &&
           kernel.objects[access.a].kind == ir::ObjectKind::kStream;
  };
  for (const ir::Instruction& instruction : region) {
    if (instruction.op == Op::kLoad && has_written &&
        kernel.objects[instruction.a].kind == ir::ObjectKind::kHost)
      late.insert(instruction.Result());
    has_written = has_written ||
                  (instruction.op == Op::kLoop ? ir::Contains(instruction, writes) : writes(instruction));
    for (const ir::Region& inner : instruction.regions) AddLateLoads(kernel, inner, has_written, late);
  }
}

}  // namespace

ir::Kernel Arrange(ir::Kernel kernel, const Arrangement& arrangement) {
  Arranger(kernel, arrangement).Run();
  return kernel;
}

std::set<Reg> FindLateLoads(const ir::Kernel& kernel, bool is_rehearsal) {
  std::set<Reg> late;
  bool has_written = is_rehearsal;
  AddLateLoads(kernel, kernel.body, has_written, late);
  return late;
}

}  // namespace pbricks::runtime
