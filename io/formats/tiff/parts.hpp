#pragma once

#include <memory>

#include "io/image/image.hpp"
#include "io/read_options.hpp"

namespace grayhound::io::tiff {

std::unique_ptr<ImageReader> read(Input& input, const ReadOptions& options);
std::unique_ptr<ImageWriter> write(Output& output, const WriteOptions& options);

}  // namespace grayhound::io::tiff
