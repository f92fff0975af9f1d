#include "core/layout.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "core/error.hpp"

namespace grayhound {
namespace {

bool is_multiple(auto place, std::size_t bytes) {
  return std::bit_cast<std::uintptr_t>(place) % bytes == 0;
}

}  // namespace

void IndexSpace::append(Axis axis) {
  if (axis.size == 1) return;
  if (rank > 0 && inner().stride == axis.stride * static_cast<std::ptrdiff_t>(axis.size)) {
    axes[rank - 1] = {inner().size * axis.size, axis.stride};
    return;
  }
  if (rank == kMostAxes)
    throw UsageError("grayhound: the array has too many scattered axes; make it contiguous first");
  axes[rank++] = axis;
}

std::size_t IndexSpace::size() const {
  std::size_t size = 1;
  for (const Axis& axis : std::span(axes, rank)) size *= axis.size;
  return size;
}

bool IndexSpace::is_aligned(std::size_t bytes) const {
  return std::ranges::all_of(std::span(axes, rank),
                             [&](const Axis& axis) { return is_multiple(axis.stride, bytes); });
}

bool ReductionLayout::is_aligned() const {
  const std::size_t bytes = size_of(type);
  return is_multiple(data, bytes) && rows.is_aligned(bytes) && pixels.is_aligned(bytes);
}

ReductionLayout ReductionLayout::part(std::size_t result) const {
  return {data + rows.offset_of(result / channels) + result % channels * size_of(type),
          type,
          {},
          pixels,
          1,
          boolean};
}

bool ImageLayout::is_aligned() const {
  const std::size_t bytes = size_of(type);
  return is_multiple(data, bytes) && is_multiple(channel_stride, bytes) && pixels.is_aligned(bytes);
}

bool ImageLayout::is_interleaved(int channels) const {
  const auto bytes = static_cast<std::ptrdiff_t>(size_of(type));
  return channel_stride == bytes && pixels.inner().stride == channels * bytes &&
         is_sample_type(type) && is_aligned();
}

bool ImageLayout::is_planar() const {
  return pixels.inner().stride == static_cast<std::ptrdiff_t>(size_of(type)) &&
         is_sample_type(type) && is_aligned();
}

}  // namespace grayhound
