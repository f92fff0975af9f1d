#pragma once

#include <string_view>

#include "io/file/file_view.hpp"
#include "io/image/image.hpp"

// The container of a PNG file.
namespace grayhound::io::png {

inline constexpr std::string_view kSignature = "\x89PNG\r\n\x1a\n";

struct Chunk {
  std::string_view name;
  Bytes data;
  std::size_t end;  ///< The offset of the next chunk.

  [[nodiscard]] bool is_critical() const { return name[0] >= 'A' && name[0] <= 'Z'; }
  /// With its length, name and checksum.
  [[nodiscard]] Bytes whole() const { return {data.data() - 8, data.size() + 12}; }
  /// What the stored one should be.
  [[nodiscard]] std::uint32_t checksum() const;
  [[nodiscard]] bool is_intact() const;
  /// Throws FileError unless it is.
  void require_intact() const;
};

/// Throws FileError if the file ends first.
Chunk chunk_at(Bytes file, std::size_t offset);
/// The same for any file. The chunk is valid until `room` changes.
Chunk chunk_at(const FileView& file, std::uint64_t offset, ByteVector& room);

/// The place of an IDAT chunk's data, which may be too large to hold.
struct PixelData {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  /// The offset of the next chunk.
  [[nodiscard]] std::uint64_t next() const { return end + 4; }
};

/// Nothing unless an IDAT chunk is at `offset`. Throws FileError if the file ends within it.
std::optional<PixelData> pixel_data_at(const FileView& file, std::uint64_t offset);

struct Header {
  ImageInfo info;  ///< As decoded: palettes and a transparent colour are expanded.
  /// The bare numbers are wanted, so neither of those is expanded.
  bool keeps_stored = false;
  bool interlaced = false;
  /// Whether the stored rows are the decoded ones, but for filters and byte order.
  bool plain = false;
  /// Apple's variant has blue first, premultiplied alpha, and Deflate data without zlib's wrapper.
  bool cgbi = false;
  bool has_gray_palette = false;
  std::size_t first_data = 0;
  /// The offset of an APNG's first fcTL chunk. Else 0.
  std::size_t first_control = 0;
  /// The offset after the last whole chunk.
  std::size_t end = 0;

  /// Whether the default image is no frame of the animation.
  [[nodiscard]] bool hides_default_image() const { return first_control > first_data; }
};

/// Checks every critical chunk but the pixel data, and passes over damaged ancillary ones.
Header read_header(const FileView& file, bool keeps_stored = false);

ByteVector make_chunk(std::string_view name, Bytes data);
void write_chunk(Output& output, std::string_view name, Bytes data);

/// Everything before the pixel data.
void write_header(Output& output, const ImageInfo& info);

}  // namespace grayhound::io::png
