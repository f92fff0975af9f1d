#include "gpu/array_device.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"
#include "gpu/array_steps.hpp"
#include "gpu/axes.hpp"
#include "gpu/count_steps.hpp"
#include "gpu/row_batches.hpp"
#include "gpu/runtime.hpp"

namespace grayhound::gpu {
namespace {

// From here on, a whole block of threads has enough to do with one contiguous run.
constexpr std::size_t kLeastLongRunBytes = std::size_t{128} << 10U;

/// Whether the kernels of sum.cu take the layout. They load 16 bytes at once, and their speed does
/// not depend on the values, but each block has a high fixed cost.
bool has_long_runs(const ReductionLayout& layout, const RowBatches& batches) {
  return !layout.boolean && batches.gather_bytes() == 0 &&
         layout.pixels.inner().size * size_of(layout.type) >= kLeastLongRunBytes;
}

void copy_and_wait(std::span<std::byte> to, const void* from, cudaStream_t stream) {
  if (!to.empty()) {
    check(cudaMemcpyAsync(to.data(), from, to.size(), cudaMemcpyDeviceToHost, stream),
          "copy from the GPU");
  }
  check(cudaStreamSynchronize(stream), "finish the GPU's work");
}

class GpuArrays final : public ArrayDevice {
 public:
  GpuArrays(int device, const Execution& execution)
      : scope_(device),
        execution_(execution),
        stream_(static_cast<cudaStream_t>(execution.stream)) {}

  void gray(const GraySpec& spec, const ImageLayout& image, void* out) override {
    require_input(image.data, image.is_aligned());
    require_usable(out, size_of(spec.type), "the output");
    const auto* const table = static_cast<const std::uint32_t*>(
        spec.needs_table() ? upload(std::as_bytes(std::span(srgb::table(spec.type)))) : nullptr);
    if (image.pixels.rank == 1 && image.is_interleaved(spec.channels))
      return launch_gray(spec, table, image.data, out, image.pixels.size(), stream_);
    launch_strided_gray(spec, table, image, out, stream_);
  }

  void pass_gray(const ImageLayout& image, void* out) override {
    const DType type = is_float(image.type) ? DType::f32 : image.type;
    const std::size_t bytes = size_of(type);
    require_input(image.data, image.is_aligned());
    require_usable(out, bytes, "the output");
    if (type != image.type || image.pixels.rank != 1 ||
        image.pixels.inner().stride != static_cast<std::ptrdiff_t>(bytes))
      return launch_pass_gray(image, out, stream_);
    check(cudaMemcpyAsync(out, image.data, image.pixels.size() * bytes, cudaMemcpyDefault, stream_),
          "copy on the GPU");
  }

  void histogram(const ReductionLayout& layout, const Binning& binning,
                 std::uint64_t* out) override {
    require_usable(out, sizeof *out, "the output");
    const RowBatches batches(layout);
    const BinningTable table(binning);
    std::span<const std::byte> table_bytes = table.bytes();
    // The kernel looks up the slot of each byte, so every true byte is given the slot of 1.
    std::vector<std::uint32_t> boolean_slots;
    if (layout.boolean) {
      boolean_slots.assign(256, binning.slot_by_pattern()[1]);
      boolean_slots[0] = binning.slot_by_pattern()[0];
      table_bytes = std::as_bytes(std::span(boolean_slots));
    }
    const std::size_t row_slots = std::size_t{binning.rule().bins} * layout.channels;
    void* const copy = scratch(table_bytes.size(), batches.gather_bytes());
    launch_upload(table_bytes, copy, stream_);
    DeviceBinning on_device = table.on_device(copy);
    on_device.slots = on_device.rule.bins;
    if (layout.boolean) on_device.slot_by_pattern = static_cast<const std::uint32_t*>(copy);
    clear(out, layout.rows.size() * row_slots * sizeof *out);
    for (const RowBatch& batch : batches.all()) {
      read(layout, batches, batch, [&](const void* data, Rows rows) {
        launch_histogram(on_device, data, rows, layout.channels, out + batch.first * row_slots,
                         stream_);
      });
    }
  }

  void figures(const ReductionLayout& layout, const Figures& out) override {
    for (const void* column :
         std::initializer_list<const void*>{out.sum, out.count, out.nan, out.inf, out.min, out.max,
                                            out.mean, out.std, out.records}) {
      if (column != nullptr) require_usable(column, sizeof(double), "the output");
    }
    if (out.has_statistics()) return write_all<DeviceMoments>(layout, out);
    write_all<Accumulator>(layout, out);
  }

