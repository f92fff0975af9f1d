#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/dtype.hpp"
#include "io/file/input.hpp"
#include "io/file/output.hpp"
#include "io/image/metadata.hpp"
#include "io/reader.hpp"

namespace grayhound::io {

/// Something of a file that does not reach an output.
struct Loss {
  enum Kind : std::uint8_t {
    depth,     ///< A picture's samples have other values than the stored ones.
    samples,   ///< Bands or images that are not counted either.
    content,   ///< Other data, such as layers or a video.
    flaw,      ///< Something that may be damage. Every command tells of it.
    metadata,  ///< What --strip drops.
    colour,    ///< What the colours meant. A gray image has no use for it.
  };

  Kind kind;
  /// A sentence for the user. It has no figure that varies, so that a batch can tell it once.
  std::string text;

  bool operator==(const Loss&) const = default;
};

inline constexpr std::string_view kUnusedBands =
    "channels that are neither colour nor alpha are left out";
inline constexpr std::string_view kUnreadPages =
    "it has several pages or frames, and only the first is used";

/// How faithfully a file stores its pixels. A reader of a format that can be lossy reports it, and
/// a writer that is given one follows it.
struct Quality {
  enum Kind : std::uint8_t {
    unspecified,  ///< A writer uses its format's default. --in-place takes this for lossless.
    lossless,
    lossy,
  };

  Kind kind = unspecified;

  // The other members describe a lossy file, as far as it tells.
  /// The --quality, from 1 to 99, at which the format's writer quantises as the file does.
  std::optional<int> level;
  /// The size of the coded pixels. A writer that is given no level aims for this size.
  std::uint64_t coded_bytes = 0;
  /// In place of a level, that of the coarsest blocks of a file whose quantiser varies.
  std::optional<int> least_level;
  /// A JPEG's 64 quantisation steps for luma, row by row.
  std::vector<unsigned> luma_table;
  /// The attributes that name an EXR's compression, as the file stores them.
  ByteVector exr_attributes;
};

/// A run of interleaved pixels, row after row from the top, as a reader gives or a writer takes it.
/// Without a coding it is a picture, whose type is u8, u16 or f32. With one it has any number of
/// bands of any type, as they are stored.
struct ImageInfo : Samples {
  std::uint64_t width = 0;
  std::uint64_t height = 0;
  /// The file's own number, where the reader gives another, as for a palette.
  std::optional<int> stored_channels;
  /// The stored value that marks missing pixels, as the file spells it. Empty if none does.
  std::string nodata;
  Metadata metadata;
  /// A decoder of whole images may set this as late as start().
  Quality quality;

  /// The frames of an array follow each other in the one run. A pipe does not know their number.
  std::optional<std::uint64_t> frames = 1;
  bool stack = false;
  /// Its frames become pages, or its pages frames, where the output holds only the other kind.
  bool keeps_stack = false;
  /// Pages, or frames of an animation. The run is one of them.
  std::uint64_t pages = 1;

  /// Reads may end anywhere in a row, and memory does not depend on the size.
  bool streams = false;
  bool random_access = false;
  /// What the reader will hold while it works, for the memory budget.
  std::uint64_t held_bytes = 0;
  /// What the reader found and cannot hand over. finish() may add to it.
  std::vector<Loss> losses;
  /// The data after a JPEG's end, which its gray version can carry. Known after finish().
  std::vector<Extent> trailer;
  /// The previews inside that data. Zeros take their place, so that the rest does not move.
  std::vector<Extent> trailer_previews;

  /// Adds a loss, unless it is known.
  void lose(Loss::Kind kind, std::string text);

  [[nodiscard]] std::uint64_t pixels() const { return width * height; }
  [[nodiscard]] std::uint64_t row_bytes() const { return width * pixel_bytes(); }
  [[nodiscard]] std::uint64_t bytes() const { return height * row_bytes(); }
};

/// A part of a run of pixels, by their places as they are stored.
struct Crop {
  Indices frames, y, x;
};

/// The reader of an image format. It fills in `info_`, which says all that a Reader must.
class ImageReader : public Reader {
 public:
  [[nodiscard]] const ImageInfo& info() const { return info_; }

  [[nodiscard]] const Samples& samples() const final { return info_; }
  [[nodiscard]] Geometry geometry(std::uint64_t page) const final;
  [[nodiscard]] Access access() const final;
  [[nodiscard]] const ImageInfo* image() const final { return &info_; }

  /// A format that has random access need not define this.
  std::size_t read(std::byte* to, std::size_t pixels) override {
    read_at(std::exchange(position_, position_ + pixels), to, pixels);
    return pixels;
  }
  /// Whether RGB is only how the format stores gray, as in WebP. Call it in place of start().
  virtual bool is_gray_as_colour() { return false; }
  /// Moves info() to any one of the pages, in formats that keep their pages.
  virtual bool go_to_page(std::uint64_t /*index*/) { return false; }
  /// Says before start() that only this part of the page will be used. Returns true if info() and
  /// the reads are now those of the part. Otherwise, reads may give anything for the other pixels.
  virtual bool narrow(const Crop& /*crop*/) { return false; }

 protected:
  ImageInfo info_;
  std::uint64_t position_ = 0;
};

struct WriteOptions {
  std::optional<int> quality;      ///< 1 to 100.
  std::optional<int> compression;  ///< 0 to 9.
};

/// Takes gray pixels, with or without alpha (PNG takes colour too): start(), writes, and finish(),
/// for each page.
class ImageWriter {
 public:
  ImageWriter() = default;
  ImageWriter(const ImageWriter&) = delete;
  ImageWriter& operator=(const ImageWriter&) = delete;
  virtual ~ImageWriter() = default;

  virtual void start(const ImageInfo& info) = 0;
  /// Whole rows, unless the format streams.
  virtual void write(const std::byte* from, std::size_t pixels) = 0;
  virtual void finish() {}
};

/// Decodes the current page, and drops its pixels. That finds any damage.
void read_through(ImageReader& reader);

/// Throws FileError for an image without pixels, or with more than `max_pixels`.
void check_dimensions(const ImageInfo& info, std::uint64_t max_pixels);

/// Throws FileError if a side is longer than a format can hold.
void check_sides(const ImageInfo& info, std::string_view format, std::uint64_t longest);

}  // namespace grayhound::io
