#include "io/image/image.hpp"

#include <fmt/core.h>

namespace grayhound::io {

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
