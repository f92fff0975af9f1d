#include "engine/measure/fill_values.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/kernels.hpp"

namespace grayhound::engine {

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

bool FillValues::take_nan() {
  const auto is_nan = [&](const SumSpec& fill) {
    return is_float(type_) && std::isnan(fill.skipped_float);
  };
  return std::erase_if(fills_, is_nan) > 0;
}

std::size_t FillValues::mark(Values pixels, std::uint8_t* missing, int channels,
                             int compared) const {
  return cpu::mark_missing(fills_, pixels.data, pixels.count, channels, compared, missing);
}

Values FillValues::remove_from(Values pixels, Buffer& kept, int channels, int compared) const {
  if (empty()) return pixels;
  const std::size_t pixel_bytes = channels * size_of(type_);
  auto* const missing =
      kept.reserve<std::uint8_t>(pixels.count * (pixel_bytes + 1)) + pixels.count * pixel_bytes;
  std::memset(missing, 0, pixels.count);
  if (mark(pixels, missing, channels, compared) == 0) return pixels;
  return {kept.data(),
          cpu::copy_present(pixels.data, pixels.count, pixel_bytes, missing, kept.data())};
}

}  // namespace grayhound::engine
