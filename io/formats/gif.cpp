#include "io/format.hpp"
#include "io/formats/stb/stb.hpp"
#include "io/image/animation.hpp"
#include "io/trailer.hpp"

// stb_image decodes the indices of each frame. Its own animations are held whole, lose the colour
// of transparent pixels, and do not clear a frame as viewers do.
namespace grayhound::io {
namespace {

/// This is an image block, with what the control extension before it says.
struct GifImage {
  FrameArea area;
  unsigned disposal = 0;
  std::optional<std::uint8_t> transparent;
  bool is_interlaced = false;
  Bytes palette;
  Bytes codes;
};

class GifReader final : public AnimationReader {
 public:
  GifReader(Input& input, const ReadOptions& options)
      : AnimationReader(options), file_(input.contents()), global_palette_(palette_at(10, 13)) {
    const std::optional<GifImage> first = first_image();
    if (!first) throw FileError("damaged GIF: it has no frame");
    // Like viewers, we let the first frame enlarge a screen that is too small for it.
    info_.width = std::max(field_at(6), first->area.left + first->area.width);
    info_.height = std::max(field_at(8), first->area.top + first->area.height);
    const bool is_covered = first->area.pixels() == info_.pixels();
    info_.channels = first->transparent || !is_covered ? 4 : 3;
    info_.stored_channels = 1;
    if (options.stored) {
      if (!is_covered)
        refuse_stored_frame("its first frame stores no numbers for a part of the image");
      info_.channels = 1;
    }
    first_palette_ = first->palette;
    const std::uint64_t largest_frame = count_frames();
    info_.held_bytes = 2 * file_.size() + 9 * largest_frame + 2 * info_.bytes();
  }

 private:
  [[nodiscard]] std::uint8_t byte_at(std::size_t offset) const {
    return slice(file_, offset, 1)[0];
  }
  [[nodiscard]] std::uint64_t field_at(std::size_t offset) const {
    return number_at(file_, offset, 2, Endian::little);
  }

  /// `flags` is the offset of the byte that announces the palette.
  [[nodiscard]] Bytes palette_at(std::size_t flags, std::size_t offset) const {
    if ((byte_at(flags) & 0x80U) == 0) return {};
    return slice(file_, offset, std::size_t{6} << (byte_at(flags) & 7U));
  }

  void skip_sub_blocks() {
    while (byte_at(at_) != 0) at_ += byte_at(at_) + 1;
    ++at_;
  }

  std::optional<GifImage> first_image() {
    at_ = 13 + global_palette_.size();
    return next_image();
  }

  /// Gives nothing at the end of the blocks.
  std::optional<GifImage> next_image() {
    GifImage image;
    for (bool has_control = false; has_control || at_ < file_.size();) {
      const unsigned kind = byte_at(at_);
      if (kind == ',') return read_image(image);
      // Some writers leave stray zeros between blocks.
      if (kind == 0) {
        ++at_;
        continue;
      }
      if (kind != '!') break;
      if (byte_at(at_ + 1) == 0xf9) {
        has_control = true;
        image.disposal = byte_at(at_ + 3) >> 2U & 7U;
        image.transparent.reset();
        if (byte_at(at_ + 3) % 2 == 1) image.transparent = byte_at(at_ + 6);
      } else if (!has_at(file_, at_ + 3, "NETSCAPE")) {
        info_.lose(Loss::metadata, "its comments and extensions are left out");
      }
      at_ += 2;
      skip_sub_blocks();
    }
    const Bytes rest = file_.subspan(at_);
    if (has_at(rest, 0, ";")) {
      lose_trailer(rest.subspan(1), info_);
    } else if (as_text(rest).ends_with({"\0;", 2}) && !begins_image(rest)) {
      // The file goes on to a proper end, so this is no data after it.
      throw FileError("damaged GIF: a block is of no known kind");
    } else {
      lose_trailer(rest, info_);
    }
    return std::nullopt;
  }

  GifImage read_image(GifImage image) {
    image.area = {field_at(at_ + 1), field_at(at_ + 3), field_at(at_ + 5), field_at(at_ + 7)};
    image.is_interlaced = (byte_at(at_ + 9) & 0x40U) != 0;
    image.palette = palette_at(at_ + 9, at_ + 10);
    const std::size_t codes = at_ + 10 + image.palette.size();
    if (image.palette.empty()) image.palette = global_palette_;
    at_ = codes + 1;
    skip_sub_blocks();
    image.codes = file_.subspan(codes, at_ - codes);
    return image;
  }

  /// Returns the pixels of the largest frame that may be decoded.
  std::uint64_t count_frames() {
    std::uint64_t largest = info_.pixels();
    try {
      for (auto image = next_image(); image; image = next_image()) {
        ++info_.pages;
        largest = std::max(largest, std::min(image->area.pixels(), max_pixels_));
      }
    } catch (const FileError&) {
      // The damage counts as a frame, so that the error comes again when that is reached.
      ++info_.pages;
    }
    return largest;
  }

