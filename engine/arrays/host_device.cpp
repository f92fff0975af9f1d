#include "engine/arrays/host_device.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <thread>
#include <utility>

#include "core/buffer.hpp"
#include "core/one_channel.hpp"
#include "cpu/axes.hpp"
#include "cpu/kernels.hpp"
#include "cpu/lane_sums.hpp"
#include "engine/run/machine.hpp"
#include "engine/run/thread_pool.hpp"

namespace grayhound::engine {
namespace {

using Sums = Reduction::Sums;

// Less than this is done before another thread has woken.
constexpr std::size_t kBytesPerThread = std::size_t{512} << 10U;
// A result takes about as long as reading this much.
constexpr std::size_t kBytesPerResult = 8192;
// Small tasks let the threads finish together, although they start at different times.
constexpr std::size_t kBytesPerTask = std::size_t{64} << 10U;
constexpr std::size_t kMostTasksPerThread = 32;
// A call can be interrupted only between tasks, so a huge array gets more of them.
constexpr std::size_t kMostBytesPerTask = std::size_t{16} << 20U;
// A copy of this size stays in a core's cache.
constexpr std::size_t kGatherBytes = std::size_t{64} << 10U;
// Shorter runs are gathered, since each call of a kernel has a fixed cost.
constexpr std::size_t kLeastRunBytes = 4096;
// From here on, the kernels for one contiguous run make up for their fixed cost.
constexpr std::size_t kLeastLongRunPixels = 4096;
// Finishing a result of a tile takes about as long as reading this much.
constexpr std::size_t kBytesPerTileResult = 512;
// Where threads share the elements of a result, each share should be worth the adding up.
constexpr std::size_t kLeastSharePixels = 4096;
// Fewer neighbouring results than this would use only a part of what the hardware fetches.
constexpr std::size_t kLeastTileColumns = 64;

/// Where part `index` of `parts` equal ones starts.
std::size_t start_of(std::size_t size, std::size_t index, std::size_t parts) {
  return static_cast<std::size_t>(__uint128_t{size} * index / parts);
}

std::size_t tasks_for(std::size_t bytes, unsigned threads) {
  const std::size_t to_share =
      threads == 1 ? 1 : std::min(bytes / kBytesPerTask, threads * kMostTasksPerThread);
  return std::max(to_share, bytes / kMostBytesPerTask);
}

/// Interleaves `channels` samples of some pixels, as the type Out. No alignment is needed.
template <class T, class Out>
void gather(const std::byte* data, const IndexSpace& pixels, int channels,
            std::ptrdiff_t channel_stride, std::size_t first, std::size_t end, Out* to) {
  const std::ptrdiff_t step = pixels.inner().stride;
  pixels.for_each_run(first, end, [=](std::ptrdiff_t offset, std::size_t index, std::size_t count) {
    for (int channel = 0; channel < channels; ++channel) {
      const std::byte* const from = data + offset + channel * channel_stride;
      Out* const out = to + (index - first) * channels + channel;
      for (std::size_t i = 0; i < count; ++i) {
        T element;
        std::memcpy(&element, from + static_cast<std::ptrdiff_t>(i) * step, sizeof element);
        out[i * channels] = static_cast<Out>(widen(element));
      }
    }
  });
}

void gray_part(GraySpec spec, const ImageLayout& image, std::size_t first, std::size_t end,
               std::byte* out) {
  const std::size_t bytes = size_of(spec.type);
  const bool planar = image.is_planar();
  if ((planar || image.is_interleaved(spec.channels)) && image.pixels.inner().size >= 64) {
    return image.pixels.for_each_run(
        first, end, [&](std::ptrdiff_t offset, std::size_t index, std::size_t count) {
          const std::byte* const in = image.data + offset;
          if (planar)
            return cpu::gray_planes(spec, in, image.channel_stride, out + index * bytes, count);
          cpu::gray(spec, in, out + index * bytes, count);
        });
  }
  spec.channels = 3;
  Buffer copy;
  for (const std::size_t most = kGatherBytes / spec.in_pixel_bytes(); first < end; first += most) {
    const std::size_t count = std::min(most, end - first);
    visit_dtype(image.type, [&]<class T>(T) {
      gather<T>(image.data, image.pixels, 3, image.channel_stride, first, first + count,
                copy.reserve<SampleOf<T>>(kGatherBytes));
    });
    cpu::gray(spec, copy.data(), out + first * bytes, count);
  }
}

template <class T>
void pass_gray_part(const ImageLayout& image, std::size_t first, std::size_t end,
                    SampleOf<T>* out) {
  const std::byte* const data = image.data;
  // The step is a constant for neighbouring samples, so that their loop is vectorised.
  const auto pass_runs = [&](auto step) {
    image.pixels.for_each_run(
        first, end, [=](std::ptrdiff_t offset, std::size_t index, std::size_t count) {
          const std::byte* const from = data + offset;
          SampleOf<T>* const to = out + index;
          for (std::size_t i = 0; i < count; ++i) {
            T sample;
            std::memcpy(&sample, from + static_cast<std::ptrdiff_t>(i) * step, sizeof sample);
            to[i] = gray_of_one(sample);
          }
        });
  };
  using Neighbours = std::integral_constant<std::ptrdiff_t, sizeof(T)>;
  if (image.pixels.inner().stride == Neighbours::value) return pass_runs(Neighbours{});
  pass_runs(image.pixels.inner().stride);
}

/// Adds contiguous pixels to a tally. Booleans are copied first, with every true byte as 1.
void reduce_run(const ReductionLayout& layout, const Reduction& reduction, const void* data,
                std::size_t pixels, Tally& tally) {
  if (!layout.boolean) return cpu::reduce(reduction, data, pixels, {}, tally);
  Buffer copy;
  const std::size_t channels = layout.channels, most = kGatherBytes / channels;
  for (std::size_t done = 0; done < pixels; done += most) {
    const std::size_t count = std::min(most, pixels - done);
    const auto* const bytes = static_cast<const std::uint8_t*>(data) + done * channels;
    std::transform(bytes, bytes + count * channels, copy.reserve<std::uint8_t>(count * channels),
                   [](std::uint8_t byte) { return std::min<std::uint8_t>(byte, 1); });
    cpu::reduce(reduction, copy.data(), count, {}, tally);
  }
}

/// Of the pixels from `first` to `end` of one row.
Tally reduce_part(const ReductionLayout& layout, const Reduction& reduction, std::size_t row,
                  std::size_t first, std::size_t end) {
  Tally tally;
  tally.reserve_counts(reduction.slots() * reduction.channels);
  if (reduction.sums == Sums::moments) tally.reserve_moments(reduction.channels);
  if (first == end) return tally;
  const std::byte* const data = layout.data + layout.rows.offset_of(row);
  const std::size_t bytes = layout.pixel_bytes();
  const IndexSpace::Axis run = layout.pixels.inner();
  if (run.stride == static_cast<std::ptrdiff_t>(bytes) && layout.is_aligned() &&
      (layout.pixels.rank == 1 || run.size * bytes >= kLeastRunBytes)) {
    layout.pixels.for_each_run(first, end,
                               [&](std::ptrdiff_t offset, std::size_t, std::size_t count) {
                                 reduce_run(layout, reduction, data + offset, count, tally);
                               });
    return tally;
  }
  Buffer copy;
  for (const std::size_t most = kGatherBytes / bytes; first < end; first += most) {
    const std::size_t count = std::min(most, end - first);
    visit_dtype(layout.type, [&]<class T>(T) {
      gather<KeyOf<T>>(data, layout.pixels, layout.channels, sizeof(T), first, first + count,
                       copy.reserve<KeyOf<T>>(count * bytes));
    });
    reduce_run(layout, reduction, copy.data(), count, tally);
  }
  return tally;
}

bool has_long_runs(const ReductionLayout& layout) {
  const IndexSpace::Axis run = layout.pixels.inner();
  return layout.channels == 1 && layout.is_aligned() && run.size >= kLeastLongRunPixels &&
         run.stride == static_cast<std::ptrdiff_t>(size_of(layout.type));
}

class HostArrays final : public ArrayDevice {
 public:
  explicit HostArrays(const Execution& execution) : execution_(execution) {}

