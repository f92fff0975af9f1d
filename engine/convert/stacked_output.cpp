#include "engine/convert/stacked_output.hpp"

#include <fmt/core.h>

#include "io/array/npy_header.hpp"

namespace grayhound::engine {

const io::Format& stacked_format() {
  static const io::Format format = [] {
    io::Format bare = io::kRaw;
    bare.name = io::kNpy.name;
    return bare;
  }();
  return format;
}

void StackedOutput::announce(const std::string& input, const GrayImage& image) {
  if (!first_) {
    first_ = image;
    first_input_ = input;
    return output_.write(header());
  }
  const auto refuse = [&](std::string_view own, std::string_view first, std::string_view remedy) {
    throw FileError(fmt::format("{}: it cannot join one array, because it has {} and {} has {}; {}",
                                input, own, first_input_, first, remedy));
  };
  const auto size_of = [](const GrayImage& one) {
    return fmt::format("{}x{} pixels", one.width, one.height);
  };
  if (image.width != first_->width || image.height != first_->height)
    refuse(size_of(image), size_of(*first_), "--resize WxH or --crop WxH gives them one size");
  if (image.type != first_->type)
    refuse(name_of(image.type), name_of(first_->type), "--depth gives them one type");
  if (image.has_alpha != first_->has_alpha)
    refuse(image.has_alpha ? "alpha" : "no alpha", image.has_alpha ? "none" : "alpha",
           "leave out --alpha keep");
}

void StackedOutput::start(const std::string& /*name*/, std::uint64_t size,
                          std::timespec /*modified*/) {
  bytes_ += size;
}

io::ByteVector StackedOutput::header() const {
  const GrayImage image = first_.value_or(GrayImage{});
  io::Shape shape{image.height, image.width};
  if (image.has_alpha) shape.push_back(2);
  const std::uint64_t picture_bytes = io::volume_of(shape) * size_of(image.type);
  shape.insert(shape.begin(), picture_bytes > 0 ? bytes_ / picture_bytes : 0);
  return io::make_npy_header(image.type, shape);
}

void StackedOutput::finish() {
  const io::ByteVector counted = header();
  if (!first_) return output_.write(counted);
  output_.write_at(0, counted.data(), counted.size());
}

}  // namespace grayhound::engine
