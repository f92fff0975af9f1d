#pragma once

#include <optional>

#include "io/image/image.hpp"

// The boxes of ISO/IEC 14496-12, of which HEIF, AVIF and JPEG XL files are made.
namespace grayhound::io {

struct IsoBox {
  std::string_view type;
  Bytes data;
};

/// Takes the first box off `rest`. Nothing, and no change, if no whole box is there.
std::optional<IsoBox> take_box(Bytes& rest);

/// Throws FileError unless `data` is a run of whole boxes.
std::vector<IsoBox> boxes_in(Bytes data);

/// Whether a box's type is among those in `types`, which has the form "abcd|efgh".
bool is_listed(std::string_view type, std::string_view types);

/// Reads the big-endian fields of a box in turn. Past its end, it throws FileError.
class BoxFields {
 public:
  explicit BoxFields(Bytes data) : rest_(data) {}

  Bytes bytes(std::uint64_t size);
  std::uint64_t wide(std::size_t size) {
    return number_at<std::uint64_t>(bytes(size), 0, size, Endian::big);
  }
  std::uint32_t number(std::size_t size) { return static_cast<std::uint32_t>(wide(size)); }
  /// Up to a NUL, or to the end.
  std::string_view text();
  /// Takes the version and the flags that begin a full box.
  std::uint32_t version() { return number(4) >> 24U; }
  [[nodiscard]] Bytes rest() const { return rest_; }

 private:
  Bytes rest_;
};

/// Takes EXIF that follows the offset of its TIFF header, or records its loss.
void take_boxed_exif(Bytes data, ImageInfo& info);

}  // namespace grayhound::io