  /// Makes a file of the image alone, in which each index is its own gray. Its decoded pixels have
  /// four samples, and the last is 0 where the data gives no index.
  [[nodiscard]] stb::Pixels decode_indices(const GifImage& image) const {
    ImageInfo size;
    size.width = image.area.width;
    size.height = image.area.height;
    check_dimensions(size, max_pixels_);
    ByteVector file{'G', 'I', 'F', '8', '9', 'a'};
    file.reserve(image.codes.size() + 1024);
    append_number(file, size.width | size.height << 16U, 4, Endian::little);
    constexpr unsigned kHasFullPalette = 0x87;
    append_number(file, kHasFullPalette, 3, Endian::little);
    for (unsigned i = 0; i < 3 * 256; ++i) file.push_back(static_cast<std::uint8_t>(i / 3));
    file.push_back(',');
    append_number(file, size.width << 32U | size.height << 48U, 8, Endian::little);
    file.push_back(image.is_interlaced ? 0x40 : 0);
    append(file, image.codes);
    file.push_back(';');
    return stb::decode(file, size, 4);
  }

  /// Gives the colour of an index, or under --stored the index itself, with an alpha of 0.
  [[nodiscard]] AnimationFrame::Colour colour_of(Bytes palette, std::uint8_t index) const {
    if (info_.channels == 1) return {index};
    if (3U * index >= palette.size()) return {};
    return {palette[3 * index], palette[3 * index + 1], palette[3 * index + 2]};
  }

  const std::uint8_t* decode_pixels(const GifImage& image, int channels) {
    if (image.palette.empty()) throw FileError("damaged GIF: a frame has no palette");
    std::array<std::array<std::uint8_t, 4>, 256> table{};
    for (std::size_t index = 0; index < table.size(); ++index) {
      std::ranges::copy(colour_of(image.palette, index), table[index].begin());
      if (image.transparent != index) table[index][info_.channels == 1 ? 1 : 3] = 0xff;
    }
    pixels_.reset();
    pixels_ = decode_indices(image);
    auto* const samples = static_cast<std::uint8_t*>(pixels_.get());
    const std::size_t entries = image.palette.size() / 3, count = image.area.pixels();
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint8_t index = samples[4 * i];
      if (samples[4 * i + 3] == 0) throw FileError("damaged GIF: the pixel data is truncated");
      if (index >= entries && image.transparent != index)
        throw FileError("damaged GIF: a pixel's index lies outside the palette");
      // The next pixel overwrites any spare samples.
      std::memcpy(samples + channels * i, table[index].data(), 4);
    }
    return samples;
  }

  [[nodiscard]] AnimationFrame::Disposal disposal_of(const GifImage& image, bool is_first) const {
    using Disposal = AnimationFrame::Disposal;
    if (image.disposal == 2) return Disposal::background;
    // Some writers put 4 for 3, and browsers take it so.
    if (image.disposal != 3 && image.disposal != 4) return Disposal::none;
    if (!is_first) return Disposal::previous;
    // Nothing lies under the first frame. As in Pillow, it stays if nothing can be transparent.
    return image.transparent || info_.has_alpha() ? Disposal::background : Disposal::none;
  }

  const void* draw(std::uint64_t index) override {
    const std::optional<GifImage> image = index == 0 ? first_image() : next_image();
    if (!image) throw_truncated();
    if (info_.channels == 1 && !std::ranges::equal(image->palette, first_palette_))
      refuse_stored_frame("its frames have different palettes");
    AnimationFrame frame{.area = image->area,
                         .disposal = disposal_of(*image, index == 0),
                         .blends = index > 0 && image->transparent,
                         .channels = info_.channels};
    if (frame.blends && !info_.has_alpha()) ++frame.channels;
    // A cleared area is transparent, as in browsers, and has the colour that Pillow gives it.
    constexpr std::size_t kBackgroundIndex = 11;
    frame.background = image->transparent ? colour_of(image->palette, *image->transparent)
                                          : colour_of(global_palette_, byte_at(kBackgroundIndex));
    if (frame.area.pixels() > 0) frame.pixels = decode_pixels(*image, frame.channels);
    if (index == 0 || !canvas_) canvas_.emplace(info_);
    return canvas_->draw(frame);
  }

  Bytes file_;
  Bytes global_palette_;
  Bytes first_palette_;
  std::size_t at_ = 0;  ///< This is the offset of the next block.
  stb::Pixels pixels_;
  std::optional<AnimationCanvas> canvas_;
};

}  // namespace

extern const Format kGif{
    .name = "GIF",
    .extensions = "gif",
    .recognise =
        [](Bytes head) {
          return has_at(head, 0, "GIF87a") || has_at(head, 0, "GIF89a") ? Match::certain
                                                                        : Match::no;
        },
    .read = make_reader<GifReader>,
    .reads_pages = true,
};

}  // namespace grayhound::io
