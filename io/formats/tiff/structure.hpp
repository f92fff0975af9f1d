#pragma once

#include <map>
#include <vector>

#include "io/file/file_view.hpp"
#include "io/image/image.hpp"

namespace grayhound::io::tiff {

/// Which of a file's images are its pages.
struct Structure {
  /// The offsets of the IFDs that are pages, and not overviews, masks or thumbnails.
  std::vector<std::uint64_t> ifds;
  /// By the offset of a page's IFD, that of its mask's.
  std::map<std::uint64_t, std::uint64_t> masks;
  /// More than 1 where a lone IFD describes the first of several planes that follow each other.
  std::uint64_t planes = 1;
  std::uint64_t plane_bytes = 0;
  /// What the file has besides its pages.
  std::vector<Loss> losses;

  [[nodiscard]] std::uint64_t pages() const { return ifds.size() * planes; }
};

/// Reads the first `ifds` of the chain. With `takes_inventory`, it also looks for bytes that no tag
/// accounts for. Throws FileError for a camera's raw file, and for a stack that is cut short.
Structure read_structure(const FileView& file, std::uint64_t ifds, bool takes_inventory);

}  // namespace grayhound::io::tiff
