#pragma once

#include <memory>

#include "io/image/image.hpp"
#include "io/read_options.hpp"

namespace grayhound::io::jpeg {

std::unique_ptr<ImageReader> open_reader(Input& input, const ReadOptions& options);

}  // namespace grayhound::io::jpeg
