#include "io/format.hpp"
#include "io/formats/packbits.hpp"
#include "io/formats/stb/stb.hpp"
#include "io/image/levels.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

constexpr std::uint8_t kIndexedMode = 2;
constexpr std::uint8_t kRgbMode = 3;
constexpr std::uint8_t kCmykMode = 4;

/// Reads the merged picture that Photoshop stores after the layers.
class PsdReader final : public stb::Reader {
 public:
  PsdReader(Input& input, const ReadOptions& options) : Reader(input) {
    const auto number = [&](std::size_t offset, std::size_t size) {
      return number_at(file_, offset, size, Endian::big);
    };
    info_.height = number(14, 4);
    info_.width = number(18, 4);
    const unsigned bits = number(22, 2);
    info_.type = bits == 16 ? DType::u16 : DType::u8;
    std::size_t layers = 26;
    for (int section = 0; section < 2; ++section) layers += std::size_t{4} + number(layers, 4);
    const std::size_t pixels = layers + 4 + number(layers, 4);
    // A negative number of layers is what makes the channel after the colours transparency, and
    // not a spot colour.
    const bool transparent =
        number(layers, 4) >= 6 && number(layers + 4, 4) >= 2 && number(layers + 8, 2) >= 0x8000;
    mode_ = number(24, 2);
    stored_channels_ = number(12, 2);
    const int colours = mode_ == kCmykMode ? 4 : 3;
    const bool has_alpha = transparent && std::cmp_greater(stored_channels_, colours);
    info_.channels = has_alpha ? colours + 1 : colours;
    if (mode_ == kCmykMode) {
      if (stored_channels_ < 4) throw FileError("damaged PSD: it has fewer channels than inks");
      info_.coding =
          SampleCoding{.model = SampleCoding::Model::cmyk, .alpha = has_alpha ? colours : 0};
    }
    const bool gives_indices = options.stored && mode_ == kIndexedMode && bits == 8;
    if (gives_indices) info_.channels = 1;
    info_.stored_channels = static_cast<int>(stored_channels_);
    if (info_.stored_channels > info_.channels)
      info_.lose(Loss::samples, std::string(kUnusedBands));
    const std::size_t resources = std::size_t{30} + number(26, 4);
    read_resources(slice(file_, resources + 4, number(resources, 4)));
    if (number(layers, 4) >= 6 && number(layers + 4, 4) >= 2)
      info_.lose(Loss::content, "its layers are left out");
    data_ = pixels + 2;
    if (number(pixels, 2) == 1) row_lengths_ = data_;
    // stb would misread packed 16-bit data without a word.
    const bool is_for_stb = mode_ == kRgbMode && (bits == 8 || number(pixels, 2) == 0);
    if ((!is_for_stb && mode_ != kCmykMode && !gives_indices) || (bits != 8 && bits != 16) ||
        number(pixels, 2) > 1) {
      throw FileError(
          "only CMYK PSD files, and RGB ones of 8 bits or 16 uncompressed, are supported; export a "
          "TIFF");
    }
    estimate_memory();
    info_.held_bytes += file_.size();
  }

 private:
  /// Each resource has a signature, a number, a name and its data. The last two are padded to an
  /// even size.
  void read_resources(Bytes rest) {
    constexpr unsigned kProfile = 1039;
    bool has_others = false;
    while (rest.size() >= 12) {
      const std::size_t data = 12 + rest[6] / 2 * 2;
      if (data > rest.size()) break;
      const std::size_t size = number_at(rest, data - 4, 4, Endian::big);
      if (size > rest.size() - data) break;
      if (has_at(rest, 0, "8BIM") && number_at(rest, 4, 2, Endian::big) == kProfile) {
        info_.metadata.set_profile(rest.subspan(data, size));
      } else {
        has_others = true;
      }
      rest = rest.subspan(std::min(data + size + size % 2, rest.size()));
    }
    if (has_others || !rest.empty()) info_.lose(Loss::metadata, "its Photoshop data is left out");
  }

