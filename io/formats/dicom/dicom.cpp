#include <array>

#include "core/number.hpp"
#include "io/format.hpp"
#include "io/formats/dicom/data_set.hpp"
#include "io/formats/dicom/frame_check.hpp"
#include "io/modules/module.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

using namespace dicom;

constexpr std::string_view kBaselineJpeg = "1.2.840.10008.1.2.4.50";

void require(bool holds, const std::string& variant) {
  if (!holds) throw FileError(variant + " DICOM is not supported");
}

[[noreturn]] void throw_other_samples() {
  throw FileError("damaged DICOM: its pixel data has other samples than its header gives");
}

/// Gives the stored values: no window or rescale is applied.
class DicomReader final : public WholeImageReader {
 public:
  DicomReader(Input& input, const ReadOptions& /*options*/)
      : data_set_(read_data_set(input.contents())) {
    const std::string_view frames = data_set_.text(kFrames);
    require(frames.empty() || parse_number<double>(frames).value_or(2) <= 1, "multi-frame");
    info_.width = data_set_.word(kColumns).value_or(0);
    info_.height = data_set_.word(kRows).value_or(0);
    read_samples();
    info_.lose(Loss::metadata, "its DICOM elements are left out");
    // Further elements may follow the pixels, so another file need not begin right after them.
    const Bytes rest = input.contents().subspan(data_set_.end);
    const std::size_t next = as_text(rest).find("DICM\2", kPreambleBytes);
    lose_trailer(next == std::string_view::npos ? rest : rest.subspan(next - kPreambleBytes),
                 info_);
    info_.held_bytes = data_set_.encapsulated ? module::held_while_decoding(input.contents(), info_)
                                              : input.contents().size() + info_.bytes();
  }

 private:
  void read_samples() {
    using Model = SampleCoding::Model;
    const std::string photometric(data_set_.text(kPhotometric));
    info_.channels = static_cast<int>(data_set_.word(kSamplesPerPixel).value_or(1));
    const bool colour = info_.channels == 3;
    const bool gray = photometric == "MONOCHROME2" || photometric == "MONOCHROME1";
    is_ycbcr_jpeg_ = photometric.starts_with("YBR_FULL") &&
                     data_set_.text(kTransferSyntax) == kBaselineJpeg && data_set_.encapsulated;
    // JPEG 2000's decoder undoes its own two colour transforms.
    const bool transformed =
        data_set_.encapsulated && (photometric == "YBR_RCT" || photometric == "YBR_ICT");
    require(photometric.empty() || gray || photometric == "RGB" || is_ycbcr_jpeg_ || transformed,
            photometric);
    if ((!colour && info_.channels != 1) || (!photometric.empty() && colour == gray))
      throw FileError("damaged DICOM: its number of samples does not fit its colours");

    const unsigned allocated = data_set_.word(kBitsAllocated).value_or(0);
    require(allocated == 8 || allocated == 16 || allocated == 32,
            std::to_string(allocated) + "-bit");
    const bool is_signed = data_set_.word(kPixelRepresentation) == 1;
    constexpr std::array kTypes{DType::u8,  DType::i8,  DType::u16,
                                DType::i16, DType::u32, DType::i32};
    info_.type = kTypes.at(allocated / 16 * 2 + (is_signed ? 1 : 0));
    bits_ = data_set_.word(kBitsStored).value_or(0);
    if (bits_ == 0 || bits_ > allocated) bits_ = allocated;
    const unsigned top = data_set_.word(kHighBit).value_or(0) + 1;
    if (top > bits_ && top <= allocated && !data_set_.encapsulated) shift_ = top - bits_;
    info_.coding = SampleCoding{.model = colour                         ? Model::rgb
                                         : photometric == "MONOCHROME1" ? Model::inverted_gray
                                                                        : Model::gray,
                                // Signed values are inverted about zero, whatever their bits.
                                .span = bits_ < allocated && !is_signed ? (1U << bits_) - 1 : 0,
                                .stretches = allocated > 16};
  }

  void copy_native() {
    const Bytes pixels = data_set_.values.at(kPixelData);
    if (pixels.size() < info_.bytes())
      throw FileError("damaged DICOM: its pixel data is truncated: it is too short for its size");
    if (pixels.size() / 2 >= info_.bytes() && pixels.size() > 2)
      info_.lose(Loss::samples,
                 "it has more pixel data than one frame, and only the first is used");
    std::byte* const to = samples_.reserve(info_.bytes());
    if (info_.channels == 1 || data_set_.word(kPlanar).value_or(0) == 0) {
      std::memcpy(to, pixels.data(), info_.bytes());
      return;
    }
    const std::size_t size = size_of(info_.type);
    for (std::size_t i = 0; i < 3 * info_.pixels(); ++i)
      std::memcpy(to + i * size, &pixels[(i % 3 * info_.pixels() + i / 3) * size], size);
  }

  /// OpenCV would hand over such a frame's luma and chroma as if they were colours.
  void decode_ycbcr_jpeg(Bytes frame) {
    Input input("", frame);
    const auto jpeg = open_image(kJpeg, input, {.max_pixels = info_.pixels()});
    jpeg->start();
    if (jpeg->info().width != info_.width || jpeg->info().bytes() != info_.bytes() ||
        jpeg->info().pixels() != info_.pixels())
      throw_other_samples();
    jpeg->read(samples_.reserve(info_.bytes()), info_.pixels());
    jpeg->finish();
  }

  void decompress() {
    ByteVector frame;
    for (const Bytes fragment : data_set_.fragments) append(frame, fragment);
    if (is_ycbcr_jpeg_) return decode_ycbcr_jpeg(frame);
    require_whole(data_set_.text(kTransferSyntax), frame, info_);
    module::Decoded decoded =
        module::decode(module::Library::opencv, minimal_file(data_set_, frame), info_);
    if (decoded.channels != info_.channels || size_of(decoded.type) != size_of(info_.type))
      throw_other_samples();
    samples_ = std::move(decoded.samples);
  }

  /// The other bits of a sample may hold an overlay.
  template <class T>
  void keep_stored_bits(std::span<T> samples) const {
    const std::uint64_t mask = (std::uint64_t{1} << bits_) - 1;
    const std::uint64_t sign = std::is_signed_v<T> ? mask / 2 + 1 : 0;
    for (T& sample : samples) {
      const std::uint64_t value = static_cast<std::make_unsigned_t<T>>(sample) >> shift_ & mask;
      sample = static_cast<T>((value ^ sign) - sign);
    }
  }

  const void* decode() override {
    data_set_.encapsulated ? decompress() : copy_native();
    visit_dtype(info_.type, [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>)
        keep_stored_bits(std::span(samples_.data<T>(), info_.pixels() * info_.channels));
    });
    return samples_.data();
  }

  DataSet data_set_;
  bool is_ycbcr_jpeg_ = false;
  unsigned bits_ = 0;
  unsigned shift_ = 0;
  Buffer samples_;
};

}  // namespace

extern const Format kDicom{
    .name = "DICOM",
    .extensions = "dcm",
    .recognise =
        [](Bytes head) { return has_at(head, kPreambleBytes, "DICM") ? Match::likely : Match::no; },
    .read = make_reader<DicomReader>,
};

}  // namespace grayhound::io
