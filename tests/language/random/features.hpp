// What random kernels are made of. In the patterns $E is an expression, $C a condition, $V a variable, $S
// statements, $N a digit, $I a loop's own counter and $L a label. prologue.hpp declares what they name.
#pragma once

#include <string_view>
#include <vector>

namespace pbricks::test::random {

using Patterns = std::vector<std::string_view>;

/// A part of C++, which brings its own locals.
struct Feature {
  std::string_view name;
  std::string_view locals;
  Patterns variables;    ///< Each can be assigned a U.
  Patterns expressions;  ///< Each is a U.
  Patterns statements;
  std::string_view digest;  ///< Values of type W that show the locals' final state.
};

/// Every kernel has this one.
inline const Feature kIntegers = {"integers",
                                  "U u0 = in, u1 = in * 2654435761U, u2 = 7, i0 = 0, i1 = 0, i2 = 0, i3 = 0; "
                                  "W w = in * 0x9e3779b97f4a7c15;\n"
                                  "std::int8_t s = 1; std::uint16_t h = in; int fuel = 60;",
                                  {"u0", "u1", "u2", "w", "s", "h"},
                                  {"($E + $E)",
                                   "($E - $E)",
                                   "($E * $E)",
                                   "($E ^ $E)",
                                   "($E & $E)",
                                   "($E | $E)",
                                   "($E / ($E | 1))",
                                   "($E % ($NU + 1))",
                                   "($E << $E % 32)",
                                   "U(int($E) >> $E % 32)",
                                   "U(int($E) / (int($E % 9) + 1))",
                                   "($C ? $E : $E)",
                                   "U($C)",
                                   "U(std::min($E, $E))",
                                   "U(std::max(int($E), int($E)))",
                                   "std::rotl($E, $N)",
                                   "U(std::popcount($E))",
                                   "U(std::int8_t($E))",
                                   "U(w * $E >> 29)",
                                   "U((unsigned __int128)w * (w + $E) >> 70)",
                                   "U(double($E) / 3.7)"},
                                  {"$V = $E;", "$V = $E;", "$V ^= $E;", "if ($C && $E % 8 == 0) return $E;"},
                                  "u0, u1, u2, w, W(s), h"};

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long patterns take several lines
inline const std::vector<Feature> kFeatures = {
    {"arrays",
     "std::array<U, 4> near = {1, 2, 3, in}; U far[16] = {}; U* p = &u2;",
     {"*p", "near[2]"},
     {"near[$E % 4]", "far[$E % 16]", "U(kTable[$E % 8])", "U(kTable[$E % 8] == 4)", "host.table[$E % 5]",
      "U(p == &u2)", "U(std::find(near.begin(), near.end(), $E % 4) - near.begin())"},
     {"near[$E % 4] += $E;", "far[$E % 16] = $E;", "p = $C ? &u1 : &far[$E % 16];", "p = &near[$E % 4];",
      "std::memmove(far + $E % 8, far + $E % 8, $E % 8 * 4);",
      "{ const U t = Tree($E, $E % 4, p); u0 += t; }",
      "{ const U n = $E % 5 + 1; U t[n]; for (U k = 0; k < n; ++k) t[k] = u0 + k * u1; u2 += t[$E % n]; }"},
     "*p, near[0], near[1], near[2], near[3], far[0], far[3], far[7], far[in % 16]"},
    {"structs",
     "Record r{in, -3, {1, 2, 3}, 0.5F}, q{}; Record rows[3] = {r, q, r};",
     {"r.x", "r.y", "r.cell.b", "q.x", "rows[1].x"},
     {"U(float($E % 999) * r.z + 2000)", "U(rows[$E % 3].cell.c)", "U(($C ? r : q).y)"},
     {"std::swap(r, q);", "if ($C) q = r;", "r.cell = Turn(r.cell, $E);",
      "r.z = float(int($E % 64) - 32) / 31;", "rows[$E % 3] = r;", "q = rows[$E % 3];"},
     "r.x, W(r.y), r.cell.a, r.cell.b, r.cell.c, q.x, q.cell.c, std::bit_cast<U>(r.z), rows[in % 3].x"},
    {"captures",
     "Record chosen = host.settings.At(in);",
     {"chosen.x"},
     {"host.settings.Clamp($E)", "host.settings.Tap($E)", "host.settings.Mix($E)", "host.filter($E)",
      "settings.last", "settings.At($E).x", "U(settings.records[$E % 3].cell.b)",
      "U(std::min($E, settings.low) * settings.scale)", "U($E % 999 * settings.weight)",
      "std::max($E, limits.low)", "limits.high", "copy.Mix($E)", "copy.At($E).x",
      "U(&settings.At($E) == &chosen)", "($C ? settings.low : copy.last)"},
     {"chosen = settings.At($E);", "chosen = ($C ? copy : settings).At($E);",
      "{ const Gains gains = settings; u1 += gains.Tap($E); }",
      "for (const Record& other : copy.records) { const Record own = copy.records[1]; u0 += &other != &own ? "
      "other.x : 1; }"},
     "chosen.x, chosen.cell.a, std::bit_cast<U>(chosen.z)"},
    {"references",
     "U pushes = 0; Stack stack(pushes); Node nodes[3] = {{&nodes[1], in}, {&nodes[2], 2}, {&nodes[0], 3}};\n"
     "Node* at = nodes; U& alias = in % 2 ? u0 : u1; const auto add = [&](U v) { return alias += v + u2; };",
     {"alias", "at->value", "at->next->value", "Larger(u0, u2)"},
     {"stack.At($E)", "nodes[$E % 3].next->value", "U(at - nodes)", "U(&alias == &u0)"},
     {"stack.Push($E);", "u2 += stack.Pop();", "at = at->next;", "nodes[$E % 3].next = at;", "add($E);",
      "std::swap(nodes[$E % 3], *at);", "{ U& t = $C ? alias : at->value; t += $E; }"},
     "pushes, stack.Pop(), stack.At(in), at->value, W(at->next - nodes), nodes[0].value, nodes[2].value"},
    {"unions",
     "Word word{in * 0x01010101}, words[2] = {{1}, {2}}; W wide = in;",
     {"word.whole", "word.bytes[1]", "word.halves[1]", "words[1].bytes[0]"},
     {"U(word.bytes[$E % 4])", "words[$E % 2].whole",
      "U(std::bit_cast<std::array<std::uint16_t, 4>>(wide)[$E % 4])"},
     {"word.real = float($E % 1000) / 8;", "word.bytes[$E % 4] = $E;", "words[$E % 2] = word;",
      "std::memcpy((char*)&wide + $E % 5, &word, $E % 5);",
      "{ U t = 0; if ($C) *(unsigned char*)&t = 1; switch (t) { case 0: u0 += 10; break; case 1: u1 += 20; } "
      "}",
      "{ U t = 256; if ($C) *(unsigned char*)&t = 1; switch (t) { case 1: u0 += 10; break; case 257: u1 += "
      "20; } }"},
     "word.whole, words[0].whole, words[1].whole, wide"},
    {"variants",
     "Value value = in, values[2] = {0.5, Cell{1, 2, 3}}; Slot slots[3] = {1.5, &u0, &u1}; "
     "std::optional<Record> maybe;",
     {},
     {"Read(value)", "Read(values[$E % 2])", "Read(slots[$E % 3])", "U(value.index())",
      "(maybe ? maybe->x : $E)", "U(std::visit([](auto held) { return sizeof held; }, value))"},
     {"value = $E;", "value = $E / 4.0;", "value = Turn(Cell{}, $E);", "std::swap(value, values[$E % 2]);",
      "std::swap(slots[$E % 3], slots[$E % 3]);", "slots[$E % 3] = &u2;", "slots[$E % 3] = $E / 2.0;",
      "{ const Slot t = $C ? slots[0] : slots[1]; u2 ^= Read(t); }", "maybe = Record{$E};", "maybe.reset();"},
     "Read(value), Read(values[0]), Read(values[1]), Read(slots[in % 3]), maybe.has_value()"},
    {"packed and floating members",
     "Packet packet{1, 2.5F, -3, 4.25, 5, -6}, packets[3] = {packet, {}, packet}; Body body{{1, 2, 3}, 0.5, "
     "2}, other = body;",
     {"packet.tag", "packet.count", "packet.low", "packet.high", "packets[1].count"},
     {"U(packet.value * packet.tag)", "U(packets[$E % 3].sum)", "U(packets[$E % 3].high)", "body.Energy()",
      "other.Energy()"},
     {"packet = Next(packet, $E);", "packets[$E % 3] = packet;", "packet = packets[$E % 3];",
      "packets[$E % 3].value = float($E % 512) * 0.75F;", "body.Push($E, float($E % 100) / 7);",
      "std::swap(body, other);", "body.mass = $E % 64 / 3.0;",
      "body.charge = _Float16(float($E % 300) / 9);"},
     "packet.tag, std::bit_cast<U>(+packet.value), std::bit_cast<W>(+packet.sum), packet.low, "
     "W(packet.high), "
     "std::bit_cast<U>(+packets[in % 3].value), std::bit_cast<U>(body.position[in % 3]), other.Energy()"},
    {"indirect calls",
     "Step step = Twice; const Scale three(3), by_input(in | 1); const Then then(three, kSteps[in % 2]);\n"
     "const Stage* stage = &three;",
     {},
     {"step($E)", "kSteps[$E % 3]($E)", "kMakers[$E % 2]($E)($E)", "stage->Apply($E)", "U(step == Flipped)"},
     {"step = kMakers[$E % 2]($E);", "step = $C ? Rotated : kSteps[$E % 3];", "stage = &then;",
      "if ($C) stage = &by_input;",
      "{ U (Settings::*member)(U) const = $C ? &Settings::Mix : static_cast<U (Settings::*)(U) "
      "const>(&Gains::Tap);"
      " const Settings object; u0 += (object.*member)($E); }"},
     "step(5), stage->Apply(7)"},
};

/// Only for the body of a ForEach, whose element is `in`. loop_prologue.hpp declares what they name.
inline const std::vector<Feature> kLoopFeatures = {
    {"aliasing pointers",
     "const int row = index * kRow; U* cursor = a + row;",
     {"a[row]", "b[row + 1]", "world.window[row + 2]", "world.first[row + 3]", "world.bytes[4 * row + 5]",
      "*cursor"},
     {"a[row + $E % 4]", "b[row + 3]", "world.window[row + $E % 4]", "world.second[row + $E % kRow]",
      "U(world.bytes[4 * row + $E % 16])", "($C ? a : b)[row + 2]"},
     {"a[row + $E % 4] = $E;", "b[row + $N % 4] += $E;", "world.first[row + $E % kRow] ^= $E;",
      "std::swap(a[row + $N % 4], world.window[row + $N % 4]);", "cursor = ($C ? a : b) + row + $E % 4;",
      "std::memmove(a + row, b + row, $E % 5 * sizeof(U));",
      "for (int k = 1; k < 4; ++k) b[row + k] += a[row + k - 1];"},
     "*cursor, a[row + 1], b[row]"},
    {"nested containers",
     "std::vector<U>& own = world.ragged[index]; Particle& particle = world.particles[index];",
     {"own[0]", "own.back()", "particle.kind", "particle.history[0]", "world.fields[1][index]"},
     {"own[$E % own.size()]", "U(particle.history.size())",
      "particle.history.at($E % particle.history.size())", "particle.position[$E % 3]",
      "world.fields[$E % 2][index]", "(*world.lookup)[$E % 23]", "U(world.ragged[$E % kElements].size())"},
     {"own[$E % own.size()] += $E;", "for (U& past : particle.history) past = past * 3 + $E;",
      "particle.position[$E % 3] = $E;", "world.fields[$E % 2][index] ^= $E;",
      "std::reverse(own.begin(), own.end());", "($C ? own : particle.history)[0] = $E;"},
     "own.front(), particle.kind, particle.history.back()"},
};
// NOLINTEND(bugprone-suspicious-missing-comma)

inline const Patterns kLeaves = {"U($V)", "U($V)", "U($V)",     "$NU",         "in",
                                 "i0",    "i1",    "host.bias", "0x8000000$NU"};
/// The first four hold no other condition.
inline const Patterns kConditions = {"$E < $E",    "int($E) >= int($E)", "$E % 3 == 0", "($E & 4) != 0",
                                     "($C && $C)", "($C || $C)",         "!($C)"};
inline const Patterns kBranches = {
    "if ($C) {$S}", "if ($C) {$S} else {$S}",
    "switch ($E % 5) { case 0: $S case 1: $S break; case 3: $S break; default: $S}"};
inline const Patterns kLoops = {"for ($I = 0; $I < $NU; ++$I) { if (--fuel < 0) break; $S}",
                                "for ($I = $E % 6; $I > 0 && --fuel > 0; --$I) {$S}",
                                "while ($C && --fuel > 0) {$S}", "do {$S} while ($C && --fuel > 0);"};
inline const Patterns kJumps = {"if ($C) break;", "if ($C) continue;"};
inline constexpr std::string_view kGoto = "if ($C && --fuel > 0) goto $L;";

}  // namespace pbricks::test::random
