#include "engine/measure/reading.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "engine/measure/raw_data.hpp"
#include "engine/run/chunks.hpp"
#include "io/trailer.hpp"

namespace grayhound::engine {
namespace {

// Pages up to this size go through the kernels many at a time.
constexpr std::uint64_t kSmallPageBytes = std::uint64_t{1} << 20U;
constexpr std::size_t kMostResultBytes = std::size_t{2} << 20U;

class Reader {
 public:
  Reader(const Request& request, const Job& job, Worker& worker, const PageVisitor& visitor)
      : request_(request), job_(job), worker_(worker), visitor_(visitor) {}

  Outcome read(io::Input& input) {
    const io::Format& format = io::identify(input, request_.read);
    if (format.array && !request_.arrays_are_images()) {
      read_array(input, format);
    } else {
      read_image(input, format);
    }
    if (!by_page_ && visitor_.take) visitor_.take(0, outcome_.tally, {});
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] std::uint64_t result_bytes(const ValueMap& map) const {
    return Measurer(map, visitor_.measure(next_page_)).result_bytes();
  }

  void read_array(io::Input& input, const io::Format& format) {
    if (format.headerless) outcome_.notes = vet_raw_data(request_, input);
    io::ArrayReader array(input, request_.read, !format.headerless);
    const std::optional<std::uint64_t> page_items =
        by_page_ ? array.go_by_first_axis() : std::nullopt;
    const ValueMap map(request_, array.header());
    MemoryBudget::Lease memory(worker_.resources.budget);
    memory.resize(working_bytes(result_bytes(map)));
    read_run(chunks_of(array, input), map, page_items);
    if (array.header().fills.empty()) return;
    const Tally& tally = outcome_.tally;
    const std::uint64_t taken =
        !tally.moments.empty() ? tally.moments[0].sum.count : tally.counted() + tally.sum.count;
    outcome_.left_out = items_ - taken;
  }

  void read_image(io::Input& input, const io::Format& format) {
    MemoryBudget::Lease memory(worker_.resources.budget);
    const auto reader = io::open_image(format, input, request_.read);
    const io::ImageInfo& info = reader->info();
    // A codec cannot start in the middle, so the first part is the whole.
    if (!(format.array && info.random_access) && std::exchange(worker_.part, {}).index > 0) return;
    std::uint64_t pages = 0;
    do {
      memory.resize(info.held_bytes +
                    working_bytes(info, false, result_bytes(ValueMap(request_, info))));
      reader->start();
      const ValueMap map(request_, info);
      const bool has_frames = by_page_ && info.frames != 1;
      read_run(chunks_of(*reader, info.frames, false), map,
               has_frames ? std::optional(info.pixels()) : std::nullopt);
      reader->finish();
      io::require_one_image_in_pipe(input, format, info);
      if (request_.require_finite && is_float(info.type) && !request_.channels &&
          has_other_bands(info))
        outcome_.unchecked = "some of its bands are not checked; --channels takes them all";
      for (const std::string& note : map.notes(info)) {
        if (std::ranges::count(outcome_.notes, note) == 0) outcome_.notes.push_back(note);
      }
      ++pages;
    } while (request_.takes_all_pages() && reader->next_page());
    if (pages < info.pages) {
      outcome_.notes.push_back(fmt::format("{}{}", io::kUnreadPages,
                                           format.keeps_pages ? "; --all-pages takes all" : ""));
      // A later page may hold floats even if the first does not.
      if (request_.require_finite && (is_float(info.type) || format.holds_f32)) {
        outcome_.unchecked = fmt::format("only its first page is checked{}",
                                         format.keeps_pages ? "; --all-pages takes all" : "");
      }
    }
  }

  /// A run is one page, or with `page_items`, pages of that size one after another.
  void read_run(Chunks chunks, const ValueMap& map, std::optional<std::uint64_t> page_items) {
    if (!page_items) return take_page(measure_run(chunks, map).first);
    if (*page_items == 0) return;
    if (*page_items * chunks.item_bytes <= kSmallPageBytes)
      return read_small_pages(chunks, map, *page_items);
    const std::optional<std::uint64_t> all = std::exchange(chunks.items, page_items);
    for (; chunks.first != all; chunks.first += *page_items) {
      chunks.items = std::min(*page_items, all.value_or(~0UL) - chunks.first);
      const auto [tally, items] = measure_run(chunks, map);
      if (items == 0) return;
      take_page(tally);
      if (items < *page_items) return;
    }
  }

