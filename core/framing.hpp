// Resizing and cropping, with Pillow's filters and torchvision's sizes. A Framing is what the user
// asks of any upright picture. A Frame is what that means for the stored rows and columns of one
// picture, so that no device has to turn a large picture before it makes it small. Its result is
// still in the stored orientation, and equals Pillow's once it has been turned.
#pragma once

#include <cstdint>
#include <optional>

namespace grayhound {

enum class Filter : std::uint8_t { nearest, box, bilinear, hamming, bicubic, lanczos };

/// Each pass rounds its result, so the order of the two changes some pixels.
enum class PassOrder : std::uint8_t {
  automatic,  ///< This is the rule of Pillow 13.
  horizontal,
  vertical,
};

/// The steps are taken in the order of the members.
struct Framing {
  /// The edges are fractions of the picture.
  struct Box {
    double left, top, right, bottom;
  };

  static constexpr std::uint64_t kLongestSide = 0x7fffffff;

  std::optional<Box> box;
  bool flip = false;
  /// If only one of these three is not 0, the picture keeps its shape.
  std::uint32_t width = 0, height = 0, shorter_side = 0;
  /// The crop is taken from the centre. It is padded with black if the picture is smaller.
  std::uint32_t crop_width = 0, crop_height = 0;

  Filter filter = Filter::bicubic;
  PassOrder order = PassOrder::automatic;

  [[nodiscard]] bool resizes() const { return width != 0 || height != 0 || shorter_side != 0; }
  [[nodiscard]] bool empty() const { return !box && !flip && !resizes() && crop_width == 0; }
};

/// All places are counted in the stored direction.
struct FrameAxis {
  /// `size` pixels from `first` on become `resized` pixels, of which `count` from `start` are kept.
  std::uint32_t first, size, resized, start, count;
  std::uint32_t padding_before, padding_after;
  /// The upright picture runs the other way, and Pillow's weights are not quite symmetric.
  bool is_reversed;

  [[nodiscard]] bool scales() const { return size != resized; }
  [[nodiscard]] std::uint32_t padded() const { return padding_before + count + padding_after; }
};

struct Frame {
  std::uint64_t stored_width, stored_height;
  FrameAxis x, y;
  Filter filter;
  bool has_y_first;
  /// As in EXIF. It includes the flip.
  int orientation;

  [[nodiscard]] bool pads() const { return x.padded() != x.count || y.padded() != y.count; }
  /// Whether every stored pixel stays as it is.
  [[nodiscard]] bool keeps_pixels() const {
    return !x.scales() && !y.scales() && !pads() && x.count == stored_width &&
           y.count == stored_height;
  }
};

/// `width` and `height` are the stored ones. Throws FileError if a side is past the limit.
Frame frame_of(const Framing& framing, std::uint64_t width, std::uint64_t height, int orientation);

}  // namespace grayhound
