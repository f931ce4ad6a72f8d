// A derived kernel while it is being written.
#pragma once

#include <array>
#include <functional>
#include <set>

#include "ir/builder.hpp"
#include "ir/derivatives/derivative.hpp"

namespace pbricks::ir::derivatives {

struct Draft {
  Kernel kernel;
  std::vector<Source> sources;  ///< By parameter.
  /// The sites whose checks the original launch has shown to pass.
  std::set<std::int64_t> passed;

  int AddParameter(ParameterKind kind, std::int64_t element_size, Source source);
  /// Adds a parameter with an object, and gives the object.
  int AddStream(ParameterKind kind, std::int64_t element_size, std::int64_t alignment, Source source);
  /// The same, with the layout of the stream `like`.
  int AddLike(int like, ParameterKind kind, Source source);

  /// Of the parameter behind an object.
  Parameter& ParameterOf(std::int64_t object) { return kernel.parameters[kernel.objects[object].parameter]; }
  Source& SourceOf(std::int64_t object) { return sources[kernel.objects[object].parameter]; }

  /// A builder that appends to the body.
  Builder AtEnd() { return {kernel, kernel.body}; }
  void Prepend(const std::function<void(Builder&)>& emit);
  /// The declarations alone.
  Draft Blank() const;
};

Source AddTemporary(Derivative& derivative, const Temporary& temporary);

/// The offset of the element's own slot in a stream, plus `member`.
Reg OwnOffset(Builder& builder, int object, std::int64_t member = 0);

/// A distance on each axis.
using Shift = std::array<Reg, 3>;

/// The flat index of the element that lies `shift` from the running one, clamped to the domain.
Reg IndexAt(Builder& builder, const Shift& shift);

/// The type in which memory keeps a register, and a conversion of the bits to or from that.
constexpr Type StoredType(Type type) { return BitWidth(type) < 32 ? Type::kI32 : type; }
Reg Convert(Builder& builder, Reg value, Type type);

/// Loads, adds and stores.
void AddInPlace(Builder& builder, int object, Reg offset, Reg value);

/// Replaces private objects that are only accessed at constant offsets with registers. Others stay.
void Promote(Kernel& kernel, const std::vector<int>& objects);

/// A guess for a loop whose count is not known.
inline constexpr std::int64_t kTypicalTrips = 32;

/// A rough count of the floating operations in some code.
double CostOf(const Kernel& kernel, const Region& code);

/// Removes what no result depends on: also loops, and writes to memory that does not outlive the pass.
void Prune(Draft& draft);

/// The part of a draft that leads to the writes which `keep` accepts. It changes nothing else that lasts.
Draft Only(Draft draft, const std::function<bool(const Instruction&)>& keep);

/// Prunes, and unbinds the parameters that are left unused.
Pass Finish(Draft draft, const Domain& domain = {});

}  // namespace pbricks::ir::derivatives
