#include "engine/measure/fill_values.hpp"

#include <algorithm>

namespace grayhound::engine {
namespace {

template <class T>
bool equals(T sample, const SumSpec& fill) {
  if constexpr (std::is_integral_v<T>) {
    return sample == static_cast<T>(fill.skipped_integer);
  } else {
    return widen(sample) == fill.skipped_float;
  }
}

}  // namespace

FillValues::FillValues(DType type, std::span<const std::string> numbers) : type_(type) {
  for (const std::string& number : numbers) {
    if (const SumSpec fill = sum_skipping(type, number); fill.skips) fills_.push_back(fill);
  }
}

SumSpec FillValues::take_one() {
  if (empty()) return {.type = type_};
  const SumSpec fill = fills_.back();
  fills_.pop_back();
  return fill;
}

Values FillValues::remove_from(Values pixels, Buffer& kept, int channels, int compared) const {
  if (empty()) return pixels;
  return visit_dtype(type_, [&]<class T>(T) {
    const auto* pixel = reinterpret_cast<const T*>(pixels.data);
    T* to = kept.reserve<T>(pixels.count * channels * sizeof(T));
    std::size_t count = 0;
    for (std::size_t i = 0; i < pixels.count; ++i, pixel += channels) {
      bool missing = false;
      for (const SumSpec& fill : fills_) {
        int band = 0;
        while (band < compared && equals(pixel[band], fill)) ++band;
        missing = missing || band == compared;
      }
      if (missing) continue;
      for (int band = 0; band < channels; ++band) *to++ = pixel[band];
      ++count;
    }
    return Values{kept.data(), count};
  });
}

}  // namespace grayhound::engine
