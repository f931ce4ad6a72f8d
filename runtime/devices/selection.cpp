#include "runtime/devices/selection.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "pbricks/errors.hpp"
#include "runtime/devices/vendors.hpp"
#include "runtime/support/intern_table.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::runtime {
namespace {

[[noreturn]] void RefuseName(std::string_view name) {
  std::string names = "auto, ";
  for (const Vendor& vendor : Vendors()) names += vendor.Name() + ", ";
  throw ArgumentError("'" + std::string(name) + "' is no provider; the names are " + names +
                      "cpu, native and seq. 'cuda:1' is one device, and 'cuda+cpu' joins two");
}

/// The largest discrete GPU of the best provider that has one, else an integrated GPU, else the CPU.
Place BestPlace() {
  for (const bool integrated : {false, true}) {
    for (Vendor& vendor : Vendors()) {
      if (!vendor.MayHaveGpu()) continue;
      Accelerator* best = nullptr;
      for (Accelerator* device : vendor.Devices()) {
        const DeviceDescription& about = device->Description();
        if (!about.is_gpu || about.is_integrated != integrated) continue;
        if (best == nullptr || about.memory > best->Description().memory) best = device;
      }
      if (best != nullptr) return {best, vendor.Name()};
    }
  }
  return {nullptr, "cpu"};
}

constinit InternTable<Selection, 16> selections;
constinit std::atomic<const Selection*> current = nullptr;

}  // namespace

const Selection& Selection::Named(std::string_view name) {
  const auto matches = [&](const Selection& known) { return known.name_ == name; };
  return selections.Get(std::hash<std::string_view>{}(name), matches, name);
}

const Selection& Selection::Current() {
  const Selection* set = current.load(std::memory_order_acquire);
  if (set != nullptr) return *set;
  const char* variable = std::getenv("PBRICKS_PROVIDER");
  try {
    const Selection& initial = Named(variable != nullptr && *variable != '\0' ? variable : "auto");
    return current.compare_exchange_strong(set, &initial) ? initial : *set;
  } catch (const ArgumentError& error) {
    throw ArgumentError(std::string("PBRICKS_PROVIDER: ") + error.what());
  }
}

void Selection::MakeCurrent() const { current = this; }

const Selection& Selection::Cpu() {
  static const Selection& cpu = Named("cpu");
  return cpu;
}

const Selection& Selection::Seq() {
  static const Selection& seq = Named("seq");
  return seq;
}

Selection::Selection(std::string_view name) : name_(name) {
  if (name == "seq" || name == "native") {
    tier_ = name == "seq" ? Tier::kSeq : Tier::kNative;
    return;
  }
  for (std::size_t begin = 0; begin <= name.size();) {
    const std::size_t end = std::min(name.find('+', begin), name.size());
    terms_.push_back(ParseTerm(name.substr(begin, end - begin)));
    begin = end + 1;
  }
}

Selection::Term Selection::ParseTerm(std::string_view text) {
  if (text == "seq" || text == "native") {
    throw ArgumentError("'" + std::string(text) + "' cannot share a launch with another provider; 'cpu' can");
  }
  const std::size_t colon = text.find(':');
  Term term{std::string(text), std::string(text.substr(0, colon))};
  if (colon != std::string_view::npos) {
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, term.index);
    if (error != std::errc() || stop != end || term.index < 0) RefuseName(text);
  }
  if (text != "auto" && term.provider != "cpu" && FindVendor(term.provider) == nullptr) RefuseName(text);
  return term;
}

const std::vector<Place>& Selection::Places() const {
  Resolve();
  return places_;
}

const std::string& Selection::Absence() const {
  Resolve();
  return absence_;
}

void Selection::Resolve() const {
  resolved_.Do([this] {
    // An earlier attempt may have thrown part-way.
    places_.clear();
    absence_.clear();
    for (const Term& term : terms_) ResolveTerm(term);
  });
}

void Selection::ResolveTerm(const Term& term) const {
  const auto add = [this](Place place) {
    const auto same = [&](const Place& other) { return SameHardware(other.device, place.device); };
    if (std::ranges::none_of(places_, same)) places_.push_back(std::move(place));
  };
  if (term.provider == "auto") return add(BestPlace());
  Vendor* vendor = FindVendor(term.provider);
  const std::vector<Accelerator*> devices =
      vendor != nullptr ? vendor->Devices() : std::vector<Accelerator*>(1);
  const auto count = static_cast<int>(devices.size());
  if (count == 0 || term.index >= count) {
    absence_ += (absence_.empty() ? "'" : "; '") + term.text + "' is absent (" +
                (count == 0 ? vendor->Absence() : "the last device is number " + std::to_string(count - 1)) +
                ")";
  }
  for (int index = 0; index < count; ++index) {
    if (term.index < 0 || term.index == index) add({devices[index], term.text});
  }
}

}  // namespace pbricks::runtime
