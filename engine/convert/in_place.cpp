#include "engine/convert/in_place.hpp"

#include <fmt/core.h>

#include "engine/convert/slicing.hpp"
#include "engine/resizing.hpp"
#include "io/array/array_reader.hpp"
#include "io/image/picture.hpp"

namespace grayhound::engine {
namespace {

std::uint64_t decodable_pixels(io::Input& input, const io::Format& format) {
  const auto reader = io::open_image(format, input, {.max_pixels = ~std::uint64_t{0}});
  std::uint64_t pixels = 0;
  do {
    io::read_through(*reader);
    pixels += reader->info().pixels();
  } while (reader->next_page());
  return pixels;
}

}  // namespace

bool needs_no_change(const Conversion& conversion, MemoryBudget::Lease& memory) {
  const Request& request = conversion.request;
  if (request.strip || request.write.quality || request.write.compression ||
      !request.slice.empty() || request.contrast.changes_values())
    return false;
  io::Input input = conversion.job.source.open(request.read);
  const auto reader = open_slice(request, conversion.format, input);
  const io::ImageInfo& stored = reader->info();
  do {
    memory.resize(stored.held_bytes);
    const io::SampleCoding coding = io::coding_of(stored);
    const DType type = io::picture_type(stored.is_scaled() ? DType::f64 : stored.type);
    if (frame_for(request.framing, stored, request.read)) return false;
    if (request.depth.value_or(type) != type || stored.bands() != coding.used_bands() ||
        (coding.alpha != 0 && request.alpha.value_or(Alpha::keep) != Alpha::keep))
      return false;
    if (coding.colour_bands() > 1 && (request.custom_weights || !reader->is_gray_as_colour()))
      return false;
  } while (reader->next_page());
  return true;
}

void require_readable(const io::Format& format, io::Input written, std::uint64_t pixels) try {
  if (format.array) {
    // An array needs no decoding, and its reader compares its size with its header.
    const io::ArrayReader array(written, {}, true);
  } else if (decodable_pixels(written, format) != pixels) {
    throw FileError("it lacks pixels");
  }
  written.verify();
} catch (const FileError& error) {
  throw FileError(
      fmt::format("its gray version does not read back, so it is not replaced: {}", error.what()));
}

}  // namespace grayhound::engine
