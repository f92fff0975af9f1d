#include "io/image/metadata.hpp"

#include <cmath>
#include <utility>

#include "core/orientation.hpp"
#include "io/image/exif.hpp"

namespace grayhound::io {
namespace {

constexpr double kMetresPerInch = 0.0254;

/// XMP repeats the EXIF tag, as tiff:Orientation="6" or <tiff:Orientation>6<.
void reset_xmp_orientation(ByteVector& xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  const std::string_view text = as_text(xmp);
  const std::size_t name = text.find(kName);
  if (name == std::string_view::npos) return;
  const std::size_t value = text.find_first_not_of("=\"'> ", name + kName.size());
  if (value < xmp.size() && xmp[value] >= '2' && xmp[value] <= '8') xmp[value] = '1';
}

}  // namespace

std::uint64_t Resolution::x_per_metre() const { return std::lround(x / kMetresPerInch); }
std::uint64_t Resolution::y_per_metre() const { return std::lround(y / kMetresPerInch); }

void Metadata::set_exif(Bytes block) {
  // Some writers of PNG and WebP keep JPEG's prefix.
  if (has_at(block, 0, kExifPrefix)) block = block.subspan(kExifPrefix.size());
  const Exif parsed(block);
  if (!parsed.valid()) return;
  exif.assign(block.begin(), block.end());
  orientation = parsed.orientation();
  if (const auto resolution = parsed.resolution(); resolution && !dpi)
    set_dpi(resolution->x, resolution->y);
}

void Metadata::set_dpi(double x, double y) {
  constexpr double kMost = 1e7;
  if (x > 0 && y > 0 && x < kMost && y < kMost) dpi = Resolution{x, y};
}

void Metadata::set_pixels_per_metre(std::uint32_t x, std::uint32_t y) {
  const auto per_inch = [](std::uint32_t per_metre) {
    // 300 dpi is stored as 11811 a metre, which would read back as 299.9994.
    const double exact = per_metre * kMetresPerInch;
    return std::abs(exact - std::round(exact)) < kMetresPerInch ? std::round(exact) : exact;
  };
  set_dpi(per_inch(x), per_inch(y));
}

void Metadata::set_profile(Bytes profile) {
  if (has_at(profile, 16, "GRAY")) gray_profile.assign(profile.begin(), profile.end());
}

Metadata Metadata::upright() const {
  Metadata result = *this;
  result.orientation = 1;
  result.exif = Exif(exif).upright(is_transposed(orientation));
  reset_xmp_orientation(result.xmp);
  if (result.dpi && is_transposed(orientation)) std::swap(result.dpi->x, result.dpi->y);
  return result;
}

}  // namespace grayhound::io
