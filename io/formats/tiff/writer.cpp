#include <libdeflate.h>
#include <tiff.h>

#include "core/buffer.hpp"
#include "core/handle.hpp"
#include "io/deflate/quick_deflater.hpp"
#include "io/formats/tiff/fields.hpp"
#include "io/formats/tiff/group4.hpp"
#include "io/formats/tiff/lossy.hpp"
#include "io/formats/tiff/parts.hpp"
#include "io/formats/tiff/predictor.hpp"
#include "io/image/bilevel.hpp"
#include "io/image/exif.hpp"

// libtiff does not lay out the file. It drops the tags that it does not know, rounds resolutions to
// floats, and cuts a text at its first NUL.
namespace grayhound::io::tiff {
namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t kStripBytes = std::uint64_t{256} << 10U;
// Classic TIFF ends at 4 GiB. The margin is for data that does not compress, and for metadata.
constexpr std::uint64_t kMostClassicBytes = 4'000'000'000;
constexpr std::uint64_t kDirectoryBytes = 256;
constexpr int kDefaultLevel = 1;
// Each piece of JPEG repeats the tables, so it should be large. It holds whole blocks of rows.
constexpr std::uint64_t kJpegRows = 256;
// A page that is too wide for one JPEG stream has tiles in place of strips.
constexpr std::uint64_t kWidestJpeg = 65500;
constexpr std::uint64_t kJpegTileWidth = 1024;
// Fax software and PDF converters expect a page in one strip. This holds A0 at 400 dpi.
constexpr std::uint64_t kGroup4StripBytes = std::uint64_t{32} << 20U;

/// Takes samples of any type but bf16. One to four channels are a picture's, and more are bands
/// without a meaning. Each frame of a stack becomes a page.
class TiffWriter final : public ImageWriter {
 public:
  TiffWriter(Output& output, const WriteOptions& options)
      : output_(output), is_told_to_deflate_(options.compression.has_value()) {
    const int level = options.compression.value_or(kDefaultLevel);
    if (level == 0) return;
    compressor_.reset(libdeflate_alloc_compressor(level));
    if (!compressor_) throw std::bad_alloc();
  }

  void start(const ImageInfo& info) override {
    check_sides(info, "TIFF", 0xffffffff);
    if (output_.size() == 0) {
      const std::uint64_t pages = info.pages * info.frames.value_or(1);
      big_ = info.bytes() + kDirectoryBytes > kMostClassicBytes / pages;
      output_.write(big_ ? "II+\0\x08\0\0\0\0\0\0\0\0\0\0\0"sv : "II*\0\0\0\0\0"sv);
      link_ = word_bytes();
    }
    // EXIF goes before the pixels, because a maker's note has offsets of only 32 bits.
    ByteVector exif;
    exif_pointers_ = copy_exif_ifds(Exif(info.metadata.exif).main(), exif, output_.size(), big_);
    output_.write(exif);
    info_ = info;
    is_group4_ = is_bilevel(info);
    is_jpeg_ = info.quality.kind == Quality::lossy && info.pixel_bytes() == 1 &&
               !is_told_to_deflate_ && !is_group4_;
    row_bytes_ = is_group4_ ? divide_up<std::uint64_t>(info.width, 8) : info.row_bytes();
    strip_rows_ =
        is_jpeg_ ? kJpegRows : (is_group4_ ? kGroup4StripBytes : kStripBytes) / row_bytes_;
    if (!is_tiled()) strip_rows_ = std::clamp<std::uint64_t>(strip_rows_, 1, info.height);
    offsets_.clear();
    sizes_.clear();
    rows_left_ = info.height;
  }

  void write(const std::byte* from, std::size_t pixels) override {
    const std::size_t size = info_.row_bytes();
    for (std::size_t row = 0; row < pixels / info_.width; ++row, from += size, --rows_left_) {
      if (rows_left_ == 0) {
        finish();
        start(info_);
      }
      auto* const to =
          strip_.reserve<std::uint8_t>(strip_rows_ * row_bytes_) + filled_rows_ * row_bytes_;
      const Bytes samples(reinterpret_cast<const std::uint8_t*>(from), size);
      if (is_group4_) {
        pack_bits(from, info_.width, SetBit::is_black, to);
      } else if (predicts()) {
        subtract_neighbours(samples, size_of(info_.type), info_.pixel_bytes(), to);
      } else {
        std::ranges::copy(samples, to);
      }
      if (++filled_rows_ == strip_rows_) write_strip();
    }
  }

  void finish() override {
    if (filled_rows_ > 0) write_strip();
    if (output_.size() % 2 == 1) output_.write("\0"sv);
    std::vector<Field> fields = pixel_fields();
    std::ranges::move(fields_of(info_), std::back_inserter(fields));
    std::ranges::move(exif_pointers_, std::back_inserter(fields));

    const std::uint64_t offset = output_.size();
    const SerialIfd ifd = serialise(std::move(fields), offset, big_);
    output_.write(ifd.bytes);
    if (!big_ && output_.size() > 0xffffffff)
      throw FileError("its later pages take the file past the 4 GiB of a classic TIFF");
    output_.write_at(std::exchange(link_, offset + ifd.link), &offset, word_bytes());
  }

 private:
  [[nodiscard]] std::size_t word_bytes() const { return big_ ? 8 : 4; }

  /// Not all readers know the predictors for floats and for wide integers.
  [[nodiscard]] bool predicts() const {
    return compression() == COMPRESSION_ADOBE_DEFLATE && !is_float(info_.type) &&
           size_of(info_.type) <= 2;
  }
  [[nodiscard]] bool is_tiled() const { return is_jpeg_ && info_.width > kWidestJpeg; }

