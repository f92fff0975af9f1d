#include "io/image/image.hpp"

#include <fmt/core.h>

#include "core/buffer.hpp"

namespace grayhound::io {

void ImageInfo::lose(Loss::Kind kind, std::string text) {
  // A file can have any number of unknown parts, and a user needs to hear of only so many.
  constexpr std::ptrdiff_t kMostOfAKind = 100;
  Loss loss{kind, std::move(text)};
  if (std::ranges::count(losses, loss) == 0 &&
      std::ranges::count(losses, kind, &Loss::kind) < kMostOfAKind)
    losses.push_back(std::move(loss));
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
