#pragma once

#include <memory>

#include "io/formats/png/chunks.hpp"
#include "io/image/indexed_image.hpp"
#include "io/read_options.hpp"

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

/// For an APNG that shows more than its default image.
std::unique_ptr<ImageReader> read_animation(Bytes file, const Header& header,
                                            const ReadOptions& options);

// These are as in Format.
std::optional<IndexedImage> read_index(Input& input, std::uint8_t* data,
                                       const ReadOptions& options);
bool suits_gpu(Input& input);

std::unique_ptr<ImageWriter> write(Output& output, const WriteOptions& options);

}  // namespace grayhound::io::png
