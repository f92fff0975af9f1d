#include "io/format.hpp"
#include "io/formats/opencv/opencv.hpp"

namespace grayhound::io {
namespace {

class SunRasterReader final : public opencv::Reader {
 public:
  SunRasterReader(Input& input, const ReadOptions& /*options*/) : Reader(input) {
    const auto field = [&](std::size_t index) {
      return number_at(file_, 4 * index, 4, Endian::big);
    };
    info_.width = field(1);
    info_.height = field(2);
    const bool has_palette = field(7) != 0;
    info_.channels = field(3) > 8 || has_palette ? 3 : 1;
    estimate_memory();
  }

 private:
  /// OpenCV refuses the type that has red first, which ImageMagick writes. It differs in no more.
  const void* decode() override {
    constexpr std::size_t kType = 23;
    constexpr std::uint8_t kStandard = 1, kRedFirst = 3;
    if (file_[kType] != kRedFirst) return Reader::decode();
    ByteVector standard(file_.begin(), file_.end());
    standard[kType] = kStandard;
    pixels_ = opencv::decode(standard, info_);
    info_.bgr = number_at(file_, 12, 4, Endian::big) <= 8;
    return pixels_.data();
  }
};

}  // namespace

extern const Format kSunRaster{
    .name = "Sun raster",
    .extensions = "ras sr",
    .recognise =
        [](Bytes head) { return has_at(head, 0, "\x59\xa6\x6a\x95") ? Match::likely : Match::no; },
    .read = make_reader<SunRasterReader>,
};

}  // namespace grayhound::io
