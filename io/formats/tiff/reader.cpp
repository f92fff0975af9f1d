#include <fmt/core.h>

#include <cstring>

#include "core/buffer.hpp"
#include "io/formats/tiff/fields.hpp"
#include "io/formats/tiff/gdal.hpp"
#include "io/formats/tiff/jbig.hpp"
#include "io/formats/tiff/lossy.hpp"
#include "io/formats/tiff/parts.hpp"
#include "io/formats/tiff/piece_check.hpp"
#include "io/formats/tiff/pixels.hpp"
#include "io/formats/tiff/structure.hpp"

namespace grayhound::io::tiff {
namespace {

// A strip larger than this is decoded a row at a time, where its compression allows.
constexpr std::uint64_t kMostStripBytes = std::uint64_t{8} << 20U;
// Tiles may overhang the image, but a tile this large around a smaller image is a damaged header.
constexpr std::uint64_t kMostOverhangPixels = std::uint64_t{1} << 24U;
// libtiff stops counting near here, and would hide the rest.
constexpr std::uint64_t kMostPages = 65534;

/// Decodes a band of rows at a time: a strip, or a row of tiles, of every plane.
class TiffReader final : public ImageReader {
 public:
  TiffReader(Input& input, const ReadOptions& options)
      : input_(input),
        view_(input),
        file_(input),
        check_(file_, input),
        max_pixels_(options.max_pixels),
        in_place_(options.in_place) {
    // A broken link to a next page is what a truncated file looks like.
    std::uint64_t ifds = 0;
    file_.run([&] { return (ifds = TIFFNumberOfDirectories(file_.get())) > 0; });
    if (ifds > kMostPages)
      throw FileError(fmt::format("the TIFF is past the limit of {} pages", kMostPages));
    // In a pipe, further files may follow.
    structure_ = read_structure(view_, ifds, options.takes_inventory || input.is_stream());
    read_page_header();
  }

  void start() override {
    next_row_ = band_end_ = 0;
    checks_ahead_ = by_rows_ || pixels_->needs_libtiff_colours() || !check_.is_deflated();
    // Before memory is spent on what may not be there.
    if (checks_ahead_) check_.require_whole(0);
    band_.reserve(band_rows_ * band_row_bytes_);
    // The tiles beside a crop are not decoded, but their samples are looked up in a palette.
    if (crop_ && tiled_) std::memset(band_.data(), 0, band_rows_ * band_row_bytes_);
    piece_.reserve(piece_bytes_);
  }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    for (std::size_t left = pixels / info_.width; left > 0;
         --left, ++next_row_, to += info_.row_bytes()) {
      if (next_row_ == band_end_) decode_band();
      if (crop_ && !crop_->y.has_any(next_row_, next_row_ + 1)) continue;
      const std::byte* const row = band_.data() + next_row_ % band_rows_ * band_row_bytes_;
      if (pixels_->needs_libtiff_colours()) {
        for (std::size_t x = 0; x < info_.width; ++x) std::memcpy(to + 3 * x, row + 4 * x, 3);
      } else {
        pixels_->interpret(row, info_.width, to);
      }
    }
    return pixels;
  }

  bool is_gray_as_colour() override { return pixels_->has_gray_palette(); }

  bool next_page() override { return go_to_page(page_ + 1); }

  bool go_to_page(std::uint64_t index) override {
    if (index >= structure_.pages()) return false;
    page_ = index;
    crop_.reset();
    if (structure_.planes == 1) {
      read_page_header();
    } else {
      keep_only_geometry(info_.metadata);
    }
    return true;
  }

  bool narrow(const Crop& crop) override {
    crop_ = crop;
    return false;
  }

 private:
  /// The rest of a stack's metadata belongs to its first page alone.
  static void keep_only_geometry(Metadata& metadata) {
    metadata = {.orientation = metadata.orientation,
                .dpi = metadata.dpi,
                .aspect = metadata.aspect,
                .tiff_fields = std::move(metadata.tiff_fields),
                .pins_orientation = metadata.pins_orientation};
    std::erase_if(metadata.tiff_fields, [](const Field& field) {
      return field.tag != TIFFTAG_XRESOLUTION && field.tag != TIFFTAG_YRESOLUTION &&
             field.tag != TIFFTAG_RESOLUTIONUNIT;
    });
  }

