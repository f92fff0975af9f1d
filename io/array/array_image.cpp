#include "io/array/array_image.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <utility>

#include "core/buffer.hpp"
#include "core/strided_copy.hpp"
#include "io/array/array_reader.hpp"
#include "io/image/picture.hpp"
#include "io/text.hpp"

// An array becomes an image when each of its axes has been given a role: frames, rows, columns or
// channels. A whole array in C order is then read as it lies. Any other is gathered a band of rows
// at a time, by reading the parts of the array that the band needs in their stored order, and
// copying each element to its place.
namespace grayhound::io {
namespace {

// A band of an array in Fortran order costs a pass over all its columns, so it must be tall.
constexpr std::uint64_t kBandBytes = std::uint64_t{32} << 20U;
constexpr std::uint64_t kMostBandBytes = std::uint64_t{512} << 20U;
constexpr std::uint64_t kMostReadBytes = std::uint64_t{1} << 20U;
// Reading through a gap of this size costs about as much as another system call.
constexpr std::uint64_t kMostGapBytes = std::uint64_t{8} << 10U;

enum class Role : std::uint8_t { frame, y, x, channel, none };

struct ImageAxis {
  std::uint64_t size;
  Indices taken{.count = size};
  Role role = Role::none;
};

class ArrayImage final : public ImageReader {
 public:
  ArrayImage(Input& input, const ReadOptions& options, bool described, const ChooseIndices& choose)
      : input_(input),
        array_(input, options, described),
        planar_(options.layout == Layout::chw),
        most_band_bytes_(std::min(kMostBandBytes, options.memory.value_or(~0UL) / 2)) {
    array_.set_truth(255);
    info_.type = array_.type();
    info_.bgr = options.pixel == Pixel::bgr || options.pixel == Pixel::bgra;
    info_.channels = options.pixel == Pixel::rgba || options.pixel == Pixel::bgra ? 4 : 3;
    if (described && (!options.size || array_.header().shape.size() != 1)) {
      take_shape(options, choose);
    } else {
      take_size(options);
    }
    info_.packings.assign(info_.channels, array_.header().packing);
    if (const auto& fills = array_.header().packing.fills; !fills.empty())
      info_.nodata = shortest(static_cast<double>(fills.front()));
    info_.coding = coding_of(info_);
    info_.streams = true;
    plan_reading();
  }

  bool narrow(const Crop& crop) override {
    if (!info_.frames) return false;
    for (ImageAxis& axis : axes_) {
      if (axis.role == Role::frame) axis.taken = axis.taken.part(crop.frames);
      if (axis.role == Role::y) axis.taken = axis.taken.part(crop.y);
      if (axis.role == Role::x) axis.taken = axis.taken.part(crop.x);
    }
    info_.stack = info_.stack && !crop.frames.is_dropped;
    plan_reading();
    return true;
  }

  void start() override {
    if (!gathers_) return;
    if (chunks_ != nullptr) {
      Box box;
      for (const ImageAxis& axis : axes_) {
        box.start.push_back(axis.taken.ascending().first);
        box.extent.push_back(axis.taken.extent());
      }
      chunks_->require_written(box);
    }
    const bool bands_go_forwards =
        !planar_ && !is_fortran_ && taken(Role::frame).step > 0 && taken(Role::y).step > 0;
    if (array_.seekable() || bands_go_forwards || band_rows_ >= all_rows()) return;
    if (!has_header_) throw FileError("these raw frames need a file that can seek, not a pipe");
    input_.make_seekable();
    const std::uint64_t size = input_.size().value_or(0) - input_.position();
    if (size < array_.header().bytes()) throw_truncated();
    if (size > array_.header().bytes()) throw FileError("bytes are left over after the array");
  }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    if (info_.random_access) return ImageReader::read(to, pixels);
    if (gathers_) {
      read_from_bands(to, pixels);
    } else {
      pixels = read_in_order(to, pixels);
    }
    position_ += pixels;
    return pixels;
  }

  void read_at(std::uint64_t first, std::byte* to, std::size_t pixels) const override {
    const std::size_t channels = info_.channels;
    if (!planar_) return array_.read_at(first * channels, to, pixels * channels);
    const auto size = static_cast<std::int64_t>(size_of(info_.type));
    Buffer stored;
    while (pixels > 0) {
      const std::uint64_t within = first % info_.pixels();
      const std::size_t run = std::min<std::uint64_t>(pixels, info_.pixels() - within);
      const CopyAxis spread{run, size, size * info_.channels};
      for (std::size_t channel = 0; channel < channels; ++channel) {
        array_.read_at((first - within) * channels + channel * info_.pixels() + within,
                       stored.reserve(run * size), run);
        copy_strided(size, stored.data(), to + channel * size, {&spread, 1});
      }
      first += run;
      pixels -= run;
      to += run * info_.pixel_bytes();
    }
  }

