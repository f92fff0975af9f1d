#include "io/formats/png/parts.hpp"
#include "io/image/animation.hpp"

namespace grayhound::io::png {
namespace {

/// Decodes each frame as a PNG of its own, which has the file's palette and transparency.
class ApngReader final : public AnimationReader {
 public:
  ApngReader(Bytes file, Header header, const ReadOptions& options)
      : AnimationReader(options), file_(file), header_(std::move(header)) {
    info_ = header_.info;
    read_tables();
    if (header_.hides_default_image()) {
      info_.lose(Loss::content, "its default image, which is no frame, is left out");
      if (frame_of(chunk_at(file_, header_.first_control)).area.pixels() != info_.pixels())
        add_alpha();
    }
    info_.held_bytes = 3 * file.size() + 4 * (info_.bytes() + info_.pixels());
  }

  bool is_gray_as_colour() override { return header_.has_gray_palette; }

 private:
  using Disposal = AnimationFrame::Disposal;

  void read_tables() {
    constexpr std::size_t kMostTableBytes = 768;
    for (Chunk chunk = chunk_at(file_, kSignature.size()); chunk.name != "IDAT";
         chunk = chunk_at(file_, chunk.end)) {
      if (chunk.data.size() > kMostTableBytes) continue;
      if (chunk.name == "PLTE" && !palette_) palette_ = chunk;
      if (chunk.name == "tRNS" && !transparency_) transparency_ = chunk;
    }
  }

  /// What the first frame does not cover is transparent.
  void add_alpha() {
    if (header_.keeps_stored)
      refuse_stored_frame("its first frame stores no numbers for a part of the image");
    if (info_.has_alpha()) return;
    if (info_.coding) info_.coding->alpha = info_.channels;
    ++info_.channels;
  }

  [[nodiscard]] Bytes image_header() const { return chunk_at(file_, kSignature.size()).data; }

  /// Gives transparent black, or under --stored the numbers that the file makes transparent.
  [[nodiscard]] std::optional<AnimationFrame::Colour> background() const {
    constexpr std::uint8_t kIndexed = 3;
    AnimationFrame::Colour colour{};
    if (!header_.keeps_stored || info_.has_alpha()) return colour;
    const Bytes table = transparency_ ? transparency_->data : Bytes{};
    if (image_header()[9] == kIndexed) {
      const auto clear = std::ranges::find(table, 0);
      if (clear == table.end()) return std::nullopt;
      colour[0] = clear - table.begin();
      return colour;
    }
    for (std::size_t c = 0; c < std::min<std::size_t>(table.size() / 2, 3); ++c)
      colour[c] = number_at(table, 2 * c, 2, Endian::big);
    return colour;
  }

  [[nodiscard]] AnimationFrame frame_of(const Chunk& control) const {
    const auto field = [&](std::size_t offset, std::size_t size = 4) {
      return number_at(control.data, offset, size, Endian::big);
    };
    const FrameArea area{field(12), field(16), field(4), field(8)};
    if (area.pixels() == 0 || area.left + area.width > info_.width ||
        area.top + area.height > info_.height)
      throw FileError("damaged PNG: a frame lies outside the image");
    if (field(24, 1) > 2 || field(25, 1) > 1)
      throw FileError("damaged PNG: a frame has an unknown way of disposal or blending");
    return {.area = area,
            .disposal = static_cast<Disposal>(field(24, 1)),
            .blends = field(25, 1) == 1,
            .background = background()};
  }

  /// The chunks of an animation are numbered, which shows if one is lost.
  void take_in_sequence(const Chunk& chunk) {
    chunk.require_intact();
    if (number_at(chunk.data, 0, 4, Endian::big) != sequence_++) is_in_sequence_ = false;
  }