  void read_page_header() {
    const std::uint64_t offset = structure_.ifds[page_];
    if (offset != TIFFCurrentDirOffset(file_.get()))
      file_.run([&] { return TIFFSetSubDirectory(file_.get(), offset) == 1; }, false);
    // The first page's description may speak for them all.
    const bool pins_orientation = info_.metadata.pins_orientation;
    info_ = {};
    info_.metadata.pins_orientation = pins_orientation;
    info_.pages = structure_.pages();
    info_.losses = structure_.losses;
    info_.width = file_.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
    info_.height = file_.field<std::uint32_t>(TIFFTAG_IMAGELENGTH);
    check_dimensions(info_, max_pixels_);
    pixels_ = std::make_unique<Pixels>(file_, info_);
    read_geometry();
    const Ifd ifd(view_, offset);
    require_one_plane(ifd);
    // libtiff takes a picture whose palette it cannot read for gray.
    if (ifd.integer(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_PALETTE &&
        !ifd.value(TIFFTAG_COLORMAP).empty() &&
        file_.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) != PHOTOMETRIC_PALETTE) {
      throw FileError("damaged TIFF: its ColorMap has the wrong size or type");
    }
    if (ifd.integer(TIFFTAG_PHOTOMETRIC) != PHOTOMETRIC_PALETTE &&
        (ifd.find(kGdalMetadata) != nullptr || ifd.find(kGdalNodata) != nullptr)) {
      GdalBands gdal(ifd, info_.channels, info_.type);
      info_.nodata = std::move(gdal.nodata);
      info_.packings = std::move(gdal.packings);
    }
    read_fields(ifd, info_);
    if (in_place_) info_.quality = quality_of(view_, ifd);
  }

  /// Philips' slides give the number of their pyramid's levels as the depth of the image and of its
  /// tiles. So a page is a volume only if it has the data of more than one plane.
  void require_one_plane(const Ifd& ifd) {
    if (file_.field<std::uint32_t>(TIFFTAG_IMAGEDEPTH, 1) <= 1) return;
    const std::uint64_t pieces =
        planes_ * divide_up(info_.width, piece_width_) * divide_up(info_.height, piece_rows_);
    const std::size_t stored = std::max(ifd.integers(TIFFTAG_TILEOFFSETS).size(),
                                        ifd.integers(TIFFTAG_STRIPOFFSETS).size());
    if (stored > pieces || first_piece_has_two_planes(ifd))
      throw FileError("a TIFF volume is not supported");
    file_.set(TIFFTAG_IMAGEDEPTH, std::uint32_t{1});
    file_.set(TIFFTAG_TILEDEPTH, std::uint32_t{1});
  }

  bool first_piece_has_two_planes(const Ifd& ifd) {
    const auto compression = file_.field<std::uint16_t>(TIFFTAG_COMPRESSION);
    const std::uint64_t rows = tiled_ ? piece_rows_ : std::min(piece_rows_, info_.height);
    const std::uint64_t size = 2 * rows * piece_row_bytes_;
    const auto sizes = ifd.integers(tiled_ ? TIFFTAG_TILEBYTECOUNTS : TIFFTAG_STRIPBYTECOUNTS);
    if (sizes.empty()) return false;
    if (compression == COMPRESSION_NONE) return sizes[0] >= size;
    // A JPEG stream holds one plane.
    if (!tiled_ || compression == COMPRESSION_JPEG) return false;
    if (sizes[0] > view_.size()) throw_truncated();
    ByteVector stored(sizes[0]);
    ByteVector planes(size);
    bool decodes = false;
    // libtiff's other calls stop at the end of a tile's first plane.
    const auto decode = [&] {
      const tmsize_t read = TIFFReadRawTile(file_.get(), 0, stored.data(), std::ssize(stored));
      decodes = read > 0 && TIFFReadFromUserBuffer(file_.get(), 0, stored.data(), read,
                                                   planes.data(), std::ssize(planes)) == 1;
      return read > 0;
    };
    file_.run(decode, false);
    return decodes;
  }