  /// A stream shows only at its end whether it is whole.
  void finish() override {
    if (gathers_ && !array_.seekable()) skip_to(array_.elements().value_or(0));
  }

 private:
  void take_shape(const ReadOptions& options, const ChooseIndices& choose) {
    const Shape& stored = array_.header().shape;
    const std::vector<Indices> chosen = choose ? choose(array_.header()) : std::vector<Indices>();
    for (const std::uint64_t size : stored) axes_.push_back({size});
    for (std::size_t i = 0; i < chosen.size(); ++i) axes_[i].taken = chosen[i];
    // A single row or column is still an image, so its axis is not dropped.
    auto rank = std::ranges::count_if(axes_, [](auto& axis) { return !axis.taken.is_dropped; });
    for (auto axis = axes_.rbegin(); axis != axes_.rend() && rank < 2; ++axis) {
      if (std::exchange(axis->taken.is_dropped, false)) ++rank;
    }
    std::vector<ImageAxis*> kept;
    Shape shape;
    for (ImageAxis& axis : axes_) {
      if (axis.taken.is_dropped) continue;
      kept.push_back(&axis);
      shape.push_back(axis.taken.count);
    }

    // The axes of a NIfTI file are space and time, and a narrow crop of a stack must not turn its
    // columns into channels.
    const bool is_told = options.layout || options.pixel;
    const auto is_named = [&](std::size_t place, AxisMeaning meaning) {
      return choose && !is_told && rank > 2 &&
             meaning_of_axis(array_.header(), kept[place] - axes_.data()) == meaning;
    };
    if (is_named(rank - 3, AxisMeaning::colours) && (shape[rank - 3] == 3 || shape[rank - 3] == 4))
      planar_ = true;
    const bool lacks_colours =
        !is_told && !planar_ &&
        (array_.header().lacks_colours || is_named(rank - 1, AxisMeaning::columns));
    const bool is_gray_stack =
        choose && rank == 3 && !is_told && !planar_ && (kept[2]->size > 4 || lacks_colours);
    const bool has_channels = rank > 2 && !is_gray_stack;
    const std::uint64_t channels = has_channels ? shape[planar_ ? rank - 3 : rank - 1] : 1;
    if (rank < 2 || rank > 4 || channels < 1 || channels > 4 || (channels > 1 && lacks_colours)) {
      throw FileError(fmt::format(
          "the shape {} is not an image's: {}{}", to_string(shape),
          planar_ ? "--layout chw needs (C,H,W) or (N,C,H,W)"
                  : "use (H,W), (H,W,C) or (N,H,W,C), or --layout chw",
          choose && rank > 2 ? "; --slice with an index for each further axis picks a plane" : ""));
    }
    std::vector<Role> roles{Role::y, Role::x};
    if (has_channels) roles.insert(planar_ ? roles.begin() : roles.end(), Role::channel);
    info_.stack = roles.size() < kept.size();
    if (info_.stack) roles.insert(roles.begin(), Role::frame);
    for (std::size_t i = 0; i < kept.size(); ++i) kept[i]->role = roles[i];

    const bool other_size = options.size && (options.size->width != taken(Role::x).count ||
                                             options.size->height != taken(Role::y).count);
    if (other_size || options.count ||
        (options.pixel && std::cmp_not_equal(channels, info_.channels))) {
      throw FileError(
          fmt::format("--size, --pixel or --count contradicts the shape {}", to_string(shape)));
    }
    info_.channels = static_cast<int>(channels);
    info_.keeps_stack = is_gray_stack;
    if (is_gray_stack && !lacks_colours && (shape[2] == 3 || shape[2] == 4))
      info_.lose(
          Loss::colour,
          "it is taken for a stack of gray images; --layout hwc takes it for one colour image");
    has_header_ = true;
    is_fortran_ = array_.header().fortran_order;
    if (is_fortran_) std::ranges::reverse(axes_);
    planar_ = planar_ && channels > 1;
    chunks_ = array_.chunked();
  }

  void take_size(const ReadOptions& options) {
    if (!options.size) throw FileError("raw pixels need --size WxH");
    info_.width = options.size->width;
    info_.height = options.size->height;
    info_.stack = true;
    const auto elements = array_.elements();
    if (!elements) {
      if (planar_) throw FileError("planar raw frames need a file that can seek, not a pipe");
      info_.frames.reset();
      return;
    }
    require_whole_frames(*elements);
    info_.stack = *elements != frame_elements();
    axes_ = {{.size = *elements / frame_elements(), .role = Role::frame},
             {.size = info_.height, .role = Role::y},
             {.size = info_.width, .role = Role::x}};
    axes_.insert(planar_ ? axes_.begin() + 1 : axes_.end(),
                 {.size = static_cast<std::uint64_t>(info_.channels), .role = Role::channel});
  }

