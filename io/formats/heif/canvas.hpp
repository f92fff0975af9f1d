#pragma once

#include "core/buffer.hpp"
#include "io/formats/heif/layout.hpp"

namespace grayhound::io::heif {

/// Interleaved gray or RGB pixels, with or without alpha, that are painted from decoded frames.
class Canvas {
 public:
  Canvas(Size size, int channels, int bits);

  /// Converts a tile's frame as its code points say. Different tiles may be painted at once.
  void paint(const module::Frame& frame, const Tile& tile) const;
  /// Gives every sample its greatest value.
  void fill() const;
  /// Takes the last channel from a gray canvas of any size and depth.
  void take_alpha(const Canvas& alpha) const;

  [[nodiscard]] std::size_t pixel_bytes() const {
    return std::size_t{bits_ > 8 ? 2U : 1U} * channels_;
  }
  [[nodiscard]] std::byte* at(std::uint64_t x, std::uint64_t y) const {
    return pixels_.data() + (y * width_ + x) * pixel_bytes();
  }

 private:
  template <class T>
  void paint_rows(const module::Frame& frame, const Rectangle& source,
                  const Rectangle& target) const;
  void paint_unturned(const module::Frame& frame, const Rectangle& source,
                      const Rectangle& target) const;

  std::uint64_t width_;
  std::uint64_t height_;
  int channels_;
  int bits_;
  Buffer pixels_;
};

}  // namespace grayhound::io::heif
