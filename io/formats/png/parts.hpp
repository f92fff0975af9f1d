#pragma once

#include <memory>

#include "io/formats/png/chunks.hpp"

namespace grayhound::io::png {

/// The fast path, for files whose header is plain: ISA-L inflates, and we undo the filters.
std::unique_ptr<ImageReader> read_plain(const FileView& file, const Header& header);

/// For Apple's variant, which libpng does not read.
std::unique_ptr<ImageReader> read_cgbi(const FileView& file, const Header& header);

/// libpng, for any standard file.
std::unique_ptr<ImageReader> read_with_libpng(const FileView& file, const Header& header);

inline std::unique_ptr<ImageReader> read_still(const FileView& file, const Header& header) {
  if (header.cgbi) return read_cgbi(file, header);
  return header.plain ? read_plain(file, header) : read_with_libpng(file, header);
}

/// For an APNG whose default image is no frame of its animation.
std::unique_ptr<ImageReader> read_first_frame(Bytes file, const Header& header);

std::unique_ptr<ImageWriter> write(Output& output, const WriteOptions& options);

}  // namespace grayhound::io::png
