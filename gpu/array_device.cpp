#include "gpu/array_device.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "gpu/array_steps.hpp"
#include "gpu/row_batches.hpp"
#include "gpu/runtime.hpp"

namespace grayhound::gpu {
namespace {

// Up to here, one thread adds a row sooner than a block of threads does.
constexpr std::size_t kMostShortPixels = 1024;

/// Gives one bin that holds the value 1, and so counts the true elements of a boolean layout.
Binning true_bin() { return Binning(DType::u8, 1, Range{1, 2}); }

Moments moments_of_booleans(std::uint64_t count, std::uint64_t trues) {
  Moments moments;
  moments.sum.add(static_cast<std::int64_t>(trues), 0);
  moments.sum.count = static_cast<std::int64_t>(count);
  moments.squares.add(trues, 0);
  if (trues < count) moments.include(0, 0);
  if (trues > 0) moments.include(1, 1);
  return Moments{} += moments;
}

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  check(cudaStreamIsCapturing(stream, &status), "examine a stream");
  return status != cudaStreamCaptureStatusNone;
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

  void histogram(const ReductionLayout& layout, const Binning& binning,
                 std::uint64_t* out) override {
    require_usable(out, sizeof *out, "the output");
    count_in_bins(layout, binning, out);
  }

  void sum(const ReductionLayout& layout, std::int64_t* out) override {
    require_usable(out, sizeof *out, "the output");
    // A thread for each result needs many results to fill the GPU.
    if (const std::size_t pixels = layout.pixels.size();
        pixels > 0 && pixels <= kMostShortPixels && layout.results() >= 8 * pixels) {
      require_input(layout.data, layout.is_aligned());
      return launch_short_sums(layout, out, stream_);
    }
    if (layout.boolean) return histogram(layout, true_bin(), reinterpret_cast<std::uint64_t*>(out));
    add_up<Accumulator>(layout, [&](const Accumulator* sums, std::size_t first, std::size_t count) {
      launch_sum_results(layout.type, sums, count, out + first, stream_);
    });
  }

  void moments(const ReductionLayout& layout, Reduction::Sums sums,
               const TakeMoments& take) override {
    refuse_capture();
    if (layout.boolean) {
      const auto trues = fetch(count_in_bins(layout, true_bin(), nullptr), layout.results());
      for (std::size_t i = 0; i < trues.size(); ++i) {
        poll();
        take(i, moments_of_booleans(layout.pixels.size(), trues[i]));
      }
      return;
    }
    if (sums == Reduction::Sums::sum) {
      return add_up<Accumulator>(layout,
                                 [&](const auto* results, std::size_t first, std::size_t count) {
                                   for (const Accumulator& sum : fetch(results, count))
                                     take(first++, {Accumulator{} += sum});
                                 });
    }
    add_up<DeviceMoments>(layout, [&](const auto* results, std::size_t first, std::size_t count) {
      for (const DeviceMoments& moments : fetch(results, count))
        take(first++, moments.of_type(layout.type));
    });
  }

  std::vector<std::uint64_t> count_digits(const ReductionLayout& layout,
                                          const DigitRule& rule) override {
    const RowBatches batches(layout);
    const std::size_t slots = rule.slots();
    auto* const counts = static_cast<std::uint64_t*>(
        scratch((slots + rule.prefix_count) * sizeof(std::uint64_t), batches.gather_bytes()));
    launch_upload(std::as_bytes(std::span(rule.prefixes, rule.prefix_count)), counts + slots,
                  stream_);
    DigitRule on_device = rule;
    on_device.prefixes = counts + slots;
    clear(counts, slots * sizeof *counts);
    read(layout, batches, batches.all().front(), [&](const void* data, Rows rows) {
      launch_digit_histogram(layout.type, on_device, data, rows, 1, counts, stream_);
    });
    return fetch(counts, slots);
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

  /// Writes the counts to `out`, or to scratch memory if that is null, and returns where they are.
  std::uint64_t* count_in_bins(const ReductionLayout& layout, const Binning& binning,
                               std::uint64_t* out) {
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
    const std::size_t out_bytes = layout.rows.size() * row_slots * sizeof *out;
    const std::size_t own_bytes = out == nullptr ? out_bytes : 0;
    auto* const memory =
        static_cast<std::byte*>(scratch(own_bytes + table_bytes.size(), batches.gather_bytes()));
    if (out == nullptr) out = reinterpret_cast<std::uint64_t*>(memory);
    void* const copy = memory + own_bytes;
    launch_upload(table_bytes, copy, stream_);
    DeviceBinning on_device = table.on_device(copy);
    on_device.slots = on_device.rule.bins;
    if (layout.boolean) on_device.slot_by_pattern = static_cast<const std::uint32_t*>(copy);
    clear(out, out_bytes);
    for (const RowBatch& batch : batches.all()) {
      read(layout, batches, batch, [&](const void* data, Rows rows) {
        launch_histogram(on_device, data, rows, layout.channels, out + batch.first * row_slots,
                         stream_);
      });
    }
    return out;
  }

  /// Calls `finish(results, first, count)` with the results of each batch.
  template <class Result>
  void add_up(const ReductionLayout& layout, const auto& finish) {
    const RowBatches batches(layout);
    const std::size_t channels = layout.channels;
    auto* const results = static_cast<Result*>(
        scratch(batches.most_rows() * channels * sizeof(Result), batches.gather_bytes()));
    for (const RowBatch& batch : batches.all()) {
      clear(results, batch.count * channels * sizeof(Result));
      read(layout, batches, batch, [&](const void* data, Rows rows) {
        if constexpr (std::is_same_v<Result, Accumulator>) {
          launch_sum({layout.type}, data, rows, layout.channels, results, nullptr, stream_);
        } else {
          launch_moments({layout.type}, data, rows, layout.channels, results, stream_);
        }
      });
      finish(results, batch.first * channels, batch.count * channels);
    }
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
