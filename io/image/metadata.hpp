#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/bytes.hpp"

namespace grayhound::io {

/// Pixels an inch.
struct Resolution {
  double x;
  double y;

  /// BMP and PNG store whole pixels a metre.
  [[nodiscard]] std::uint64_t x_per_metre() const;
  [[nodiscard]] std::uint64_t y_per_metre() const;
};

/// Comments and captions that only their own format can hold, as it stores them.
struct Annotation {
  std::string kind;  ///< A PNG chunk's name, or a JPEG segment's.
  ByteVector data;
};

struct Metadata {
  int orientation = 1;  ///< As in EXIF: 1 to 8.
  std::optional<Resolution> dpi;
  ByteVector exif;  ///< From the TIFF header on.
  ByteVector xmp;
  ByteVector gray_profile;
  std::vector<Annotation> annotations;

  /// Also takes the orientation from it, and the resolution unless that is known.
  void set_exif(Bytes block);
  /// Ignores all but positive, finite values.
  void set_dpi(double x, double y);
  void set_pixels_per_metre(std::uint32_t x, std::uint32_t y);
  /// Ignores all but a gray profile: any other would be wrong for our output.
  void set_profile(Bytes profile);

  /// The metadata for the same picture once its pixels are upright.
  [[nodiscard]] Metadata upright() const;
};

}  // namespace grayhound::io
