#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "io/image/ifd.hpp"
#include "io/image/metadata.hpp"

namespace grayhound::io {

/// EXIF and TIFF have these tags in common.
inline constexpr std::uint16_t kXResolution = 282, kYResolution = 283, kResolutionUnit = 296;

inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

/// A view of an EXIF block. Damage is never an error: what cannot be read is left out.
class Exif {
 public:
  static constexpr std::uint16_t kExifIfd = 34665;
  static constexpr std::uint16_t kGpsIfd = 34853;
  static constexpr std::uint16_t kInteroperabilityIfd = 40965;

  explicit Exif(Bytes block) : block_(block), main_(Ifd::first_of(block)) {}

  [[nodiscard]] bool valid() const { return !main_.entries().empty() && !main_.is_big(); }
  [[nodiscard]] const Ifd& main() const { return main_; }

  /// A copy with the orientation reset, and the sizes and resolutions swapped if `transposed`.
  /// Nothing moves, because makers' notes hold absolute offsets.
  [[nodiscard]] ByteVector upright(bool transposed) const;
  /// A copy for a crop of this size, without the place of the subject. With `has_steps`, it also
  /// lacks the resolutions. No value moves.
  [[nodiscard]] ByteVector cropped(std::uint64_t width, std::uint64_t height, bool has_steps) const;
  [[nodiscard]] bool locates_subject() const;

  /// A block that holds nothing else.
  static ByteVector of_orientation(int orientation);
  /// A block of its own from a TIFF's IFD: `fields`, and the Exif and GPS IFDs under `main`.
  static ByteVector extract(const Ifd& main, std::vector<Field> fields);

 private:
  void overwrite(ByteVector& copy, Bytes place, Bytes value) const;
  void set_integer(ByteVector& copy, Bytes place, std::uint64_t value) const;
  void erase_tags(ByteVector& copy, const Ifd& ifd, const std::vector<std::uint16_t>& tags) const;
  void swap_values(ByteVector& copy, const Ifd& ifd, std::uint16_t x_tag) const;

  Bytes block_;
  Ifd main_;
};

/// 1 to 8, if the IFD has a valid one.
std::optional<int> orientation_of(const Ifd& ifd);

/// Sets the resolution or the aspect that an IFD gives, unless `metadata` has a resolution.
void read_resolution(const Ifd& ifd, Metadata& metadata);

/// Appends copies of the Exif, GPS and Interoperability IFDs under `parent` to `bytes`, which will
/// stand at the even `offset`. Returns the fields that point at them. A maker's note is mended for
/// its new place, or left out if it cannot move.
std::vector<Field> copy_exif_ifds(const Ifd& parent, ByteVector& bytes, std::uint64_t offset,
                                  bool big);

}  // namespace grayhound::io