  void read_geometry() {
    tiled_ = TIFFIsTiled(file_.get()) != 0;
    const bool planar = file_.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    planes_ = planar ? pixels_->samples_per_pixel() : 1;
    piece_width_ = tiled_ ? file_.field<std::uint32_t>(TIFFTAG_TILEWIDTH) : info_.width;
    piece_rows_ = file_.field<std::uint32_t>(tiled_ ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
    if (piece_width_ == 0 || piece_rows_ == 0 ||
        (tiled_ &&
         piece_width_ * piece_rows_ > std::max(4 * info_.pixels(), kMostOverhangPixels))) {
      throw FileError(
          "damaged TIFF: its tiles or strips are empty, or past the limit of 4 times the image");
    }
    band_rows_ = std::min(piece_rows_, info_.height);
    piece_row_bytes_ = divide_up<std::uint64_t>(
        piece_width_ * pixels_->samples_per_pixel() / planes_ * pixels_->bits(), 8);
    const auto compression = file_.field<std::uint16_t>(TIFFTAG_COMPRESSION);
    is_jbig_ = compression == COMPRESSION_JBIG;
    const bool by_rows_works = compression == COMPRESSION_NONE || compression == COMPRESSION_LZW ||
                               compression == COMPRESSION_ADOBE_DEFLATE ||
                               compression == COMPRESSION_DEFLATE;
    by_rows_ = !tiled_ && planes_ == 1 && by_rows_works && !pixels_->needs_libtiff_colours() &&
               piece_row_bytes_ > kMostStripBytes / band_rows_;
    if (by_rows_) band_rows_ = 1;
    piece_bytes_ = checked_product(tiled_ ? piece_rows_ : band_rows_, piece_row_bytes_);
    band_row_bytes_ =
        info_.width * (pixels_->needs_libtiff_colours()
                           ? 4
                           : pixels_->samples_per_pixel() * size_of(pixels_->sample_type()));
    const std::uint64_t band_bytes = checked_product(band_rows_, band_row_bytes_);
    if (std::max(band_bytes, piece_bytes_) / 32 > std::max(max_pixels_, kMostOverhangPixels)) {
      throw FileError("the TIFF's channels are past the limit that --max-pixels sets");
    }
    std::uint64_t stored_bytes = 0;
    file_.run([&] { return stored_bytes = TIFFGetStrileByteCount(file_.get(), 0), true; }, false);
    info_.held_bytes =
        band_bytes + piece_bytes_ + std::min(stored_bytes, input_.size().value_or(0));
  }

  void decode_band() {
    const std::uint64_t rows = std::min(band_rows_, info_.height - next_row_);
    band_end_ = next_row_ + rows;
    // A strip that is decoded by rows is still decoded whole or not at all.
    const std::uint64_t strip_end = (next_row_ / piece_rows_ + 1) * piece_rows_;
    if (crop_ && !crop_->y.has_any(strip_end - piece_rows_, strip_end)) return;
    if (checks_ahead_ && next_row_ > 0 && next_row_ % piece_rows_ == 0)
      check_.require_whole(static_cast<std::uint32_t>(next_row_));
    if (pixels_->needs_libtiff_colours()) return decode_with_libtiff_colours(rows);
    const std::size_t samples = pixels_->samples_per_pixel();
    const std::size_t sample_bytes = size_of(pixels_->sample_type());
    for (std::size_t plane = 0; plane < planes_; ++plane) {
      for (std::uint64_t x = 0; x < info_.width; x += piece_width_) {
        if (crop_ && !crop_->x.has_any(x, x + piece_width_)) continue;
        decode_piece(static_cast<std::uint32_t>(x), static_cast<std::uint16_t>(plane), rows);
        for (std::uint64_t row = 0; row < rows; ++row) {
          pixels_->unpack(
              piece_.data<std::uint8_t>() + row * piece_row_bytes_,
              std::min(piece_width_, info_.width - x) * samples / planes_,
              band_.data() + row * band_row_bytes_ + (x * samples + plane) * sample_bytes, planes_);
        }
      }
    }
  }

  void decode_piece(std::uint32_t x, std::uint16_t plane, std::uint64_t rows) {
    TIFF* const tiff = file_.get();
    const auto y = static_cast<std::uint32_t>(next_row_);
    const auto size = static_cast<tmsize_t>(tiled_ ? piece_bytes_ : rows * piece_row_bytes_);
    if (structure_.planes > 1 && page_ > 0) return read_from_stack(plane, size);
    const std::uint32_t index =
        tiled_ ? TIFFComputeTile(tiff, x, y, 0, plane) : TIFFComputeStrip(tiff, y, plane);
    if (is_jbig_) return decode_jbig(file_, index, piece_.data(), size);
    // Some decoders leave rows untouched, and those must not show an earlier image.
    std::memset(piece_.data(), 0, size);
    file_.run([&] {
      if (by_rows_)
        return TIFFScanlineSize(tiff) == size && TIFFReadScanline(tiff, piece_.data(), y, 0) == 1;
      return (tiled_ ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, index, piece_.data(),
                                                                   size) == size;
    });
    if (checks_ahead_ || check_.vouches_for(index, Bytes(piece_.data<std::uint8_t>(), size),
                                            piece_row_bytes_, piece_row_bytes_ / piece_width_))
      return;
    checks_ahead_ = true;
    check_.require_whole(y);
    decode_piece(x, plane, rows);
  }

  /// libtiff knows only the first image of a stack. The others lie behind it, in the same layout.
  void read_from_stack(std::uint16_t plane, std::size_t size) {
    const std::uint64_t row = plane * info_.height + next_row_;
    input_.read_at(TIFFGetStrileOffset(file_.get(), 0) + page_ * structure_.plane_bytes +
                       row * piece_row_bytes_,
                   piece_.data(), size);
    if (TIFFIsByteSwapped(file_.get()) != 0)
      swap_bytes(piece_.data(), pixels_->bits() / 8, size * 8 / pixels_->bits());
  }

  void decode_with_libtiff_colours(std::uint64_t rows) {
    std::array<char, 1024> refusal{};
    TIFFRGBAImage image{};
    bool begun = false;
    file_.run([&] {
      begun = TIFFRGBAImageBegin(&image, file_.get(), 1, refusal.data()) == 1;
      if (!begun) return true;
      const Handle<TIFFRGBAImage*, TIFFRGBAImageEnd> owner(&image);
      // The rows as they are stored: orientation is applied later, as for every format.
      image.req_orientation = image.orientation;
      image.row_offset = static_cast<int>(next_row_);
      return TIFFRGBAImageGet(&image, band_.data<std::uint32_t>(), image.width,
                              static_cast<std::uint32_t>(rows)) == 1;
    });
    if (!begun) throw FileError(std::string("unsupported TIFF: ") + refusal.data());
  }

  Input& input_;
  FileView view_;
  File file_;
  PieceCheck check_;
  std::uint64_t max_pixels_;
  bool in_place_;
  Structure structure_;
  std::uint64_t page_ = 0;
  std::optional<Crop> crop_;
  std::unique_ptr<Pixels> pixels_;
  bool tiled_ = false;
  bool is_jbig_ = false;
  bool by_rows_ = false;
  bool checks_ahead_ = true;
  std::size_t planes_ = 1;
  std::uint64_t piece_width_ = 0;
  std::uint64_t piece_rows_ = 0;
  std::uint64_t piece_row_bytes_ = 0;
  std::uint64_t piece_bytes_ = 0;
  std::uint64_t band_rows_ = 0;
  std::uint64_t band_row_bytes_ = 0;
  Buffer piece_;
  Buffer band_;
  std::uint64_t next_row_ = 0;
  std::uint64_t band_end_ = 0;
};

}  // namespace

std::unique_ptr<ImageReader> read(Input& input, const ReadOptions& options) {
  return std::make_unique<TiffReader>(input, options);
}

}  // namespace grayhound::io::tiff
