#include "io/format.hpp"
#include "io/formats/stb/stb.hpp"
#include "io/image/picture.hpp"
#include "io/trailer.hpp"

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
  TgaReader(Input& input, const ReadOptions& options) : Reader(input) {
    const Bytes header = slice(file_, 0, kFlags + 1);
    info_.width = number_at(header, kWidth, 2, Endian::little);
    info_.height = number_at(header, kHeight, 2, Endian::little);
    const int bits = header[header[kKind] % 8 == 1 ? kPaletteBits : kBits];
    info_.channels = header[kKind] % 8 == 3 || bits == 8 ? bits / 8 : bits == 32 ? 4 : 3;
    // stb turns the rows for us, but not right-to-left columns.
    if ((header[kFlags] & 0x10U) != 0) info_.metadata.orientation = 2;
    if (header[kKind] % 8 == 1) info_.stored_channels = 1;
    gives_indices_ = header[kKind] % 8 == 1 && options.stored;
    if (gives_indices_) {
      if (header[kBits] != 8 && header[kBits] != 16)
        throw FileError("damaged TGA: its indices have neither 8 nor 16 bits");
      info_.channels = 1;
      info_.type = header[kBits] == 16 ? DType::u16 : DType::u8;
    }
    if (header[0] != 0) info_.lose(Loss::metadata, "its image ID is left out");
    read_footer();
    estimate_memory();
  }

 private:
  /// Finds where the pixels must end, and what a second or fourth byte is.
  void read_footer() {
    enum Attributes : std::uint8_t { kAlpha = 3, kPremultiplied = 4 };
    constexpr std::size_t kFooterBytes = 26, kAttributes = 494;
    limit_ = file_.size();
    bool has_alpha = file_[kFlags] % 16 != 0;
    bool premultiplied = false;
    if (file_.size() > kFlags + kFooterBytes &&
        has_at(file_, file_.size() - 18, "TRUEVISION-XFILE")) {
      limit_ -= kFooterBytes;
      const std::size_t extension = number_at(file_, limit_, 4, Endian::little);
      const std::size_t developer = number_at(file_, limit_ + 4, 4, Endian::little);
      if (developer != 0) info_.lose(Loss::content, "its developer area is left out");
      if (extension != 0 && extension + kAttributes < limit_) {
        premultiplied = file_[extension + kAttributes] == kPremultiplied;
        has_alpha = premultiplied || file_[extension + kAttributes] == kAlpha;
        info_.lose(Loss::metadata, "its extension area is left out");
      } else if (extension != 0) {
        throw_damaged();
      }
      if (extension != 0) limit_ = extension;
      has_areas_ = extension != 0 || developer != 0;
    }
    if (!info_.has_alpha()) return;
    info_.coding = coding_of(info_);
    info_.coding->premultiplied = premultiplied;
    if (!has_alpha) info_.coding->alpha = 0;
  }

  [[noreturn]] static void throw_damaged() {
    throw FileError("damaged TGA: its pixel data is truncated or has a piece missing");
  }

  /// Returns the offset after the packets.
  [[nodiscard]] std::size_t skip_packets(std::size_t at, std::size_t pixel_bytes) const {
    // Zeros read as packets of one black pixel. An encoder that joins pixels elsewhere would have
    // joined these.
    //
    // If every packet of a file holds one pixel, such zeros cannot be told from black.
    constexpr std::size_t kMostLoneZeros = 8;
    std::size_t lone_zeros = 0;
    bool joins = false, has_hole = false;
    std::optional<std::uint64_t> first_crossed_row;
    for (std::uint64_t left = info_.pixels(); left > 0;) {
      const std::size_t count = slice(file_, at, 1)[0] % 128 + 1;
      const Bytes packet = slice(file_, at, 1 + (file_[at] < 128 ? count : 1) * pixel_bytes);
      if (count > left) throw_damaged();
      lone_zeros = std::ranges::max(packet) == 0 ? lone_zeros + 1 : 0;
      has_hole = has_hole || (lone_zeros > kMostLoneZeros);
      joins = joins || count > 1;
      if (!first_crossed_row && count > (left - 1) % info_.width + 1)
        first_crossed_row = (info_.pixels() - left) / info_.width;
      left -= count;
      at += packet.size();
    }
    // After a gap, packets no longer end with their rows, and the picture may end before its data.
    constexpr std::uint64_t kLeastAlignedRows = 4;
    const bool crosses_rows = first_crossed_row >= kLeastAlignedRows;
    const bool ends_early =
        !has_areas_ && at < limit_ && !is_padding(file_.subspan(at, limit_ - at));
    if ((joins && has_hole) || (ends_early && (crosses_rows || limit_ < file_.size())))
      throw_damaged();
    return at;
  }

  void check_pixel_data() {
    const auto bytes_of = [&](Field bits) { return divide_up<std::size_t>(file_[bits], 8); };
    const std::size_t entries =
        file_[kHasPalette] * number_at(file_, kPaletteSize, 2, Endian::little);
    const std::size_t start = kFlags + 1 + file_[0] + entries * bytes_of(kPaletteBits);
    const std::size_t end = file_[kKind] > 8 ? skip_packets(start, bytes_of(kBits))
                                             : start + info_.pixels() * bytes_of(kBits);
    if (end > file_.size()) throw_truncated();
    if (end > limit_) throw_damaged();
    if (!has_areas_) lose_trailer(file_.subspan(end, limit_ - end), info_);
  }

  /// stb knows neither a palette that begins above index 0, nor one that goes unused.
  [[nodiscard]] ByteVector regularised() const {
    ByteVector file(file_.begin(), file_.end());
    // Indices are stored as gray is.
    if (gives_indices_) file[kKind] += 2;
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

  const void* decode() override {
    check_pixel_data();
    // stb gives the two bytes of a wide index as gray and alpha.
    ImageInfo bytes{.width = info_.width, .height = info_.height};
    pixels_ = stb::decode(regularised(), bytes, static_cast<int>(info_.pixel_bytes()));
    return pixels_.get();
  }

  std::size_t limit_ = 0;  ///< What the pixel data must not pass.
  bool has_areas_ = false;
  bool gives_indices_ = false;
};

Match recognise_tga(Bytes head) {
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
    .recognise = recognise_tga,
    .read = make_reader<TgaReader>,
    .most_pixels_per_byte = 64,
};

}  // namespace grayhound::io
