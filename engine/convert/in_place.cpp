#include "engine/convert/in_place.hpp"

#include <fmt/core.h>

#include "io/array/array_reader.hpp"
#include "io/image/picture.hpp"

namespace grayhound::engine {
namespace {

bool page_needs_no_change(const Request& request, io::ImageReader& reader) {
  const io::ImageInfo& stored = reader.info();
  const io::SampleCoding coding = io::coding_of(stored);
  const DType type = io::picture_type(stored.type);
  if (request.depth.value_or(type) != type || stored.channels != coding.used_bands() ||
      (coding.alpha != 0 && request.alpha.value_or(Alpha::keep) != Alpha::keep)) {
    return false;
  }
  return coding.colour_bands() == 1 || (!request.custom_weights && reader.is_gray_as_colour());
}

std::uint64_t pixels_in(io::Input& input, const io::Format& format) {
  const auto reader = io::open_image(format, input, {.max_pixels = ~std::uint64_t{0}});
  std::uint64_t pixels = 0;
  do {
    io::read_through(*reader);
    pixels += reader->info().pixels();
  } while (reader->next_page());
  return pixels;
}

}  // namespace

bool needs_no_change(const Request& request, const Job& job, const io::Format& format,
                     MemoryBudget& budget) {
  if (request.strip || request.write.quality || request.write.compression) return false;
  MemoryBudget::Lease memory(budget);
  io::Input input = job.source.open(request.read);
  const auto reader = io::open_image(format, input, request.read);
  do {
    memory.resize(reader->info().held_bytes);
    if (!page_needs_no_change(request, *reader)) return false;
  } while (reader->next_page());
  return true;
}

void require_whole(io::Output& output, const io::Format& format, std::uint64_t pixels) {
  io::Input written = output.read_back();
  try {
    if (format.array) {
      // An array has no code to undo, and its reader holds its size against its header.
      const io::ArrayReader array(written, {}, true);
    } else if (pixels_in(written, format) != pixels) {
      throw FileError("it lacks pixels");
    }
    written.verify();
  } catch (const FileError& error) {
    throw FileError(fmt::format("its gray version does not read back, so it is not replaced: {}",
                                error.what()));
  }
}

}  // namespace grayhound::engine