  [[nodiscard]] std::size_t plane_row_bytes() const { return info_.width * size_of(info_.type); }

  /// Returns the offset after the pixel data. stb does not hold packed rows to their lengths.
  [[nodiscard]] std::size_t check_rows() const {
    const std::uint64_t rows = stored_channels_ * info_.height;
    if (row_lengths_ == 0) return data_ + rows * plane_row_bytes();
    std::size_t at = data_ + 2 * rows;
    for (std::uint64_t row = 0; row < rows; ++row) {
      const Bytes packed = slice(file_, at, number_at(file_, data_ + 2 * row, 2, Endian::big));
      if (packbits_size(packed) != plane_row_bytes())
        throw FileError("damaged PSD: its pixel data is truncated or has a piece missing");
      at += packed.size();
    }
    return at;
  }

  const void* decode() override {
    lose_trailer(file_.subspan(std::min(check_rows(), file_.size())), info_);
    return mode_ == kRgbMode ? decode_rgb() : interleave_planes();
  }

  /// stb knows only RGB. Photoshop stores an ink as the light that it leaves.
  const void* interleave_planes() {
    if (std::cmp_less(stored_channels_, info_.channels)) throw_truncated();
    const std::size_t sample = size_of(info_.type), step = info_.pixel_bytes();
    std::size_t at = data_ + (row_lengths_ != 0 ? 2 * stored_channels_ * info_.height : 0);
    ByteVector unpacked(plane_row_bytes());
    interleaved_.resize(info_.bytes());
    for (std::uint64_t row = 0; row < info_.channels * info_.height; ++row) {
      const std::size_t size = row_lengths_ != 0
                                   ? number_at(file_, row_lengths_ + 2 * row, 2, Endian::big)
                                   : unpacked.size();
      Bytes from = slice(file_, std::exchange(at, at + size), size);
      if (row_lengths_ != 0) {
        unpack_bits(from, unpacked.data());
        from = unpacked;
      }
      const std::size_t channel = row / info_.height;
      const std::uint8_t inversion = mode_ == kCmykMode && channel < 4 ? 0xff : 0;
      std::uint8_t* const to =
          &interleaved_[row % info_.height * info_.row_bytes() + channel * sample];
      for (std::size_t byte = 0; byte < sample; ++byte) {
        for (std::size_t x = 0; x < info_.width; ++x)
          to[x * step + sample - 1 - byte] = from[x * sample + byte] ^ inversion;
      }
    }
    // The merged picture lies on white, which is no ink.
    if (mode_ == kCmykMode && info_.channels > 4) {
      visit_sample_type(info_.type, [&]<class T>(T) {
        unpremultiply(reinterpret_cast<T*>(interleaved_.data()), info_.pixels(), info_.channels);
      });
    }
    return interleaved_.data();
  }

  /// Hides the other channels from stb, which takes any fourth for transparency.
  const void* decode_rgb() {
    ByteVector file(file_.begin(), file_.end());
    const auto used = std::min<std::size_t>(stored_channels_, info_.channels);
    file[12] = 0;
    file[13] = static_cast<std::uint8_t>(used);
    if (row_lengths_ != 0) {
      const std::size_t begin = row_lengths_ + 2 * used * info_.height;
      const std::size_t size =
          slice(file, begin, 2 * (stored_channels_ - used) * info_.height).size();
      file.erase(file.begin() + begin, file.begin() + begin + size);
    }
    return (pixels_ = stb::decode(file, info_, info_.channels)).get();
  }

  ByteVector interleaved_;
  unsigned mode_ = 0;
  std::size_t stored_channels_ = 0;
  std::size_t data_ = 0;
  std::size_t row_lengths_ = 0;  ///< Where packed data has their table.
};

}  // namespace

extern const Format kPsd{
    .name = "PSD",
    .extensions = "psd",
    .recognise =
        [](Bytes head) { return has_at(head, 0, {"8BPS\0\1", 6}) ? Match::certain : Match::no; },
    .read = make_reader<PsdReader>,
    .most_pixels_per_byte = 64,
};

}  // namespace grayhound::io