  void gray(const GraySpec& spec, const ImageLayout& image, void* out) override {
    share(image.pixels.size(), spec.in_pixel_bytes(), [&](std::size_t first, std::size_t end) {
      gray_part(spec, image, first, end, static_cast<std::byte*>(out));
    });
  }

  void pass_gray(const ImageLayout& image, void* out) override {
    share(image.pixels.size(), size_of(image.type), [&](std::size_t first, std::size_t end) {
      visit_dtype(image.type, [&]<class T>(T) {
        pass_gray_part<T>(image, first, end, static_cast<SampleOf<T>*>(out));
      });
    });
  }

  void histogram(const ReductionLayout& layout, const Binning& binning,
                 std::uint64_t* out) override {
    const std::size_t bins = binning.rule().bins;
    reduce(layout, {.binning = &binning}, [&](std::size_t result, const Tally& tally, int channel) {
      std::copy_n(tally.counts.data() + channel * binning.slots(), bins, out + result * bins);
    });
  }

  void figures(const ReductionLayout& layout, const Figures& out) override {
    add_up(layout, out.has_statistics() ? Sums::moments : Sums::sum, &out,
           [&](std::size_t result, const Moments& moments) {
             write_figures(layout.type, moments, out, result);
           });
  }

  void moments(const ReductionLayout& layout, Sums sums, const TakeMoments& take) override {
    add_up(layout, sums, nullptr, take);
  }

