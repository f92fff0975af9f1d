#pragma once

#include "io/formats/heif/canvas.hpp"
#include "io/formats/heif/geometry.hpp"
#include "io/read_options.hpp"

namespace grayhound::io::heif {

/// What HEIC and AVIF share: the container's metadata, crop and orientation.
class Reader : public ImageReader {
 public:
  void start() final { canvas_ = decode(); }
  std::size_t read(std::byte* to, std::size_t pixels) final;

 protected:
  explicit Reader(Input& input) : file_(input.contents()), container_(file_) {}

  /// Completes info() from the header of the coded image.
  void describe(const module::Header& coded, const ReadOptions& options);

  Bytes file_;
  Container container_;

 private:
  virtual Canvas decode() = 0;

  Geometry shown_;
  std::optional<Canvas> canvas_;
};

/// A limit for a coded picture, which encoders pad to whole blocks or to a least size.
inline std::uint64_t padded_pixels(std::uint64_t width, std::uint64_t height) {
  return checked_product(width + 256, height + 256);
}

}  // namespace grayhound::io::heif
