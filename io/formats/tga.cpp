#include "io/format.hpp"
#include "io/formats/stb/stb.hpp"

namespace grayhound::io {
namespace {

enum Field : std::uint8_t {
  kHasPalette = 1,
  kKind = 2,
  kFirstIndex = 3,
  kPaletteSize = 5,
  kPaletteBits = 7,
  kWidth = 12,
  kHeight = 14,
  kBits = 16,
  kFlags = 17
};

class TgaReader final : public stb::Reader {
 public:
  TgaReader(Input& input, const ReadOptions& /*options*/) : Reader(input) {
    const Bytes header = slice(file_, 0, kFlags + 1);
    info_.width = number_at(header, kWidth, 2, Endian::little);
    info_.height = number_at(header, kHeight, 2, Endian::little);
    const int bits = header[header[kKind] % 8 == 1 ? kPaletteBits : kBits];
    info_.channels = header[kKind] % 8 == 3 || bits == 8 ? bits / 8 : bits == 32 ? 4 : 3;
    // stb turns the rows for us, but not right-to-left columns.
    if ((header[kFlags] & 0x10U) != 0) info_.metadata.orientation = 2;
    declares_alpha_ = header[kFlags] % 16 != 0;
    estimate_memory();
  }

 private:
  /// stb knows neither a palette that begins above index 0, nor one that goes unused.
  [[nodiscard]] ByteVector regularised() const {
    ByteVector file(file_.begin(), file_.end());
    if (file[kHasPalette] == 0) return file;
    const std::size_t start = kFlags + 1 + file[0];
    const auto entry_bytes = divide_up<std::size_t>(file[kPaletteBits], 8);
    const std::size_t first = number_at(file, kFirstIndex, 2, Endian::little);
    const std::size_t size = number_at(file, kPaletteSize, 2, Endian::little);
    const std::size_t stored = slice(file, start, size * entry_bytes).size();
    std::fill(&file[kFirstIndex], &file[kPaletteBits], 0);
    if (file[kKind] % 8 == 1) {
      const auto whole = static_cast<std::uint16_t>(first + size);
      std::memcpy(&file[kPaletteSize], &whole, sizeof whole);
      file.insert(file.begin() + start, first * entry_bytes, 0);
    } else {
      file[kHasPalette] = 0;
      file.erase(file.begin() + start, file.begin() + start + stored);
    }
    return file;
  }

  /// A fourth byte that the header does not call alpha, and that is all zero, is padding.
  const void* decode() override {
    pixels_ = stb::decode(regularised(), info_, info_.channels);
    auto* const samples = static_cast<std::uint8_t*>(pixels_.get());
    bool padding = info_.channels == 4 && !declares_alpha_;
    for (std::size_t i = 3; padding && i < info_.bytes(); i += 4) padding = samples[i] == 0;
    for (std::size_t i = 3; padding && i < info_.bytes(); i += 4) samples[i] = 255;
    return samples;
  }

  bool declares_alpha_ = false;
};

Match recognise(Bytes head) {
  if (head.size() <= kFlags || head[kHasPalette] > 1) return Match::no;
  const unsigned kind = head[kKind] & ~8U;
  const unsigned bits = head[kBits];
  const bool known =
      kind >= 1 && kind <= 3 && (bits == 8 || bits == 15 || bits == 16 || bits == 24 || bits == 32);
  return known ? Match::with_extension : Match::no;
}

}  // namespace

extern const Format kTga{
    .name = "TGA",
    .extensions = "tga",
    .recognise = recognise,
    .read = make_reader<TgaReader>,
    .most_pixels_per_byte = 64,
};

}  // namespace grayhound::io
