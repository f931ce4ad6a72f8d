// From a provider's name to the places that it means.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/devices/accelerator.hpp"
#include "runtime/support/once.hpp"

namespace pbricks::runtime {

/// How a kernel is run, in the order of fallback.
enum class Tier : std::uint8_t { kJit, kNative, kSeq };

/// Where JIT code runs.
struct Place {
  Accelerator* device = nullptr;  ///< Null for the host's cores.
  std::string name;               ///< For Report::provider: the name that it was asked for by.
};

/// A provider's name, parsed. Selections are never destroyed.
class Selection {
 public:
  /// Throws an ArgumentError for an unknown name. It opens no driver.
  static const Selection& Named(std::string_view name);
  static const Selection& Current();
  static const Selection& Cpu();
  static const Selection& Seq();

  explicit Selection(std::string_view name);

  void MakeCurrent() const;

  const std::string& Name() const { return name_; }
  Tier GetTier() const { return tier_; }
  /// True if several names are joined by '+'.
  bool IsJoined() const { return terms_.size() > 1; }

  /// Those that are present. These two open drivers on first use.
  const std::vector<Place>& Places() const;
  /// Why some are not, or nothing.
  const std::string& Absence() const;

 private:
  struct Term {
    std::string text;
    std::string provider;
    int index = -1;  ///< Negative for every device.
  };

  static Term ParseTerm(std::string_view text);
  void Resolve() const;
  void ResolveTerm(const Term& term) const;

  std::string name_;
  Tier tier_ = Tier::kJit;
  std::vector<Term> terms_;
  mutable Once resolved_;
  mutable std::vector<Place> places_;
  mutable std::string absence_;
};

}  // namespace pbricks::runtime
