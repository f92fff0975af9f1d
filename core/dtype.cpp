#include "core/dtype.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace grayhound {
namespace {

struct Names {
  std::string_view ours;
  std::string_view numpy;
};

// In the order of DType.
constexpr std::array<Names, 12> kNames{{{"u8", "uint8"},
                                        {"i8", "int8"},
                                        {"u16", "uint16"},
                                        {"i16", "int16"},
                                        {"u32", "uint32"},
                                        {"i32", "int32"},
                                        {"u64", "uint64"},
                                        {"i64", "int64"},
                                        {"f16", "float16"},
                                        {"bf16", "bfloat16"},
                                        {"f32", "float32"},
                                        {"f64", "float64"}}};

}  // namespace

double round_to_precision(DType type, double value) {
  if (!is_float(type) || type == DType::f64 || !std::isfinite(value)) return value;
  const int digits = type == DType::f16 ? 11 : type == DType::bf16 ? 8 : 24;
  const int least_exponent = type == DType::f16 ? -13 : -125;
  int exponent = 0;
  std::frexp(value, &exponent);
  const int last = std::max(exponent, least_exponent) - digits;
  return std::ldexp(std::nearbyint(std::ldexp(value, -last)), last);
}

std::string_view name_of(DType type) { return kNames.at(static_cast<std::size_t>(type)).ours; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (name == kNames[i].ours || name == kNames[i].numpy) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace grayhound
