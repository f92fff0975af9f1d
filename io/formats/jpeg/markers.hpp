#pragma once

#include <vector>

#include "io/file/file_view.hpp"

namespace grayhound::io::jpeg {

enum Marker : std::uint8_t {
  kSof0 = 0xc0,  ///< Baseline.
  kSof1 = 0xc1,  ///< Extended sequential.
  kSof2 = 0xc2,  ///< Progressive.
  kSof3 = 0xc3,  ///< Lossless.
  kDht = 0xc4,
  kRst0 = 0xd0,
  kEoi = 0xd9,
  kSos = 0xda,
  kDqt = 0xdb,
  kDri = 0xdd,
  kApp0 = 0xe0,
  kApp1 = 0xe1,
  kApp2 = 0xe2,
  kApp11 = 0xeb,
  kApp13 = 0xed,
  kApp14 = 0xee,
  kApp15 = 0xef,
  kCom = 0xfe,
};

struct Segment {
  int marker;
  Bytes data;
  Bytes whole;           ///< With its marker and length.
  std::uint64_t offset;  ///< Of `whole` in the file.

  [[nodiscard]] bool is(int kind, std::string_view prefix) const {
    return marker == kind && has_at(data, 0, prefix);
  }
};

struct Header {
  /// Up to the first scan's, which is the last.
  std::vector<Segment> segments;
  /// Whether anything but padding lies between them.
  bool has_stray_bytes = false;
};

/// The offset of the next marker's 0xff, or the file's size if there is none.
std::uint64_t find_marker(FileWindow& window, std::uint64_t at);

bool has_length(int marker);

/// Of the segment whose marker is at `at`.
unsigned length_at(FileWindow& window, std::uint64_t at);

/// Valid for as long as `file` is. Throws FileError if the file ends first.
Header read_header(const FileView& file);

/// The scans up to the end marker, or as far as the file goes. Nothing is decoded.
std::size_t count_scans(const FileView& file);

/// The code of the first marker in the entropy-coded data from `offset` on, or 0 if there is none.
int first_marker(const FileView& file, std::uint64_t offset);

}  // namespace grayhound::io::jpeg
