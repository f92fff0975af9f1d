// Each frame of an animation is a page, which shows the whole canvas as a viewer does at that
// moment. A frame is drawn over those before it, so a page costs the decoding of all earlier
// frames. AnimationReader does that only once a page is started, and AnimationCanvas does the
// drawing for the codecs that give bare frames.
//
// All pages have the channels of the first. If the first frame of a GIF or APNG is opaque, cleared
// areas therefore show their colour. Under --stored, a transparent pixel of a later frame gives the
// index below it.
#pragma once

#include <array>

#include "io/image/whole_image.hpp"
#include "io/read_options.hpp"

namespace grayhound::io {

class AnimationReader : public WholeImageReader {
 public:
  bool next_page() final { return go_to_page(page_ + 1); }
  bool go_to_page(std::uint64_t index) final;

 protected:
  explicit AnimationReader(const ReadOptions& options) : max_pixels_(options.max_pixels) {}

  const void* decode() final;

  const std::uint64_t max_pixels_;

 private:
  /// Returns the canvas with this frame on it. `index` is 0, or follows that of the last call.
  virtual const void* draw(std::uint64_t index) = 0;

  void check_limits() const;

  std::uint64_t page_ = 0;
  std::uint64_t drawn_frames_ = 0;
  std::uint64_t redrawn_pixels_ = 0;
  const void* canvas_pixels_ = nullptr;
};

struct FrameArea {
  std::uint64_t left = 0;
  std::uint64_t top = 0;
  std::uint64_t width = 0;
  std::uint64_t height = 0;

  bool operator==(const FrameArea&) const = default;
  [[nodiscard]] std::uint64_t pixels() const { return width * height; }
};

struct AnimationFrame {
  /// This is what becomes of the frame's area before the next frame is drawn.
  enum class Disposal : std::uint8_t { none, background, previous };
  using Colour = std::array<std::uint16_t, 4>;

  FrameArea area;
  Disposal disposal = Disposal::none;
  /// Whether the canvas shows through the frame's alpha. Otherwise the frame replaces it.
  bool blends = false;
  /// A palette may have no index for the background.
  std::optional<Colour> background = Colour{};
  /// The pixels have the canvas's type and colours, with or without alpha.
  int channels = 0;
  const void* pixels = nullptr;
};

class AnimationCanvas {
 public:
  /// Begins an animation, on transparent black.
  explicit AnimationCanvas(const ImageInfo& info);

  /// Disposes of the last frame, and draws the part of this one that lies on the canvas. Returns
  /// the canvas's pixels, which are the frame's own if the file has no other.
  const void* draw(AnimationFrame frame);

 private:
  template <class T>
  void paint(const AnimationFrame& frame, std::uint64_t row_pixels);
  void dispose(const AnimationFrame& next);
  [[nodiscard]] std::byte* row_of(const FrameArea& area, std::uint64_t y);

  FrameArea whole_;
  bool is_still_;
  DType type_;
  int channels_;
  int colours_;
  std::size_t pixel_bytes_;
  std::uint64_t opaque_;
  std::vector<std::byte> pixels_;
  AnimationFrame last_;
  std::vector<std::byte> under_last_;
};

/// Throws the FileError for a frame that --stored cannot give.
[[noreturn]] void refuse_stored_frame(std::string_view reason);

}  // namespace grayhound::io
