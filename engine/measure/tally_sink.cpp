#include "engine/measure/tally_sink.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

namespace grayhound::engine {
namespace {

// Pages up to this size go through the kernels many at a time.
constexpr std::uint64_t kSmallPageBytes = std::uint64_t{1} << 20U;
constexpr std::size_t kMostResultBytes = std::size_t{2} << 20U;

class TallySink final : public Sink {
 public:
  TallySink(const Request& request, const Job& job, Worker& worker, const PageVisitor& visitor)
      : request_(request), job_(job), worker_(worker), visitor_(visitor) {}

  Region select(const Geometry& geometry, const ValueMap& /*map*/) override {
    if (by_page_ && geometry.has_scattered_pages) throw ScatteredPages();
    return {geometry, request_.slice.ranges(geometry.axes)};
  }

  [[nodiscard]] std::uint64_t result_bytes(const ValueMap& map) const override {
    return Measurer(map, visitor_.measure(next_page_)).result_bytes();
  }

  void read(Chunks chunks, const ValueMap& map, const Region& region,
            std::optional<std::uint64_t> page_items) override {
    if (by_page_ && page_items) {
      read_pages(chunks, map, *page_items);
    } else {
      take_page(measure_run(chunks, map,
                            region.is_whole() && chunks.chunked == nullptr ? nullptr : &region)
                    .first);
    }
  }

 private:
  void read_pages(Chunks& chunks, const ValueMap& map, std::uint64_t page_items) {
    if (page_items == 0) return;
    if (page_items * chunks.item_bytes <= kSmallPageBytes)
      return read_small_pages(chunks, map, page_items);
    const std::optional<std::uint64_t> all = std::exchange(chunks.items, page_items);
    for (; chunks.first != all; chunks.first += page_items) {
      chunks.items = std::min(page_items, all.value_or(~0UL) - chunks.first);
      const auto [tally, items] = measure_run(chunks, map, nullptr);
      if (items == 0) return;
      take_page(tally);
      if (items < page_items) return;
    }
  }

  /// Without a region, it takes all items. It also gives their number, which a pipe tells only by
  /// ending.
  std::pair<Tally, std::uint64_t> measure_run(Chunks& chunks, const ValueMap& map,
                                              const Region* region) {
    const Measure measure = visitor_.measure(next_page_);
    // The error comes before a long pipe is drained for nothing.
    if (measure.leading_digits && !job_.is_plain_file() &&
        Selection::leading_digits(map.type()).shift > 0)
      throw cannot_read_again("--percentiles");
    if (measure.checks_range && !job_.is_plain_file() && !is_float(map.type()) &&
        !is_narrow_integer(map.type()))
      throw cannot_find_range("a pipe");
    const Measurer measurer(map, measure, chunks.items.value_or(kEndless));
    chunks.result_bytes = measurer.result_bytes();
    std::atomic<std::uint64_t> all_items = 0;
    const auto add = [&](Worker& own, Backend& backend, Values items, const io::Box& /*places*/) {
      measurer.add(items, own, backend);
      all_items += items.count;
    };
    chunks.compute = [&](Worker& own, Backend& backend, const Chunk& chunk) {
      add(own, backend, {chunk.data, chunk.count}, {});
      return nullptr;
    };
    Region::VisitResident add_resident;
    if (const Reduction* const reduction = measurer.reduction_of_items()) {
      add_resident = [&, reduction](Worker& own, Values items) {
        own.gpu().reduce_resident(*reduction, items.data, items.count);
        all_items += items.count;
      };
    }
    Tally collected = region != nullptr ? region->run_blocks(worker_, chunks, add, add_resident)
                                        : run_chunks(worker_, chunks);
    return {measurer.finish(std::move(collected), all_items), all_items};
  }

  void take_page(const Tally& tally) {
    outcome.tally += tally;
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
    chunks.most_items = most_rows * page_items;
    chunks.mapped = {};
    // Chunks that are written end in order, so that few rows ever wait for an earlier one.
    chunks.write = [](const std::byte*, std::size_t) {};
    chunks.compute = [&](Worker& own, Backend& backend, const Chunk& chunk) {
      Tally total;
      const std::byte* data = chunk.data;
      std::uint64_t page = chunk.first / page_items;
      for (std::size_t left = chunk.count; left > 0;) {
        // --count can end in the middle of a page.
        const Rows rows{std::clamp<std::size_t>(left / page_items, 1, most_rows),
                        std::min(left, page_items)};
        const Remeasure again = [&](const Measure& other) {
          return std::move(
              Measurer(map, other).of_rows(data, {1, rows.pixels}, own, own.cpu()).front());
        };
        for (const Tally& tally : measurer.of_rows(data, rows, own, backend)) {
          visitor_.take(page++, tally, again);
          total += tally;
          data += page_bytes;
        }
        left -= rows.count * rows.pixels;
      }
      const std::scoped_lock lock(mutex);
      outcome.tally += total;
      return nullptr;
    };
    run_chunks(worker_, chunks);
  }

  const Request& request_;
  const Job& job_;
  Worker& worker_;
  const PageVisitor& visitor_;
  bool by_page_ = request_.per_page && visitor_.take;
  std::uint64_t next_page_ = 0;
};

Outcome read_levels(const Request& request, const DecodedImage& image, const PageVisitor& visitor) {
  const ValueMap map(request, image.info, &image.info);
  Outcome outcome;
  outcome.tally = Measurer(map, visitor.measure(0), 256).of_levels(image.result.counts);
  outcome.notes = map.notes(image.info);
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
      TallySink sink(request, job, worker, visitor);
      Outcome outcome = read_input(request, job, worker, sink);
      if (!request.per_page && visitor.take) visitor.take(0, outcome.tally, {});
      return outcome;
    });
  };
  // The GPU's counts keep neither the colours of a pixel, for a fill value, nor its place.
  if (!request.skip_values.empty() || !request.slice.empty() ||
      !request.slice_before_framing.empty())
    return operation;
  operation.batch = {
      .request = {request.weights(), request.channels ? 3 : 1},
      .output = [&request](const Job&,
                           const io::IndexedImage& image) -> std::optional<ImageOutput> {
        const Alpha alpha = request.alpha.value_or(request.channels ? Alpha::keep : Alpha::drop);
        if (io::ToSrgb::applies(image.info, request.read) ||
            (image.info.has_alpha() && alpha != Alpha::drop))
          return std::nullopt;
        return ImageOutput::none;
      },
      .finish =
          [&request, process](const Job& job, Worker&, const DecodedImage& image) {
            return process(job, [&](const PageVisitor& visitor) {
              return read_levels(request, image, visitor);
            });
          }};
  return operation;
}

}  // namespace grayhound::engine
