#include "engine/convert/slicing.hpp"

#include <fmt/core.h>

#include <cstring>

#include "core/buffer.hpp"
#include "core/orientation.hpp"
#include "io/array/array_image.hpp"
#include "io/crop.hpp"
#include "io/formats/tiff/fields.hpp"

// --slice acts on gray's input in two steps. The terms for an array's own axes go to the array's
// reader, which makes an image of what they leave. The terms for page, y and x then go to a
// SlicedReader around any reader. That picks the pages, corrects the metadata, and cuts the rows
// itself unless the reader has taken the crop over.
namespace grayhound::engine {
namespace {

/// Gives what is taken of the first `wanted` axes. Throws FileError if that is nothing.
std::vector<Indices> indices_of(const Slice& slice, std::span<const Axis> axes,
                                std::size_t wanted) {
  std::vector<Indices> indices = slice.ranges(axes);
  indices.resize(wanted);
  for (std::size_t i = 0; i < wanted && !slice.empty(); ++i) {
    const Axis& axis = axes[i];
    if (indices[i].count > 0) continue;
    throw FileError(
        fmt::format("the slice is empty: it takes nothing of axis {}{}",
                    axis.name.empty() ? std::to_string(i) : axis.name,
                    axis.size == kEndless ? "" : fmt::format(", whose size is {}", axis.size)));
  }
  return indices;
}

/// The same pixels, on an axis that runs the other way.
Indices mirrored(const Indices& indices, std::uint64_t size) {
  return {size - 1 - indices.at(indices.count - 1), indices.count, indices.step};
}

class SlicedReader final : public io::ImageReader {
 public:
  /// `is_smaller` says that an array's own axes have been cut already.
  SlicedReader(const Request& request, Slice slice, std::unique_ptr<io::ImageReader> source,
               const io::Format& format, bool is_smaller)
      : request_(request),
        slice_(std::move(slice)),
        source_(std::move(source)),
        format_(format),
        is_smaller_(is_smaller) {
    pages_ = choose_pages();
    page_ = format.array ? 0 : pages_.first;
    if (page_ != 0 && !source_->go_to_page(page_)) refuse_later_page();
    open_page();
  }

  void start() override {
    source_->start();
    describe();
  }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    if (!cuts_rows_) return source_->read(to, pixels);
    const std::size_t size = info_.pixel_bytes();
    std::size_t done = 0;
    while (done < pixels && (!unread_.empty() || cut_rows())) {
      const std::size_t count = std::min(pixels - done, unread_.size() / size);
      std::memcpy(to + done * size, unread_.data(), count * size);
      unread_ = unread_.subspan(count * size);
      done += count;
    }
    return done;
  }

  void finish() override {
    // A checksum at the end covers the rows that were taken too, so the rest must be decoded.
    if (cuts_rows_ && !whole_.random_access)
      source_row(divide_up(strip_end_, whole_.height) * whole_.height - 1);
    source_->finish();
    // Some formats show their further pages only now, which moves a negative index.
    if (!format_.array) pages_ = choose_pages();
    if (!format_.array && pages_.at(pages_done_) != page_) refuse_later_page();
    describe();
  }

  bool next_page() override {
    if (format_.array || ++pages_done_ == pages_.count) return false;
    page_ = pages_.at(pages_done_);
    if (!source_->go_to_page(page_)) return false;
    open_page();
    return true;
  }

 private:
  [[noreturn]] void refuse_later_page() const {
    throw FileError(fmt::format("only the first page of a {} file can be read", format_.name));
  }

  [[nodiscard]] Axis page_axis() const {
    const io::ImageInfo& info = source_->info();
    return {"page", format_.array ? info.frames.value_or(kEndless) : info.pages};
  }

  /// Pages may differ in size, so y and x are settled for each page.
  [[nodiscard]] Indices choose_pages() const {
    const std::array axes{page_axis(), Axis{"y", kEndless - 1}, Axis{"x", kEndless - 1}};
    return indices_of(slice_, axes, 1)[0];
  }

