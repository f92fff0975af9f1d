#include "engine/measure/reading.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/measure/raw_data.hpp"
#include "io/trailer.hpp"

namespace grayhound::engine {
namespace {

bool is_read_as_array(const Request& request, const io::Format& format) {
  return format.array && !request.arrays_are_images();
}

/// In a format that does not keep its pages, only the first can be read.
Geometry geometry_of_page(const io::Format& format, const io::ImageInfo& image,
                          std::uint64_t page) {
  Geometry geometry = Geometry::of(image, page);
  if (!format.keeps_pages && image.frames == 1) geometry.axes[0].size = 1;
  return geometry;
}

/// Whether the slice leaves a page out. The page may then have any size, as a thumbnail does.
bool skips_page(const Request& request, const io::Format& format, const io::ImageInfo& image,
                std::uint64_t page) {
  if (!format.keeps_pages || request.slice.empty()) return false;
  Geometry geometry = geometry_of_page(format, image, page);
  geometry.axes[1].size = geometry.axes[2].size = kEndless - 1;
  std::vector<AxisRange> ranges = request.slice.ranges(geometry.axes);
  ranges[1] = ranges[2] = {0, 1};
  return Region(geometry, ranges).empty();
}

class InputReader {
 public:
  InputReader(const Request& request, const Job& job, Worker& worker, Sink& sink)
      : request_(request),
        job_(job),
        worker_(worker),
        sink_(sink),
        memory_(worker.runtime.budget) {}

  void read_array(io::Input& input, const io::Format& format) {
    if (format.headerless) sink_.outcome.notes = vet_raw_data(request_, input);
    io::ArrayReader array(input, request_.read, !format.headerless);
    const io::ArrayHeader& header = array.header();
    const Chunks chunks = chunks_of(array, input);
    Geometry geometry = Geometry::of(array, job_.source, format.headerless);
    std::optional<std::uint64_t> page_items;
    if (!header.shape.empty()) {
      page_items = io::volume_of(std::span(header.shape).subspan(1));
      const bool is_transposed = header.fortran_order && page_items > 1 && header.shape[0] > 1;
      geometry.has_scattered_pages = is_transposed || chunks.chunked != nullptr;
    }
    if (header.shape.size() > geometry.axes.size() &&
        (!request_.slice.empty() || !request_.axes.empty() ||
         (request_.per_page && geometry.has_scattered_pages)))
      throw FileError("--count would cut through the array's axes; give --slice in its place");
    const ValueMap map(request_, header);
    const Region region = sink_.select(geometry, map);
    memory_.resize(working_bytes(chunks, sink_.result_bytes(map)));
    read_run(chunks, geometry, map, region, page_items);
  }

  void read_image(io::Input& input, const io::Format& format) {
    const auto reader = io::open_image(format, input, request_.read);
    const io::ImageInfo& info = reader->info();
    // A codec cannot start in the middle, so the first part is the whole.
    if (!(format.array && info.random_access) && std::exchange(worker_.part, {}).index > 0) return;
    std::uint64_t page = 0;
    do {
      if (skips_page(request_, format, info, page++)) continue;
      const ValueMap expected(request_, info);
      if (sink_.select(geometry_of_page(format, info, page - 1), expected).empty() &&
          format.keeps_pages)
        continue;
      memory_.resize(info.held_bytes + working_bytes(info, false, sink_.result_bytes(expected)));
      // A decoder of whole images may correct its header's channels, type and orientation here.
      reader->start();
      const Geometry geometry = geometry_of_page(format, info, page - 1);
      const ValueMap map(request_, info);
      read_run(chunks_of(*reader, info.frames, false), geometry, map, sink_.select(geometry, map),
               info.frames != 1 ? std::optional(info.pixels()) : std::nullopt);
      reader->finish();
      io::require_one_image_in_pipe(input, format, info);
      take_notes(map, info);
    } while (request_.takes_all_pages() && reader->next_page());
    if (page < info.pages) note_unread_pages(format, info);
  }

 private:
  void read_run(Chunks chunks, Geometry geometry, const ValueMap& map, const Region& region,
                std::optional<std::uint64_t> page_items) {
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

  void note_unread_pages(const io::Format& format, const io::ImageInfo& info) {
    const std::string_view remedy = format.keeps_pages ? "; --all-pages takes all" : "";
    sink_.outcome.notes.push_back(fmt::format("{}{}", io::kUnreadPages, remedy));
    // A later page may hold floats even if the first does not.
    if (request_.require_finite && (is_float(info.type) || format.holds_f32))
      sink_.outcome.unchecked = fmt::format("only its first page is checked{}", remedy);
  }

  const Request& request_;
  const Job& job_;
  Worker& worker_;
  Sink& sink_;
  MemoryBudget::Lease memory_;
};

}  // namespace

Outcome read_input(const Request& request, const Job& job, Worker& worker, Sink& sink) {
  return with_input(job, request.read, [&](io::Input& input) {
    InputReader reader(request, job, worker, sink);
    const io::Format& format = io::identify(input, request.read);
    if (is_read_as_array(request, format)) {
      reader.read_array(input, format);
    } else {
      reader.read_image(input, format);
    }
    return std::move(sink.outcome);
  });
}

void read_headers(const Request& request, const Job& job,
                  const std::function<bool(const Geometry&, const ValueMap&)>& visit) {
  io::ReadOptions opening = request.read;
  opening.header_only = true;
  io::Input input = job.source.open(opening);
  const io::Format& format = io::identify(input, request.read);
  if (is_read_as_array(request, format)) {
    const io::ArrayReader array(input, request.read, !format.headerless);
    visit(Geometry::of(array, job.source, format.headerless), ValueMap(request, array.header()));
    return;
  }
  const auto reader = io::open_image(format, input, request.read);
  const io::ImageInfo& info = reader->info();
  std::uint64_t page = 0;
  do {
    if (!skips_page(request, format, info, page) &&
        !visit(geometry_of_page(format, info, page), ValueMap(request, info)))
      return;
    ++page;
  } while (request.takes_all_pages() && reader->next_page());
}

FileError cannot_read_again(std::string_view cause) {
  return FileError{fmt::format(
      "{} needs a second reading, which a pipe does not allow; save the data to a file first",
      cause)};
}

}  // namespace grayhound::engine
