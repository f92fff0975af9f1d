#include "core/depth.hpp"

#include <algorithm>
#include <array>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>

#include "core/levels.hpp"

namespace grayhound {
namespace {

/// The logarithm of a finite number of at least 1. That of libm differs from machine to machine.
double portable_log(double value) {
  // The value is split into a power of 2 and a factor within the square root of 2 around 1.
  const auto bits = bits_as<std::int64_t>(value);
  const std::int64_t exponent = (bits - bits_as<std::int64_t>(std::numbers::sqrt2 / 2)) >> 52;
  const auto factor = bits_as<double>(bits - (exponent << 52));
  const double ratio = (factor - 1) / (factor + 1);
  double series = 0;
  for (int power = 19; power > 0; power -= 2) series = series * (ratio * ratio) + 1.0 / power;
  return 2 * ratio * series + static_cast<int>(exponent) * std::numbers::ln2;
}

double portable_asinh(double value) { return portable_log(value + std::sqrt(value * value + 1)); }

/// Gives 1 / (1 + exp(-value)), and nearly 0 for NaN.
double portable_sigmoid(double value) {
  // A 64th of the exponent is small enough for a short series, whose sum is then squared six times.
  const double part = -std::min(64.0, std::max(-64.0, value)) / 64;
  double power = 1;
  for (int term = 16; term > 0; --term) power = 1 + power * part / term;
  for (int i = 0; i < 6; ++i) power *= power;
  return 1 / (1 + power);
}

/// Gives each value its brightness. NaN gets that of the lowest values.
void apply_window(const DisplayWindow& window, std::span<double> values) {
  // The halves cannot overflow when they are subtracted.
  const double low = window.range.low / 2, width = window.range.high / 2 - low;
  if (width <= 0) {
    for (double& value : values) value = value > window.range.low ? 1 : 0;
  } else if (window.is_sigmoid) {
    for (double& value : values) value = portable_sigmoid(4 * (value / 2 - low) / width - 2);
  } else {
    for (double& value : values) value = std::min(1.0, std::max(0.0, (value / 2 - low) / width));
  }
  if (!window.table) return;
  const auto last = static_cast<double>(window.table->size() - 1);
  for (double& value : values) value = (*window.table)[std::lround(value * last)];
}

void apply_curve(Curve curve, std::span<double> units) {
  if (curve == Curve::sqrt) {
    for (double& unit : units) unit = std::sqrt(unit);
  } else if (curve == Curve::log) {
    const double top = portable_log(1001);
    for (double& unit : units) unit = portable_log(1000 * unit + 1) / top;
  } else if (curve == Curve::asinh) {
    const double top = portable_asinh(10);
    for (double& unit : units) unit = portable_asinh(10 * unit) / top;
  }
}

template <class To>
To level_of(double unit, bool is_nan) {
  if constexpr (std::is_integral_v<To>) {
    const int level = static_cast<int>(2 * unit * kWhite<To> + 1) / 2;
    return static_cast<To>(is_nan ? 0 : level);
  } else {
    return is_nan ? bits_as<float>(kQuietNan) : static_cast<float>(unit);
  }
}

}  // namespace

void convert_depth(DType from, const void* in, DType to, void* out, std::size_t samples) {
  visit_sample_type(from, [&]<class From>(From) {
    visit_sample_type(to, [&]<class To>(To) {
      const auto* first = static_cast<const From*>(in);
      std::transform(first, first + samples, static_cast<To*>(out), scale_level<To, From>);
    });
  });
}

Stretch::Stretch(Contrast contrast, DType from, DType to, std::uint64_t samples)
    : contrast_(std::move(contrast)), from_(from), to_(to) {
  if (size_of(from) > 2) return;
  const std::size_t count = std::size_t{1} << 8 * size_of(from);
  if (samples <= count) return;
  table_.resize(count * size_of(to));
  const auto fill = [&]<class Pattern>(Pattern) {
    std::vector<Pattern> patterns(count);
    std::iota(patterns.begin(), patterns.end(), 0);
    compute(patterns.data(), table_.data(), count);
  };
  if (size_of(from) == 1) {
    fill(std::uint8_t{});
  } else {
    fill(std::uint16_t{});
  }
}

void Stretch::apply(const void* in, void* out, std::size_t samples) const {
  if (table_.empty()) return compute(in, out, samples);
  visit_sample_type(to_, [&]<class To>(To) {
    const auto* const table = reinterpret_cast<const To*>(table_.data());
    const auto look_up = [&](const auto* patterns) {
      std::transform(patterns, patterns + samples, static_cast<To*>(out),
                     [table](auto pattern) { return table[pattern]; });
    };
    if (size_of(from_) == 1) {
      look_up(static_cast<const std::uint8_t*>(in));
    } else {
      look_up(static_cast<const std::uint16_t*>(in));
    }
  });
}

void Stretch::compute(const void* in, void* out, std::size_t samples) const {
  // Each step is a plain loop over a block that stays in the cache.
  constexpr std::size_t kBlock = 512;
  std::array<double, kBlock> values{}, units{};
  for (std::size_t first = 0; first < samples; first += kBlock) {
    const std::size_t count = std::min(kBlock, samples - first);
    visit_dtype(from_, [&]<class From>(From) {
      const From* const from = static_cast<const From*>(in) + first;
      for (std::size_t i = 0; i < count; ++i)
        units[i] = values[i] = static_cast<double>(widen(from[i]));
    });
    apply_window(contrast_.window, {units.data(), count});
    if (contrast_.is_inverted)
      for (std::size_t i = 0; i < count; ++i) units[i] = 1 - units[i];
    apply_curve(contrast_.curve, {units.data(), count});
    visit_sample_type(to_, [&]<class To>(To) {
      To* const to = static_cast<To*>(out) + first;
      for (std::size_t i = 0; i < count; ++i) to[i] = level_of<To>(units[i], std::isnan(values[i]));
    });
  }
}

}  // namespace grayhound
