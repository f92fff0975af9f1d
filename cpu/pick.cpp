// The kernels that pick values out of others: a channel, a slice, or those that are not missing.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/kernels.hpp"

namespace grayhound::cpu {
namespace {

/// Calls `visitor` with `bytes`, as a constant for the usual sizes, so that a copy is one move.
void visit_item_size(std::size_t bytes, const auto& visitor) {
  if (bytes == 1) return visitor(std::integral_constant<std::size_t, 1>{});
  if (bytes == 2) return visitor(std::integral_constant<std::size_t, 2>{});
  if (bytes == 4) return visitor(std::integral_constant<std::size_t, 4>{});
  if (bytes == 8) return visitor(std::integral_constant<std::size_t, 8>{});
  visitor(bytes);
}

template <class T>
void mark_where(const T* data, std::size_t pixels, int channels, int compared,
                std::uint8_t* __restrict missing, const auto& is_fill) {
  if (channels == 1) {
    for (std::size_t i = 0; i < pixels; ++i) missing[i] |= is_fill(widen(data[i])) ? 1 : 0;
    return;
  }
  for (std::size_t i = 0; i < pixels; ++i, data += channels) {
    int band = 0;
    while (band < compared && is_fill(widen(data[band]))) ++band;
    missing[i] |= band == compared ? 1 : 0;
  }
}

}  // namespace

void gather(DType type, const void* data, std::size_t pixels, int channels, int channel, void* to) {
  visit_dtype(type, [&]<class T>(T) {
    const T* const in = static_cast<const T*>(data) + channel;
    for (std::size_t i = 0; i < pixels; ++i) static_cast<T*>(to)[i] = in[i * channels];
  });
}

void mark_missing(const MissingNumbers& missing, const void* data, std::size_t pixels, int channels,
                  int compared, std::uint8_t* marks) {
  visit_dtype(missing.type, [&]<class T>(T) {
    using Wide = Widened<T>;
    const auto mark = [&](const auto& is_missing) {
      mark_where(static_cast<const T*>(data), pixels, channels, compared, marks, is_missing);
    };
    for (const Number fill : missing.fills)
      mark([wanted = static_cast<Wide>(fill)](Wide value) { return value == wanted; });
    if (missing.has_limits()) {
      const auto [low, high] = missing.limits<Wide>();
      mark([low, high](Wide value) { return (value < low) | (value > high); });
    }
    if constexpr (!std::is_integral_v<T>) {
      if (missing.has_nan) mark([](Wide value) { return std::isnan(value); });
    }
  });
}

void unpack(const Packing& packing, DType type, const void* data, std::size_t count, int stride,
            double* values) {
  visit_dtype(type, [&]<class T>(T) {
    const auto* const stored = static_cast<const T*>(data);
    if (stride == 1 && packing.table.empty()) {
      // The compiler vectorises this loop, but not the general one.
      const double scale = packing.scale, offset = packing.offset;
      for (std::size_t i = 0; i < count; ++i)
        values[i] = static_cast<double>(widen(stored[i])) * scale + offset;
      return;
    }
    for (std::size_t i = 0; i < count * stride; i += stride)
      values[i] = packing.value_of(static_cast<double>(widen(stored[i])));
  });
}

std::size_t count_marks(const std::uint8_t* marks, std::size_t size) {
  // Narrow partial sums vectorise far better than one of 64 bits.
  constexpr std::size_t kMostSummed = 1U << 15U;
  std::size_t marked = 0;
  for (std::size_t first = 0; first < size; first += kMostSummed) {
    std::uint16_t part = 0;
    for (const std::uint8_t byte : std::span(marks + first, std::min(kMostSummed, size - first)))
      part += byte;
    marked += part;
  }
  return marked;
}

std::size_t copy_present(const void* data, std::size_t items, std::size_t item_bytes,
                         const std::uint8_t* missing, void* to) {
  std::size_t count = 0;
  visit_item_size(item_bytes, [&, from = static_cast<const std::byte*>(data),
                               out = static_cast<std::byte*>(to)](auto size) {
    // Every item is copied, because a branch on scattered gaps could not be predicted.
    std::size_t kept = 0;
    for (std::size_t i = 0; i < items; ++i) {
      std::memmove(out + kept * size, from + i * size, size);
      kept += 1 - missing[i];
    }
    count = kept;
  });
  return count;
}

void count_not_finite(DType type, const void* data, std::size_t elements,
                      const std::uint8_t* missing, Accumulator& total) {
  visit_dtype(type, [&]<class T>(T) {
    if constexpr (!std::is_integral_v<T>) {
      const auto* const values = static_cast<const T*>(data);
      int any = 0;
      for (std::size_t i = 0; i < elements; ++i) any |= is_finite(values[i]) ? 0 : 1;
      for (std::size_t i = 0; i < elements && any != 0; ++i) {
        if (is_finite(values[i]) || (missing != nullptr && missing[i] != 0)) continue;
        const auto value = widen(values[i]);
        total.nans += std::isnan(value) ? 1 : 0;
        total.positive_infinities += value > 0 ? 1 : 0;
        total.negative_infinities += value < 0 ? 1 : 0;
      }
    }
  });
}

}  // namespace grayhound::cpu
