// Conversions of single samples, with the same bits on host and device.
#pragma once

#include "core/luma.hpp"

namespace grayhound {

/// Scales a level between u8, u16 and f32, as convert_depth() describes.
template <class To, class From>
GRAYHOUND_SHARED To scale_level(From value) {
  if constexpr (!std::is_integral_v<To>) {
    return static_cast<float>(value) / kWhite<From>;
  } else if constexpr (std::is_integral_v<From>) {
    return static_cast<To>((std::uint32_t{value} * kWhite<To> + kWhite<From> / 2) / kWhite<From>);
  } else {
    // The product is exact in a double, so this rounds once.
    const double positive = value > 0 ? value : 0;
    const double unit = positive < 1 ? positive : 1;
    return static_cast<To>(static_cast<std::uint32_t>(2 * unit * kWhite<To> + 1) / 2);
  }
}

/// Drops the lowest `dropped` bits, and rounds to nearest with ties to even.
GRAYHOUND_SHARED std::uint32_t shift_rounding(std::uint32_t bits, std::uint32_t dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1U)) >> dropped;
}

/// Undoes widen(), and rounds to nearest with ties to even. A NaN must be the canonical one.
template <class T>
GRAYHOUND_SHARED T narrow(float value) {
  const auto bits = bits_as<std::uint32_t>(value);
  if constexpr (std::is_same_v<T, BFloat>) {
    return {static_cast<std::uint16_t>(shift_rounding(bits, 16))};
  } else if constexpr (std::is_same_v<T, Half>) {
    const std::uint32_t magnitude = bits & 0x7fffffffU;
    std::uint32_t half = magnitude == kQuietNan ? 0x7e00U : 0x7c00U;
    if (magnitude < 113U << 23U) {
      // The sum's last place is that of a subnormal half, so the addition does the rounding.
      half =
          bits_as<std::uint32_t>(bits_as<float>(magnitude) + 0.5F) - bits_as<std::uint32_t>(0.5F);
    } else if (magnitude < 143U << 23U) {
      half = shift_rounding(magnitude - (112U << 23U), 13);
    }
    return {static_cast<std::uint16_t>((bits >> 16U & 0x8000U) | half)};
  } else {
    return value;
  }
}

}  // namespace grayhound
