#include "io/array/array_image.hpp"

#include <fmt/core.h>

#include <cstring>
#include <utility>

#include "core/buffer.hpp"
#include "io/array/array_reader.hpp"
#include "io/image/picture.hpp"
#include "io/text.hpp"

namespace grayhound::io {
namespace {

// Fortran order is read a column at a time, so the band of rows that it fills must be tall.
constexpr std::uint64_t kBandBytes = std::uint64_t{32} << 20U;
constexpr std::uint64_t kMostColumnBytes = std::uint64_t{1} << 20U;

class ArrayImage final : public ImageReader {
 public:
  ArrayImage(Input& input, const ReadOptions& options, bool npy)
      : array_(input, options, npy), planar_(options.layout == Layout::chw) {
    array_.set_truth(255);
    const DType stored = array_.type();
    if (!is_float(stored) && !is_sample_type(stored)) {
      throw FileError(fmt::format("pixels must be u8, u16 or floats, not {}", name_of(stored)));
    }
    info_.type = stored;
    info_.bgr = options.pixel == Pixel::bgr || options.pixel == Pixel::bgra;
    info_.channels = options.pixel == Pixel::rgba || options.pixel == Pixel::bgra ? 4 : 3;
    if (npy && (!options.size || array_.header().shape.size() != 1)) {
      take_shape(options);
    } else {
      take_size(options);
    }
    if ((planar_ || by_columns_) && !array_.seekable()) {
      throw FileError("planar and Fortran-order images need a file that can seek, not a pipe");
    }
    if (!array_.header().fills.empty()) info_.nodata = array_.header().fill_values().front();
    info_.coding = coding_of(info_);
    info_.streams = true;
    info_.random_access = array_.seekable() && !by_columns_;
    info_.held_bytes = by_columns_ ? kBandBytes : 0;
  }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    if (info_.random_access) return ImageReader::read(to, pixels);
    if (by_columns_) {
      read_by_columns(to, pixels);
    } else {
      pixels = read_in_order(to, pixels);
    }
    position_ += pixels;
    return pixels;
  }

  void read_at(std::uint64_t first, std::byte* to, std::size_t pixels) const override {
    const std::size_t channels = info_.channels;
    if (!planar_) return array_.read_at(first * channels, to, pixels * channels);
    Buffer stored;
    while (pixels > 0) {
      const std::uint64_t within = first % info_.pixels();
      const std::size_t run = std::min<std::uint64_t>(pixels, info_.pixels() - within);
      for (std::size_t channel = 0; channel < channels; ++channel) {
        array_.read_at((first - within) * channels + channel * info_.pixels() + within,
                       stored.reserve(run * size_of(array_.type())), run);
        place(stored.data(), 1, to + channel * size_of(info_.type), channels, run);
      }
      first += run;
      pixels -= run;
      to += run * info_.pixel_bytes();
    }
  }

 private:
  void take_shape(const ReadOptions& options) {
    const Shape& shape = array_.header().shape;
    const std::size_t rank = shape.size();
    const std::uint64_t channels = rank < 3 ? 1 : shape[planar_ ? rank - 3 : rank - 1];
    if (rank < 2 || rank > 4 || channels < 1 || channels > 4) {
      throw FileError(fmt::format("the shape {} is not an image's: {}", to_string(shape),
                                  planar_ ? "--layout chw needs (C,H,W) or (N,C,H,W)"
                                          : "use (H,W), (H,W,C) or (N,H,W,C), or --layout chw"));
    }
    const std::size_t rows = rank == 2 ? 0 : rank - (planar_ ? 2 : 3);
    info_.height = shape[rows];
    info_.width = shape[rows + 1];
    const bool other_size = options.size && (options.size->width != info_.width ||
                                             options.size->height != info_.height);
    if (other_size || options.count ||
        (options.pixel && std::cmp_not_equal(channels, info_.channels))) {
      throw FileError(
          fmt::format("--size, --pixel or --count contradicts the shape {}", to_string(shape)));
    }
    info_.channels = static_cast<int>(channels);
    info_.stack = rank == 4;
    info_.frames = info_.stack ? shape[0] : 1;
    by_columns_ = array_.header().fortran_order;
    planar_ = planar_ && channels > 1;
  }

