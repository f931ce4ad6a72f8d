#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/op.hpp"
#include "ir/type.hpp"

namespace pbricks::ir {

/// A virtual register: an index into Kernel::registers. Each is assigned once, and is visible in
/// the rest of its region and the regions nested there.
using Reg = std::uint32_t;
/// Names a construct. Unique within a kernel, and below Kernel::labels.
using Label = std::int64_t;

inline constexpr Reg kNoReg = ~Reg{0};
/// The parameter number that means the domain.
inline constexpr int kDomain = -1;

struct Instruction;
using Region = std::vector<Instruction>;

struct Instruction {
  Op op = Op::kConst;
  bool no_signed_wrap = false;  ///< The source program never overflows here.
  std::int64_t a = 0;           ///< See ops.def.
  std::int64_t b = 0;
  std::vector<Reg> results;
  std::vector<Reg> operands;    ///< Of a loop: the first values of its parameters.
  std::vector<Reg> parameters;  ///< Of a loop only.
  std::vector<Region> regions;  ///< One for a block or loop; then and else for an `if`.

  Reg Result() const { return results.front(); }
  bool operator==(const Instruction&) const = default;
};

/// The values match detail::ParameterKind in the public headers.
enum class ParameterKind : std::uint8_t {
  kInput,
  kOutput,
  kGather,
  kScatter,
  kReduce,
  kCustomReduce,
  kItem,
  kGroupItem,
  kGroupArray,
  kConstant,
  kClosure,  ///< The kernel object. It follows the parameters that the user wrote.
  kGlobal,   ///< A variable. These follow the closure, in the order of StoredKernel::globals.
};

struct Parameter {
  ParameterKind kind = ParameterKind::kConstant;
  std::int64_t element_size = 0;

  bool operator==(const Parameter&) const = default;
};

enum class ObjectKind : std::uint8_t {
  kStream,       ///< The data of a stream parameter. One object a parameter at most.
  kHost,         ///< Read-only bytes that the runtime copies at launch; see Object::path.
  kConstant,     ///< Read-only bytes in Object::data.
  kPrivate,      ///< An element's own memory, not initialised.
  kStack,        ///< Private, with `stacklimit` frames of Object::size bytes.
  kGroup,        ///< Shared by a group: a GroupArray parameter or, once lowered, Object::size bytes.
  kAccumulator,  ///< The running value of a kCustomReduce parameter, which outlives the element.
  kBuffer,       ///< Lowered only: the device memory behind argument number Object::parameter.
};

struct Object {
  ObjectKind kind = ObjectKind::kPrivate;
  int parameter = -1;
  std::int64_t size = 0;  ///< In bytes; 0 where the launch decides.
  std::int64_t alignment = 1;
  /// kHost: start at the parameter's value. Each step reads the reference at that byte offset.
  std::vector<std::int64_t> path;
  std::string data;

  bool operator==(const Object&) const = default;
};

/// A C++ pointer held in a register or in memory is (object + 1) << kPointerTagShift, plus an offset.
inline constexpr int kPointerTagShift = 48;

/// What went wrong at a check. Those up to kLane match detail::FaultKind in the public headers.
enum class SiteKind : std::uint8_t {
  kFlatIndex,  ///< Value: the index into Site::parameter.
  kIndexX,     ///< Value: the index along that axis of Site::parameter.
  kIndexY,
  kIndexZ,
  kRank,         ///< Value: how many indices were given for Site::parameter.
  kIntOverflow,  ///< Value: the position or extent that no `int` holds.
  kLane,         ///< Value: a lane or local index outside the group.
  kOffset,       ///< Value: a byte offset outside what Site::text describes.
  kDivision,     ///< By zero, or of the lowest integer by -1. Value: the divisor.
  kThrow,        ///< Site::text: the message or the exception's type.
  kAssert,       ///< Site::text: the condition.
  kRecursion,    ///< Value: the depth.
  kTrap,         ///< abort, terminate and the like. Site::text says which.
  kPrint,        ///< No fault. Site::text is a printf format.
  kContainer,    ///< Value: an index outside the container that Site::text names.
  kMisuse,       ///< Site::text says what the element did, and the remedy.
  kErrorPrint,   ///< As kPrint, for standard error.
};

/// True for the checks that Options::check_bounds turns off.
constexpr bool IsBoundsCheck(SiteKind kind) {
  return kind <= SiteKind::kIndexZ || kind == SiteKind::kOffset || kind == SiteKind::kContainer;
}

struct Location {
  std::string file;
  int line = 0;