  void moments(const ReductionLayout& layout, Reduction::Sums sums,
               const TakeMoments& take) override {
    refuse_capture();
    if (sums == Reduction::Sums::sum) {
      return fetch_all<Accumulator>(layout, [&](std::size_t result, const Accumulator& sum) {
        take(result, {Accumulator{} += sum});
      });
    }
    fetch_all<DeviceMoments>(layout, [&](std::size_t result, const DeviceMoments& moments) {
      take(result, moments.of_type(layout.type));
    });
  }

  // The counts take megabytes, and fetching them would take longer than reading a gigabyte.
  std::uint64_t find_digits(const ReductionLayout& layout, const DigitRule& rule,
                            std::span<DigitSearch> searches, Moments* moments) override {
    refuse_capture();
    // The scratch memory has the counts, the findings, the searches and the prefixes, in that
    // order. So one call clears it, one uploads, and one downloads.
    struct Findings {
      DeviceMoments moments;
      std::uint64_t set_bits;
    };
    const RowBatches batches(layout);
    const auto prefixes = std::as_bytes(std::span(rule.prefixes, rule.prefix_count));
    std::vector<std::byte> tables(searches.size_bytes() + prefixes.size());
    std::ranges::copy(prefixes, std::ranges::copy(std::as_bytes(searches), tables.begin()).out);
    const std::size_t zero_bytes = rule.slots() * sizeof(std::uint64_t) + sizeof(Findings);
    auto* const counts =
        static_cast<std::uint64_t*>(scratch(zero_bytes + tables.size(), batches.gather_bytes()));
    auto* const findings = reinterpret_cast<Findings*>(counts + rule.slots());
    auto* const found = reinterpret_cast<DigitSearch*>(findings + 1);
    DigitRule on_device = rule;
    on_device.prefixes = reinterpret_cast<const std::uint64_t*>(found + searches.size());
    clear(counts, zero_bytes);
    launch_upload(tables, found, stream_);

    // The counts of whole keys tell the moments too, which saves a reading.
    const bool counts_keys = moments != nullptr && rule.shift == 0;
    read(layout, batches, batches.all().front(), [&](const void* data, Rows rows) {
      if (counts_keys) return launch_key_histogram(layout.type, data, rows, counts, stream_);
      if (moments != nullptr)
        launch_moments({layout.type}, data, rows, 1, &findings->moments, stream_);
      launch_digit_histogram(layout.type, on_device, data, rows, 1, counts, &findings->set_bits,
                             stream_);
    });
    if (counts_keys) launch_counted_moments(layout.type, counts, &findings->moments, stream_);
    launch_digit_search(counts, rule.bits, {found, searches.size()}, stream_);

    const std::vector<std::byte> copy = fetch(reinterpret_cast<const std::byte*>(findings),
                                              sizeof(Findings) + searches.size_bytes());
    Findings own{};
    std::memcpy(&own, copy.data(), sizeof own);
    std::memcpy(searches.data(), copy.data() + sizeof own, searches.size_bytes());
    if (moments != nullptr) *moments += own.moments.of_type(layout.type);
    return own.set_bits;
  }

 private:
  static void require_input(const void* data, bool is_aligned) {
    require_usable(data, 1, "the input");
    if (!is_aligned)
      throw UsageError("grayhound: the input is not aligned to its type; copy it first");
  }

  void refuse_capture() const {
    if (!is_capturing(stream_)) return;
    throw UsageError(
        "grayhound: a result for the host cannot be captured in a CUDA graph; ask for it before or "
        "after the capture");
  }

  void poll() const {
    if (execution_.poll) execution_.poll();
  }

  /// Gives `bytes` of the caller's memory, and keeps `gather_bytes` after them for read().
  void* scratch(std::size_t bytes, std::size_t gather_bytes) {
    bytes = divide_up<std::size_t>(bytes, 16) * 16;
    if (bytes + gather_bytes == 0) return nullptr;
    if (!execution_.scratch) throw UsageError("grayhound: this call needs Execution::scratch");
    auto* const memory = static_cast<std::byte*>(execution_.scratch(bytes + gather_bytes));
    require_usable(memory, 16, "the scratch memory");
    gathered_ = memory + bytes;
    return memory;
  }

  void* upload(std::span<const std::byte> table) {
    void* const copy = scratch(table.size(), 0);
    launch_upload(table, copy, stream_);
    return copy;
  }

  void clear(void* memory, std::size_t bytes) const {
    check(cudaMemsetAsync(memory, 0, bytes, stream_), "clear GPU memory");
  }

