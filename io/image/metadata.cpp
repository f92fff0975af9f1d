#include "io/image/metadata.hpp"

#include <cmath>
#include <utility>

#include "core/orientation.hpp"
#include "io/image/exif.hpp"
#include "io/image/xmp.hpp"

namespace grayhound::io {
namespace {

constexpr double kMetresPerInch = 0.0254;

bool is_plausible(double x, double y) {
  constexpr double kMost = 1e7;
  return x > 0 && y > 0 && x < kMost && y < kMost;
}

}  // namespace

std::uint64_t Resolution::x_per_metre() const { return std::lround(x / kMetresPerInch); }
std::uint64_t Resolution::y_per_metre() const { return std::lround(y / kMetresPerInch); }

Resolution whole_ratio(Resolution aspect, double most) {
  const double larger = std::max(aspect.x, aspect.y);
  if (larger <= most && aspect.x == std::round(aspect.x) && aspect.y == std::round(aspect.y))
    return aspect;
  return {std::round(aspect.x / larger * most), std::round(aspect.y / larger * most)};
}

bool Metadata::set_exif(Bytes block) {
  // Some writers of PNG and WebP keep JPEG's prefix, and some cameras end it with 0xff.
  if (has_at(block, 0, kExifPrefix.substr(0, 5)) && block.size() >= kExifPrefix.size())
    block = block.subspan(kExifPrefix.size());
  const Exif parsed(block);
  if (!parsed.valid()) return false;
  exif.assign(block.begin(), block.end());
  read_resolution(parsed.main(), *this);
  return true;
}

void Metadata::find_orientation() {
  const auto tagged = orientation_of(Exif(exif).main());
  orientation = tagged ? *tagged : xmp::orientation_of(xmp).value_or(1);
}

void Metadata::overrule_orientation(int container) {
  orientation = container;
  if (xmp::orientation_of(xmp).value_or(1) != 1) xmp::make_upright(xmp, false);
}

void Metadata::set_aspect(double x, double y) {
  if (is_plausible(x, y) && x != y && !dpi) aspect = Resolution{x, y};
}

void Metadata::set_dpi(double x, double y) {
  if (!is_plausible(x, y)) return;
  dpi = Resolution{x, y};
  aspect.reset();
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
  if (has_at(profile, 16, "RGB ") || has_at(profile, 16, "CMYK"))
    colour_profile.assign(profile.begin(), profile.end());
}

void Metadata::annotate(std::string_view format, std::string name, Bytes bytes) {
  annotations.push_back({format, std::move(name), {bytes.begin(), bytes.end()}});
}

Metadata Metadata::upright() const {
  const bool transposed = is_transposed(orientation);
  Metadata result = *this;
  if (pins_orientation) return result;
  result.orientation = 1;
  result.exif = Exif(exif).upright(transposed);
  if (orientation != 1) xmp::make_upright(result.xmp, transposed);
  if (!transposed) return result;
  if (result.dpi) std::swap(result.dpi->x, result.dpi->y);
  if (result.aspect) std::swap(result.aspect->x, result.aspect->y);
  for (Field& field : result.tiff_fields) {
    if (field.tag == kXResolution || field.tag == kYResolution)
      field.tag = field.tag == kXResolution ? kYResolution : kXResolution;
  }
  return result;
}

Metadata Metadata::geometry() const {
  Metadata result{.orientation = orientation, .dpi = dpi, .aspect = aspect};
  for (const Field& field : tiff_fields) {
    if (field.tag == kXResolution || field.tag == kYResolution || field.tag == kResolutionUnit)
      result.tiff_fields.push_back(field);
  }
  return result;
}

}  // namespace grayhound::io