  bool operator==(const Location&) const = default;
};

/// A place in the source that can fault or print.
struct Site {
  SiteKind kind = SiteKind::kTrap;
  int parameter = -1;
  std::string text;
  Location location;

  bool operator==(const Site&) const = default;
};

/// What a pointer that the kernel finds in the program's memory leads to.
enum class CaptureKind : std::uint8_t {
  kValue,    ///< Bytes that are read once, at the launch, through Capture::object.
  kPointer,  ///< Memory on either side of the pointer, or Capture::size bytes after it if that is not 0.
  kVector,   ///< The bytes up to the pointer that is stored after it.
  kSpan,     ///< Elements of Capture::size bytes, as many as the word after the pointer says.
  kStream,   ///< The pointer is a Stream's handle.
  kUnknown,  ///< Anything: the kernel's accesses cannot be traced to one pointer.
};

/// The program's own memory, which the runtime finds at each launch and binds to a hidden parameter.
struct Capture {
  CaptureKind kind = CaptureKind::kValue;
  /// A gather or scatter that follows the closure. Its offsets count from the pointer if `object` is set,
  /// and are otherwise host addresses.
  int parameter = -1;
  /// The kHost object that starts where the pointer points, if all elements follow the same pointer.
  int object = -1;
  /// Otherwise the earlier capture that holds the pointers, at `offset` plus multiples of `stride`.
  int holder = -1;
  std::int64_t offset = 0;
  std::int64_t stride = 0;
  std::int64_t size = 0;
  Location location;  ///< Of some access.

  bool operator==(const Capture&) const = default;
};

/// Where a kernel may run.
enum class Reach : std::uint8_t {
  kAnywhere,
  kNative,      ///< It needs the host, but writes only to its parameters.
  kSequential,  ///< It may write elsewhere.
};

struct Kernel {
  std::string name;
  Location location;
  Reach reach = Reach::kAnywhere;
  /// Unless the reach is kAnywhere: what prevents lowering and the remedy, and there is no body.
  std::string obstacle;
  std::string remedy;
  Location obstacle_location;

  std::vector<Parameter> parameters;
  std::vector<Object> objects;
  std::vector<Site> sites;
  std::vector<Capture> captures;
  std::vector<Type> registers;
  Label labels = 0;
  Region body;  ///< Runs to its end; it alone needs no terminator.

  Reg NewRegister(Type type) {
    registers.push_back(type);
    return static_cast<Reg>(registers.size() - 1);
  }
  Label NewLabel() { return labels++; }
  int AddObject(Object object) {
    objects.push_back(std::move(object));
    return static_cast<int>(objects.size() - 1);
  }
  Type TypeOf(Reg reg) const { return registers[reg]; }
  bool operator==(const Kernel&) const = default;
};

/// Calls `visit` on each instruction in order, a construct before its contents.
template <class RegionType, class Visitor>
void Walk(RegionType& region, const Visitor& visit) {
  for (auto& instruction : region) {
    visit(instruction);
    for (auto& inner : instruction.regions) Walk(inner, visit);
  }
}

/// True if `test` holds for the instruction or for one nested in it.
template <class Test>
bool Contains(const Instruction& instruction, const Test& test) {
  if (test(instruction)) return true;
  for (const Region& region : instruction.regions) {
    for (const Instruction& inner : region) {
      if (Contains(inner, test)) return true;
    }
  }
  return false;
}

template <class Test>
bool Contains(const Region& region, const Test& test) {
  for (const Instruction& instruction : region) {
    if (Contains(instruction, test)) return true;
  }
  return false;
}

}  // namespace pbricks::ir
