#include "io/format.hpp"
#include "io/modules/module.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

class SunRasterReader final : public WholeImageReader {
 public:
  SunRasterReader(Input& input, const ReadOptions& /*options*/) : file_(input.contents()) {
    const auto field = [&](std::size_t index) {
      return number_at(file_, 4 * index, 4, Endian::big);
    };
    info_.width = field(1);
    info_.height = field(2);
    const bool has_palette = field(7) != 0;
    info_.channels = field(3) > 8 || has_palette ? 3 : 1;
    if (field(3) <= 8) info_.stored_channels = 1;
    constexpr std::uint64_t kHeaderBytes = 32, kRunLength = 2;
    const std::uint64_t end =
        kHeaderBytes + field(7) +
        checked_product(divide_up<std::uint64_t>(info_.width * field(3), 16) * 2, info_.height);
    if (field(5) != kRunLength && end < file_.size()) lose_trailer(file_.subspan(end), info_);
    info_.held_bytes = module::held_while_decoding(file_, info_);
  }

 private:
  /// OpenCV refuses the type that has red first, which ImageMagick writes. It differs in no more.
  const void* decode() override {
    constexpr std::size_t kType = 23;
    constexpr std::uint8_t kStandard = 1, kRedFirst = 3;
    ByteVector standard(file_.begin(), file_.end());
    if (file_[kType] == kRedFirst) {
      standard[kType] = kStandard;
      info_.bgr = number_at(file_, 12, 4, Endian::big) > 8;
    }
    decoded_ = module::decode(module::Library::opencv, standard, info_);
    info_.channels = decoded_.channels;
    return decoded_.samples.data();
  }

  Bytes file_;
  module::Decoded decoded_;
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