  void open_page() {
    whole_ = source_->info();
    const int orientation = whole_.metadata.orientation;
    const bool transposed = is_transposed(orientation);
    const std::array axes{page_axis(), Axis{"y", transposed ? whole_.width : whole_.height},
                          Axis{"x", transposed ? whole_.height : whole_.width}};
    const std::vector<Indices> upright = indices_of(slice_, axes, axes.size());
    takes_all_pages_ = pages_.is_all_of(axes[0].size);
    is_smaller_ = is_smaller_ || pages_.count < axes[0].size || upright[1].count < axes[1].size ||
                  upright[2].count < axes[2].size;
    crop_ = {format_.array ? pages_ : Indices{.count = 1}, upright[transposed ? 2 : 1],
             upright[transposed ? 1 : 2]};
    const Placement placement = placement_of(orientation, 1, 1);
    if (placement.y_step < 0) crop_.y = mirrored(crop_.y, whole_.height);
    if (placement.x_step < 0) crop_.x = mirrored(crop_.x, whole_.width);
    crops_ = !crop_.y.is_all_of(whole_.height) || !crop_.x.is_all_of(whole_.width);
    cuts_rows_ = !source_->narrow(crop_) && (crops_ || format_.array);
    rows_done_ = strip_begin_ = strip_end_ = 0;
    describe();
  }

  /// A reader may change its description when it starts and when it finishes.
  void describe() {
    info_ = source_->info();
    info_.random_access = false;
    if (!format_.array) info_.pages = pages_.count;
    if (!request_.slice.split({"y", "x"}).second.empty()) info_.keeps_stack = true;
    if (!takes_all_pages_) io::tiff::drop_stack_fields(info_);
    if (crops_) io::crop_metadata(io::Sampling::of(crop_.x), io::Sampling::of(crop_.y), info_);
    if (is_smaller_ && request_.in_place)
      info_.lose(io::Loss::samples, "the pixels outside the slice are left out");
    if (!cuts_rows_) return;
    info_.held_bytes += info_.row_bytes();
    info_.width = crop_.x.count;
    info_.height = crop_.y.count;
    info_.held_bytes += rows_at_once() * info_.row_bytes();
    if (crop_.frames.count > 1) return;
    info_.frames = 1;
    info_.stack = info_.stack && !crop_.frames.is_dropped;
  }

  /// Rows that are taken from the bottom up must all be held.
  [[nodiscard]] std::uint64_t rows_at_once() const {
    return crop_.y.step < 0 && !whole_.random_access ? crop_.y.count : 1;
  }

  /// Returns false if the frames have run out.
  bool cut_rows() {
    const std::uint64_t frame = rows_done_ / info_.height, top = rows_done_ % info_.height;
    if (frame == crop_.frames.count) return false;
    const std::size_t size = info_.pixel_bytes();
    const std::uint64_t rows = rows_at_once();
    std::byte* const cut = cut_.reserve(rows * info_.row_bytes());
    for (std::uint64_t i = rows; i-- > 0;) {
      const std::byte* const from =
          source_row(checked_row(crop_.frames.at(frame), crop_.y.at(top + i)));
      if (from == nullptr && frame == 0)
        throw FileError("the slice is empty: the frames end before its first page");
      if (from == nullptr) return false;
      std::byte* const to = cut + i * info_.row_bytes();
      const std::uint64_t run = crop_.x.step == 1 ? info_.width : 1;
      for (std::uint64_t x = 0; x < info_.width; x += run)
        std::memcpy(to + x * size, from + crop_.x.at(x) * size, run * size);
    }
    rows_done_ += rows;
    unread_ = {cut, rows * info_.row_bytes()};
    return true;
  }

  /// A frame so far off that this overflows lies past the end of any pipe.
  [[nodiscard]] std::uint64_t checked_row(std::uint64_t frame, std::uint64_t y) const {
    return std::min(frame, kEndless / whole_.height) * whole_.height + y;
  }

