// The blocks of the program's own memory that a kernel reaches, as a tree of the pointers that lead to them.
#pragma once

#include <map>
#include <tuple>

#include "frontend/unit.hpp"

namespace pbricks::frontend {

struct Referent;

/// The addresses at `offset`, plus any multiple of `stride`, from the start of a referent.
struct Spot {
  Referent* referent = nullptr;
  std::int64_t offset = 0;
  std::int64_t stride = 0;

  auto operator<=>(const Spot&) const = default;
};

/// A closure, constant or variable, or else what the pointers at one spot point to.
struct Referent {
  Spot pointer;  ///< Has no referent for a root.
  /// Of the root: one of these two.
  int parameter = -1;
  llvm::GlobalVariable* variable = nullptr;

  Referent* Holder() const { return pointer.referent; }
  int Depth() const { return Holder() == nullptr ? 0 : Holder()->Depth() + 1; }
};

/// What is known of the container whose pointer lies at a spot.
struct Container {
  ir::CaptureKind kind = ir::CaptureKind::kPointer;
  std::int64_t element_size = 0;
};

class Referents {
 public:
  /// Of a kHost object.
  Referent* Of(const Storage& storage);
  Referent* Behind(const Spot& pointer);

  void AddContainer(const Spot& pointer, const Container& container);
  /// A plain pointer, unless a container was added at this spot or at one of the same type.
  Container ContainerAt(const Spot& pointer) const;

 private:
  bool AreAlike(const Spot& a, const Spot& b) const;

  std::map<std::tuple<Spot, int, llvm::GlobalVariable*>, Referent> referents_;
  std::vector<std::pair<Spot, Container>> containers_;
  mutable std::map<Spot, Container> answers_;
};

}  // namespace pbricks::frontend
