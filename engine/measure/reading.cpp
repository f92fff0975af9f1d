#include "engine/measure/reading.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/convert/slicing.hpp"
#include "engine/measure/raw_data.hpp"
#include "io/trailer.hpp"

namespace grayhound::engine {
namespace {

/// Goes through the pages of one input that the request takes.
class Pages {
 public:
  Pages(const Request& request, io::Input& input)
      : format(io::identify(input, request.read)),
        reader(request.framing.empty()
                   ? io::open_reader(format, input, request.read, request.arrays_are_images())
                   : open_slice(request, format, input)),
        request_(request) {}

  /// Moves to the next page that the slice takes. The first call may stay on the first page.
  bool advance() {
    do {
      if (passed_ > 0 && !reader->next_page()) return false;
      ++passed_;
    } while (is_sliced_out());
    return true;
  }

  [[nodiscard]] Geometry geometry() const {
    Geometry geometry = reader->geometry(passed_ - 1);
    // Only the first page of such a format can be read.
    const io::ImageInfo* const image = reader->image();
    if (image != nullptr && !format.reads_pages && image->frames == 1) geometry.axes[0].size = 1;
    if (const std::optional<Frame> resized = frame()) {
      const std::uint64_t height = resized->y.padded(), width = resized->x.padded();
      geometry.axes[geometry.stored[1].axis].size = geometry.stored[1].size = height;
      geometry.axes[geometry.stored[2].axis].size = geometry.stored[2].size = width;
      if (geometry.page_items) geometry.page_items = height * width;
    }
    return geometry;
  }

  [[nodiscard]] std::optional<Frame> frame() const {
    const io::ImageInfo* const image = reader->image();
    return image != nullptr ? frame_for(request_.framing, *image, request_.read) : std::nullopt;
  }

  /// Whether the slice takes pages that the reader has not given.
  [[nodiscard]] bool has_unread() const {
    const io::ImageInfo* const image = reader->image();
    if (image == nullptr || passed_ >= image->pages) return false;
    const std::vector<Axis> axes = reader->geometry(0).axes;
    return request_.slice.ranges(axes)[0].has_any(passed_, image->pages);
  }

  const io::Format& format;
  const std::unique_ptr<io::Reader> reader;

 private:
  /// Such a page may have any size, as a thumbnail does.
  [[nodiscard]] bool is_sliced_out() const {
    if (!format.reads_pages || request_.slice.empty()) return false;
    Geometry page = geometry();
    page.axes[1].size = page.axes[2].size = kEndless - 1;
    std::vector<Indices> ranges = request_.slice.ranges(page.axes);
    ranges[1] = ranges[2] = {0, 1};
    return Region(page, ranges).empty();
  }

  const Request& request_;
  std::uint64_t passed_ = 0;
};

class InputReader {
 public:
  InputReader(const Request& request, Worker& worker, Sink& sink)
      : request_(request), worker_(worker), sink_(sink), memory_(worker.runtime.budget) {}

  void read(io::Input& input) {
    if (!request_.arrays_are_images() && io::identify(input, request_.read).headerless)
      sink_.outcome.notes = vet_raw_data(request_, input);
    Pages pages(request_, input);
    const io::ImageInfo* const image = pages.reader->image();
    // A codec cannot start in the middle, so the first part is the whole.
    if (image != nullptr &&
        !(pages.format.array && image->random_access && request_.framing.empty()) &&
        std::exchange(worker_.part, {}).index > 0)
      return;
    while (pages.advance()) read_page(pages, input);
    if (!pages.has_unread()) return;
    io::require_primary_picture(pages.format);
    sink_.outcome.notes.emplace_back(io::kUnreadPages);
  }

