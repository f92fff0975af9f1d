#include "engine/resizing.hpp"

#include <fmt/core.h>

#include <cstring>

namespace grayhound::engine {

Frame whole_frame_for(const Framing& framing, const io::ImageInfo& page,
                      const io::ReadOptions& read) {
  if (page.pixels() == 0) throw FileError("an empty array cannot be resized or cropped");
  const Frame frame = frame_of(framing, page.width, page.height, page.metadata.orientation);
  const std::uint64_t pixels = std::uint64_t{frame.x.padded()} * frame.y.padded();
  if (pixels > std::max(read.max_pixels, page.pixels())) {
    throw FileError(fmt::format(
        "its new size is past the limit of {} pixels; --max-pixels raises it", read.max_pixels));
  }
  return frame;
}

std::optional<Frame> frame_for(const Framing& framing, const io::ImageInfo& page,
                               const io::ReadOptions& read) {
  if (framing.empty()) return std::nullopt;
  const Frame frame = whole_frame_for(framing, page, read);
  return frame.keeps_pixels() && !framing.flip ? std::nullopt : std::optional(frame);
}

Resizing::Resizing(io::Reader& reader, std::size_t item_bytes, const Frame& frame,
                   const cpu::ResizeSpec& spec, FirstStep first_step, const Worker& owner)
    : reader_(reader),
      item_bytes_(item_bytes),
      frame_(frame),
      spec_(spec),
      first_step_(std::move(first_step)),
      worker_(owner.runtime, owner.number) {}

Chunks Resizing::chunks() {
  Chunks chunks{.item_bytes = spec_.pixel_bytes(), .granule = frame_.x.padded()};
  if (const auto frames = reader_.image()->frames)
    chunks.items = io::checked_product(*frames, chunks.granule * frame_.y.padded());
  chunks.read = [this](std::byte* to, std::size_t pixels) { return read(to, pixels); };
  return chunks;
}

bool Resizing::read_strip() {
  // A strip and what is made from it stay in a core's L2.
  constexpr std::uint64_t kStripBytes = std::uint64_t{128} << 10U;
  // Most codecs decode this many rows together.
  constexpr std::uint64_t kRowsTogether = 16;
  worker_.runtime.stop_if_asked();
  const std::uint64_t width = frame_.stored_width;
  const std::uint64_t row_bytes = io::checked_product(width, item_bytes_);
  std::uint64_t rows = divide_up(kStripBytes, row_bytes);
  if (rows > 1) rows = divide_up(rows, kRowsTogether) * kRowsTogether;
  rows = std::min(rows, frame_.stored_height - strip_end_);
  const std::size_t count = reader_.read(strip_.reserve(rows * row_bytes), rows * width);
  if (count == 0 && strip_end_ == 0) return false;
  if (count < rows * width) io::throw_truncated();
  strip_begin_ = std::exchange(strip_end_, strip_end_ + rows);
  prepared_ = nullptr;
  return true;
}

const std::byte* Resizing::source_row(std::uint64_t row) {
  const std::uint64_t width = frame_.stored_width;
  while (row >= strip_end_) read_strip();
  if (prepared_ == nullptr)
    prepared_ = first_step_({strip_.data(), (strip_end_ - strip_begin_) * width}, worker_);
  return prepared_ + (row - strip_begin_) * width * spec_.pixel_bytes();
}

std::size_t Resizing::read(std::byte* to, std::size_t pixels) {
  for (std::size_t done = 0; done < pixels; done += frame_.x.padded()) {
    if (rows_done_ == 0) {
      strip_end_ = 0;
      if (!read_strip()) return done;
      resizer_ =
          cpu::Resizer::make(frame_, spec_, [this](std::uint64_t row) { return source_row(row); });
    }
    resizer_->read_row(to + done * spec_.pixel_bytes());
    if (++rows_done_ < frame_.y.padded()) continue;
    rows_done_ = 0;
    // A checksum at the end covers the rows that were taken too, so the rest must be decoded.
    while (strip_end_ < frame_.stored_height) read_strip();
  }
  return pixels;
}

void pack_channel(const cpu::ResizeSpec& spec, int channel, Values values, int step,
                  const std::uint8_t* marks, std::byte* pixels) {
  visit_dtype(spec.type, [&]<class T>(T) {
    const auto* const from = reinterpret_cast<const T*>(values.data);
    T* const to = reinterpret_cast<T*>(pixels) + channel;
    const std::size_t samples = spec.pixel_bytes() / sizeof(T);
    for (std::size_t i = 0; i < values.count; ++i) to[i * samples] = from[i * step];
    for (std::size_t i = 0; i < values.count && spec.has_marks; ++i)
      std::memset(to + i * samples + spec.channels, marks != nullptr ? marks[i] : 0, sizeof(T));
  });
}

void unpack_marks(const cpu::ResizeSpec& spec, int channel, Values pixels, std::uint8_t* marks) {
  const std::size_t size = spec.pixel_bytes();
  const std::byte* const first = pixels.data + (spec.channels + channel) * size_of(spec.type);
  for (std::size_t i = 0; i < pixels.count; ++i)
    marks[i] |= std::to_integer<std::uint8_t>(first[i * size]);
}

}  // namespace grayhound::engine
