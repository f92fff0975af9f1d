#pragma once

#include <functional>
#include <memory>

#include "io/array/array_header.hpp"
#include "io/image/image.hpp"
#include "io/read_options.hpp"

namespace grayhound::io {

enum class AxisMeaning : std::uint8_t {
  unknown,  ///< It has no name, or one that may stand for colours as well as for pages.
  colours,
  columns,
  other,
};

/// Gives what the name of one of an array's axes says.
AxisMeaning meaning_of_axis(const ArrayHeader& header, std::size_t axis);

/// Gives the indices to take of each axis of an array.
using ChooseIndices = std::function<std::vector<Indices>(const ArrayHeader&)>;

/// Reads an array as an image, or as a stack of them. An array that is not `described` by a header
/// is raw data. Only a caller that gives `choose` gets (N,H,W) as a stack of gray images, because
/// the others were told by an option that the array has channels.
std::unique_ptr<ImageReader> read_array_image(Input& input, const ReadOptions& options,
                                              bool described, const ChooseIndices& choose = {});

}  // namespace grayhound::io
