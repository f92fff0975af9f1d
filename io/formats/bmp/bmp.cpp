#include <cstdlib>

#include "io/format.hpp"
#include "io/formats/bmp/unpack.hpp"
#include "io/formats/stb/stb.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

constexpr std::size_t kFileHeaderBytes = 14;
constexpr std::size_t kOs2HeaderBytes = 12;
constexpr std::size_t kWindowsHeaderBytes = 40;
constexpr std::size_t kHeaderWithProfile = 124, kProfileOffset = 126, kProfileSize = 130;

class BmpReader final : public stb::Reader {
 public:
  BmpReader(Input& input, const ReadOptions& options)
      : Reader(input), widens_as_pillow_(options.widens_as_pillow) {
    os2_ = number(14, 4) == kOs2HeaderBytes;
    const auto side = [&](std::size_t offset) {
      return std::abs(std::int64_t{static_cast<std::int32_t>(number(offset, 4))});
    };
    info_.width = os2_ ? number(18, 2) : side(18);
    info_.height = os2_ ? number(20, 2) : side(22);
    bits_ = number(os2_ ? 24 : 28, 2);
    compression_ = os2_ ? 0 : number(30, 4);
    // In OS/2's later header, 3 and 4 name other compressions than in Windows'.
    masked_ = (compression_ == 3 || compression_ == 6) && (bits_ == 16 || bits_ == 32) &&
              number(14, 4) != 64;
    const bool has_alpha_mask = compression_ == 6 || (number(14, 4) >= 56 && number(14, 4) != 64);
    const bool plain_words = bits_ == 32 && compression_ == 0;
    info_.channels = (masked_ || plain_words) && has_alpha_mask && number(66, 4) != 0 ? 4 : 3;
    if (bits_ <= 8) info_.stored_channels = 1;
    if (bits_ <= 8 && options.stored) info_.channels = 1;
    for (int channel = 0; masked_ && channel < info_.channels; ++channel) {
      if (std::popcount(number(54 + 4 * channel, 4)) > 8)
        info_.lose(Loss::depth, "its samples are rounded to 8 bits");
    }
    if (!os2_) info_.metadata.set_pixels_per_metre(number(38, 4), number(42, 4));
    read_profile();
    estimate_memory();
    info_.held_bytes += file_.size();
  }

  bool is_gray_as_colour() override {
    const ByteVector colours = palette();
    for (std::size_t at = 0; at < colours.size(); at += 4) {
      if (colours[at] != colours[at + 1] || colours[at] != colours[at + 2]) return false;
    }
    return !colours.empty();
  }

 private:
  [[nodiscard]] std::uint32_t number(std::size_t offset, std::size_t size) const {
    return number_at(file_, offset, size, Endian::little);
  }

  /// A profile that the header only names is a file on its writer's computer, and is not opened.
  void read_profile() {
    constexpr std::size_t kColourSpace = 70;
    if (number(14, 4) != kHeaderWithProfile || !has_at(file_, kColourSpace, "DEBM")) return;
    const std::size_t start = kFileHeaderBytes + number(kProfileOffset, 4);
    const std::size_t size = number(kProfileSize, 4);
    if (start + size > file_.size()) {
      info_.lose(Loss::colour, "its colour profile is damaged, and is ignored");
    } else {
      info_.metadata.set_profile(file_.subspan(start, size));
    }
  }

