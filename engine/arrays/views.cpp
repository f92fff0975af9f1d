#include "engine/arrays/views.hpp"

#include <algorithm>
#include <bit>
#include <string>

#include "core/error.hpp"

namespace grayhound::engine {
namespace {

using Axis = IndexSpace::Axis;

// More channels than this would each read a small part of every cache line.
constexpr std::size_t kMostChannels = 8;

[[noreturn]] void refuse(const std::string& cause) { throw UsageError("grayhound: " + cause); }

std::string text_of(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return '(' + text + ')';
}

template <class Void>
std::vector<Axis> axes_of(const BasicArrayView<Void>& view) {
  if (view.type > DType::f64) refuse("unknown DType value");
  if (view.boolean && view.type != DType::u8) refuse("booleans must have the type u8");
  if (!view.strides.empty() && view.strides.size() != view.shape.size())
    refuse("an array needs as many strides as it has axes");
  std::vector<Axis> axes(view.shape.size());
  auto bytes = static_cast<std::int64_t>(size_of(view.type));
  for (std::size_t i = axes.size(); i-- > 0;) {
    axes[i] = {static_cast<std::size_t>(view.shape[i]),
               view.strides.empty() ? bytes : view.strides[i]};
    if (view.shape[i] < 0 || __builtin_mul_overflow(bytes, view.shape[i], &bytes))
      refuse("no array can have the shape " + text_of(view.shape));
  }
  if (bytes > 0 && view.data == nullptr) refuse("an array's data is null");
  return axes;
}

std::size_t index_of(int axis, std::size_t rank) {
  const auto count = static_cast<int>(rank);
  if (axis < -count || axis >= count)
    refuse("there is no axis " + std::to_string(axis) + " in an array of " + std::to_string(rank) +
           " dimensions");
  return axis < 0 ? axis + count : axis;
}

/// The addresses of the first byte and of the one after the last. They are equal without elements.
template <class Void>
std::pair<std::uintptr_t, std::uintptr_t> extent_of(const BasicArrayView<Void>& view) {
  auto low = std::bit_cast<std::uintptr_t>(view.data), high = low + size_of(view.type);
  for (const Axis& axis : axes_of(view)) {
    if (axis.size == 0) return {};
    (axis.stride < 0 ? low : high) += (axis.size - 1) * axis.stride;
  }
  return {low, high};
}

}  // namespace

ReductionLayout reduction_layout(const ArrayView& values, const Axes& axes, Shape& kept) {
  const std::vector<Axis> all = axes_of(values);
  std::vector<bool> is_reduced(all.size(), !axes);
  for (const int axis : axes.value_or(std::vector<int>{})) {
    const std::size_t index = index_of(axis, all.size());
    if (is_reduced[index]) refuse("axis " + std::to_string(axis) + " is named twice");
    is_reduced[index] = true;
  }
  ReductionLayout layout{static_cast<const std::byte*>(values.data), values.type};
  layout.boolean = values.boolean;
  const bool empty = std::ranges::count(values.shape, 0) > 0;
  std::vector<Axis> reduced;
  for (std::size_t i = 0; i < all.size(); ++i) {
    Axis axis{all[i].size, empty ? 0 : all[i].stride};
    if (!is_reduced[i]) {
      kept.push_back(values.shape[i]);
      layout.rows.append(axis);
      continue;
    }
    if (axis.stride < 0) layout.data += axis.stride * static_cast<std::ptrdiff_t>(axis.size - 1);
    reduced.push_back({axis.size, std::abs(axis.stride)});
  }
  std::ranges::sort(reduced, std::greater{}, &Axis::stride);
  for (const Axis& axis : reduced) layout.pixels.append(axis);
  if (const Axis last = layout.rows.inner();
      last.stride == static_cast<std::ptrdiff_t>(size_of(values.type)) &&
      last.size <= kMostChannels) {
    layout.channels = static_cast<int>(last.size);
    layout.rows.axes[--layout.rows.rank] = {};
  }
  return layout;
}

ImageLayout image_layout(const ArrayView& image, int channel_axis, Shape& kept, int& channels) {
  const std::vector<Axis> all = axes_of(image);
  if (image.boolean) refuse("pixels must be u8, u16 or floats, not booleans");
  const std::size_t colour = index_of(channel_axis, all.size());
  const std::size_t size = all[colour].size;
  const bool is_gray_picture = all.size() == 2 && size != 3 && size != 4;
  if (!is_gray_picture && (size < 1 || size > 4)) {
    refuse("an image needs 1 to 4 channels, and axis " + std::to_string(channel_axis) +
           " of the shape " + text_of(image.shape) + " has " + std::to_string(size) +
           "; set channel_axis to the axis of the colours");
  }
  channels = is_gray_picture ? 1 : static_cast<int>(size);
  ImageLayout layout{static_cast<const std::byte*>(image.data),
                     image.type,
                     {},
                     channels > 2 ? all[colour].stride : 0};
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i == colour && !is_gray_picture) continue;
    kept.push_back(image.shape[i]);
    layout.pixels.append(all[i]);
  }
  return layout;
}

void require_output(const MutableArrayView& out, DType type, const Shape& shape,
                    const ArrayView& input) {
  if (out.type != type || out.boolean || out.shape != shape) {
    refuse("the output must be " + std::string(name_of(type)) + " with the shape " +
           text_of(shape));
  }
  if (out.gpu != input.gpu) refuse("the output must be on the same device as the input");
  const auto [low, high] = extent_of(out);
  if (low == high) return;
  IndexSpace space;
  for (const Axis& axis : axes_of(out)) space.append(axis);
  if (space.rank > 1 ||
      (space.rank == 1 && space.inner().stride != static_cast<std::ptrdiff_t>(size_of(type))))
    refuse("the output must be contiguous, in C order");
  if (low % size_of(type) != 0) refuse("the output is not aligned to its type");
  const auto [input_low, input_high] = extent_of(input);
  if (low < input_high && input_low < high) refuse("the output overlaps the input");
}

}  // namespace grayhound::engine