  std::uint64_t find_digits(const ReductionLayout& layout, const DigitRule& rule,
                            std::span<DigitSearch> searches, Moments* moments) override {
    const Sums sums = moments != nullptr ? Sums::moments : Sums::none;
    reduce(layout, {.sums = sums, .digits = rule}, [&](std::size_t, const Tally& tally, int) {
      if (moments != nullptr) *moments += tally.moments[0];
      for (DigitSearch& search : searches)
        search.descend(&tally.counts.at(std::size_t{search.table} << rule.bits), 1U << rule.bits);
    });
    return ~std::uint64_t{0};
  }

 private:
  [[nodiscard]] unsigned threads_for(std::size_t bytes) const {
    if (bytes < 2 * kBytesPerThread) return 1;
    return static_cast<unsigned>(std::min<std::size_t>(
        bytes / kBytesPerThread, execution_.threads > 0 ? execution_.threads : usable_cores(1)));
  }

  /// Calls `task` with each index below `tasks`. The calling thread polls before each of its own.
  void for_each_task(unsigned threads, std::size_t tasks, const auto& task) const {
    const std::thread::id caller = std::this_thread::get_id();
    parallel_for(process_pool(), threads, tasks, [&](std::size_t index) {
      if (execution_.poll && std::this_thread::get_id() == caller) execution_.poll();
      task(index);
    });
  }

  /// Calls `work(first, end)` for parts of `items`, each of which costs as much as `item_bytes`.
  void share(std::size_t items, std::size_t item_bytes, const auto& work) const {
    const unsigned threads = threads_for(items * item_bytes);
    const std::size_t parts = tasks_for(items * item_bytes, threads);
    for_each_task(threads, parts, [&](std::size_t part) {
      work(start_of(items, part, parts), start_of(items, part + 1, parts));
    });
  }

