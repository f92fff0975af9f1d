#pragma once

#include <memory>

#include "io/image/indexed_image.hpp"
#include "io/read_options.hpp"

namespace grayhound::io::tiff {

std::unique_ptr<ImageReader> read(Input& input, const ReadOptions& options);
std::optional<IndexedImage> read_index(Input& input, std::uint8_t* data,
                                       const ReadOptions& options);
bool suits_gpu(Input& input);
std::unique_ptr<ImageWriter> write(Output& output, const WriteOptions& options);

}  // namespace grayhound::io::tiff
