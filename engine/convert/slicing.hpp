#pragma once

#include "engine/plan/plan.hpp"

namespace grayhound::engine {

/// Opens the image that gray converts or a measure resizes, which is the part of the input that
/// --slice takes. Throws FileError if the slice is empty, or does not fit the input.
std::unique_ptr<io::ImageReader> open_slice(const Request& request, const io::Format& format,
                                            io::Input& input);

}  // namespace grayhound::engine
