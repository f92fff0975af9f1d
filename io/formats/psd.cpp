#include "io/format.hpp"
#include "io/formats/packbits.hpp"
#include "io/formats/stb/stb.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

constexpr std::uint8_t kIndexedMode = 2;
constexpr std::uint8_t kRgbMode = 3;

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
    // A negative number of layers is what makes a fourth channel transparency, and not a spot
    // colour.
    const bool transparent =
        number(layers, 4) >= 6 && number(layers + 4, 4) >= 2 && number(layers + 8, 2) >= 0x8000;
    info_.channels = transparent && number(12, 2) > 3 ? 4 : 3;
    const bool gives_indices = options.stored && number(24, 2) == kIndexedMode && bits == 8;
    if (gives_indices) info_.channels = 1;
    stored_channels_ = number(12, 2);
    info_.stored_channels = static_cast<int>(stored_channels_);
    if (info_.stored_channels > info_.channels)
      info_.lose(Loss::samples, std::string(kUnusedBands));
    if (number(30 + number(26, 4), 4) > 0)
      info_.lose(Loss::metadata, "its Photoshop data is left out");
    if (number(layers, 4) >= 6 && number(layers + 4, 4) >= 2)
      info_.lose(Loss::content, "its layers are left out");
    data_ = pixels + 2;
    if (number(pixels, 2) == 1) row_lengths_ = data_;
    // stb would misread packed 16-bit data without a word.
    if ((number(24, 2) != kRgbMode && !gives_indices) ||
        (bits != 8 && (bits != 16 || number(pixels, 2) != 0))) {
      throw FileError(
          "only RGB PSD files of 8 bits, or 16 uncompressed, are supported; export a TIFF");
    }
    estimate_memory();
    info_.held_bytes += file_.size() + (gives_indices ? 2 * info_.pixels() : 0);
  }

 private:
  /// Returns the offset after the pixel data. stb does not hold packed rows to their lengths.
  [[nodiscard]] std::size_t check_rows() const {
    const std::uint64_t rows = stored_channels_ * info_.height;
    if (row_lengths_ == 0) return data_ + rows * info_.width * size_of(info_.type);
    std::size_t at = data_ + 2 * rows;
    for (std::uint64_t row = 0; row < rows; ++row) {
      const Bytes packed = slice(file_, at, number_at(file_, data_ + 2 * row, 2, Endian::big));
      if (packbits_size(packed) != info_.width)
        throw FileError("damaged PSD: its pixel data is truncated or has a piece missing");
      at += packed.size();
    }
    return at;
  }

  /// Hides the other channels from stb, which takes any fourth for transparency.
  const void* decode() override {
    lose_trailer(file_.subspan(std::min(check_rows(), file_.size())), info_);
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
    if (info_.channels > 1) return (pixels_ = stb::decode(file, info_, info_.channels)).get();
    // stb knows only RGB, and gives a lone channel of indices as the red.
    file[25] = kRgbMode;
    ImageInfo rgba = info_;
    pixels_ = stb::decode(file, rgba, 4);
    auto* const samples = static_cast<std::uint8_t*>(pixels_.get());
    for (std::size_t i = 0; i < info_.pixels(); ++i) samples[i] = samples[4 * i];
    return samples;
  }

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
