#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "codegen/schedule.hpp"
#include "codegen/target.hpp"
#include "ir/analysis/usage.hpp"
#include "ir/facts.hpp"

namespace pbricks::codegen {

/// Everything besides the kernel and target that decides the code.
struct Request {
  ir::Facts facts;
  MathMode math = MathMode::kExact;
  bool check_bounds = true;
  /// A stream that is read shares memory with one that is written.
  bool aliased = false;
  /// Byte 0 of every stream lies, or would lie, at a multiple of 16.
  bool aligned = false;
  /// The code may get boxes that leave out some of the flat indices between their first and their last.
  bool gapped = false;
  /// Without one, Lower takes the first of Program::proposals.
  std::optional<Schedule> schedule;
  /// A stream lies in memory that another library allocated, which may be the host's.
  bool borrowed = false;

  bool operator==(const Request&) const = default;
};

/// Host bytes: `size` of them at `offset`, past the references in `path` (see ir::Object::path).
/// A kCustomReduce parameter's value is its operator's identity.
struct HostBytes {
  int parameter = 0;
  std::vector<std::int64_t> path;
  std::int64_t offset = 0;
  std::int64_t size = 0;
};

/// One 64-bit argument of the compiled code.
struct Argument {
  enum class Kind : std::uint8_t {
    kStream,     ///< Buffer: byte 0 of the stream parameter `index`.
    kTables,     ///< Buffer: Program::tables.
    kStatus,     ///< Buffer: a Status.
    kAlarm,      ///< Buffer: a byte of pinned memory, set with a Status if the target reaches that.
    kPartials,   ///< Buffer: Program::partial_bytes for each team of the dispatch, x fastest.
    kPrints,     ///< Buffer: kPrintWords words; see there.
    kHostValue,  ///< `source`, zero-extended.
    kExtent,     ///< `measure` of the parameter `index`, or of the domain.
    kDispatch,   ///< Dispatch::words[index].
  };
  Kind kind = Kind::kStream;
  int index = 0;
  ir::Measure measure = ir::Measure::kWidth;
  HostBytes source;

  bool IsBuffer() const { return kind <= Kind::kPrints; }
};

/// Host bytes that the runtime copies to `offset` in the kTables buffer.
struct Table {
  HostBytes source;
  std::int64_t offset = 0;
};

/// Values that each team leaves at `offset` in its record of partial results.
struct Partial {
  enum class Role : std::uint8_t {
    kValue,     ///< One value of `type`, joined by `combiner`.
    kFirstUse,  ///< The lowest flat index that used `combiner`, or INT64_MAX. It is present when
                ///< the kernel names several combiners for this parameter.
    kCustom,    ///< `count` values of the parameter's element size, for its own operator.
  };
  Role role = Role::kValue;
  int parameter = 0;
  ir::Combiner combiner = ir::Combiner::kAdd;
  ir::Type type = ir::Type::kI64;
  std::int64_t offset = 0;
  int count = 1;
};

/// What the planning of dispatches needs to know of a kernel, besides its schedule.
struct Workload {
  bool flat = false;  ///< The kernel ignores positions, so the domain is walked as one row.
  /// The shape in which the domain is walked, if a pass has changed it.
  std::optional<ir::Extents> folded;
  std::int64_t parts = 1;  ///< How many elements of `folded` do the work of one of the domain.
  bool striding = false;   ///< GPU: the number of teams is bounded and each loops.
  bool groups = false;     ///< A team runs whole groups, of the shape `group`.
  ir::Extents group;
  ir::Triple granule{1, 1, 1};   ///< GPU: tiles start at multiples of this, shifted or not.
  bool uneven = false;           ///< An element may loop for long, so `cost` says little.
  std::int64_t table_bytes = 0;  ///< Of the copies that each team makes of tables that it updates.
  double cost = 1;               ///< Of one element, as in ir::Usage.
};

/// CPU: a stream that the kernel only updates with one atomic, so that each thread may be given a copy.
struct Tally {
  int parameter = 0;
  ir::Update update;
  double per_element = 0;  ///< A guess at the number of updates.
};

/// Advice to the emitter, which changes no result.
struct Hints {
  std::vector<ir::Label> rare;  ///< Constructs that are seldom broken out of.
  std::vector<int> streamed;    ///< Objects whose stores should bypass the cache.
  std::vector<int> unshared;    ///< Objects whose atomics need no lock.
  int resident = 0;             ///< As in Schedule.
  bool prefetches = false;      ///< Several rows of a stream are read in order, from beyond the cache.
};

/// A kernel lowered for a target, with all that the runtime needs to launch it.
struct Program {
  Target target;
  MathMode math = MathMode::kExact;
  bool aliased = false;
  bool borrowed = false;
  /// A worker's code. Its sites and the numbers of its constant objects are the source kernel's.
  ir::Kernel kernel;
  /// Workers in a team: a GPU's work-group size, or the CPU's lanes.
  int workers = 1;
  Hints hints;

  std::vector<Argument> arguments;
  std::vector<Table> tables;
  std::int64_t table_bytes = 0;
  std::vector<Partial> partials;
  std::int64_t partial_bytes = 0;
  /// CPU: the memory that each call needs, aligned to 64.
  std::int64_t scratch_bytes = 0;
  std::vector<Tally> tallies;
  Workload workload;
  Schedule schedule;
  /// The schedules worth timing, the likeliest first. All give the same results.
  std::vector<Schedule> proposals;
};

/// The name of the one function in compiled code.
inline constexpr const char* kEntryName = "pbricks_kernel";

/// CPU code runs one team a call. A buffer argument is its address.
using CpuEntry = void (*)(const std::uint64_t* arguments, void* scratch, std::int32_t team_x,
                          std::int32_t team_y, std::int32_t team_z);

/// The kPrints buffer starts with the number of words asked for so far, zero at first. Records
/// follow: site | operand count << 32, flat index, operands. One that does not fit leaves at most a
/// word of all ones, which ends the list.
inline constexpr std::int64_t kPrintWords = 1 << 20;

}  // namespace pbricks::codegen
