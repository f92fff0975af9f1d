#include "io/format.hpp"
#include "io/formats/stb/stb.hpp"

namespace grayhound::io {
namespace {

constexpr std::size_t kBackgroundOffset = 11;

class GifReader final : public stb::Reader {
 public:
  GifReader(Input& input, const ReadOptions& /*options*/) : Reader(input) {
    info_.width = number_at(file_, 6, 2, Endian::little);
    info_.height = number_at(file_, 8, 2, Endian::little);
    walk_blocks();
    info_.channels = transparency_flag_ != 0 || !covers_screen_ ? 4 : 3;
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
        at += 2;
      } else if (kind == ',') {
        if (info_.pages++ == 0)
          covers_screen_ = std::ranges::equal(slice(file_, at + 5, 4), slice(file_, 6, 4));
        at += 11 + palette_bytes(at + 9);
      } else {
        break;
      }
      while (byte_at(at) != 0) at += byte_at(at) + 1;
      ++at;
    }
  }

  const void* decode() override {
    ByteVector patched(file_.begin(), file_.end());
    // Viewers leave what the frame does not cover transparent. With this, so does stb.
    patched[kBackgroundOffset] = 0;
    pixels_ = stb::decode(patched, info_, info_.channels);
    if (transparency_flag_ == 0) return pixels_.get();
    // stb forgets the colour of transparent pixels, so we ask again with transparency off.
    patched[transparency_flag_] &= 0xfeU;
    const stb::Pixels opaque = stb::decode(patched, info_, 4);
    for (std::size_t i = 0; i < info_.bytes(); i += 4) {
      std::memcpy(static_cast<char*>(pixels_.get()) + i, static_cast<char*>(opaque.get()) + i, 3);
    }
    return pixels_.get();
  }

  std::size_t transparency_flag_ = 0;
  bool covers_screen_ = true;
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