  /// Makes a PNG of the data from `at_` up to the next frame, and moves `at_` there.
  ByteVector as_still(const FrameArea& area, bool is_default_image) {
    ByteVector still(kSignature.begin(), kSignature.end()), fields;
    append_number(fields, area.width << 32U | area.height, 8, Endian::big);
    append(fields, image_header().subspan(8));
    append(still, make_chunk("IHDR", fields));
    if (palette_) append(still, palette_->whole());
    if (transparency_) append(still, transparency_->whole());
    while (at_ < header_.end) {
      const Chunk chunk = chunk_at(file_, at_);
      if (chunk.name == "fcTL") break;
      at_ = chunk.end;
      if (is_default_image && chunk.name == "IDAT") append(still, chunk.whole());
      if (is_default_image || chunk.name != "fdAT") continue;
      take_in_sequence(chunk);
      append(still, make_chunk("IDAT", chunk.data.subspan(4)));
    }
    append(still, make_chunk("IEND", {}));
    return still;
  }

  /// Returns the number of channels.
  static int decode_still(Bytes still, bool keeps_stored, Buffer& pixels) {
    const auto reader = read_still(still, read_header(still, keeps_stored));
    reader->start();
    reader->read(pixels.reserve(reader->info().bytes()), reader->info().pixels());
    reader->finish();
    return reader->info().channels;
  }

  /// Blending needs the alpha that stored numbers have through the transparency chunk.
  void attach_alpha(Bytes still, AnimationFrame& frame) {
    Buffer shown;
    const int channels = decode_still(still, false, shown);
    if (channels % 2 != 0 || frame.channels % 2 == 0) return;
    const std::size_t sample = size_of(info_.type), colours = frame.channels * sample;
    const std::size_t count = frame.area.pixels();
    Buffer both;
    std::byte* to = both.reserve(count * (colours + sample));
    for (std::size_t i = 0; i < count; ++i) {
      to = std::copy_n(pixels_.data() + i * colours, colours, to);
      to = std::copy_n(shown.data() + ((i + 1) * channels - 1) * sample, sample, to);
    }
    pixels_ = std::move(both);
    ++frame.channels;
  }

  AnimationFrame first_frame() {
    AnimationFrame frame;
    sequence_ = 0;
    is_in_sequence_ = true;
    at_ = header_.first_control;
    if (at_ != 0) frame = next_frame();
    if (!header_.hides_default_image()) {
      frame.area = {.width = info_.width, .height = info_.height};
      at_ = header_.first_data;
    }
    // Nothing lies under the first frame.
    frame.blends = false;
    if (frame.disposal == Disposal::previous) frame.disposal = Disposal::background;
    return frame;
  }

  AnimationFrame next_frame() {
    if (at_ >= header_.end) throw FileError("damaged PNG: it is truncated, or has lost a frame");
    const Chunk control = chunk_at(file_, at_);
    take_in_sequence(control);
    at_ = control.end;
    return frame_of(control);
  }

  const void* draw(std::uint64_t index) override {
    AnimationFrame frame = index == 0 ? first_frame() : next_frame();
    const ByteVector still = as_still(frame.area, index == 0 && !header_.hides_default_image());
    if (index > 0 && !is_in_sequence_)
      throw FileError("damaged PNG: the chunks of its animation are not in sequence");
    frame.channels = decode_still(still, header_.keeps_stored, pixels_);
    if (header_.keeps_stored && frame.blends && transparency_) attach_alpha(still, frame);
    frame.pixels = pixels_.data();
    if (index == 0 || !canvas_) canvas_.emplace(info_);
    return canvas_->draw(frame);
  }

  Bytes file_;
  Header header_;
  std::optional<Chunk> palette_;
  std::optional<Chunk> transparency_;
  std::size_t at_ = 0;  ///< This is the offset of the next chunk.
  std::uint32_t sequence_ = 0;
  bool is_in_sequence_ = true;
  Buffer pixels_;
  std::optional<AnimationCanvas> canvas_;
};

}  // namespace

std::unique_ptr<ImageReader> read_animation(Bytes file, const Header& header,
                                            const ReadOptions& options) {
  return std::make_unique<ApngReader>(file, header, options);
}

}  // namespace grayhound::io::png
