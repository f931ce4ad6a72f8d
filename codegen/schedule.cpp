#include "codegen/schedule.hpp"

#include <charconv>
#include <sstream>

namespace pbricks::codegen {
namespace {

/// No product of three of them overflows.
constexpr std::int64_t kLargestNumber = 1 << 20;

/// Calls `visit` with each field's word, its value in `schedule` and its default.
template <class ScheduleType, class Visitor>
void VisitFields(ScheduleType& schedule, const Visitor& visit) {
  const Schedule plain;
  visit("workers", schedule.workers, 0);
  visit("tile", schedule.tile, plain.tile);
  visit("low", schedule.halo.low, plain.halo.low);
  visit("high", schedule.halo.high, plain.halo.high);
  visit("guarded", schedule.guarded, plain.guarded);
  visit("padded", schedule.padded, plain.padded);
  visit("team", schedule.team, plain.team);
  visit("resident", schedule.resident, plain.resident);
  visit("shifted", schedule.shifted, plain.shifted);
  visit("chunk", schedule.chunk, plain.chunk);
  visit("abreast", schedule.abreast, plain.abreast);
  visit("reordered", schedule.reordered, plain.reordered);
  visit("coalesced", schedule.coalesced, plain.coalesced);
  visit("block", schedule.block, plain.block);
  visit("anchor", schedule.anchor, plain.anchor);
  visit("masked", schedule.masked, plain.masked);
  visit("streamed", schedule.streamed, plain.streamed);
  visit("prefetching", schedule.prefetching, plain.prefetching);
  visit("retreating", schedule.retreating, plain.retreating);
  visit("copying", schedule.copying, plain.copying);
  visit("run", schedule.run, plain.run);
}

std::string Spell(bool /*flag*/) { return ""; }
std::string Spell(int number) { return "=" + std::to_string(number); }
std::string Spell(const ir::Triple& triple) {
  return "=" + std::to_string(triple[0]) + "x" + std::to_string(triple[1]) + "x" + std::to_string(triple[2]);
}

/// Takes `separator` and a number off the front of `text`.
template <class Number>
bool Take(std::string_view& text, char separator, Number& number) {
  if (!text.starts_with(separator)) return false;
  const auto [end, error] = std::from_chars(text.data() + 1, text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc() && number >= 0 && number <= kLargestNumber;
}

bool Read(std::string_view text, bool& flag) { return flag = text.empty(); }
bool Read(std::string_view text, int& number) { return Take(text, '=', number) && text.empty(); }
bool Read(std::string_view text, ir::Triple& triple) {
  return Take(text, '=', triple[0]) && Take(text, 'x', triple[1]) && Take(text, 'x', triple[2]) &&
         text.empty();
}

}  // namespace

std::string Print(const Schedule& schedule) {
  std::string text;
  VisitFields(schedule, [&](const char* name, const auto& value, const auto& plain) {
    if (value != plain) text += (text.empty() ? "" : " ") + (name + Spell(value));
  });
  return text;
}

Schedule ParseSchedule(std::string_view text) {
  Schedule schedule;
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word;) {
    const std::string key = word.substr(0, word.find('='));
    bool understood = false;
    std::string known;
    VisitFields(schedule, [&](const char* name, auto& value, const auto& /*plain*/) {
      known += " " + (name + Spell(std::decay_t<decltype(value)>{}));
      if (key == name) understood = Read(std::string_view(word).substr(key.size()), value);
    });
    if (!understood)
      throw InvalidSchedule("'" + word + "' is no part of a schedule; the parts look like" + known);
  }
  return schedule;
}

void RequireOf(const Schedule& schedule, bool holds, const char* flaw) {
  if (!holds) throw InvalidSchedule("the schedule '" + Print(schedule) + "' does not suit: " + flaw);
}

}  // namespace pbricks::codegen
