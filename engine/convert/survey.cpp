#include "engine/convert/survey.hpp"

#include <atomic>

#include "core/selection.hpp"
#include "engine/convert/pixel_map.hpp"
#include "engine/convert/slicing.hpp"
#include "engine/run/chunks.hpp"

namespace grayhound::engine {
namespace {

/// Gives the first level that maximises the variance between the levels up to it and those above it
/// (Otsu, 1979). A page of one level gives 0, as in OpenCV.
double otsu_threshold(std::span<const std::uint64_t> counts) {
  std::uint64_t all = 0, below = 0;
  __uint128_t total = 0, total_below = 0;
  for (std::size_t level = 0; level < counts.size(); ++level) {
    all += counts[level];
    total += __uint128_t{counts[level]} * level;
  }
  double best = 0, threshold = 0;
  for (std::size_t level = 0; level < counts.size(); ++level) {
    below += counts[level];
    total_below += __uint128_t{counts[level]} * level;
    if (counts[level] == 0 || below == all) continue;
    const auto dark = static_cast<double>(below), light = static_cast<double>(all - below);
    const double gap =
        static_cast<double>(total - total_below) / light - static_cast<double>(total_below) / dark;
    if (const double variance = dark * light * gap * gap; variance > best) {
      best = variance;
      threshold = static_cast<double>(level);
    }
  }
  return threshold;
}

class Surveyor {
 public:
  Surveyor(const Conversion& conversion, Rereading& input, Worker& worker,
           MemoryBudget::Lease& memory, Findings& found)
      : conversion_(conversion), input_(input), worker_(worker), memory_(memory), found_(found) {}

  void run() {
    const Tally first = measure(nullptr);
    if (!first.moments.empty() && first.moments[0].finite_count() > 0) find_range(first);
    found_.has_missing = has_missing_;
    if (asked_.thresholds && !asked_.threshold) find_thresholds();
  }

 private:
  using Search = Route::Search;

  /// The pages of a stack share their range even if only the first is written.
  [[nodiscard]] bool shares_range(const io::ImageInfo& stored) const {
    return conversion_.source_format.keeps_pages || conversion_.takes_every_page(stored);
  }

  /// Starts each page that is wanted, and visits it.
  void for_each_page(const auto& is_wanted, const auto& visit) {
    io::Input input = input_.open();
    const auto reader = open_slice(conversion_.request, conversion_.source_format, input);
    do {
      if (!is_wanted(reader->info())) continue;
      memory_.resize(working_bytes(*reader, 1, kResultBytes));
      reader->start();
      visit(*reader);
      reader->finish();
    } while (shares_range(reader->info()) && reader->next_page());
    input.verify();
  }

  /// Reduces the values of all pages that share the range. Without a selection, this is the first
  /// reading.
  Tally measure(const Selection* selection) {
    const auto is_wanted = [&](const io::ImageInfo& stored) {
      found_.has_scaled_page = found_.has_scaled_page || stored.is_scaled();
      // A page that makes no picture is reported if it is converted, and not before.
      if (!io::coding_of(stored).refusal.empty()) return false;
      const Target target = choose_target(conversion_, stored, found_);
      return target.route.search != Search::none ||
             (selection == nullptr && target.marking.depends_on_pixels);
    };
    Tally total;
    for_each_page(is_wanted,
                  [&](io::ImageReader& reader) { total += measure_page(reader, selection); });
    return total;
  }

