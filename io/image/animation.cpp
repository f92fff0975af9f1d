#include "io/image/animation.hpp"

#include <fmt/core.h>

#include "io/image/picture.hpp"

namespace grayhound::io {
namespace {

/// Porter and Duff's "over" for straight alpha, which follows the colours, rounded to the nearest.
template <class T>
void blend_over(const T* from, T* to, int colours, std::uint64_t opaque) {
  const std::uint64_t above = from[colours] * opaque;
  const std::uint64_t below = to[colours] * (opaque - from[colours]);
  const std::uint64_t both = above + below;
  for (int c = 0; c < colours; ++c)
    to[c] = static_cast<T>((from[c] * above + to[c] * below + both / 2) / both);
  to[colours] = static_cast<T>((both + opaque / 2) / opaque);
}

}  // namespace

bool AnimationReader::go_to_page(std::uint64_t index) {
  if (index >= info_.pages) return false;
  page_ = index;
  return true;
}

const void* AnimationReader::decode() {
  if (page_ > 0) check_limits();
  if (drawn_frames_ > page_ + 1) {
    // Even the smallest frame takes about as long as this many pixels.
    constexpr std::uint64_t kLeastPixels = 4096;
    redrawn_pixels_ += page_ * std::max(info_.pixels(), kLeastPixels);
    if (redrawn_pixels_ > max_pixels_) {
      throw FileError(fmt::format(
          "going backwards draws its frames again, past the limit of {} pixels; --max-pixels "
          "raises it",
          max_pixels_));
    }
    drawn_frames_ = 0;
  }
  for (; drawn_frames_ <= page_; ++drawn_frames_) canvas_pixels_ = draw(drawn_frames_);
  return canvas_pixels_;
}

/// A few bytes make a frame of any size, so the size of the file bounds nothing.
void AnimationReader::check_limits() const {
  // libwebp searches the list of frames from its start for each one.
  constexpr std::uint64_t kMostFrames = 65536;
  if (info_.pages > kMostFrames)
    throw FileError(fmt::format("the animation is past the limit of {} frames", kMostFrames));
  if (info_.pixels() > max_pixels_ / info_.pages) {
    throw FileError(
        fmt::format("{} frames of {}x{} are past the limit of {} pixels; --max-pixels raises it",
                    info_.pages, info_.width, info_.height, max_pixels_));
  }
}

AnimationCanvas::AnimationCanvas(const ImageInfo& info)
    : whole_{.width = info.width, .height = info.height},
      is_still_(info.pages == 1),
      type_(info.type),
      channels_(info.channels),
      colours_(coding_of(info).colour_bands()),
      pixel_bytes_(info.pixel_bytes()),
      opaque_(info.type == DType::u16 ? 0xffff : 0xff) {
  if (info.coding && info.coding->span != 0) opaque_ = info.coding->span;
}

const void* AnimationCanvas::draw(AnimationFrame frame) {
  FrameArea& area = frame.area;
  if (is_still_ && area == whole_ && frame.channels == channels_) return frame.pixels;
  pixels_.resize(whole_.pixels() * pixel_bytes_);
  const std::uint64_t row_pixels = area.width;
  area.width = std::min(area.width, whole_.width - std::min(area.left, whole_.width));
  area.height = std::min(area.height, whole_.height - std::min(area.top, whole_.height));
  if (area.pixels() == 0) area = {};
  frame.blends = frame.blends && frame.channels > colours_;

  dispose(frame);
  under_last_.clear();
  for (std::uint64_t y = 0; frame.disposal == AnimationFrame::Disposal::previous && y < area.height;
       ++y) {
    const std::byte* const row = row_of(area, y);
    under_last_.insert(under_last_.end(), row, row + area.width * pixel_bytes_);
  }
  if (type_ == DType::u16) {
    paint<std::uint16_t>(frame, row_pixels);
  } else {
    paint<std::uint8_t>(frame, row_pixels);
  }
  last_ = frame;
  return pixels_.data();
}

template <class T>
void AnimationCanvas::paint(const AnimationFrame& frame, std::uint64_t row_pixels) {
  const int colours = colours_, channels = channels_, step = frame.channels;
  const auto opaque = static_cast<T>(opaque_);
  const bool blends = frame.blends;
  for (std::uint64_t y = 0; y < frame.area.height; ++y) {
    const T* from = static_cast<const T*>(frame.pixels) + y * row_pixels * step;
    T* to = reinterpret_cast<T*>(row_of(frame.area, y));
    if (!blends && step == channels) {
      std::copy_n(from, frame.area.width * channels, to);
      continue;
    }
    for (const T* const end = from + frame.area.width * step; from != end;
         from += step, to += channels) {
      const T alpha = step > colours ? from[colours] : opaque;
      if (!blends || alpha == opaque) {
        to[0] = from[0];
        if (colours == 3) std::copy_n(from + 1, 2, to + 1);
        if (channels > colours) to[colours] = alpha;
      } else if (alpha != 0) {
        if (channels == colours) refuse_stored_frame("a frame mixes the colours of its palette");
        blend_over(from, to, colours, opaque);
      }
    }
  }
}

void AnimationCanvas::dispose(const AnimationFrame& next) {
  using Disposal = AnimationFrame::Disposal;
  const bool is_hidden = next.area == whole_ && !next.blends && next.disposal != Disposal::previous;
  if (last_.disposal == Disposal::none || is_hidden) return;
  const FrameArea& area = last_.area;
  const std::size_t row_bytes = area.width * pixel_bytes_;
  if (last_.disposal == Disposal::previous) {
    for (std::uint64_t y = 0; y < area.height; ++y)
      std::copy_n(&under_last_[y * row_bytes], row_bytes, row_of(area, y));
    return;
  }
  if (!last_.background) refuse_stored_frame("its palette has no index for a cleared area");
  const AnimationFrame::Colour colour = *last_.background;
  const std::size_t sample_bytes = size_of(type_);
  std::vector<std::byte> row(row_bytes);
  for (std::size_t i = 0; i < area.width * channels_; ++i)
    std::memcpy(&row[i * sample_bytes], &colour[i % channels_], sample_bytes);
  for (std::uint64_t y = 0; y < area.height; ++y) std::ranges::copy(row, row_of(area, y));
}

std::byte* AnimationCanvas::row_of(const FrameArea& area, std::uint64_t y) {
  return &pixels_[((area.top + y) * whole_.width + area.left) * pixel_bytes_];
}

void refuse_stored_frame(std::string_view reason) {
  throw FileError(fmt::format("{}; leave out --stored", reason));
}

}  // namespace grayhound::io
