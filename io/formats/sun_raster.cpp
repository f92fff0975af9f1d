#include "io/format.hpp"
#include "io/modules/module.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

class SunRasterReader final : public WholeImageReader {
 public:
  SunRasterReader(Input& input, const ReadOptions& options) : file_(input.contents()) {
    info_.width = field(1);
    info_.height = field(2);
    const bool has_palette = field(7) != 0;
    gives_indices_ = options.stored && field(3) <= 8;
    info_.channels = field(3) > 8 || (has_palette && !gives_indices_) ? 3 : 1;
    if (field(3) <= 8) info_.stored_channels = 1;
    const std::uint64_t end = kHeaderBytes + field(7) + checked_product(stride(), info_.height);
    if (field(5) != kRunLength && end < file_.size()) lose_trailer(file_.subspan(end), info_);
    info_.held_bytes = module::held_while_decoding(file_, info_);
  }

 private:
  static constexpr std::uint64_t kHeaderBytes = 32;
  static constexpr std::uint32_t kRunLength = 2;

  [[nodiscard]] std::uint32_t field(std::size_t index) const {
    return number_at(file_, 4 * index, 4, Endian::big);
  }

  [[nodiscard]] std::uint64_t stride() const {
    return divide_up<std::uint64_t>(info_.width * field(3), 16) * 2;
  }

  const void* read_indices() {
    const unsigned bits = field(3);
    if (field(5) == kRunLength || field(5) > 3 || !std::has_single_bit(bits))
      throw FileError("only an uncompressed Sun raster of 1, 2, 4 or 8 bits can give its indices");
    const Bytes rows = slice(file_, kHeaderBytes + field(7), stride() * info_.height);
    indices_.reserve(info_.pixels());
    for (std::size_t row = 0, size = stride(); row < rows.size(); row += size) {
      for (std::uint64_t bit = 0; bit < info_.width * bits; bit += bits)
        indices_.push_back(rows[row + bit / 8] >> (8 - bits - bit % 8) & ((1U << bits) - 1));
    }
    return indices_.data();
  }

  /// OpenCV refuses the type that has red first, which ImageMagick writes. It differs in no more.
  const void* decode() override {
    if (gives_indices_) return read_indices();
    constexpr std::size_t kType = 23;
    constexpr std::uint8_t kStandard = 1, kRedFirst = 3;
    ByteVector standard(file_.begin(), file_.end());
    if (file_[kType] == kRedFirst) {
      standard[kType] = kStandard;
      info_.bgr = field(3) > 8;
    }
    decoded_ = module::decode(module::Library::opencv, standard, info_);
    info_.channels = decoded_.channels;
    return decoded_.samples.data();
  }

  Bytes file_;
  bool gives_indices_ = false;
  ByteVector indices_;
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
