#include "core/api.hpp"

#include <bit>
#include <limits>

#include "core/accumulator.hpp"
#include "core/error.hpp"

namespace grayhound {
namespace {

Accumulator opened(const ExactSum& sum) { return std::bit_cast<Accumulator>(sum); }

Weights weights_of(Luma luma) {
  switch (luma) {
    case Luma::bt601: return Weights::bt601();
    case Luma::pillow: return Weights::pillow();
    case Luma::bt709: return Weights::bt709();
  }
  throw UsageError("grayhound: unknown Luma value");
}

}  // namespace

GraySpec gray_spec(DType type, Pixel pixel, Luma luma) {
  if (pixel > Pixel::bgra) throw UsageError("grayhound: unknown Pixel value");
  return {.type = type,
          .channels = pixel == Pixel::rgb || pixel == Pixel::bgr ? 3 : 4,
          .bgr = pixel == Pixel::bgr || pixel == Pixel::bgra,
          .weights = weights_of(luma)};
}

void require_apart(const GraySpec& spec, const void* colour, const void* gray, std::size_t pixels) {
  if (pixels > std::numeric_limits<std::ptrdiff_t>::max() / spec.in_pixel_bytes()) {
    throw UsageError("grayhound: more pixels than memory can hold");
  }
  const auto in = std::bit_cast<std::uintptr_t>(colour);
  const auto out = std::bit_cast<std::uintptr_t>(gray);
  if (in < out + pixels * spec.out_pixel_bytes() && out < in + pixels * spec.in_pixel_bytes()) {
    throw UsageError("grayhound: the colour input and the gray output overlap");
  }
}

Histogram& Histogram::operator+=(const Histogram& other) {
  for (std::size_t i = 0; i < counts.size(); ++i) counts[i] += other.counts[i];
  return *this;
}

ExactSum& ExactSum::operator+=(const ExactSum& other) {
  return *this = std::bit_cast<ExactSum>(opened(*this) += opened(other));
}

double ExactSum::to_double() const {
  const DefaultFloatMode mode;
  return opened(*this).to_double();
}

float ExactSum::to_float() const {
  const DefaultFloatMode mode;
  return opened(*this).to_float();
}

std::string ExactSum::to_string() const { return opened(*this).to_decimal(); }

std::uint64_t ExactSum::count() const { return static_cast<std::uint64_t>(opened(*this).count); }

}  // namespace grayhound