  /// Rows are counted through all frames, and must be asked for in order unless the source has
  /// random access. Gives null past the end.
  const std::byte* source_row(std::uint64_t row) {
    constexpr std::uint64_t kStripBytes = std::uint64_t{256} << 10U;
    const std::uint64_t width = whole_.width, row_bytes = width * info_.pixel_bytes();
    if (whole_.random_access) {
      source_->read_at(row * width, strip_.reserve(row_bytes), width);
      return strip_.data();
    }
    while (row >= strip_end_) {
      const std::uint64_t rows =
          std::min(divide_up(kStripBytes, row_bytes), whole_.height - strip_end_ % whole_.height);
      if (source_->read(strip_.reserve(rows * row_bytes), rows * width) < rows * width)
        return nullptr;
      strip_begin_ = std::exchange(strip_end_, strip_end_ + rows);
    }
    return strip_.data() + (row - strip_begin_) * row_bytes;
  }

  const Request& request_;
  Slice slice_;
  std::unique_ptr<io::ImageReader> source_;
  const io::Format& format_;
  bool is_smaller_;
  Indices pages_;  ///< The pages of an array are its frames.
  bool takes_all_pages_ = true;
  std::uint64_t pages_done_ = 0;

  // These describe the current page.
  std::uint64_t page_ = 0;
  io::ImageInfo whole_;
  io::Crop crop_;
  bool crops_ = false;
  bool cuts_rows_ = false;
  Buffer strip_;  ///< The source's rows from `strip_begin_` to `strip_end_`.
  std::uint64_t strip_begin_ = 0;
  std::uint64_t strip_end_ = 0;
  Buffer cut_;
  std::span<const std::byte> unread_;
  std::uint64_t rows_done_ = 0;
};

/// The shape (3,H,W) may be three gray images, but far more often it is one colour image of
/// PyTorch. Only the name of its first axis can tell.
void refuse_planar_colour(const io::ArrayHeader& header, std::span<const Indices> indices) {
  const io::Shape& shape = header.shape;
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (!indices[i].is_dropped) kept.push_back(i);
  }
  if (kept.size() != 3 || shape[kept[2]] <= 4) return;
  if (io::meaning_of_axis(header, kept[0]) != io::AxisMeaning::unknown) return;
  const std::uint64_t planes = shape[kept[0]];
  if ((planes != 3 && planes != 4) || indices[kept[0]].count != planes) return;
  throw FileError(
      fmt::format("its {} planes may be colours or pages; give --layout chw for one colour image, "
                  "or --slice page=: for a stack of gray ones",
                  planes));
}

}  // namespace

std::unique_ptr<io::ImageReader> open_slice(const Request& request, const io::Format& format,
                                            io::Input& input) {
  const Slice& slice = request.measures() ? request.slice_before_framing : request.slice;
  Slice of_image = slice;
  bool is_smaller = false;
  const auto choose = [&](const io::ArrayHeader& header) {
    const io::Shape& shape = header.shape;
    const std::vector<Axis> axes = header.axes();
    // A dimension that is called page, y or x has the first claim to its name.
    std::vector<std::string> image_axes{"page", "y", "x"};
    for (const Axis& axis : axes) std::erase(image_axes, axis.name);
    Slice of_array;
    std::tie(of_image, of_array) = slice.split(image_axes);
    std::vector<Indices> indices = indices_of(of_array, axes, axes.size());
    is_smaller = !std::ranges::equal(indices, shape, {}, &Indices::count);
    if (!request.read.layout && !header.lacks_colours && !request.all_pages &&
        request.slice.split({"page"}).first.empty())
      refuse_planar_colour(header, indices);
    return indices;
  };
  auto reader = format.array ? io::read_array_image(input, request.read, !format.headerless, choose)
                             : io::open_image(format, input, request.read);
  if (slice.empty()) return reader;
  return std::make_unique<SlicedReader>(request, std::move(of_image), std::move(reader), format,
                                        is_smaller);
}

}  // namespace grayhound::engine