  [[nodiscard]] Indices taken(Role role) const {
    const auto axis = std::ranges::find(axes_, role, &ImageAxis::role);
    return axis != axes_.end() ? axis->taken : Indices{.count = 1};
  }

  [[nodiscard]] std::uint64_t all_rows() const { return info_.frames.value_or(1) * info_.height; }

  /// Sets the image's size and the way to read it from what is taken of the axes.
  void plan_reading() {
    if (!info_.frames) return;
    info_.frames = taken(Role::frame).count;
    info_.height = taken(Role::y).count;
    info_.width = taken(Role::x).count;
    const bool is_whole = std::ranges::all_of(
        axes_, [](const ImageAxis& axis) { return axis.taken.is_all_of(axis.size); });
    gathers_ =
        array_.elements() != 0 && (!is_whole || is_fortran_ || (planar_ && !array_.seekable()));
    info_.random_access = array_.seekable() && !gathers_;
    if (!gathers_) return;

    std::uint64_t band_bytes = kBandBytes;
    // A chunk is decoded once for each band that touches it, so a band should span whole chunks.
    for (std::size_t i = 0; chunks_ != nullptr && i < axes_.size(); ++i) {
      const std::uint64_t block = std::min(chunks_->block_shape()[i], axes_[i].taken.count);
      if (axes_[i].role == Role::frame && block > 1)
        band_bytes = std::max(band_bytes, block * info_.bytes());
      if (axes_[i].role == Role::y) band_bytes = std::max(band_bytes, block * info_.row_bytes());
    }
    band_rows_ = std::clamp<std::uint64_t>(
        std::min(band_bytes, most_band_bytes_) / info_.row_bytes(), 1, all_rows());
    info_.held_bytes = band_rows_ * info_.row_bytes() + kMostReadBytes;
    if (chunks_ == nullptr) return;
    std::uint64_t block_bytes = size_of(info_.type);
    for (const std::uint64_t extent : chunks_->block_shape()) block_bytes *= extent;
    info_.held_bytes += block_bytes + chunks_->working_bytes();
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

  std::size_t read_in_order(std::byte* to, std::size_t pixels) {
    const std::size_t wanted = pixels * info_.channels;
    const std::size_t got = array_.read(to, wanted);
    if (got < wanted) require_whole_frames(position_ * info_.channels + got);
    return got / info_.channels;
  }

  void read_from_bands(std::byte* to, std::size_t pixels) {
    for (std::uint64_t next = position_; next < position_ + pixels;) {
      if (next == band_end_) fill_band();
      const std::size_t run = std::min(position_ + pixels, band_end_) - next;
      std::memcpy(to, band_.data() + (next - band_begin_) * info_.pixel_bytes(),
                  run * info_.pixel_bytes());
      to += run * info_.pixel_bytes();
      next += run;
    }
  }

  /// What a band takes of one axis, in ascending order.
  struct BandAxis {
    Indices taken;
    std::int64_t to_step;      ///< In bytes of the band.
    std::uint64_t stride = 1;  ///< In elements of the array.
    std::uint64_t at_once = 1;
  };

  /// Gathers the next rows: whole frames if they fit, and else a part of one.
  void fill_band() {
    const std::uint64_t frame = band_end_ / info_.pixels();
    const std::uint64_t top = band_end_ % info_.pixels() / info_.width;
    const std::uint64_t rows = std::min(band_rows_, info_.height - top);
    const std::uint64_t frames =
        std::clamp<std::uint64_t>(band_rows_ / info_.height, 1, info_.frames.value_or(1) - frame);
    band_begin_ = std::exchange(band_end_, band_end_ + frames * rows * info_.width);
    std::byte* to = band_.reserve(frames * rows * info_.row_bytes());

    const std::array<std::uint64_t, 5> step_of_role{rows * info_.row_bytes(), info_.row_bytes(),
                                                    info_.pixel_bytes(), size_of(info_.type), 0};
    std::vector<BandAxis> band;
    for (const ImageAxis& axis : axes_) {
      Indices part = axis.taken;
      if (axis.role == Role::frame) part = part.part({frame, frames});
      if (axis.role == Role::y) part = part.part({top, rows});
      const auto step = static_cast<std::int64_t>(step_of_role.at(static_cast<int>(axis.role)));
      if (part.step < 0) to += (part.count - 1) * step;
      band.push_back({part.ascending(), part.step < 0 ? -step : step});
    }
    // One read takes the innermost axes, as long as their gaps are small and it is not too large.
    const std::uint64_t size = size_of(info_.type);
    std::uint64_t stride = 1, span = 1;
    bool is_dense = true;
    for (std::size_t i = band.size(); i-- > 0; stride *= axes_[i].size) {
      const std::uint64_t count = band[i].taken.count, pitch = band[i].taken.step * stride;
      band[i].stride = stride;
      if (is_dense && pitch - span <= kMostGapBytes / size)
        band[i].at_once = std::clamp<std::uint64_t>(kMostReadBytes / size / pitch, 1, count);
      is_dense = is_dense && band[i].at_once == count;
      span += (count - 1) * pitch;
    }
    gather(band, 0, to);
  }

  /// Splits the axes from `depth` on into the parts that one read takes, and copies each part.
  void gather(std::vector<BandAxis>& band, std::size_t depth, std::byte* to) {
    if (depth == band.size()) return copy_part(band, to);
    const Indices all = band[depth].taken;
    for (std::uint64_t done = 0; done < all.count; done += band[depth].taken.count) {
      std::uint64_t count = band[depth].at_once;
      if (chunks_ != nullptr) {
        const std::uint64_t block = chunks_->block_shape()[depth];
        count = divide_up<std::uint64_t>(block - all.at(done) % block, all.step);
      }
      band[depth].taken = all.part({done, std::min(count, all.count - done)});
      gather(band, depth + 1, to + static_cast<std::int64_t>(done) * band[depth].to_step);
    }
    band[depth].taken = all;
  }

  void copy_part(std::span<const BandAxis> part, std::byte* to) {
    const std::size_t size = size_of(info_.type);
    std::vector<CopyAxis> copy(part.size());
    std::uint64_t first = 0, count = 1;
    for (std::size_t i = part.size(); i-- > 0;) {
      // A box of chunks arrives without the elements that lie beside it.
      const std::uint64_t stride = chunks_ != nullptr ? count : part[i].stride;
      const Indices& taken = part[i].taken;
      copy[i] = {taken.count, static_cast<std::int64_t>(taken.step * stride * size),
                 part[i].to_step};
      first += taken.first * stride;
      count += (taken.extent() - 1) * stride;
    }
    if (chunks_ != nullptr) {
      Box box;
      for (const BandAxis& axis : part) {
        box.start.push_back(axis.taken.first);
        box.extent.push_back(axis.taken.extent());
      }
      array_.read_box(box, part_.reserve(count * size));
    } else if (array_.seekable()) {
      array_.read_at(first, part_.reserve(count * size), count);
    } else {
      skip_to(first);
      next_element_ += array_.read(part_.reserve(count * size), count);
    }
    copy_strided(size, part_.data(), to, copy);
  }

  /// For a stream. The array's reader throws if that ends too soon.
  void skip_to(std::uint64_t element) {
    while (next_element_ < element) {
      const std::size_t count =
          std::min(element - next_element_, kMostReadBytes / size_of(info_.type));
      next_element_ += array_.read(part_.reserve(kMostReadBytes), count);
    }
  }

  Input& input_;
  ArrayReader array_;
  const ChunkedArray* chunks_ = nullptr;
  /// In stored order, so the last is the fastest. It is empty where the frames are not counted.
  std::vector<ImageAxis> axes_;
  bool planar_;
  bool has_header_ = false;
  bool is_fortran_ = false;
  bool gathers_ = false;
  std::uint64_t most_band_bytes_;
  std::uint64_t band_rows_ = 0;
  Buffer band_;
  std::uint64_t band_begin_ = 0;
  std::uint64_t band_end_ = 0;
  Buffer part_;
  std::uint64_t next_element_ = 0;
};

}  // namespace

AxisMeaning meaning_of_axis(const ArrayHeader& header, std::size_t axis) {
  if (axis >= header.axis_names.size()) return AxisMeaning::unknown;
  const std::string name = lower_case(header.axis_names[axis]);
  const auto is_among = [&](std::string_view names) {
    return std::ranges::count(split(names, ' '), name) > 0;
  };
  if (is_among("rgb rgba color colors colour colours")) return AxisMeaning::colours;
  if (is_among("x lon longitude col cols column columns width")) return AxisMeaning::columns;
  // The channels of a microscope and the bands of a satellite are seldom red, green and blue.
  // Libraries make up the names with "dim".
  const bool says_nothing = name.empty() || is_among("c channel channels band bands") ||
                            name.starts_with("phony_dim") || name.starts_with("dim");
  return says_nothing ? AxisMeaning::unknown : AxisMeaning::other;
}

std::unique_ptr<ImageReader> read_array_image(Input& input, const ReadOptions& options,
                                              bool described, const ChooseIndices& choose) {
  return std::make_unique<ArrayImage>(input, options, described, choose);
}

}  // namespace grayhound::io
