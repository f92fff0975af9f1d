#pragma once

#include <string_view>

#include "io/image/image.hpp"

// The container of a PNG file, and the metadata in it.
namespace grayhound::io::png {

inline constexpr std::string_view kSignature = "\x89PNG\r\n\x1a\n";

struct Chunk {
  std::string_view name;
  Bytes data;
  std::size_t end;  ///< The offset of the next chunk.

  [[nodiscard]] bool is_critical() const { return name[0] >= 'A' && name[0] <= 'Z'; }
  /// What the stored one should be.
  [[nodiscard]] std::uint32_t checksum() const;
  [[nodiscard]] bool is_intact() const;
  /// Throws FileError unless it is.
  void require_intact() const;
};

/// Throws FileError if the file ends first.
Chunk chunk_at(Bytes file, std::size_t offset);

struct Header {
  ImageInfo info;  ///< As decoded: palettes, small depths and a transparent colour are expanded.
  bool interlaced = false;
  /// Whether the stored rows are the decoded ones, but for filters and byte order.
  bool plain = false;
  std::size_t first_data = 0;
};

/// Checks every critical chunk but the pixel data, and passes over damaged ancillary ones.
Header read_header(Bytes file);

void write_chunk(Output& output, std::string_view name, Bytes data);

/// Everything before the pixel data.
void write_header(Output& output, const ImageInfo& info);

}  // namespace grayhound::io::png