  const void* decode() override {
    const Bytes data = file_.subspan(slice(file_, 0, number(10, 4)).size());
    if (compression_ == 0 || masked_) account_for_rows(data);
    if (compression_ == 0) {
      pixels_ = stb::decode(regularised(data), info_, info_.channels);
      widen_as_pillow(static_cast<std::uint8_t*>(pixels_.get()));
      return pixels_.get();
    }
    if (masked_) {
      unpacked_ = bmp::unpack_fields(
          data, info_, bits_,
          {number(54, 4), number(58, 4), number(62, 4), info_.has_alpha() ? number(66, 4) : 0});
    } else if ((compression_ == 1 && bits_ == 8) || (compression_ == 2 && bits_ == 4)) {
      const ByteVector colours = palette();
      const ByteVector indices = unpack_runs(data);
      unpacked_.reserve(info_.bytes());
      for (const std::size_t index : indices) {
        for (int i = 0; i < info_.channels; ++i) unpacked_.push_back(colours[4 * index + 2 - i]);
      }
    } else {
      throw FileError("BMP compression " + std::to_string(compression_) + " is not supported");
    }
    const bool bottom_up = static_cast<std::int32_t>(number(22, 4)) > 0;
    for (std::size_t y = 0; bottom_up && y < info_.height / 2; ++y) {
      std::uint8_t* const row = &unpacked_[y * info_.row_bytes()];
      std::swap_ranges(row, row + info_.row_bytes(),
                       &unpacked_[(info_.height - 1 - y) * info_.row_bytes()]);
    }
    widen_as_pillow(unpacked_.data());
    return unpacked_.data();
  }

  /// Pillow rounds down where it takes colours of 5 or 6 bits to 8.
  void widen_as_pillow(std::uint8_t* samples) const {
    for (int channel = 0; channel < 3 && bits_ == 16 && widens_as_pillow_; ++channel) {
      const int bits = masked_ ? std::popcount(number(54 + 4 * channel, 4)) : 5;
      for (std::size_t i = channel; i < info_.bytes() && (bits == 5 || bits == 6);
           i += info_.channels)
        samples[i] =
            static_cast<std::uint8_t>((samples[i] >> (8 - bits)) * 255 / ((1 << bits) - 1));
    }
  }

  [[nodiscard]] ByteVector unpack_runs(Bytes data) {
    // A piece that is missing from the middle leaves less than the header counts.
    constexpr std::size_t kSlack = 8;
    const std::size_t promised = number(34, 4);
    if (promised > data.size() + kSlack && number(2, 4) > file_.size() + kSlack) throw_truncated();
    Bytes rest = data;
    ByteVector indices = bmp::unpack_runs(rest, info_, bits_);
    const std::size_t used = data.size() - rest.size();
    if (promised > used + kSlack && promised <= data.size() &&
        !is_padding(rest.first(promised - used)))
      throw FileError("damaged BMP: its picture ends before its run-length data does");
    account_for_the_rest(rest);
    return indices;
  }

  void account_for_rows(Bytes data) {
    const std::uint64_t size =
        checked_product(divide_up<std::uint64_t>(info_.width * bits_, 32) * 4, info_.height);
    if (size > data.size()) return;
    account_for_the_rest(data.subspan(size));
    if (bits_ != 32 || info_.has_alpha()) return;
    const std::uint32_t spare =
        ~(masked_ ? number(54, 4) | number(58, 4) | number(62, 4) : 0xffffffU);
    for (std::size_t at = 4; at < size; at += 4) {
      if (((number_at(data, at, 4, Endian::little) ^ number_at(data, 0, 4, Endian::little)) &
           spare) != 0)
        return info_.lose(Loss::samples, std::string(kUnusedBands));
    }
  }

  /// What is neither header, palette, profile nor pixels. `after` follows the pixels.
  void account_for_the_rest(Bytes after) {
    const std::size_t header_bytes = number(14, 4);
    const std::size_t entries =
        os2_ || number(46, 4) == 0 ? (bits_ <= 8 ? 1U << bits_ : 0) : number(46, 4);
    const std::size_t masks =
        masked_ && header_bytes == kWindowsHeaderBytes ? 4 * info_.channels : 0;
    const std::size_t tables_end =
        kFileHeaderBytes + header_bytes + masks + entries * (os2_ ? 3 : 4);
    const std::size_t pixels = number(10, 4);
    const auto without_profile = [&](Bytes part) {
      if (header_bytes != kHeaderWithProfile) return part;
      const std::size_t start = kFileHeaderBytes + number(kProfileOffset, 4);
      const std::size_t begin = part.data() - file_.data();
      const bool leads = start >= begin && start < begin + 4;
      return leads ? part.subspan(std::min(start - begin + number(kProfileSize, 4), part.size()))
                   : part;
    };
    if (pixels > tables_end &&
        !is_padding(without_profile(file_.subspan(tables_end, pixels - tables_end))))
      info_.lose(Loss::content, "the bytes between its header and its pixels are left out");
    lose_trailer(without_profile(after), info_);
  }

