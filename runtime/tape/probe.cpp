// A central difference is best with a step of about the cube root of the numbers' precision. Each number
// moves by that share of its own size or, if that is larger, of the mean size of its member, so that members
// in different units and numbers that are zero all take part.
#include "runtime/tape/probe.hpp"

#include <cmath>
#include <cstring>
#include <random>

#include "ir/evaluate.hpp"
#include "runtime/cluster/agreement.hpp"
#include "runtime/support/bytes.hpp"
#include "runtime/tape/stream_ref.hpp"

namespace pbricks::runtime::tape {
namespace {

/// This rank's elements.
std::span<std::byte> BytesOf(const detail::StreamRef& stream, bool writes) {
  if (stream.piece != nullptr) {
    return {static_cast<std::byte*>(detail::AccessPiece(stream.piece, writes)),
            static_cast<std::size_t>(Length(stream.piece->Own()))};
  }
  void* bytes =
      writes ? detail::EditStream(stream.stream) : const_cast<void*>(detail::ReadStream(stream.stream));
  return {static_cast<std::byte*>(bytes),
          static_cast<std::size_t>(stream.shape.Size() * stream.element_size)};
}

double NumberAt(std::span<const std::byte> bytes, std::int64_t offset, ir::Type type) {
  ir::Bits bits = 0;
  std::memcpy(&bits, &bytes[offset], ir::ByteWidth(type));
  return ir::ToDouble(type, bits);
}

double SumOverRanks(const detail::StreamRef& stream, double own) {
  if (stream.piece == nullptr) return own;
  std::string message;
  Put(message, own);
  double sum = 0;
  for (std::string_view other : Agreement(stream.piece->transport).Meet("checks a gradient", message))
    sum += Take<double>(other);
  return sum;
}

}  // namespace

double Probe(const detail::StreamRef& to, const detail::StreamRef& origin, const detail::StreamRef& gradient,
             int number, int steps) {
  const std::span<const std::byte> from = BytesOf(origin, false);
  const std::span<const std::byte> slopes = BytesOf(gradient, false);
  const std::span<std::byte> moved = BytesOf(to, true);
  std::ranges::copy(from, moved.begin());
  const Layout& floats = RequireFloats(origin, "CheckGradient");
  std::mt19937 random(number + (origin.piece != nullptr ? 1000 * origin.piece->transport.Rank() : 0));
  double change = 0;
  for (const auto [member, type] : floats.numbers) {
    double total = 0;
    for (std::int64_t at = member; at < std::ssize(from); at += floats.element_size)
      total += std::abs(NumberAt(from, at, type));
    total = SumOverRanks(origin, total);
    const double typical = total > 0 ? total / static_cast<double>(origin.shape.Size()) : 1;
    for (std::int64_t at = member; at < std::ssize(from); at += floats.element_size) {
      const double value = NumberAt(from, at, type);
      const double share = std::ldexp(random(), -31) - 1;
      const ir::Bits bits = ir::FromDouble(
          type, value + steps * share * std::cbrt(floats.Epsilon()) * std::max(std::abs(value), typical));
      std::memcpy(&moved[at], &bits, ir::ByteWidth(type));
      change += NumberAt(slopes, at, type) * (ir::ToDouble(type, bits) - value);
    }
  }
  return SumOverRanks(origin, change);
}

}  // namespace pbricks::runtime::tape
