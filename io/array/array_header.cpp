#include "io/array/array_header.hpp"

#include <array>
#include <cmath>
#include <cstring>

#include "io/text.hpp"

namespace grayhound::io {
namespace {

/// E4M3 has a bias of 7, no infinities, and one NaN of each sign.
constexpr std::array<std::uint16_t, 256> kHalfOfE4m3 = [] {
  std::array<std::uint16_t, 256> halves{};
  for (unsigned bits = 1; bits < 128; ++bits) {
    const int shift = bits < 8 ? 4 - static_cast<int>(std::bit_width(bits)) : 0;
    halves[bits] = bits == 127 ? 0x7e00 : ((bits << shift) + (8 - shift) * 8) << 7U;
  }
  for (unsigned bits = 0; bits < 128; ++bits) halves[bits + 128] = halves[bits] | 0x8000U;
  return halves;
}();

/// Each result may be wider than its element, and ends no later in memory.
template <class From>
void widen_in_place(std::byte* to, const std::byte* from, std::size_t count, const auto& convert) {
  for (std::size_t i = 0; i < count; ++i) {
    From element;
    std::memcpy(&element, from + i * sizeof element, sizeof element);
    const auto value = convert(element);
    std::memcpy(to + i * sizeof value, &value, sizeof value);
  }
}

}  // namespace

std::string_view ArrayHeader::stored_name() const {
  if (minifloat != Minifloat::none) return minifloat == Minifloat::e4m3 ? "f8e4m3" : "f8e5m2";
  return name_of(type);
}

std::uint64_t ArrayHeader::elements() const {
  std::uint64_t count = 1;
  for (const std::uint64_t extent : shape) count = checked_product(count, extent);
  return count;
}

std::vector<std::string> ArrayHeader::fill_values() const {
  std::vector<std::string> texts;
  for (const Number fill : fills) {
    const bool is_integer =
        !is_float(value_type()) && fill == std::floor(fill) && fill >= -0x1p63L && fill < 0x1p64L;
    const double stored = round_to_precision(type, static_cast<double>(fill));
    texts.push_back(!is_integer ? shortest(stored * scale + offset)
                    : fill < 0  ? std::to_string(static_cast<std::int64_t>(fill))
                                : std::to_string(static_cast<std::uint64_t>(fill)));
  }
  return texts;
}

void decode_elements(const ArrayHeader& header, void* values, std::size_t count,
                     std::uint8_t truth) {
  const std::size_t size = size_of(header.type);
  auto* const to = static_cast<std::byte*>(values);
  std::byte* const stored = to + count * (size_of(header.value_type()) - size);
  if (header.endian == Endian::big) swap_bytes(stored, size, count);
  if (header.flips_top_bit) {
    for (std::size_t i = size - 1; i < count * size; i += size) stored[i] ^= std::byte{0x80};
  }
  if (header.boolean) {
    for (std::byte& byte : std::span(stored, count))
      byte = std::byte{byte != std::byte{} ? truth : std::uint8_t{}};
  }
  if (header.is_scaled()) {
    visit_dtype(header.type, [&, scale = header.scale, offset = header.offset]<class T>(T) {
      widen_in_place<T>(to, stored, count, [=](T element) {
        return static_cast<double>(widen(element)) * scale + offset;
      });
    });
  } else if (header.minifloat == Minifloat::e4m3) {
    widen_in_place<std::uint8_t>(to, stored, count,
                                 [](std::uint8_t bits) { return kHalfOfE4m3[bits]; });
  } else if (header.minifloat == Minifloat::e5m2) {
    widen_in_place<std::uint8_t>(to, stored, count, [](std::uint8_t bits) {
      return static_cast<std::uint16_t>(bits << 8U);
    });
  }
}

}  // namespace grayhound::io