  void take_size(const ReadOptions& options) {
    if (!options.size) throw FileError("raw pixels need --size WxH");
    info_.width = options.size->width;
    info_.height = options.size->height;
    info_.frames.reset();
    if (const auto elements = array_.elements()) {
      require_whole_frames(*elements);
      info_.frames = *elements / frame_elements();
    }
    info_.stack = info_.frames != 1;
  }

  [[nodiscard]] std::uint64_t frame_elements() const {
    return checked_product(checked_product(info_.width, info_.height), info_.channels);
  }

  void require_whole_frames(std::uint64_t elements) const {
    if (const std::uint64_t over = elements % frame_elements(); over != 0) {
      const std::size_t size = size_of(array_.type());
      throw FileError(fmt::format(
          "{} left over: a {}x{} frame takes {}; check --size, --pixel and --dtype",
          counted(over * size, "byte"), info_.width, info_.height, frame_elements() * size));
    }
  }

  /// Copies elements. Steps count elements.
  void place(const std::byte* from, std::size_t from_step, std::byte* to, std::size_t to_step,
             std::size_t count) const {
    visit_dtype(array_.type(), [&]<class T>(T) {
      const auto* const in = reinterpret_cast<const T*>(from);
      auto* const out = reinterpret_cast<T*>(to);
      for (std::size_t i = 0; i < count; ++i) out[i * to_step] = in[i * from_step];
    });
  }

  std::size_t read_in_order(std::byte* to, std::size_t pixels) {
    const std::size_t wanted = pixels * info_.channels;
    const std::size_t got = array_.read(to, wanted);
    if (got < wanted) require_whole_frames(position_ * info_.channels + got);
    return got / info_.channels;
  }

  void read_by_columns(std::byte* to, std::size_t pixels) {
    for (std::uint64_t next = position_; next < position_ + pixels;) {
      if (next == band_end_) fill_band();
      const std::size_t run = std::min(position_ + pixels, band_end_) - next;
      std::memcpy(to, band_.data() + (next - band_begin_) * info_.pixel_bytes(),
                  run * info_.pixel_bytes());
      to += run * info_.pixel_bytes();
      next += run;
    }
  }

  /// Gathers the next rows: whole frames if they fit, and else a part of one.
  void fill_band() {
    const std::uint64_t stacked = info_.frames.value_or(1);
    const std::uint64_t channels = info_.channels;
    const std::uint64_t frame = band_end_ / info_.pixels();
    const std::uint64_t top = band_end_ % info_.pixels() / info_.width;
    const std::uint64_t room = std::max<std::uint64_t>(kBandBytes / info_.row_bytes(), 1);
    const std::uint64_t rows = std::min(room, info_.height - top);
    const std::uint64_t frames = std::clamp<std::uint64_t>(room / info_.height, 1, stacked - frame);
    band_begin_ = band_end_;
    band_end_ += frames * rows * info_.width;
    std::byte* const band = band_.reserve(frames * rows * info_.row_bytes());

    // In Fortran order, the first index is the fastest.
    const std::uint64_t row_step = stacked * (planar_ ? channels : 1);
    const std::uint64_t column_step = row_step * info_.height;
    const std::uint64_t channel_step = planar_ ? stacked : column_step * info_.width;
    const std::size_t size = size_of(array_.type());
    const std::uint64_t rows_at_once =
        std::max<std::uint64_t>(kMostColumnBytes / (row_step * size), 1);
    for (std::uint64_t sample = 0; sample < info_.width * channels; ++sample) {
      const std::uint64_t column =
          frame + sample / channels * column_step + sample % channels * channel_step;
      for (std::uint64_t row = 0; row < rows; row += rows_at_once) {
        const std::uint64_t run = std::min(rows_at_once, rows - row);
        const std::uint64_t span = (run - 1) * row_step + frames;
        array_.read_at(column + (top + row) * row_step, stored_.reserve(span * size), span);
        for (std::uint64_t n = 0; n < frames; ++n) {
          place(stored_.data() + n * size, row_step,
                band + (n * rows + row) * info_.row_bytes() + sample * size_of(info_.type),
                info_.width * channels, run);
        }
      }
    }
  }

  ArrayReader array_;
  bool planar_;
  bool by_columns_ = false;
  Buffer stored_;
  Buffer band_;
  std::uint64_t band_begin_ = 0;
  std::uint64_t band_end_ = 0;
};

}  // namespace

std::unique_ptr<ImageReader> read_array_image(Input& input, const ReadOptions& options, bool npy) {
  return std::make_unique<ArrayImage>(input, options, npy);
}

}  // namespace grayhound::io
