#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "io/bytes.hpp"
#include "io/image/metadata.hpp"

namespace grayhound::io {

inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

/// A view of an EXIF block or a TIFF file, which have the same structure. Damage is never
/// an error: what cannot be read is left out.
class Exif {
 public:
  static constexpr std::uint16_t kPhotoFolder = 34665;
  static constexpr std::uint16_t kGpsFolder = 34853;

  /// `folder` is the offset of the main directory; by default, the first. BigTIFF needs it.
  explicit Exif(Bytes block, std::uint64_t folder = 0);

  [[nodiscard]] bool valid() const { return !main_.empty(); }
  [[nodiscard]] int orientation() const;
  [[nodiscard]] std::optional<Resolution> resolution() const;
  /// The tags of the main directory that describe the picture in words: camera, date, artist.
  [[nodiscard]] std::vector<std::pair<std::uint16_t, std::string>> texts() const;

  /// The bytes of a tag of the main directory. Empty if there is none.
  [[nodiscard]] Bytes value(std::uint16_t tag) const;
  /// A tag of the main directory that holds one number.
  [[nodiscard]] std::optional<double> number(std::uint16_t tag) const { return number(main_, tag); }
  [[nodiscard]] Endian endian() const { return endian_; }

  /// A copy with the orientation reset, the sizes swapped if `transposed`, and no link to the
  /// thumbnail, which shows the old picture. Nothing moves: makers' notes hold absolute offsets.
  [[nodiscard]] ByteVector upright(bool transposed) const;
  /// A block of its own from a TIFF file: its texts, and its photo and GPS directories.
  [[nodiscard]] ByteVector extract() const;
  /// The photo or GPS directory in little-endian order, for the even `offset` of another file.
  [[nodiscard]] ByteVector relocate(std::uint16_t folder, std::uint64_t offset) const;

  /// A block that holds nothing else.
  static ByteVector of_orientation(int orientation);

  struct Entry {
    std::uint16_t tag;
    std::uint16_t type;
    std::uint32_t count;
    Bytes value;
  };

 private:
  using Folder = std::vector<Entry>;

  [[nodiscard]] Folder read_folder(std::uint64_t offset) const;
  [[nodiscard]] Folder subfolder(std::uint16_t tag) const;
  [[nodiscard]] std::optional<double> number(const Folder& folder, std::uint16_t tag) const;
  void set_integer(ByteVector& copy, const Folder& folder, std::uint16_t tag, double value) const;

  Bytes block_;
  Endian endian_ = Endian::little;
  bool big_ = false;
  std::uint64_t main_offset_ = 0;
  Folder main_;
};

}  // namespace grayhound::io