 private:
  void read_page(const Pages& pages, io::Input& input) {
    io::Reader& reader = *pages.reader;
    const io::ImageInfo* const image = reader.image();
    Geometry geometry = pages.geometry();
    if (geometry.is_flattened && (!request_.slice.empty() || !request_.axes.empty() ||
                                  (request_.per_page && geometry.has_scattered_pages)))
      throw FileError("--count would cut through the array's axes; give --slice in its place");
    std::optional<ValueMap> map(std::in_place, request_, reader);
    Region region = sink_.select(geometry, *map);
    if (region.empty() && pages.format.reads_pages) return;
    std::optional<Frame> frame = pages.frame();
    memory_.resize(
        working_bytes(reader, frame ? frame->stored_width : 1, sink_.result_bytes(*map)) +
        (frame ? cpu::Resizer::held_bytes(*frame, map->resize_spec()) : 0));
    reader.start();
    if (image != nullptr) {
      // A decoder of whole images may have corrected its header's channels, type and orientation.
      geometry = pages.geometry();
      map.emplace(request_, reader).start(*image);
      map->leave_gray_to(reader);
      region = sink_.select(geometry, *map);
      frame = pages.frame();
    }
    if (frame) {
      const auto first_step = [&](Values items, Worker& own) {
        return map->pixels_to_resize(items, own);
      };
      Resizing resizing(reader, map->item_bytes(), *frame, map->resize_spec(), first_step, worker_);
      read_run(resizing.chunks(), geometry, map->resized(), region);
    } else {
      Chunks chunks = chunks_of(reader, &input);
      chunks.item_bytes = map->item_bytes();
      read_run(std::move(chunks), geometry, *map, region);
    }
    reader.finish();
    if (image == nullptr) return;
    io::require_one_image_in_pipe(input, pages.format, *image);
    take_notes(*map, *image);
  }

  void read_run(Chunks chunks, Geometry geometry, const ValueMap& map, const Region& region) {
    const std::optional<std::uint64_t> page_items = geometry.page_items;
    if (chunks.items || request_.slice.empty() || geometry.axes.empty() ||
        geometry.axes[0].size != kEndless)
      return sink_.read(chunks, map, region, page_items);
    std::uint64_t items = 0;
    chunks.read = [&, read = chunks.read](std::byte* to, std::size_t count) {
      count = read(to, count);
      items += count;
      return count;
    };
    sink_.read(chunks, map, region, page_items);
    // Only now is it known whether a single index lies inside the stream.
    geometry.axes[0].size = items / std::max<std::uint64_t>(page_items.value_or(1), 1);
    if (worker_.part.index == 0) static_cast<void>(request_.slice.ranges(geometry.axes));
  }

  void take_notes(const ValueMap& map, const io::ImageInfo& info) {
    Outcome& outcome = sink_.outcome;
    if (request_.require_finite && is_float(info.type) && !request_.channels &&
        has_other_bands(info))
      outcome.unchecked = "some of its bands are not checked; --channels takes them all";
    for (const std::string& note : map.notes(info)) {
      if (std::ranges::count(outcome.notes, note) == 0) outcome.notes.push_back(note);
    }
  }

  const Request& request_;
  Worker& worker_;
  Sink& sink_;
  MemoryBudget::Lease memory_;
};

}  // namespace

Outcome read_input(const Request& request, const Job& job, Worker& worker, Sink& sink) {
  io::ReadOptions opening = request.read;
  opening.decoded = worker.decoded;
  if (!opening.count) opening.inflaters = &worker.runtime.accelerator.inflaters();
  return with_input(job, opening, [&](io::Input& input) {
    InputReader(request, worker, sink).read(input);
    return std::move(sink.outcome);
  });
}

void read_headers(const Request& request, const Job& job,
                  const std::function<bool(const Geometry&, const ValueMap&)>& visit) {
  io::ReadOptions opening = request.read;
  opening.header_only = true;
  io::Input input = job.source.open(opening);
  Pages pages(request, input);
  while (pages.advance() && visit(pages.geometry(), ValueMap(request, *pages.reader))) {
  }
}

FileError cannot_read_again(std::string_view cause) {
  return FileError{fmt::format(
      "{} needs a second reading, which a pipe does not allow; save the data to a file first",
      cause)};
}

FileError cannot_find_range(std::string_view obstacle) {
  return FileError{
      fmt::format("the values do not fit the default range, and {} does not let us find theirs; "
                  "give --range LO:HI",
                  obstacle)};
}

}  // namespace grayhound::engine
