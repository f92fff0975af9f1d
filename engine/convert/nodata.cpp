#include "engine/convert/nodata.hpp"

#include <algorithm>

#include "core/depth.hpp"
#include "core/number.hpp"
#include "core/sum_spec.hpp"
#include "cpu/kernels.hpp"
#include "io/image/picture.hpp"
#include "io/text.hpp"

namespace grayhound::engine {

std::string gray_nodata(const io::ImageInfo& stored, const Weights& weights, DType depth) {
  const auto number = parse_number<double>(stored.nodata);
  if (!number) return stored.nodata;
  const SumSpec fill = sum_skipping(stored.type, stored.nodata);
  // No pixel has a value that its type cannot hold.
  if (!fill.skips && !is_float(stored.type)) return stored.nodata;

  // One opaque pixel with the value in every band goes the way of all pixels.
  io::SampleCoding coding = io::coding_of(stored);
  coding.alpha = 0;
  const io::ImageInfo pixel{.channels = coding.colour_bands(),
                            .type = is_float(stored.type) ? DType::f64 : stored.type,
                            .coding = coding};
  Buffer bands;
  visit_dtype(pixel.type, [&]<class T>(T) {
    T* const to = bands.reserve<T>(pixel.pixel_bytes());
    if constexpr (std::is_integral_v<T>)
      std::fill_n(to, pixel.channels, static_cast<T>(fill.skipped_integer));
    if constexpr (std::is_same_v<T, double>)
      std::fill_n(to, pixel.channels, round_to_precision(stored.type, *number));
  });
  Buffer picture, gray, result;
  const DType type = io::picture_type(pixel.type);
  const std::byte* sample = io::to_picture(pixel, bands.data(), 1, picture);
  if (pixel.channels > 1) {
    cpu::gray({.type = type, .weights = weights}, sample, gray.reserve(size_of(type)), 1);
    sample = gray.data();
  }
  convert_depth(type, sample, depth, result.reserve(size_of(depth)), 1);
  const double value =
      visit_sample_type(depth, [&]<class T>(T) -> double { return *result.data<T>(); });
  return value == round_to_precision(depth, *number) ? stored.nodata : io::shortest(value);
}

}  // namespace grayhound::engine
