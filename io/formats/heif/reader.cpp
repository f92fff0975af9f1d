#include "io/formats/heif/reader.hpp"

#include <cstring>

#include "io/formats/heif/inventory.hpp"
#include "io/modules/photo.hpp"

namespace grayhound::io::heif {

void Reader::describe(const module::Header& coded, const ReadOptions& options) {
  module::apply_header(coded, info_);
  // The whole image is decoded, however little of it the crop shows.
  check_dimensions(info_, options.max_pixels);
  info_.held_bytes = file_.size() + info_.bytes();
  const Item* const primary = container_.primary();
  shown_ = geometry_of(primary != nullptr ? *primary : Item{}, info_.width, info_.height);
  info_.width = shown_.width;
  info_.height = shown_.height;
  take_inventory(container_, info_);
  info_.metadata.overrule_orientation(shown_.orientation);
}

std::size_t Reader::read(std::byte* to, std::size_t pixels) {
  if (!canvas_) throw std::logic_error("the reader was not started");
  for (const std::uint64_t end = position_ + pixels; position_ < end; position_ += info_.width) {
    std::memcpy(to, canvas_->at(shown_.left, shown_.top + position_ / info_.width),
                info_.row_bytes());
    to += info_.row_bytes();
  }
  return pixels;
}

}  // namespace grayhound::io::heif
