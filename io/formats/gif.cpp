#include "io/format.hpp"
#include "io/formats/stb/stb.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

constexpr std::size_t kBackgroundOffset = 11;

class GifReader final : public stb::Reader {
 public:
  GifReader(Input& input, const ReadOptions& options) : Reader(input) {
    info_.width = number_at(file_, 6, 2, Endian::little);
    info_.height = number_at(file_, 8, 2, Endian::little);
    walk_blocks();
    info_.channels = transparency_flag_ != 0 || frame_pixels_ != info_.pixels() ? 4 : 3;
    info_.stored_channels = 1;
    if (options.stored) {
      if (frame_pixels_ != info_.pixels())
        throw FileError(
            "its first frame stores no numbers for a part of the image; leave out --stored");
      info_.channels = 1;
    }
    info_.held_bytes = 2 * file_.size() + 16 * info_.pixels();
  }

 private:
  [[nodiscard]] unsigned byte_at(std::size_t offset) const { return slice(file_, offset, 1)[0]; }

  /// `offset` is that of the flags that announce the palette.
  [[nodiscard]] std::size_t palette_bytes(std::size_t offset) const {
    return (byte_at(offset) & 0x80U) != 0 ? std::size_t{6} << (byte_at(offset) & 7U) : 0;
  }

  /// Counts the frames, and learns how the first is drawn.
  void walk_blocks() {
    info_.pages = 0;
    std::size_t at = 13 + palette_bytes(10);
    while (info_.pages == 0 || at < file_.size()) {
      const unsigned kind = byte_at(at);
      if (kind == '!') {
        if (info_.pages == 0 && byte_at(at + 1) == 0xf9)
          transparency_flag_ = byte_at(at + 3) % 2 == 1 ? at + 3 : 0;
        // The others only time, draw and repeat the frames.
        if (byte_at(at + 1) != 0xf9 && !has_at(file_, at + 3, "NETSCAPE"))
          info_.lose(Loss::metadata, "its comments and extensions are left out");
        at += 2;
      } else if (kind == ',') {
        if (info_.pages++ == 0) read_first_frame(at);
        at += 11 + palette_bytes(at + 9);
      } else if (kind == 0) {
        // A stray byte, which some writers leave between blocks.
        if (info_.pages == 0 && strays_.size() < 16) strays_.push_back(at);
      } else {
        lose_trailer(file_.subspan(kind == ';' ? at + 1 : at), info_);
        break;
      }
      while (byte_at(at) != 0) at += byte_at(at) + 1;
      ++at;
    }
  }

  /// Like viewers, we let a frame enlarge a screen that is too small for it.
  void read_first_frame(std::size_t at) {
    const auto field = [&](std::size_t offset) -> std::uint64_t {
      return number_at(file_, at + offset, 2, Endian::little);
    };
    info_.width = std::max(info_.width, field(1) + field(5));
    info_.height = std::max(info_.height, field(3) + field(7));
    frame_pixels_ = field(5) * field(7);
    frame_flags_ = at + 9;
  }

  stb::Pixels decode_as_rgba(bool opaque) {
    ByteVector patched(file_.begin(), file_.end());
    const auto screen = static_cast<std::uint32_t>(info_.width | info_.height << 16U);
    std::memcpy(&patched[6], &screen, sizeof screen);
    // Viewers leave what the frame does not cover transparent. With this, so does stb.
    patched[kBackgroundOffset] = 0;
    if (opaque && transparency_flag_ != 0) patched[transparency_flag_] &= 0xfeU;
    if (info_.channels == 1) {
      // With each index for its own gray, the colours are the indices.
      for (const auto& [flags, palette] :
           {std::pair(10UL, 13UL), {frame_flags_, frame_flags_ + 1}}) {
        for (std::size_t i = 0; i < palette_bytes(flags); ++i)
          patched[palette + i] = static_cast<std::uint8_t>(i / 3);
      }
    }
    for (std::size_t i = strays_.size(); i-- > 0;) patched.erase(patched.begin() + strays_[i]);
    ImageInfo rgba = info_;
    return stb::decode(patched, rgba, 4);
  }

  /// stb forgets the colour of transparent pixels, and leaves those it has no data for transparent.
  /// With transparency off, it gives every colour and shows any shortfall.
  const void* decode() override {
    pixels_ = decode_as_rgba(true);
    const stb::Pixels shown =
        transparency_flag_ != 0 && info_.has_alpha() ? decode_as_rgba(false) : nullptr;
    auto* const samples = static_cast<std::uint8_t*>(pixels_.get());
    std::uint64_t drawn = 0;
    for (std::size_t i = 0; i < info_.pixels(); ++i) {
      drawn += samples[4 * i + 3] != 0 ? 1 : 0;
      if (shown) samples[4 * i + 3] = static_cast<const std::uint8_t*>(shown.get())[4 * i + 3];
      if (!info_.has_alpha()) std::memmove(samples + info_.channels * i, samples + 4 * i, 3);
    }
    if (drawn < frame_pixels_) throw FileError("damaged GIF: the pixel data is truncated");
    return samples;
  }

  std::size_t transparency_flag_ = 0;
  std::size_t frame_flags_ = 0;
  std::uint64_t frame_pixels_ = 0;
  std::vector<std::size_t> strays_;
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
};

}  // namespace grayhound::io
