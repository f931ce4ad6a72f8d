#pragma once

#include <map>
#include <utility>
#include <vector>

#include "frontend/origins.hpp"
#include "frontend/unit.hpp"

namespace pbricks::frontend {

inline constexpr std::int64_t kAnySize = std::int64_t{1} << 60;

/// The bytes of an object that an access may touch. With a pointer, the place counts from there.
struct Cell {
  Place place;
  std::int64_t bytes = 0;
  /// A number at a place that is chosen at run time. C++ keeps it apart from members that are pointers.
  bool is_number = false;

  auto operator<=>(const Cell&) const = default;
};

/// The origins of what a kernel's memory may hold.
class Contents {
 public:
  /// `objects` are by number, and may grow.
  Contents(const Unit& unit, const std::vector<llvm::Value*>& objects) : unit_(unit), objects_(objects) {}

  Origin Read(const Origin& pointer, const Cell& access);
  void Write(const Origin& pointer, const Cell& access, const Origin& value);
  void Copy(const Origin& to, const Origin& from, std::int64_t bytes);
  /// Since the last call.
  bool HasGrown() { return std::exchange(has_grown_, false); }

 private:
  static constexpr unsigned kHeapId = 0;

  bool IsOutside(const Origin& pointer) const;
  bool Touch(unsigned id, const Cell& a, const Cell& b) const;
  /// Gives each cell that the access may touch, with its place counted from the pointer.
  void ForEach(const Origin& pointer, const Cell& access,
               llvm::function_ref<void(const Cell&, const Origin&)> visit);

  const Unit& unit_;
  const std::vector<llvm::Value*>& objects_;
  std::map<unsigned, std::map<Cell, Origin>> cells_;
  bool has_grown_ = false;
};

}  // namespace pbricks::frontend
