#include "io/formats/tiff/file.hpp"
#include "io/formats/tiff/parts.hpp"
#include "io/image/exif.hpp"

namespace grayhound::io::tiff {
namespace {

constexpr std::uint64_t kStripBytes = std::uint64_t{256} << 10U;
// Classic TIFF ends at 4 GiB. The margin is for data that does not compress, and for metadata.
constexpr std::uint64_t kMostClassicBytes = 4'000'000'000;
constexpr int kDefaultLevel = 1;

class TiffWriter final : public ImageWriter {
 public:
  TiffWriter(Output& output, const WriteOptions& options)
      : output_(output), level_(options.compression.value_or(kDefaultLevel)) {}

  void start(const ImageInfo& info) override {
    check_sides(info, "TIFF", 0xffffffff);
    if (!file_)
      file_ = std::make_unique<File>(output_, info.bytes() > kMostClassicBytes / info.pages);
    pixel_bytes_ = info.pixel_bytes();
    const std::uint64_t rows =
        std::clamp<std::uint64_t>(kStripBytes / info.row_bytes(), 1, info.height);
    strip_bytes_ = rows * info.row_bytes();
    strips_ = 0;
    set_pixel_tags(info, static_cast<std::uint32_t>(rows));
    set_metadata(info.metadata);
  }

  void write(const std::byte* from, std::size_t pixels) override {
    for (Bytes rest(reinterpret_cast<const std::uint8_t*>(from), pixels * pixel_bytes_);
         !rest.empty();) {
      const std::size_t step = std::min(rest.size(), strip_bytes_ - strip_.size());
      append(strip_, rest.first(step));
      rest = rest.subspan(step);
      if (strip_.size() == strip_bytes_) write_strip();
    }
  }

  void finish() override {
    if (!strip_.empty()) write_strip();
    file_->run([&] { return TIFFWriteDirectory(file_->get()) == 1; });
  }

 private:
  void set_pixel_tags(const ImageInfo& info, std::uint32_t strip_rows) {
    const bool floats = info.type == DType::f32;
    file_->set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(info.width));
    file_->set(TIFFTAG_IMAGELENGTH, static_cast<std::uint32_t>(info.height));
    file_->set(TIFFTAG_ROWSPERSTRIP, strip_rows);
    file_->set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * size_of(info.type)));
    file_->set(TIFFTAG_SAMPLESPERPIXEL, info.channels);
    file_->set(TIFFTAG_SAMPLEFORMAT, floats ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT);
    file_->set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    file_->set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    const std::uint16_t straight_alpha = EXTRASAMPLE_UNASSALPHA;
    if (info.has_alpha()) file_->set(TIFFTAG_EXTRASAMPLES, 1, &straight_alpha);
    if (level_ == 0) return;
    file_->set(TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
    file_->set(TIFFTAG_ZIPQUALITY, level_);
    // Not all readers know the predictor for floats.
    if (!floats) file_->set(TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
  }

  void set_metadata(const Metadata& metadata) {
    if (metadata.dpi) {
      file_->set(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
      file_->set(TIFFTAG_XRESOLUTION, metadata.dpi->x);
      file_->set(TIFFTAG_YRESOLUTION, metadata.dpi->y);
    }
    const auto set_block = [&](std::uint32_t tag, Bytes block) {
      if (!block.empty()) file_->set(tag, static_cast<std::uint32_t>(block.size()), block.data());
    };
    set_block(TIFFTAG_XMLPACKET, metadata.xmp);
    set_block(TIFFTAG_ICCPROFILE, metadata.gray_profile);
    const Exif exif(metadata.exif);
    for (const auto& [tag, text] : exif.texts()) {
      // tifffile and OME describe the channels in words, and their readers would look for the
      // colours.
      const bool stale = text.starts_with(R"({"shape")") || text.find("<OME") != std::string::npos;
      if (!stale) file_->set(tag, text.c_str());
    }
    if (TIFFIsBigTIFF(file_->get()) != 0) return;
    // We append these two ourselves, since libtiff would drop every tag that it does not know.
    for (const std::uint16_t tag : {Exif::kPhotoFolder, Exif::kGpsFolder}) {
      const std::uint64_t offset = output_.size() + output_.size() % 2;
      const ByteVector folder = exif.relocate(tag, offset);
      if (folder.empty()) continue;
      output_.write_at(offset, folder.data(), folder.size());
      file_->set(tag, offset);
    }
  }

  void write_strip() {
    const auto size = static_cast<tmsize_t>(strip_.size());
    file_->run([&] {
      return TIFFWriteEncodedStrip(file_->get(), strips_++, strip_.data(), size) == size;
    });
    strip_.clear();
  }

  Output& output_;
  int level_;
  std::unique_ptr<File> file_;
  std::size_t pixel_bytes_ = 0;
  std::size_t strip_bytes_ = 0;
  std::uint32_t strips_ = 0;
  ByteVector strip_;
};

}  // namespace

std::unique_ptr<ImageWriter> write(Output& output, const WriteOptions& options) {
  return std::make_unique<TiffWriter>(output, options);
}

}  // namespace grayhound::io::tiff