  /// Also gives the number of items, which a pipe tells only by ending.
  std::pair<Tally, std::uint64_t> measure_run(Chunks& chunks, const ValueMap& map) {
    const Measure measure = visitor_.measure(next_page_);
    // Before a long pipe is drained for nothing.
    if (measure.leading_digits && !job_.is_plain_file() &&
        Selection::leading_digits(map.type()).shift > 0)
      throw cannot_read_again("--percentiles");
    const Measurer measurer(map, measure, chunks.items);
    chunks.result_bytes = measurer.result_bytes();
    const std::uint64_t before = items_;
    chunks.compute = [&](Worker& own, Backend& backend, const Chunk& chunk) {
      measurer.add({chunk.data, chunk.count}, own, backend);
      items_ += chunk.count;
      return nullptr;
    };
    Tally tally = measurer.finish(run_chunks(worker_, chunks));
    return {std::move(tally), items_ - before};
  }

  void take_page(const Tally& tally) {
    outcome_.tally += tally;
    if (by_page_) visitor_.take(next_page_++, tally, {});
  }

  void read_small_pages(Chunks& chunks, const ValueMap& map, std::size_t page_items) {
    Measure measure = visitor_.measure(0);
    measure.leading_digits = false;
    const Measurer measurer(map, measure);
    const std::size_t most_rows =
        std::clamp<std::size_t>(kMostResultBytes / measurer.result_bytes(), 1, Rows::kMost);
    const std::size_t page_bytes = page_items * chunks.item_bytes;
    std::mutex mutex;
    chunks.granule = page_items;
    chunks.mapped = {};
    chunks.compute = [&](Worker& own, Backend& backend, const Chunk& chunk) {
      Tally total;
      const std::byte* data = chunk.data;
      std::uint64_t page = chunk.first / page_items;
      for (std::size_t left = chunk.count; left > 0;) {
        // --count can end in the middle of a page.
        const Rows rows{std::clamp<std::size_t>(left / page_items, 1, most_rows),
                        std::min(left, page_items)};
        const Remeasure again = [&](const Measure& other) {
          return std::move(Measurer(map, other)
                               .of_rows(data, {1, rows.pixels}, chunks.item_bytes, own, own.cpu())
                               .front());
        };
        for (const Tally& tally : measurer.of_rows(data, rows, chunks.item_bytes, own, backend)) {
          visitor_.take(page++, tally, again);
          total += tally;
          data += page_bytes;
        }
        left -= rows.count * rows.pixels;
      }
      const std::scoped_lock lock(mutex);
      outcome_.tally += total;
      items_ += chunk.count;
      return nullptr;
    };
    run_chunks(worker_, chunks);
  }

  const Request& request_;
  const Job& job_;
  Worker& worker_;
  const PageVisitor& visitor_;
  bool by_page_ = request_.per_page && visitor_.take;
  Outcome outcome_;
  std::uint64_t next_page_ = 0;
  std::atomic<std::uint64_t> items_ = 0;  ///< That have been read.
};

Outcome read_levels(const Request& request, const DecodedJpeg& jpeg, const PageVisitor& visitor) {
  const ValueMap map(request, jpeg.info);
  Outcome outcome;
  outcome.tally = Measurer(map, visitor.measure(0), 256).of_levels(jpeg.result.counts);
  outcome.notes = map.notes(jpeg.info);
  if (visitor.take) visitor.take(0, outcome.tally, {});
  return outcome;
}

}  // namespace

Operation reading_operation(const Request& request,
                            const std::function<Outcome(const Job&, const Reading&)>& process) {
  Operation operation;
  operation.outcome_bytes = request.bins * sizeof(std::uint64_t) * (request.channels ? 4 : 1);
  operation.process = [&request, process](const Job& job, Worker& worker) {
    return process(job, [&](const PageVisitor& visitor) {
      return with_input(job, request.read, [&](io::Input& input) {
        return Reader(request, job, worker, visitor).read(input);
      });
    });
  };
  // A fill value leaves out pixels by their colours, which the GPU's counts do not keep.
  if (!request.skip_values.empty()) return operation;
  operation.jpeg = {.request = {request.weights(), request.channels ? 3 : 1},
                    .output = [](const Job&, const io::ImageInfo&) { return JpegOutput::none; },
                    .finish =
                        [&request, process](const Job& job, Worker&, const DecodedJpeg& jpeg) {
                          return process(job, [&](const PageVisitor& visitor) {
                            return read_levels(request, jpeg, visitor);
                          });
                        }};
  return operation;
}

Operation reading_operation(const Request& request, const Measure& measure) {
  return reading_operation(request, [measure](const Job&, const Reading& read) {
    return read({.measure = [&](std::uint64_t) { return measure; }});
  });
}

FileError cannot_read_again(std::string_view option) {
  return FileError{fmt::format(
      "{} needs a second reading, which a pipe does not allow; save the data to a file first",
      option)};
}

}  // namespace grayhound::engine
