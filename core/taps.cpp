#include "core/taps.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <mutex>
#include <numbers>
#include <span>

namespace grayhound {
namespace {

double sinc(double x) {
  if (x == 0) return 1;
  const double angle = x * std::numbers::pi;
  return std::sin(angle) / angle;
}

double filter_at(Filter filter, double x) {
  const double distance = std::abs(x);
  switch (filter) {
    case Filter::nearest:
    case Filter::box: return x > -0.5 && x <= 0.5 ? 1 : 0;
    case Filter::bilinear: return distance < 1 ? 1 - distance : 0;
    case Filter::hamming:
      if (distance == 0 || distance >= 1) return distance == 0 ? 1 : 0;
      // Pillow gives the window's two constants as floats.
      return sinc(distance) *
             (double{0.54F} + double{0.46F} * std::cos(distance * std::numbers::pi));
    case Filter::bicubic:
      // This is Keys's cubic with a = -0.5.
      if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
      return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * -0.5 : 0;
    case Filter::lanczos: break;
  }
  return x >= -3 && x < 3 ? sinc(x) * sinc(x / 3) : 0;
}

double scale_of(const FrameAxis& axis) { return static_cast<double>(axis.size) / axis.resized; }

/// A filter is widened when it shrinks a picture, so that it covers every source pixel.
double radius_of(const FrameAxis& axis, Filter filter) {
  constexpr std::array kRadii{0.5, 0.5, 1.0, 1.0, 2.0, 3.0};
  return kRadii.at(static_cast<std::size_t>(filter)) * std::max(scale_of(axis), 1.0);
}

/// Pillow finds each place by adding the scale to the one before, and so gathers rounding errors.
void take_nearest(const FrameAxis& axis, std::uint32_t start, Taps<double>& taps) {
  const double scale = scale_of(axis);
  double place = axis.scales() ? scale / 2 : start;
  for (std::uint32_t i = 0; i < start && axis.scales(); ++i) place += scale;
  for (TapWindow& window : taps.windows) {
    window = {std::min(static_cast<std::uint32_t>(place), axis.size - 1), 1};
    place += scale;
  }
  std::ranges::fill(taps.weights, 1);
}

void take_filtered(const FrameAxis& axis, Filter filter, std::uint32_t start, Taps<double>& taps) {
  const double scale = scale_of(axis), radius = radius_of(axis, filter);
  const double narrowing = 1 / std::max(scale, 1.0);
  for (std::size_t i = 0; i < axis.count; ++i) {
    const double centre = (static_cast<double>(start + i) + 0.5) * scale;
    const auto first = static_cast<std::uint32_t>(std::max(centre - radius + 0.5, 0.0));
    const auto end = static_cast<std::uint32_t>(std::min<double>(centre + radius + 0.5, axis.size));
    taps.windows[i] = {first, end - first};
    const std::span weights(&taps.weights[i * taps.stride], end - first);
    double sum = 0;
    for (std::uint32_t tap = 0; tap < weights.size(); ++tap) {
      weights[tap] = filter_at(filter, (first + tap - centre + 0.5) * narrowing);
      sum += weights[tap];
    }
    if (sum == 0) continue;
    for (double& weight : weights) weight /= sum;
  }
}

void mirror(const FrameAxis& axis, Taps<double>& taps) {
  std::ranges::reverse(taps.windows);
  std::ranges::reverse(taps.weights);
  for (std::size_t i = 0; i < axis.count; ++i) {
    TapWindow& window = taps.windows[i];
    window.first = axis.size - window.first - window.count;
    // The unused weights have come to the front.
    double* const weights = &taps.weights[i * taps.stride];
    std::rotate(weights, weights + taps.stride - window.count, weights + taps.stride);
  }
}

Taps<WeightPair> in_fixed_point(const Taps<double>& real) {
  Taps<WeightPair> taps{real.windows, {}, divide_up(real.stride, 2U)};
  taps.weights.resize(taps.windows.size() * taps.stride);
  for (std::size_t i = 0; i < taps.windows.size(); ++i) {
    for (std::uint32_t tap = 0; tap < taps.windows[i].count; ++tap) {
      const double scaled = real.weights[i * real.stride + tap] * (1 << WeightPair::kFractionBits);
      const int weight = static_cast<int>(scaled + std::copysign(0.5, scaled));
      WeightPair& pair = taps.weights[i * taps.stride + tap / 2];
      const std::uint32_t shift = tap % 2 * 16;
      pair.high |= static_cast<std::uint32_t>(weight >> WeightPair::kLowBits & 0xffff) << shift;
      pair.low |= static_cast<std::uint32_t>(weight & ((1 << WeightPair::kLowBits) - 1)) << shift;
    }
  }
  return taps;
}

}  // namespace

std::uint32_t most_taps(const FrameAxis& axis, Filter filter) {
  if (!axis.scales() || filter == Filter::nearest) return 1;
  return static_cast<std::uint32_t>(
      std::min<double>(std::ceil(2 * radius_of(axis, filter)) + 1, axis.size));
}

Taps<double> real_taps(const FrameAxis& axis, Filter filter) {
  Taps<double> taps{.stride = most_taps(axis, filter)};
  taps.windows.resize(axis.count);
  taps.weights.resize(std::size_t{axis.count} * taps.stride);
  const std::uint32_t start =
      axis.is_reversed ? axis.resized - axis.start - axis.count : axis.start;
  if (!axis.scales() || filter == Filter::nearest) {
    take_nearest(axis, start, taps);
  } else {
    take_filtered(axis, filter, start, taps);
  }
  if (axis.is_reversed) mirror(axis, taps);
  return taps;
}

std::shared_ptr<const Taps<WeightPair>> byte_taps(const FrameAxis& axis, Filter filter) {
  constexpr std::size_t kMostKeptBytes = std::size_t{24} << 20U;
  using Key = std::array<std::uint32_t, 6>;
  struct Cache {
    std::mutex mutex;
    std::map<Key, std::shared_ptr<const Taps<WeightPair>>> taps;
    std::size_t bytes = 0;
  };
  // It is never destroyed, because other threads may still be at work when the process exits.
  static Cache& cache = *new Cache;
  const Key key{axis.size,
                axis.resized,
                axis.start,
                axis.count,
                static_cast<std::uint32_t>(filter),
                axis.is_reversed ? 1U : 0U};
  std::unique_lock lock(cache.mutex);
  if (const auto found = cache.taps.find(key); found != cache.taps.end()) return found->second;
  lock.unlock();
  auto taps = std::make_shared<const Taps<WeightPair>>(in_fixed_point(real_taps(axis, filter)));
  const std::size_t bytes = std::span(taps->weights).size_bytes() + 8 * taps->windows.size() + 256;
  lock.lock();
  if (cache.bytes + bytes <= kMostKeptBytes && cache.taps.emplace(key, taps).second)
    cache.bytes += bytes;
  return taps;
}

}  // namespace grayhound
