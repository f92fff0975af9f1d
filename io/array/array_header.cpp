#include "io/array/array_header.hpp"

#include <array>
#include <cstring>

namespace grayhound::io {
namespace {

/// In the order of Minifloat.
constexpr auto kMinifloatNames =
    std::to_array<std::string_view>({"", "f8e4m3", "f8e5m2", "f8e4m3fnuz", "f8e5m2fnuz", "f8e8m0"});

/// The f16 for each pattern of a format that has no infinities. `nan` is the pattern of NaN, with
/// either sign. The FNUZ formats have it in place of the negative zero.
constexpr std::array<std::uint16_t, 256> halves_of(int fraction_bits, int bias, unsigned nan) {
  std::array<std::uint16_t, 256> halves{};
  for (unsigned bits = 1; bits < 128; ++bits) {
    const int exponent = std::max(static_cast<int>(bits >> fraction_bits), 1);
    // The value is `whole` times f16's least step, which is 2^-24.
    const std::uint64_t whole = std::uint64_t{bits - ((exponent - 1U) << fraction_bits)}
                                << (exponent - bias - fraction_bits + 24);
    const int shift = std::max(static_cast<int>(std::bit_width(whole)) - 11, 0);
    halves[bits] = (whole >> shift) + (shift << 10U);
  }
  halves[nan] = 0x7e00;
  for (unsigned bits = 0; bits < 128; ++bits) halves[bits + 128] |= halves[bits] | 0x8000U;
  return halves;
}

constexpr auto kHalfOfE4m3 = halves_of(3, 7, 127);
constexpr auto kHalfOfE4m3Fnuz = halves_of(3, 8, 128);
constexpr auto kHalfOfE5m2Fnuz = halves_of(2, 16, 128);

/// E8M0 is the exponent of an f32 alone, except that 0 is one more power of two and 255 is NaN.
std::uint32_t float_of_e8m0(std::uint8_t bits) {
  return std::uint32_t{bits} << 23U | (bits == 0 || bits == 255 ? 1U << 22U : 0);
}

/// Each result may be wider than its element, and ends no later in memory.
void widen_in_place(std::byte* to, const std::byte* from, std::size_t count, const auto& convert) {
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = convert(static_cast<std::uint8_t>(from[i]));
    std::memcpy(to + i * sizeof value, &value, sizeof value);
  }
}

void widen_minifloats(Minifloat kind, std::byte* to, const std::byte* from, std::size_t count) {
  const auto widen_by = [&](const auto& convert) { widen_in_place(to, from, count, convert); };
  switch (kind) {
    case Minifloat::none: return;
    case Minifloat::e4m3: return widen_by([](std::uint8_t bits) { return kHalfOfE4m3[bits]; });
    case Minifloat::e5m2:
      return widen_by([](std::uint8_t bits) { return static_cast<std::uint16_t>(bits << 8U); });
    case Minifloat::e4m3fnuz:
      return widen_by([](std::uint8_t bits) { return kHalfOfE4m3Fnuz[bits]; });
    case Minifloat::e5m2fnuz:
      return widen_by([](std::uint8_t bits) { return kHalfOfE5m2Fnuz[bits]; });
    case Minifloat::e8m0: return widen_by([](std::uint8_t bits) { return float_of_e8m0(bits); });
  }
}

}  // namespace

Minifloat minifloat_of(std::string_view name) {
  const auto* const found = std::ranges::find(kMinifloatNames, name);
  if (found == kMinifloatNames.end()) return Minifloat::none;
  return static_cast<Minifloat>(found - kMinifloatNames.begin());
}

std::string_view ArrayHeader::stored_name() const {
  if (minifloat != Minifloat::none) return kMinifloatNames.at(static_cast<std::size_t>(minifloat));
  return name_of(type);
}

std::uint64_t volume_of(std::span<const std::uint64_t> extents) {
  std::uint64_t count = 1;
  for (const std::uint64_t extent : extents) count = checked_product(count, extent);
  return count;
}

std::vector<Axis> ArrayHeader::axes() const {
  std::vector<Axis> axes(shape.size());
  for (std::size_t i = 0; i < axes.size(); ++i)
    axes[i] = {i < axis_names.size() ? axis_names[i] : "", shape[i]};
  return axes;
}

void decode_elements(const ArrayHeader& header, void* values, std::size_t count,
                     std::uint8_t truth) {
  const std::size_t size = size_of(header.type);
  auto* const to = static_cast<std::byte*>(values);
  std::byte* const stored = to + count * (size_of(header.read_type()) - size);
  if (header.endian == Endian::big) swap_bytes(stored, size, count);
  if (header.flips_top_bit) {
    for (std::size_t i = size - 1; i < count * size; i += size) stored[i] ^= std::byte{0x80};
  }
  if (header.boolean) {
    for (std::byte& byte : std::span(stored, count))
      byte = std::byte{byte != std::byte{} ? truth : std::uint8_t{}};
  }
  widen_minifloats(header.minifloat, to, stored, count);
}

}  // namespace grayhound::io
