#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/buffer.hpp"
#include "core/raster_index.hpp"
#include "io/formats/tiff/piece_check.hpp"
#include "io/formats/tiff/pixels.hpp"

namespace grayhound::io::tiff {

/// Gives the rows of one image of a file, be it a page or a mask. It decodes a band of rows at a
/// time: a strip, or a row of tiles, of every plane.
///
/// A page of one strip is held whole if it is planar, or has a compression other than LZW or
/// Deflate. libtiff 4.5 cannot decode LERC whose interleaved bands have NaNs in different places.
class Rows {
 public:
  Rows(Input& input, std::uint64_t max_pixels)
      : input_(input), file_(input), check_(file_, input), max_pixels_(max_pixels) {}

  /// Throws FileError for a broken link to a next IFD, which is what a truncated file looks like.
  std::uint64_t count_ifds();

  /// Moves to an image, and sets the size, the samples and the held bytes of `info`. With
  /// `gives_indices`, a palette is not applied.
  void open(const Ifd& ifd, bool gives_indices, ImageInfo& info);
  [[nodiscard]] const Pixels& pixels() const { return *pixels_; }

  /// A sparse strip or tile, which has neither an offset nor a length, is full of this number.
  void fill_sparse_with(Number number) { sparse_fill_ = number; }
  /// Moves to a later plane of a stack that has only one IFD. It lies this far behind the first.
  void move_in_stack(std::uint64_t bytes) { stack_offset_ = bytes; }

  /// The strips and tiles outside a crop are not decoded.
  void start(const std::optional<Crop>& crop);
  /// Gives a row as Pixels::unpack() leaves it, or null if it lies outside the crop.
  const std::byte* next();

  /// Describes the image for a GPU, if that can give the same rows. The input must be in memory.
  std::optional<RasterIndex> index();

 private:
  void read_geometry(ImageInfo& info);
  void require_one_plane(const Ifd& ifd);
  bool first_piece_has_two_planes(const Ifd& ifd);
  void find_sparse_pieces(const Ifd& ifd);
  [[nodiscard]] bool is_sparse(std::uint64_t x, std::size_t plane) const;
  void require_whole();
  void decode_band();
  void decode_piece(std::uint32_t x, std::uint16_t plane, std::uint64_t rows);
  void read_from_stack(std::uint16_t plane, std::size_t size);
  void decode_with_libtiff_colours(std::uint64_t rows);

  Input& input_;
  File file_;
  PieceCheck check_;
  std::uint64_t max_pixels_;
  std::unique_ptr<Pixels> pixels_;
  std::uint64_t width_ = 0;
  std::uint64_t height_ = 0;
  std::optional<Crop> crop_;
  std::uint64_t stack_offset_ = 0;
  bool tiled_ = false;
  bool is_jbig_ = false;
  bool by_rows_ = false;
  bool checks_ahead_ = true;
  std::size_t planes_ = 1;
  std::uint64_t piece_width_ = 0;
  std::uint64_t piece_rows_ = 0;
  std::uint64_t piece_row_bytes_ = 0;
  std::uint64_t piece_bytes_ = 0;
  /// These go by the pieces that the IFD lists, because libtiff may cut a lone strip into several.
  std::vector<bool> sparse_;
  std::uint64_t listed_piece_rows_ = 0;
  Number sparse_fill_ = 0;
  std::uint64_t band_rows_ = 0;
  std::uint64_t band_row_bytes_ = 0;
  Buffer piece_;
  Buffer band_;
  std::uint64_t next_row_ = 0;
  std::uint64_t band_end_ = 0;
};

}  // namespace grayhound::io::tiff
