#pragma once

#include "core/layout.hpp"
#include "grayhound/array.hpp"

// Checks the public views, and turns them into layouts. Each function throws UsageError.
namespace grayhound::engine {

using Shape = std::vector<std::int64_t>;

/// `kept` gets the shape of the axes that are not reduced.
ReductionLayout reduction_layout(const ArrayView& values, const Axes& axes, Shape& kept);

/// `kept` gets the shape without the channel axis, and `channels` the size of that. Two axes that
/// cannot be a list of colours are a gray picture, which has one channel and keeps both.
ImageLayout image_layout(const ArrayView& image, int channel_axis, Shape& kept, int& channels);

/// Requires an output that is contiguous, on the input's device, and apart from the input.
void require_output(const MutableArrayView& out, DType type, const Shape& shape,
                    const ArrayView& input);

}  // namespace grayhound::engine
