#pragma once

#include <cmath>
#include <cstdint>

#include "core/dtype.hpp"
#include "core/srgb.hpp"

// The one definition of a gray pixel. GPU kernels call it; SIMD kernels are tested against it.
namespace grayhound {

enum class Formula : std::uint8_t {
  convex,   ///< Weights below 1 that add up to at most 1: 32 bits hold the sum, and nothing clamps.
  clamped,  ///< Any weights.
  linear,   ///< BT.709 in linear light.
};

struct Weights {
  Formula formula;
  std::int32_t fixed[3];  ///< Red, green and blue for integer pixels, in units of 2^-16.
  float real[3];          ///< The same for float pixels.

  static constexpr double kLargest = 1000;

  static Weights bt601();
  static Weights pillow();
  static Weights bt709();
  static Weights linear();
  /// One of the four above, or nothing.
  static std::optional<Weights> named(std::string_view name);
  /// Each at most kLargest in magnitude.
  static Weights custom(double red, double green, double blue);
};

enum class Alpha : std::uint8_t { keep, drop, white, black };

struct GraySpec {
  DType type = DType::u8;  ///< u8, u16 or f32.
  int channels = 3;        ///< Gray and alpha, colour, or colour and alpha.
  bool bgr = false;
  Weights weights = Weights::bt601();
  Alpha alpha = Alpha::drop;

  [[nodiscard]] int out_channels() const {
    return channels % 2 == 0 && alpha == Alpha::keep ? 2 : 1;
  }
  [[nodiscard]] std::size_t in_pixel_bytes() const { return size_of(type) * channels; }
  [[nodiscard]] std::size_t out_pixel_bytes() const { return size_of(type) * out_channels(); }
  [[nodiscard]] bool needs_table() const {
    return weights.formula == Formula::linear && type != DType::f32;
  }
};

/// The type of a picture whose file or array has elements of the type T.
template <class T>
using SampleOf = std::conditional_t<std::is_integral_v<T>, T, float>;

/// The sample value of white.
template <class T>
inline constexpr std::uint32_t kWhite = std::is_integral_v<T> ? (1ULL << 8 * sizeof(T)) - 1 : 1;

inline constexpr std::uint32_t kQuietNan = 0x7fc00000;

/// Processors disagree on the payload of a computed NaN, so we fix one.
GRAYHOUND_SHARED float canonical(float value) {
  return std::isnan(value) ? bits_as<float>(kQuietNan) : value;
}

template <class T>
GRAYHOUND_SHARED T linear_luma(T red, T green, T blue, const std::uint32_t* table) {
  if constexpr (std::is_integral_v<T>) {
    const std::uint64_t light =
        (2126ULL * table[red] + 7152ULL * table[green] + 722ULL * table[blue] + 5000) / 10000;
    const std::uint32_t* thresholds = table + kWhite<T> + 1;
    std::uint32_t level = 0;
    for (std::uint32_t step = (kWhite<T> + 1) / 2; step > 0; step /= 2) {
      level += thresholds[level + step] <= light ? step : 0;
    }
    return static_cast<T>(level);
  } else {
    const double light = 0.2126 * srgb::to_linear(red) + 0.7152 * srgb::to_linear(green) +
                         0.0722 * srgb::to_linear(blue);
    return canonical(static_cast<float>(srgb::from_linear(light)));
  }
}

/// `table` is srgb::table(), which only Formula::linear on integers reads.
template <Formula F, class T>
GRAYHOUND_SHARED T luma(T red, T green, T blue, const Weights& w, const std::uint32_t* table) {
  if constexpr (F == Formula::linear) {
    return linear_luma(red, green, blue, table);
  } else if constexpr (!std::is_integral_v<T>) {
    return canonical(fmaf(blue, w.real[2], fmaf(green, w.real[1], red * w.real[0])));
  } else {
    using Wide = std::conditional_t<F == Formula::convex, std::uint32_t, std::int64_t>;
    const Wide sum = static_cast<Wide>(w.fixed[0]) * red + static_cast<Wide>(w.fixed[1]) * green +
                     static_cast<Wide>(w.fixed[2]) * blue + 32768;
    const Wide level = sum >> 16;
    if constexpr (F == Formula::clamped) {
      if (level < 0) return 0;
      if (level > kWhite<T>) return kWhite<T>;
    }
    return static_cast<T>(level);
  }
}

/// Lays a gray value over white or black.
template <class T>
GRAYHOUND_SHARED T flatten(T gray, T alpha, bool onto_white) {
  if constexpr (std::is_integral_v<T>) {
    const std::uint32_t blended = (std::uint32_t{gray} * alpha + kWhite<T> / 2) / kWhite<T>;
    return static_cast<T>(blended + (onto_white ? kWhite<T> - alpha : 0));
  } else {
    return canonical(gray * alpha + (onto_white ? 1 - alpha : 0));
  }
}

/// One pixel of `In` samples to one of `Out` samples.
template <Formula F, int In, int Out, class T>
GRAYHOUND_SHARED void gray_pixel(const T* in, T* out, const GraySpec& spec,
                                 const std::uint32_t* table) {
  T gray = in[0];
  if constexpr (In >= 3) {
    gray = luma<F>(spec.bgr ? in[2] : in[0], in[1], spec.bgr ? in[0] : in[2], spec.weights, table);
  }
  if constexpr (Out == 2) {
    out[1] = in[In - 1];
  } else if constexpr (In % 2 == 0) {
    if (spec.alpha != Alpha::drop) gray = flatten(gray, in[In - 1], spec.alpha == Alpha::white);
  }
  out[0] = gray;
}

/// Calls `visitor` with a zero of the constant type that names `formula`.
template <class Visitor>
void visit_formula(Formula formula, const Visitor& visitor) {
  switch (formula) {
    case Formula::convex: return visitor(std::integral_constant<Formula, Formula::convex>{});
    case Formula::clamped: return visitor(std::integral_constant<Formula, Formula::clamped>{});
    case Formula::linear: return visitor(std::integral_constant<Formula, Formula::linear>{});
  }
}

/// The compile-time part of a GraySpec.
template <class T, Formula F, int In, int Out>
struct GrayCase {};

template <class T, Formula F, class Visitor>
void visit_colour_case(const GraySpec& spec, const Visitor& visitor) {
  // Floats never clamp, so their two weighted formulas are one kernel.
  constexpr Formula kUsed = F == Formula::clamped && !std::is_integral_v<T> ? Formula::convex : F;
  if (spec.channels == 3) return visitor(GrayCase<T, kUsed, 3, 1>{});
  if (spec.out_channels() == 1) return visitor(GrayCase<T, kUsed, 4, 1>{});
  visitor(GrayCase<T, kUsed, 4, 2>{});
}

/// Calls `visitor` with the GrayCase of a spec that changes its pixels.
template <class Visitor>
void visit_gray_case(const GraySpec& spec, const Visitor& visitor) {
  visit_sample_type(spec.type, [&]<class T>(T) {
    if (spec.channels == 2) return visitor(GrayCase<T, Formula::convex, 2, 1>{});
    visit_formula(spec.weights.formula, [&](auto formula) {
      visit_colour_case<T, decltype(formula)::value>(spec, visitor);
    });
  });
}

}  // namespace grayhound