  /// stb takes the pixels to follow the header or its palette at once, and knows few headers. This
  /// is the same picture in the one layout that it reads rightly.
  [[nodiscard]] ByteVector regularised(Bytes data) const {
    // stb would allocate the picture before it finds the data short.
    if (info_.pixels() / 8 * bits_ > data.size()) throw_truncated();
    const ByteVector colours = palette();
    const std::uint64_t start = kFileHeaderBytes + kWindowsHeaderBytes;
    const std::uint64_t signed_height = os2_ ? info_.height : number(22, 4);
    ByteVector file(file_.begin(), file_.begin() + 10);
    for (const std::uint64_t field : {start + colours.size(), kWindowsHeaderBytes, info_.width,
                                      signed_height, 1 + (std::uint64_t{bits_} << 16U)}) {
      append_number(file, field, 4, Endian::little);
    }
    file.resize(start);
    append(file, colours);
    append(file, data);
    return file;
  }

  /// Blue, green, red and a spare byte for every possible index. For an image of indices, each
  /// is its own gray.
  [[nodiscard]] ByteVector palette() const {
    const std::size_t header_end = kFileHeaderBytes + number(14, 4);
    const std::size_t data = number(10, 4);
    ByteVector entries;
    const std::size_t entry_bytes = os2_ ? 3 : 4;
    for (std::size_t i = 0; bits_ <= 8 && i < 1U << bits_; ++i) {
      const std::size_t entry = header_end + i * entry_bytes;
      const std::size_t colour = entry + entry_bytes <= data ? number(entry, 3) : 0;
      append_number(entries, info_.channels == 1 ? i * 0x010101 : colour, 4, Endian::little);
    }
    return entries;
  }

  bool widens_as_pillow_;
  bool os2_ = false;
  unsigned bits_ = 0;
  unsigned compression_ = 0;
  bool masked_ = false;
  ByteVector unpacked_;
};

/// Eight bits with a gray palette, which stb cannot write.
class BmpWriter final : public BottomUpWriter {
 public:
  BmpWriter(Output& output, const WriteOptions& /*options*/) : BottomUpWriter(output, 4) {}

 private:
  ByteVector header(const ImageInfo& info, std::size_t stride) override {
    constexpr std::uint64_t kData = kFileHeaderBytes + kWindowsHeaderBytes + 1024;
    check_sides(info, "BMP", 0x7fffffff);
    const std::uint64_t size = stride * info.height;
    if (kData + size > 0xffffffff)
      throw FileError("the image is past BMP's limit of 4 GiB; use another format");
    const Resolution dpi = info.metadata.dpi.value_or(Resolution{0, 0});
    constexpr std::uint64_t kOnePlaneOfEightBits = 1 | 8 << 16;
    ByteVector bytes{'B', 'M'};
    for (const std::uint64_t field :
         {kData + size, 0UL, kData, kWindowsHeaderBytes, info.width, info.height,
          kOnePlaneOfEightBits, 0UL, size, dpi.x_per_metre(), dpi.y_per_metre(), 256UL, 0UL}) {
      append_number(bytes, field, 4, Endian::little);
    }
    for (std::uint64_t gray = 0; gray < 256; ++gray)
      append_number(bytes, gray * 0x010101, 4, Endian::little);
    return bytes;
  }
};

Match recognise(Bytes head) {
  if (!has_at(head, 0, "BM")) return Match::no;
  if (head.size() < 18) return Match::with_extension;
  const std::uint32_t size = number_at(head, 14, 4, Endian::little);
  return size == 12 || size == 40 || size == 52 || size == 56 || size == 64 || size == 108 ||
                 size == 124
             ? Match::likely
             : Match::no;
}

}  // namespace

extern const Format kBmp{
    .name = "BMP",
    .extensions = "bmp dib",
    .recognise = recognise,
    .read = make_reader<BmpReader>,
    .write = make_writer<BmpWriter>,
    .holds_u8 = true,
    .keeps_dpi = true,
};

}  // namespace grayhound::io
