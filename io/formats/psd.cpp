#include "io/format.hpp"
#include "io/formats/stb/stb.hpp"

namespace grayhound::io {
namespace {

/// Reads the merged picture that Photoshop stores after the layers.
class PsdReader final : public stb::Reader {
 public:
  PsdReader(Input& input, const ReadOptions& /*options*/) : Reader(input) {
    const auto number = [&](std::size_t offset, std::size_t size) {
      return number_at(file_, offset, size, Endian::big);
    };
    info_.height = number(14, 4);
    info_.width = number(18, 4);
    info_.channels = number(12, 2) > 3 ? 4 : 3;
    const unsigned bits = number(22, 2);
    info_.type = bits == 16 ? DType::u16 : DType::u8;
    std::size_t pixels = 26;
    for (int section = 0; section < 3; ++section) pixels += std::size_t{4} + number(pixels, 4);
    constexpr unsigned kRgbMode = 3;
    // stb would misread packed 16-bit data without a word.
    if (number(24, 2) != kRgbMode || (bits != 8 && (bits != 16 || number(pixels, 2) != 0))) {
      throw FileError(
          "only RGB PSD files of 8 bits, or 16 uncompressed, are supported; export a TIFF");
    }
    estimate_memory();
  }
};

}  // namespace

extern const Format kPsd{
    .name = "PSD",
    .extensions = "psd",
    .recognise =
        [](Bytes head) { return has_at(head, 0, {"8BPS\0\1", 6}) ? Match::certain : Match::no; },
    .read = make_reader<PsdReader>,
};

}  // namespace grayhound::io
