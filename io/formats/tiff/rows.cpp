#include "io/formats/tiff/rows.hpp"

#include <cstring>

#include "io/formats/tiff/fields.hpp"
#include "io/formats/tiff/jbig.hpp"

namespace grayhound::io::tiff {
namespace {

// A strip larger than this is decoded a row at a time, where its compression allows.
constexpr std::uint64_t kMostStripBytes = std::uint64_t{8} << 20U;
// Tiles may overhang the image, but a tile this large around a smaller image is a damaged header.
constexpr std::uint64_t kMostOverhangPixels = std::uint64_t{1} << 24U;

}  // namespace

std::uint64_t Rows::count_ifds() {
  std::uint64_t ifds = 0;
  file_.run([&] { return (ifds = TIFFNumberOfDirectories(file_.get())) > 0; });
  return ifds;
}

void Rows::open(const Ifd& ifd, bool gives_indices, ImageInfo& info) {
  if (ifd.offset() != TIFFCurrentDirOffset(file_.get()))
    file_.run([&] { return TIFFSetSubDirectory(file_.get(), ifd.offset()) == 1; }, false);
  info.width = width_ = file_.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
  info.height = height_ = file_.field<std::uint32_t>(TIFFTAG_IMAGELENGTH);
  check_dimensions(info, max_pixels_);
  pixels_ = std::make_unique<Pixels>(file_, is_georeferenced(ifd), gives_indices, info);
  read_geometry(info);
  require_one_plane(ifd);
  // libtiff takes a picture whose palette it cannot read for gray.
  if (ifd.integer(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_PALETTE &&
      !ifd.value(TIFFTAG_COLORMAP).empty() &&
      file_.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) != PHOTOMETRIC_PALETTE) {
    throw FileError("damaged TIFF: its ColorMap has the wrong size or type");
  }
  find_sparse_pieces(ifd);
}

void Rows::start(const std::optional<Crop>& crop) {
  crop_ = crop;
  next_row_ = band_end_ = 0;
  checks_ahead_ = by_rows_ || pixels_->needs_libtiff_colours() || !check_.is_deflated();
  // Before memory is spent on what may not be there.
  if (checks_ahead_) require_whole();
  band_.reserve(band_rows_ * band_row_bytes_);
  // The tiles beside a crop are not decoded, but their samples are looked up in a palette.
  if (crop_ && tiled_) std::memset(band_.data(), 0, band_rows_ * band_row_bytes_);
  piece_.reserve(piece_bytes_);
}

const std::byte* Rows::next() {
  if (next_row_ == band_end_) decode_band();
  const std::uint64_t y = next_row_++;
  if (crop_ && !crop_->y.has_any(y, y + 1)) return nullptr;
  return band_.data() + y % band_rows_ * band_row_bytes_;
}

/// libtiff gives the same zeros for a piece that the IFD does not list at all, which is damage.
void Rows::find_sparse_pieces(const Ifd& ifd) {
  sparse_.clear();
  sparse_fill_ = 0;
  const auto offsets = ifd.integers(tiled_ ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS);
  if (std::ranges::count(offsets, 0) == 0 || pixels_->needs_libtiff_colours()) return;
  const auto sizes = ifd.integers(tiled_ ? TIFFTAG_TILEBYTECOUNTS : TIFFTAG_STRIPBYTECOUNTS);
  for (std::size_t i = 0; i < std::min(offsets.size(), sizes.size()); ++i)
    sparse_.push_back(offsets[i] == 0 && sizes[i] == 0);
  const std::uint64_t strip_rows = ifd.integer(TIFFTAG_ROWSPERSTRIP).value_or(height_);
  listed_piece_rows_ = tiled_ ? piece_rows_ : std::clamp<std::uint64_t>(strip_rows, 1, height_);
}

bool Rows::is_sparse(std::uint64_t x, std::size_t plane) const {
  if (sparse_.empty()) return false;
  const std::uint64_t row =
      plane * divide_up(height_, listed_piece_rows_) + next_row_ / listed_piece_rows_;
  const std::uint64_t index = row * divide_up(width_, piece_width_) + x / piece_width_;
  return index < sparse_.size() && sparse_[index];
}

/// Checks the pieces that begin at the next row.
void Rows::require_whole() {
  for (std::size_t plane = 0; plane < planes_; ++plane) {
    for (std::uint64_t x = 0; x < width_; x += piece_width_) {
      if (is_sparse(x, plane)) continue;
      check_.require_whole(static_cast<std::uint32_t>(x), static_cast<std::uint32_t>(next_row_),
                           static_cast<std::uint16_t>(plane));
    }
  }
}

/// Philips' slides give the number of their pyramid's levels as the depth of the image and of its
/// tiles. So a page is a volume only if it has the data of more than one plane.
void Rows::require_one_plane(const Ifd& ifd) {
  if (file_.field<std::uint32_t>(TIFFTAG_IMAGEDEPTH, 1) <= 1) return;
  const std::uint64_t pieces =
      planes_ * divide_up(width_, piece_width_) * divide_up(height_, piece_rows_);
  const std::size_t stored =
      std::max(ifd.integers(TIFFTAG_TILEOFFSETS).size(), ifd.integers(TIFFTAG_STRIPOFFSETS).size());
  if (stored > pieces || first_piece_has_two_planes(ifd))
    throw FileError("a TIFF volume is not supported");
  file_.set(TIFFTAG_IMAGEDEPTH, std::uint32_t{1});
  file_.set(TIFFTAG_TILEDEPTH, std::uint32_t{1});
}

bool Rows::first_piece_has_two_planes(const Ifd& ifd) {
  const auto compression = file_.field<std::uint16_t>(TIFFTAG_COMPRESSION);
  const std::uint64_t rows = tiled_ ? piece_rows_ : std::min(piece_rows_, height_);
  const std::uint64_t size = 2 * rows * piece_row_bytes_;
  const auto sizes = ifd.integers(tiled_ ? TIFFTAG_TILEBYTECOUNTS : TIFFTAG_STRIPBYTECOUNTS);
  if (sizes.empty()) return false;
  if (compression == COMPRESSION_NONE) return sizes[0] >= size;
  // A JPEG stream holds one plane.
  if (!tiled_ || compression == COMPRESSION_JPEG) return false;
  if (sizes[0] > file_.size()) throw_truncated();
  ByteVector stored(sizes[0]);
  ByteVector planes(size);
  bool decodes = false;
  // libtiff's other calls stop at the end of a tile's first plane.
  const auto decode = [&] {
    const tmsize_t read = TIFFReadRawTile(file_.get(), 0, stored.data(), std::ssize(stored));
    decodes = read > 0 && TIFFReadFromUserBuffer(file_.get(), 0, stored.data(), read, planes.data(),
                                                 std::ssize(planes)) == 1;
    return read > 0;
  };
  file_.run(decode, false);
  return decodes;
}

void Rows::read_geometry(ImageInfo& info) {
  tiled_ = TIFFIsTiled(file_.get()) != 0;
  const bool planar = file_.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  planes_ = planar ? pixels_->samples_per_pixel() : 1;
  piece_width_ = tiled_ ? file_.field<std::uint32_t>(TIFFTAG_TILEWIDTH) : width_;
  piece_rows_ = file_.field<std::uint32_t>(tiled_ ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
  if (piece_width_ == 0 || piece_rows_ == 0 ||
      (tiled_ && piece_width_ * piece_rows_ > std::max(4 * info.pixels(), kMostOverhangPixels))) {
    throw FileError(
        "damaged TIFF: its tiles or strips are empty, or past the limit of 4 times the image");
  }
  band_rows_ = std::min(piece_rows_, height_);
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
  band_row_bytes_ = width_ * (pixels_->needs_libtiff_colours()
                                  ? 4
                                  : pixels_->samples_per_pixel() * size_of(pixels_->sample_type()));
  const std::uint64_t band_bytes = checked_product(band_rows_, band_row_bytes_);
  if (std::max(band_bytes, piece_bytes_) / 32 > std::max(max_pixels_, kMostOverhangPixels)) {
    throw FileError("the TIFF's channels are past the limit that --max-pixels sets");
  }
  std::uint64_t stored_bytes = 0;
  file_.run([&] { return stored_bytes = TIFFGetStrileByteCount(file_.get(), 0), true; }, false);
  info.held_bytes = band_bytes + piece_bytes_ + std::min(stored_bytes, input_.size().value_or(0));
}

void Rows::decode_band() {
  const std::uint64_t rows = std::min(band_rows_, height_ - next_row_);
  band_end_ = next_row_ + rows;
  // A strip that is decoded by rows is still decoded whole or not at all.
  const std::uint64_t strip_end = (next_row_ / piece_rows_ + 1) * piece_rows_;
  if (crop_ && !crop_->y.has_any(strip_end - piece_rows_, strip_end)) return;
  if (checks_ahead_ && next_row_ > 0 && next_row_ % piece_rows_ == 0) require_whole();
  if (pixels_->needs_libtiff_colours()) return decode_with_libtiff_colours(rows);
  const std::size_t samples = pixels_->samples_per_pixel();
  const std::size_t sample_bytes = size_of(pixels_->sample_type());
  for (std::size_t plane = 0; plane < planes_; ++plane) {
    for (std::uint64_t x = 0; x < width_; x += piece_width_) {
      if (crop_ && !crop_->x.has_any(x, x + piece_width_)) continue;
      const bool is_absent = is_sparse(x, plane);
      if (!is_absent)
        decode_piece(static_cast<std::uint32_t>(x), static_cast<std::uint16_t>(plane), rows);
      const std::size_t count = std::min(piece_width_, width_ - x) * samples / planes_;
      for (std::uint64_t row = 0; row < rows; ++row) {
        std::byte* const to =
            band_.data() + row * band_row_bytes_ + (x * samples + plane) * sample_bytes;
        if (is_absent) {
          pixels_->fill(sparse_fill_, count, to, planes_);
        } else {
          pixels_->unpack(piece_.data<std::uint8_t>() + row * piece_row_bytes_, count, to, planes_);
        }
      }
    }
  }
}

void Rows::decode_piece(std::uint32_t x, std::uint16_t plane, std::uint64_t rows) {
  TIFF* const tiff = file_.get();
  const auto y = static_cast<std::uint32_t>(next_row_);
  const auto size = static_cast<tmsize_t>(tiled_ ? piece_bytes_ : rows * piece_row_bytes_);
  if (stack_offset_ != 0) return read_from_stack(plane, size);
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
  require_whole();
  decode_piece(x, plane, rows);
}

/// libtiff knows only the first image of a stack. The others lie behind it, in the same layout.
void Rows::read_from_stack(std::uint16_t plane, std::size_t size) {
  const std::uint64_t row = plane * height_ + next_row_;
  input_.read_at(TIFFGetStrileOffset(file_.get(), 0) + stack_offset_ + row * piece_row_bytes_,
                 piece_.data(), size);
  if (TIFFIsByteSwapped(file_.get()) != 0)
    swap_bytes(piece_.data(), pixels_->bits() / 8, size * 8 / pixels_->bits());
}

void Rows::decode_with_libtiff_colours(std::uint64_t rows) {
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

}  // namespace grayhound::io::tiff