  [[nodiscard]] std::uint64_t compression() const {
    if (is_group4_) return COMPRESSION_CCITTFAX4;
    if (is_jpeg_) return COMPRESSION_JPEG;
    return compressor_ ? COMPRESSION_ADOBE_DEFLATE : COMPRESSION_NONE;
  }

  [[nodiscard]] std::uint64_t photometric() const {
    if (is_group4_) return PHOTOMETRIC_MINISWHITE;
    return info_.channels == 3 || info_.channels == 4 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK;
  }

  [[nodiscard]] std::vector<Field> pixel_fields() const {
    const auto shorts = [](std::uint16_t tag, std::uint64_t value, std::size_t count = 1) {
      return Field::of_numbers(tag, Field::kShort, std::vector(count, value));
    };
    const Field::Type word = big_ ? Field::kLong8 : Field::kLong;
    const int sample_format = is_float(info_.type)            ? SAMPLEFORMAT_IEEEFP
                              : is_signed_integer(info_.type) ? SAMPLEFORMAT_INT
                                                              : SAMPLEFORMAT_UINT;
    std::vector<Field> fields{
        Field::of_numbers(TIFFTAG_IMAGEWIDTH, Field::kLong, {info_.width}),
        Field::of_numbers(TIFFTAG_IMAGELENGTH, Field::kLong, {info_.height}),
        Field::of_numbers(is_tiled() ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, Field::kLong,
                          {strip_rows_}),
        Field::of_numbers(is_tiled() ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS, word, offsets_),
        Field::of_numbers(is_tiled() ? TIFFTAG_TILEBYTECOUNTS : TIFFTAG_STRIPBYTECOUNTS, word,
                          sizes_),
        shorts(TIFFTAG_BITSPERSAMPLE, is_group4_ ? 1 : 8 * size_of(info_.type), info_.channels),
        shorts(TIFFTAG_SAMPLEFORMAT, sample_format, info_.channels),
        shorts(TIFFTAG_SAMPLESPERPIXEL, info_.channels),
        shorts(TIFFTAG_PHOTOMETRIC, photometric()),
        shorts(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG),
        shorts(TIFFTAG_COMPRESSION, compression()),
    };
    if (is_tiled()) fields.push_back(shorts(TIFFTAG_TILEWIDTH, kJpegTileWidth));
    if (info_.channels > 4) {
      fields.push_back(shorts(TIFFTAG_EXTRASAMPLES, EXTRASAMPLE_UNSPECIFIED, info_.channels - 1));
    } else if (info_.has_alpha()) {
      fields.push_back(shorts(TIFFTAG_EXTRASAMPLES, EXTRASAMPLE_UNASSALPHA));
    }
    if (predicts()) fields.push_back(shorts(TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL));
    return fields;
  }

  void write_strip() {
    const std::span rows(strip_.data<std::uint8_t>(), std::exchange(filled_rows_, 0) * row_bytes_);
    if (is_group4_)
      return write_piece(encode_group4(rows, static_cast<std::uint32_t>(info_.width)));
    Bytes strip = rows;
    if (is_tiled()) {
      for (std::uint64_t left = 0; left < info_.width; left += kJpegTileWidth)
        write_piece(encode_jpeg_piece(info_, strip, left, kJpegTileWidth, kJpegRows));
      return;
    }
    if (is_jpeg_)
      return write_piece(
          encode_jpeg_piece(info_, strip, 0, info_.width, strip.size() / info_.width));
    write_piece(compressor_ ? deflated(strip) : strip);
  }

  Bytes deflated(Bytes strip) {
    // libdeflate makes the other strips far smaller than ISA-L would, and regular patterns too.
    if (!is_told_to_deflate_ && deflating::has_few_matches(strip, size_of(info_.type))) {
      const Bytes packed = quick_.compress(strip, 1, true);
      if (packed.size() > strip.size() / 8) return packed;
    }
    const std::size_t room = libdeflate_zlib_compress_bound(compressor_.get(), strip.size());
    auto* const memory = packed_.reserve<std::uint8_t>(room);
    const Bytes packed(memory, libdeflate_zlib_compress(compressor_.get(), strip.data(),
                                                        strip.size(), memory, room));
    if (packed.empty()) throw FileError("cannot compress the TIFF");
    return packed;
  }

  void write_piece(Bytes piece) {
    offsets_.push_back(output_.size());
    sizes_.push_back(piece.size());
    output_.write(piece);
  }

  Output& output_;
  bool is_told_to_deflate_;
  Handle<libdeflate_compressor*, libdeflate_free_compressor> compressor_;
  deflating::QuickDeflater quick_;
  bool big_ = false;
  std::uint64_t link_ = 0;  ///< Where the offset of the next IFD goes.
  ImageInfo info_;
  std::vector<Field> exif_pointers_;
  bool is_jpeg_ = false;
  bool is_group4_ = false;
  std::uint64_t row_bytes_ = 0;  ///< As the file stores a row.
  std::uint64_t strip_rows_ = 0;
  std::uint64_t filled_rows_ = 0;
  std::uint64_t rows_left_ = 0;
  std::vector<std::uint64_t> offsets_;
  std::vector<std::uint64_t> sizes_;
  Buffer strip_;
  Buffer packed_;
};

}  // namespace

std::unique_ptr<ImageWriter> write(Output& output, const WriteOptions& options) {
  return std::make_unique<TiffWriter>(output, options);
}

}  // namespace grayhound::io::tiff
