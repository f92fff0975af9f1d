#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "core/portable.hpp"
#include "grayhound/types.hpp"

namespace grayhound {

inline constexpr std::size_t kDTypes = static_cast<std::size_t>(DType::f64) + 1;

struct Half {
  std::uint16_t bits;
};

struct BFloat {
  std::uint16_t bits;
};

/// An element as a built-in number of the same value.
template <class T>
GRAYHOUND_SHARED T widen(T value) {
  return value;
}

GRAYHOUND_SHARED float widen(BFloat value) {
  return bits_as<float>(std::uint32_t{value.bits} << 16U);
}

GRAYHOUND_SHARED float widen(Half value) {
#ifdef __CUDA_ARCH__
  float wide = 0;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
#else
  const std::uint32_t sign = (value.bits & 0x8000U) << 16U;
  const std::uint32_t magnitude = value.bits & 0x7fffU;
  const std::uint32_t rebias = magnitude >= 0x7c00U ? 224U << 23U : 112U << 23U;
  const auto subnormal =
      bits_as<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
  // A mask, where a branch would keep loops over this from vectorising.
  const std::uint32_t small = magnitude < 0x400U ? ~0U : 0U;
  return bits_as<float>(sign | (subnormal & small) | (((magnitude << 13U) + rebias) & ~small));
#endif
}

template <class T>
using Widened = decltype(widen(T{}));

/// Calls `visitor` with a zero of the C++ type that `type` names.
template <class Visitor>
decltype(auto) visit_dtype(DType type, const Visitor& visitor) {
  switch (type) {
    case DType::u8: return visitor(std::uint8_t{});
    case DType::i8: return visitor(std::int8_t{});
    case DType::u16: return visitor(std::uint16_t{});
    case DType::i16: return visitor(std::int16_t{});
    case DType::u32: return visitor(std::uint32_t{});
    case DType::i32: return visitor(std::int32_t{});
    case DType::u64: return visitor(std::uint64_t{});
    case DType::i64: return visitor(std::int64_t{});
    case DType::f16: return visitor(Half{});
    case DType::bf16: return visitor(BFloat{});
    case DType::f32: return visitor(float{});
    case DType::f64: break;
  }
  return visitor(double{});
}

/// The same for the three types that pixels have: u8, u16 and f32.
template <class Visitor>
decltype(auto) visit_sample_type(DType type, const Visitor& visitor) {
  if (type == DType::u8) return visitor(std::uint8_t{});
  if (type == DType::u16) return visitor(std::uint16_t{});
  return visitor(float{});
}

inline std::size_t size_of(DType type) {
  return visit_dtype(type, [](auto zero) { return sizeof zero; });
}

inline bool is_float(DType type) { return type >= DType::f16; }

inline bool is_signed_integer(DType type) {
  return type == DType::i8 || type == DType::i16 || type == DType::i32 || type == DType::i64;
}

/// Whether a table can have an entry for each value of the type.
inline bool is_narrow_integer(DType type) { return type <= DType::i16; }

inline bool is_sample_type(DType type) {
  return type == DType::u8 || type == DType::u16 || type == DType::f32;
}

/// The nearest number that has the digits of a float type, however large. Other types leave it.
double round_to_precision(DType type, double value);

std::string_view name_of(DType type);

/// Accepts "f32" and NumPy's "float32".
std::optional<DType> parse_dtype(std::string_view name);

}  // namespace grayhound
