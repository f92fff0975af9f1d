#include "io/image/image.hpp"

#include <fmt/core.h>

#include "core/buffer.hpp"
#include "core/orientation.hpp"

namespace grayhound::io {

void ImageInfo::lose(Loss::Kind kind, std::string text) {
  // A file can have any number of unknown parts, and a user needs to hear of only so many.
  constexpr std::ptrdiff_t kMostOfAKind = 100;
  Loss loss{kind, std::move(text)};
  if (std::ranges::count(losses, loss) == 0 &&
      std::ranges::count(losses, kind, &Loss::kind) < kMostOfAKind)
    losses.push_back(std::move(loss));
}

Geometry ImageReader::geometry(std::uint64_t page) const {
  const int orientation = info_.metadata.orientation;
  const Placement placement = placement_of(orientation, 2, 2);
  const bool is_turned = is_transposed(orientation);
  const std::uint64_t frames = info_.frames.value_or(kEndless);
  return {{{"page", frames != 1 ? frames : info_.pages},
           {"y", is_turned ? info_.width : info_.height},
           {"x", is_turned ? info_.height : info_.width}},
          {{0, frames, page},
           {is_turned ? 2U : 1U, info_.height, 0, placement.y_step < 0},
           {is_turned ? 1U : 2U, info_.width, 0, placement.x_step < 0}},
          frames != 1 ? std::optional(info_.pixels()) : std::nullopt};
}

Access ImageReader::access() const {
  return {.items = info_.frames ? std::optional(info_.pixels() * *info_.frames) : std::nullopt,
          .granule = info_.streams ? 1 : info_.width,
          .is_random = info_.random_access,
          .held_bytes = info_.held_bytes};
}

void read_through(ImageReader& reader) {
  constexpr std::uint64_t kStepBytes = std::uint64_t{256} << 10U;
  reader.start();
  const ImageInfo& info = reader.info();
  const std::uint64_t granule = info.streams ? 1 : info.width;
  const std::uint64_t step = divide_up(kStepBytes, granule * info.pixel_bytes()) * granule;
  Buffer pixels;
  for (std::uint64_t left = info.pixels() * info.frames.value_or(1); left > 0;) {
    const std::uint64_t count = std::min(step, left);
    if (reader.read(pixels.reserve(count * info.pixel_bytes()), count) != count) throw_truncated();
    left -= count;
  }
  reader.finish();
}

void check_dimensions(const ImageInfo& info, std::uint64_t max_pixels) {
  if (info.width == 0 || info.height == 0) throw FileError("the image has no pixels");
  if (info.width > max_pixels / info.height) {
    throw FileError(fmt::format("{}x{} is past the limit of {} pixels; --max-pixels raises it",
                                info.width, info.height, max_pixels));
  }
  checked_product(info.pixels(), info.pixel_bytes());
}

void check_sides(const ImageInfo& info, std::string_view format, std::uint64_t longest) {
  if (info.width > longest || info.height > longest) {
    throw FileError(fmt::format("{}x{} is past {}'s limit of {} pixels a side; use another format",
                                info.width, info.height, format, longest));
  }
}

}  // namespace grayhound::io
