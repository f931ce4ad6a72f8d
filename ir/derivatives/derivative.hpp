// The derivative of one launch, as a list of further launches.
#pragma once

#include <optional>
#include <stdexcept>
#include <vector>

#include "ir/derivatives/numbers.hpp"
#include "ir/facts.hpp"

namespace pbricks::ir::derivatives {

/// The kernel does something to active data that has no derivative. The message says what, and the remedy.
class NoDerivative : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What is known of one parameter of the launch that is differentiated.
struct Role {
  /// The active numbers of its data, or of its reduction's target, before the launch.
  Numbers active;
  /// All floats of its element type, where the type is known.
  std::optional<Numbers> declared;
  /// Offsets count from a row of memory that only the element touches.
  bool in_rows = false;
  /// Reverse mode: what the launch wrote here has a derivative.
  bool is_seeded = false;
  /// Reverse mode: the derivative of what it read here is still zero.
  bool is_fresh = false;

  auto operator<=>(const Role&) const = default;
};

inline constexpr std::int64_t kShortestPart = 128;

/// A stream whose derivative each worker could sum in a copy of its own.
struct Table {
  int parameter = 0;
  std::int64_t most_slots = 0;
  std::int64_t fewest_readers = 0;

  bool Suits(const Extents& stream, const Extents& domain) const {
    return stream.Size() > 0 && stream.Size() <= most_slots && domain.Size() >= fewest_readers;
  }
};

struct Question {
  std::vector<Role> roles;  ///< By parameter.
  /// Sums may be made in any order.
  bool may_reorder = false;
  /// As in Facts. An answer holds for any shapes and values but those that are given.
  std::map<int, Extents> shapes;
  std::map<HostValue, Bits> values;
  /// A pass may have a domain that is no stream's shape.
  bool may_fold = false;
  /// The fewest terms that are worth a partial sum of their own. Only tests change it.
  std::int64_t shortest_part = kShortestPart;

  auto operator<=>(const Question&) const = default;
};

/// Stands for the shape of one element where a parameter's number or kDomain names a shape.
inline constexpr int kSingle = -2;

/// What a parameter of a derived kernel is bound to.
struct Source {
  enum class Kind : std::uint8_t {
    kShape,      ///< The shape or host value of parameter `index`, and no memory.
    kValue,      ///< What that parameter held before the launch.
    kGiven,      ///< Its derivative that is known: of the old value forwards, and of the new one in reverse.
    kWanted,     ///< Its other derivative.
    kTemporary,  ///< Derivative::temporaries[index].
    kLog,        ///< Words of 8 bytes, for LogShape::records * LogShape::elements * Derivative::record_bytes.
    kLogShape,   ///< A LogShape.
    kNeeds,      ///< The records that each element logs, as an i64.
    kMostNeeded,  ///< The greatest of those.
  };
  Kind kind = Kind::kShape;
  int index = 0;
  /// The pass works on a copy, which is then dropped.
  bool is_copy = false;
};

/// A pass with a log may run on any consecutive elements, with room for each to log `records` times.
struct LogShape {
  std::int64_t first = 0;
  std::int64_t elements = 0;
  std::int64_t records = 0;
};

/// Memory that lives from the first pass to the last.
struct Temporary {
  std::int64_t element_size = 0;
  int shape = kDomain;
  /// The bits that each element starts with. Nothing if its first pass writes all of it.
  std::optional<Bits> start;
  std::optional<Extents> extents;  ///< If set, these replace the shape's.
};

/// What a pass runs over.
struct Domain {
  int shape = kDomain;
  /// If set, these replace the shape's. The pass sees its inputs and outputs so, in their flat order.
  std::optional<Extents> folded;
};

/// One launch. Its kernel has the original's parameters, though perhaps of other kinds, and then more.
struct Pass {
  Kernel kernel;
  std::vector<Source> sources;  ///< By parameter.
  Domain domain;
};

/// How the passes treat the wanted derivative of a parameter.
enum class Effort : std::uint8_t {
  kNone,       ///< It is zero.
  kWrites,     ///< They write every byte.
  kAdds,       ///< They add to what is there.
  kContinues,  ///< It starts as the given derivative, or as zeros, and they may change it.
};

struct Derivative {
  std::vector<Effort> efforts;  ///< By parameter of the original.
  /// By parameter of the original: the active numbers of what the launch writes there.
  std::vector<Numbers> results;
  std::vector<Temporary> temporaries;
  /// Finds the size of the log, if there is one.
  std::optional<Pass> count;
  std::int64_t record_bytes = 0;
  std::vector<Pass> passes;
  /// Several passes compute one value, and must round it alike.
  bool must_repeat = false;
  /// The question's shapes would give a faster answer.
  bool wants_shapes = false;
  /// So they would if one of these Suits them.
  std::vector<Table> tables;
};

/// If so, a second run may differ from the first.
bool UsesAtomicResults(const Kernel& kernel);

/// Forward mode: from the derivatives of the active data that a launch read to those of what it wrote.
/// Both modes throw NoDerivative.
Derivative Tangent(const Kernel& kernel, const Question& question);

/// Reverse mode: from the derivatives of what a launch wrote to those of the active data that it read.
Derivative Adjoint(const Kernel& kernel, const Question& question);

}  // namespace pbricks::ir::derivatives