  /// Gives each result to `take`, unless one thread has read it whole and can write it to `out`.
  void add_up(const ReductionLayout& layout, Sums sums, const Figures* out,
              const TakeMoments& take) const {
    if (has_long_runs(layout)) {
      return reduce(layout, {.sums = sums}, [&](std::size_t result, const Tally& tally, int) {
        Moments carried;
        take(result, carried += sums == Sums::sum ? Moments{tally.sum} : tally.moments[0]);
      });
    }
    const AxisWalk walk(layout);
    const bool has_columns = cpu::has_float_columns(walk);
    // That kernel gives only Moments, and cannot write the results itself.
    if (has_columns) out = nullptr;
    const auto add_moments = has_columns ? cpu::add_float_columns : cpu::add_tile_moments;
    const std::size_t results = layout.results(), pixels = layout.pixels.size();
    // Every element is widened to at least four bytes.
    const std::size_t bytes =
        results * (pixels * std::max<std::size_t>(size_of(layout.type), 4) + kBytesPerTileResult);
    const unsigned threads = threads_for(bytes);
    // Plain sums of columns keep up with the memory only if they read long parts of each row. Such
    // a tile's totals are large, and each task has its own, so there are few tasks.
    const bool wants_wide_tiles = has_columns && sums == Sums::sum;
    const std::size_t tasks = wants_wide_tiles ? std::max<std::size_t>(threads, tasks_for(bytes, 1))
                                               : tasks_for(bytes, threads);
    const std::size_t least_width = walk.neighbours() == 1 ? 1 : kLeastTileColumns;
    const std::size_t most_shares = std::max<std::size_t>(pixels / kLeastSharePixels, 1);
    const std::size_t most_width = out != nullptr     ? results
                                   : wants_wide_tiles ? cpu::kMostLanes
                                                      : cpu::kMostTileColumns;
    const std::size_t even_width = results * (wants_wide_tiles ? most_shares : 1) / tasks;
    const std::size_t width =
        std::max(std::min(even_width, most_width) / least_width, std::size_t{1}) * least_width;
    const std::size_t tiles = divide_up(results, width);
    const std::size_t shares = std::clamp<std::size_t>(tasks / tiles, 1, most_shares);

    // Tasks start in order, so only the few tiles that are in progress hold totals.
    struct Progress {
      std::mutex mutex;
      std::vector<Moments> totals;
      std::size_t shares = 0;
    };
    std::vector<Progress> progress(shares > 1 ? tiles : 0);
    for_each_task(threads, tiles * shares, [&](std::size_t task) {
      const std::size_t first = task / shares * width, share = task % shares;
      const cpu::Tile tile{first, std::min(first + width, results), start_of(pixels, share, shares),
                           start_of(pixels, share + 1, shares)};
      if (shares == 1 && out != nullptr) {
        if (sums == Sums::sum && cpu::has_short_sums(walk))
          return cpu::write_short_sums(walk, tile, *out);
        return cpu::write_tile_figures(walk, tile, *out);
      }
      std::vector<Moments> totals(tile.end - first);
      add_moments(walk, tile, sums == Sums::moments, totals);
      if (shares > 1) {
        Progress& so_far = progress[task / shares];
        const std::scoped_lock lock(so_far.mutex);
        for (std::size_t i = 0; i < so_far.totals.size(); ++i) totals[i] += so_far.totals[i];
        so_far.totals =
            ++so_far.shares < shares ? std::exchange(totals, {}) : std::vector<Moments>{};
      }
      for (std::size_t i = 0; i < totals.size(); ++i)
        take(walk.indices.offset_of(first + i), totals[i]);
    });
  }

  /// Calls `take(result, tally, channel)` for each result.
  void reduce(const ReductionLayout& layout, Reduction reduction, const auto& take) const {
    reduction.spec.type = layout.type;
    reduction.channels = layout.channels;
    const std::size_t rows = layout.rows.size(), pixels = layout.pixels.size();
    const std::size_t row_bytes = pixels * layout.pixel_bytes();
    const std::size_t bytes = rows * (row_bytes + kBytesPerResult);
    const unsigned threads = threads_for(bytes);
    const std::size_t tasks = tasks_for(bytes, threads);
    const auto finish = [&](std::size_t row, const Tally& tally) {
      for (int channel = 0; channel < layout.channels; ++channel)
        take(row * layout.channels + channel, tally, channel);
    };
    if (rows >= tasks) {
      return share(rows, row_bytes + kBytesPerResult, [&](std::size_t first, std::size_t end) {
        for (std::size_t row = first; row < end; ++row)
          finish(row, reduce_part(layout, reduction, row, 0, pixels));
      });
    }
    // Each part fills a table of its own, which should be small beside the part.
    const std::size_t parts =
        std::clamp<std::size_t>(pixels / (16 * reduction.slots() + 1), 1, divide_up(tasks, rows));
    std::vector<Tally> totals(rows);
    std::mutex mutex;
    for_each_task(threads, rows * parts, [&](std::size_t task) {
      const std::size_t row = task / parts, part = task % parts;
      const Tally tally = reduce_part(layout, reduction, row, start_of(pixels, part, parts),
                                      start_of(pixels, part + 1, parts));
      const std::scoped_lock lock(mutex);
      totals[row] += tally;
    });
    for (std::size_t row = 0; row < rows; ++row) finish(row, totals[row]);
  }

  const Execution& execution_;
};

}  // namespace

std::unique_ptr<ArrayDevice> make_host_device(const Execution& execution) {
  return std::make_unique<HostArrays>(execution);
}

}  // namespace grayhound::engine
