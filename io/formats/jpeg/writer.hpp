#pragma once

#include <memory>

#include "io/image/image.hpp"

namespace grayhound::io::jpeg {

std::unique_ptr<ImageWriter> open_writer(Output& output, const WriteOptions& options);

}  // namespace grayhound::io::jpeg