  template <class T>
  std::vector<T> fetch(const T* from, std::size_t count) const {
    std::vector<T> copy(count);
    copy_and_wait(std::as_writable_bytes(std::span(copy)), from, stream_);
    return copy;
  }

  /// Calls `launch(data, rows)` until all pixels of a batch have been given to it.
  void read(const ReductionLayout& layout, const RowBatches& batches, RowBatch batch,
            const auto& launch) const {
    poll();
    if (layout.pixels.size() == 0) return;
    require_input(layout.data, layout.is_aligned());
    if (batches.gather_bytes() > 0) {
      launch_gather(layout, batch.first, batch.count, gathered_, stream_);
      return launch(gathered_, Rows{batch.count, layout.pixels.size()});
    }
    for (const auto& [offset, rows] : batches.runs_of(batch)) launch(layout.data + offset, rows);
  }

  /// Adds the results up in a table, a batch at a time, and calls `finish` with each batch.
  template <class Total>
  void add_up(const ReductionLayout& layout, const auto& finish) {
    if (const RowBatches batches(layout); has_long_runs(layout, batches)) {
      const std::size_t channels = layout.channels;
      auto* const totals =
          static_cast<Total*>(scratch(batches.most_rows() * channels * sizeof(Total), 0));
      IndexSpace in_order;
      in_order.append({layout.results(), 1});
      for (const RowBatch& batch : batches.all()) {
        clear(totals, batch.count * channels * sizeof(Total));
        read(layout, batches, batch, [&](const void* data, Rows rows) {
          if constexpr (std::is_same_v<Total, Accumulator>) {
            launch_sum({layout.type}, data, rows, layout.channels, totals, nullptr, stream_);
          } else {
            launch_moments({layout.type}, data, rows, layout.channels, totals, stream_);
          }
        });
        finish(Totals<Total>{totals, in_order, batch.first * channels, batch.count * channels});
      }
      return;
    }
    if (layout.pixels.size() > 0) require_input(layout.data, layout.is_aligned());
    const AxisWalk walk(layout);
    const std::size_t results = layout.results();
    const std::size_t most = std::min(results, kMostTableBytes / sizeof(Total));
    auto* const totals = static_cast<Total*>(scratch(most * sizeof(Total), 0));
    for (std::size_t first = 0; first < results; first += most) {
      poll();
      const Totals<Total> batch{totals, walk.indices, first, std::min(most, results - first)};
      clear(totals, batch.count * sizeof(Total));
      launch_axis_totals(walk, batch, stream_);
      finish(batch);
    }
  }

  template <class Total>
  void write_all(const ReductionLayout& layout, const Figures& out) {
    if (!has_long_runs(layout, RowBatches(layout))) {
      if (const AxisWalk walk(layout); !needs_table<Total>(walk)) {
        if (layout.pixels.size() > 0) require_input(layout.data, layout.is_aligned());
        return launch_axis_figures<Total>(walk, out, stream_);
      }
    }
    add_up<Total>(layout, [&](const Totals<Total>& batch) {
      launch_table_figures(layout.type, batch, out, stream_);
    });
  }

  /// Calls `take(result, total)` on the host for each result.
  template <class Total>
  void fetch_all(const ReductionLayout& layout, const auto& take) {
    add_up<Total>(layout, [&](const Totals<Total>& batch) {
      std::size_t place = batch.first;
      for (const Total& total : fetch(batch.data, batch.count)) {
        poll();
        take(batch.indices.offset_of(place++), total);
      }
    });
  }

  DeviceScope scope_;
  const Execution& execution_;
  cudaStream_t stream_;
  std::byte* gathered_ = nullptr;
};

}  // namespace

std::unique_ptr<ArrayDevice> make_array_device(int device, const Execution& execution) {
  return std::make_unique<GpuArrays>(device, execution);
}

void with_device(int device, const std::function<void()>& work) {
  const DeviceScope scope(device);
  work();
}

std::shared_ptr<void> allocate_on_stream(int device, void* stream, std::size_t bytes) {
  const DeviceScope scope(device);
  void* memory = nullptr;
  check(cudaMallocAsync(&memory, bytes, static_cast<cudaStream_t>(stream)), "allocate GPU memory");
  return {memory, [stream](void* used) {
            static_cast<void>(cudaFreeAsync(used, static_cast<cudaStream_t>(stream)));
          }};
}

bool download(int device, void* stream, const void* from, std::span<std::byte> to) {
  const DeviceScope scope(device);
  if (is_capturing(static_cast<cudaStream_t>(stream))) return false;
  copy_and_wait(to, from, static_cast<cudaStream_t>(stream));
  return true;
}

}  // namespace grayhound::gpu