  Tally measure_page(io::ImageReader& reader, const Selection* selection) {
    const Route route = choose_target(conversion_, reader.info(), found_).route;
    const GrayValues values(conversion_.request, reader.info(), reader.info());
    const DType type = values.type();
    std::optional<Binning> unit;
    Reduction reduction{.spec = {type}};
    if (selection != nullptr) {
      reduction.digits = selection->rule();
    } else {
      reduction.sums = Reduction::Sums::moments;
      if (route.search == Search::percentiles) reduction.digits = Selection::leading_digits(type);
      if (route.search == Search::extremes_if_clipped)
        reduction.binning = &unit.emplace(type, 1, Range{0, 1});
    }
    Chunks chunks = chunks_of(reader);
    chunks.result_bytes = reduction.slots() * sizeof(std::uint64_t);
    chunks.compute = [&](Worker& own, Backend& backend, const Chunk& chunk) {
      const Plane plane = values.of({chunk.data, chunk.count}, own, backend);
      if (plane.missing > 0) has_missing_ = true;
      const auto [data, count] = present_values(plane, size_of(type), own.kept);
      if (count > 0) backend.reduce(reduction, data, count, {});
      return nullptr;
    };
    Tally tally = run_chunks(worker_, chunks);
    if (tally.reserve_moments(1)->sum.nans > 0) has_missing_ = true;
    if (route.search == Search::none) return {};
    // The extremes are the range if any page calls for them.
    if (search_ != Search::extremes) search_ = route.search;
    natural_ = route.contrast.window.range;
    tally.reserve_counts(reduction.slots());
    tally.origin.add(type);
    return tally;
  }

  void find_range(const Tally& first) {
    const Moments& moments = first.moments[0];
    if (search_ == Search::extremes_if_clipped) {
      const std::uint64_t clipped = first.counts[1 + kBelow] + first.counts[1 + kAbove];
      if (clipped <= (first.counts[0] + clipped) / 100) return;
    }
    Range range{static_cast<double>(moments.least), static_cast<double>(moments.greatest)};
    if (search_ == Search::percentiles) {
      Selection selection(asked_.stretch, first);
      while (!selection.done()) {
        if (!selection.narrow(measure(&selection).counts))
          throw FileError(std::string(kDataChanged));
      }
      // The percentiles of an almost blank page meet, and its few marks would then be lost.
      const std::vector<Number> ends = selection.percentiles(0);
      if (ends[0] < ends[1]) range = {static_cast<double>(ends[0]), static_cast<double>(ends[1])};
    }
    // A blank page stays as light as it is.
    if (range.low == range.high && range.low >= natural_.low && range.high <= natural_.high) return;
    found_.range = range;
  }

  void find_thresholds() {
    bool takes_next = true;
    const auto is_wanted = [&](const io::ImageInfo& stored) {
      return std::exchange(takes_next, conversion_.takes_every_page(stored));
    };
    for_each_page(is_wanted, [&](io::ImageReader& reader) {
      const io::ImageInfo& stored = reader.info();
      const Target target = choose_target(conversion_, stored, found_);
      PixelMap map(conversion_.request, stored, target);
      const DType type = target.route.level_type;
      const std::uint32_t levels = type == DType::u8 ? 256 : 65536;
      const Binning binning(type, levels);
      const Reduction counting{.spec = {type}, .binning = &binning};
      Chunks chunks = map.chunks(reader, worker_);
      chunks.items = target.image.pixels();
      chunks.result_bytes = binning.slots() * sizeof(std::uint64_t);
      chunks.compute = [&](Worker& own, Backend& backend, const Chunk& chunk) {
        const auto [data, count] = present_values(
            map.levels({chunk.data, chunk.count}, own, backend), size_of(type), own.values);
        if (count > 0) backend.reduce(counting, data, count, {});
        return nullptr;
      };
      for (std::uint64_t frame = 0; frame < target.image.frames.value_or(1); ++frame) {
        chunks.first = frame * target.image.pixels();
        Tally tally = run_chunks(worker_, chunks);
        found_.thresholds.push_back(otsu_threshold({tally.reserve_counts(levels), levels}));
      }
    });
  }

  // A selection's table is the largest of the results.
  static constexpr std::uint64_t kResultBytes = std::uint64_t{1} << 20U;

  const Conversion& conversion_;
  const ContrastOptions& asked_ = conversion_.request.contrast;
  Rereading& input_;
  Worker& worker_;
  MemoryBudget::Lease& memory_;
  Findings& found_;
  Search search_ = Search::none;
  Range natural_{0, 1};  ///< The pages have this range if none is found.
  std::atomic<bool> has_missing_ = false;
};

}  // namespace

void survey(const Conversion& conversion, Rereading& input, Worker& worker,
            MemoryBudget::Lease& memory, Findings& found) {
  Surveyor(conversion, input, worker, memory, found).run();
}

}  // namespace grayhound::engine
