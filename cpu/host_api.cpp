#include <bit>
#include <string>

#include "core/api.hpp"
#include "core/error.hpp"
#include "cpu/kernels.hpp"
#include "grayhound/host.hpp"

namespace grayhound {
namespace {

template <class T>
void gray_of(DType type, std::span<const T> colour, std::span<T> gray, Pixel pixel, Luma luma) {
  const DefaultFloatMode mode;
  const GraySpec spec = gray_spec(type, pixel, luma);
  if (colour.size() != gray.size() * spec.channels) {
    throw UsageError("grayhound: " + std::to_string(gray.size()) + " gray pixels need " +
                     std::to_string(gray.size() * spec.channels) + " colour samples, not " +
                     std::to_string(colour.size()));
  }
  require_apart(spec, colour.data(), gray.data(), gray.size());
  cpu::gray(spec, colour.data(), gray.data(), gray.size());
}

ExactSum sum_of(DType type, const void* values, std::size_t size) {
  const DefaultFloatMode mode;
  Accumulator total;
  cpu::sum({.type = type}, values, size, total);
  return std::bit_cast<ExactSum>(total);
}

}  // namespace

void gray(std::span<const std::uint8_t> colour, std::span<std::uint8_t> gray, Pixel pixel,
          Luma luma) {
  gray_of(DType::u8, colour, gray, pixel, luma);
}

void gray(std::span<const std::uint16_t> colour, std::span<std::uint16_t> gray, Pixel pixel,
          Luma luma) {
  gray_of(DType::u16, colour, gray, pixel, luma);
}

void gray(std::span<const float> colour, std::span<float> gray, Pixel pixel, Luma luma) {
  gray_of(DType::f32, colour, gray, pixel, luma);
}

Histogram histogram(std::span<const std::uint8_t> bytes) {
  Histogram result;
  cpu::count_bytes(bytes.data(), bytes.size(), result.counts.data());
  return result;
}

ExactSum sum(std::span<const float> values) {
  return sum_of(DType::f32, values.data(), values.size());
}

ExactSum sum(std::span<const double> values) {
  return sum_of(DType::f64, values.data(), values.size());
}

}  // namespace grayhound
