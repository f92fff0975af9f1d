#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/bytes.hpp"
#include "io/image/ifd.hpp"

namespace grayhound::io {

/// Pixels an inch, or for an aspect ratio, in any unit.
struct Resolution {
  double x;
  double y;

  /// BMP and PNG store whole pixels a metre.
  [[nodiscard]] std::uint64_t x_per_metre() const;
  [[nodiscard]] std::uint64_t y_per_metre() const;
};

/// Whole numbers up to `most` in the same ratio, or nearly.
Resolution whole_ratio(Resolution aspect, double most);

/// A segment, chunk, attribute or comment that only its own format can hold.
struct Annotation {
  std::string_view format;  ///< The Format's name.
  /// What a note calls it when it is left out. Empty if it only describes the colours.
  std::string name;
  ByteVector bytes;  ///< Whole, as its format stores it.
  bool after_pixels = false;
};

/// A JPEG's list of the gain maps and depth maps in its trailer, which is wrong without them.
struct MpfIndex {
  ByteVector segment;
  bool marked_by_apple;  ///< By four letters at the end of the JFIF segment.
};

/// The name of the annotations that hold Metadata::extended_xmp.
inline constexpr std::string_view kExtendedXmp = "extended XMP";

struct Metadata {
  int orientation = 1;  ///< As in EXIF: 1 to 8.
  std::optional<Resolution> dpi;
  /// Of pixels that are not square, and whose size has no unit.
  std::optional<Resolution> aspect;
  ByteVector exif;  ///< From the TIFF header on.
  ByteVector xmp;
  /// A JPEG's second XMP packet, for formats that hold both as one. Its segments are annotations.
  ByteVector extended_xmp;
  ByteVector gray_profile;
  /// An RGB or CMYK profile. No writer takes it, because it would be wrong for a gray image.
  ByteVector colour_profile;
  /// Code points of ITU-T H.273, in which 2 means unspecified. A profile overrules them.
  int primaries = 2;
  int transfer = 2;
  std::vector<Annotation> annotations;
  /// The tags of a TIFF that are no part of EXIF.
  std::vector<Field> tiff_fields;
  std::optional<MpfIndex> mpf;
  /// The pixels must stay as they are stored, and the orientation with them. A part of the file
  /// that gives places in them would be wrong if they turned.
  bool pins_orientation = false;

  /// Also takes the resolution from it unless that is known. False if the block is not EXIF.
  bool set_exif(Bytes block);
  /// Call once EXIF and XMP are set. XMP's copy of the tag counts only where EXIF has none.
  void find_orientation();
  /// Call in its place where the container gives the orientation, of which the tags are copies.
  void overrule_orientation(int container);
  /// These ignore all but positive, finite values.
  void set_aspect(double x, double y);
  void set_dpi(double x, double y);
  void set_pixels_per_metre(std::uint32_t x, std::uint32_t y);
  /// Ignores all but gray, RGB and CMYK profiles.
  void set_profile(Bytes profile);
  void annotate(std::string_view format, std::string name, Bytes bytes);

  /// The orientation that is to be applied to the pixels.
  [[nodiscard]] int turn() const { return pins_orientation ? 1 : orientation; }
  /// The metadata for the same picture once turn() is applied.
  [[nodiscard]] Metadata upright() const;
  /// Only the orientation and the resolution.
  [[nodiscard]] Metadata geometry() const;
};

}  // namespace grayhound::io
