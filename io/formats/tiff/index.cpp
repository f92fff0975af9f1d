#include "io/formats/tiff/parts.hpp"
#include "io/formats/tiff/rows.hpp"
#include "io/image/ifd.hpp"
#include "io/packed_streams.hpp"

// Describes a TIFF for the GPU, which takes whole bytes in Deflate or LZW.
namespace grayhound::io::tiff {
namespace {

bool is_unpacked_on_gpu(std::uint64_t compression) {
  return compression == COMPRESSION_LZW || compression == COMPRESSION_ADOBE_DEFLATE ||
         compression == COMPRESSION_DEFLATE;
}

/// Gives nothing for one that libtiff would refuse.
std::optional<RasterShape::Predictor> predictor_of(File& file, DType type) {
  switch (file.field<std::uint16_t>(TIFFTAG_PREDICTOR, PREDICTOR_NONE)) {
    case PREDICTOR_NONE: return RasterShape::Predictor::none;
    case PREDICTOR_HORIZONTAL: return RasterShape::Predictor::horizontal;
    case PREDICTOR_FLOATINGPOINT:
      if (is_float(type)) return RasterShape::Predictor::floating_point;
      [[fallthrough]];
    default: return std::nullopt;
  }
}

}  // namespace

bool suits_gpu(Input& input) {
  // The IFD of a compressed member may lie at its end.
  if (!input.size()) return true;
  const FileView file = FileView::of_parts(input);
  const Ifd ifd = Ifd::first_of(file);
  const std::vector<std::uint64_t> bits = ifd.integers(TIFFTAG_BITSPERSAMPLE);
  // A map's further images are mostly its overviews, which are no pages.
  const auto next_kind = Ifd(file, ifd.next()).integer(TIFFTAG_SUBFILETYPE);
  return is_unpacked_on_gpu(ifd.integer(TIFFTAG_COMPRESSION).value_or(COMPRESSION_NONE)) &&
         !bits.empty() && bits[0] % 8 == 0 &&
         ifd.integer(TIFFTAG_PHOTOMETRIC) != PHOTOMETRIC_PALETTE &&
         (ifd.next() == 0 || next_kind == FILETYPE_REDUCEDIMAGE);
}

std::optional<RasterIndex> Rows::index() {
  const auto compression = file_.field<std::uint16_t>(TIFFTAG_COMPRESSION);
  if (!is_unpacked_on_gpu(compression) || !pixels_->is_direct() || planes_ > 1 ||
      !sparse_.empty() || pixels_->bits() != 8 * size_of(pixels_->sample_type()) ||
      file_.field<std::uint16_t>(TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB ||
      piece_width_ > RasterShape::kLongestSide)
    return std::nullopt;
  const auto predictor = predictor_of(file_, pixels_->sample_type());
  if (!predictor) return std::nullopt;

  TIFF* const tiff = file_.get();
  const Bytes file = input_.contents();
  RasterIndex index{.data_bytes = file.size()};
  RasterShape& shape = index.shape;
  shape.width = width_;
  shape.height = height_;
  shape.channels = pixels_->samples_per_pixel();
  shape.sample_bytes = size_of(pixels_->sample_type());
  shape.piece_width = piece_width_;
  shape.piece_rows = piece_rows_;
  shape.is_big_endian = TIFFIsBigEndian(tiff) != 0;
  shape.predictor = *predictor;
  for (std::uint64_t y = 0; y < height_; y += piece_rows_) {
    const std::uint64_t rows = tiled_ ? piece_rows_ : std::min(piece_rows_, height_ - y);
    for (std::uint64_t x = 0; x < width_; x += piece_width_) {
      std::uint64_t offset = 0, size = 0;
      file_.run([&] {
        const auto number = static_cast<std::uint32_t>(index.streams.size());
        offset = TIFFGetStrileOffset(tiff, number);
        size = TIFFGetStrileByteCount(tiff, number);
        return true;
      });
      // libtiff warns of a length that is far more than the piece could need.
      if (offset == 0 || size > 4096 + 2 * rows * piece_row_bytes_) return std::nullopt;
      const auto stream = (compression == COMPRESSION_LZW ? lzw_stream : zlib_stream)(
          slice(file, offset, size), offset, rows * piece_row_bytes_);
      if (!stream) return std::nullopt;
      index.streams.push_back(*stream);
    }
  }
  return index;
}

}  // namespace grayhound::io::tiff
