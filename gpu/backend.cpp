#include <array>
#include <functional>
#include <utility>

#include "gpu/device_table.hpp"
#include "gpu/gpu.hpp"
#include "gpu/kernels.hpp"
#include "gpu/runtime.hpp"

namespace grayhound::gpu {
namespace {

/// One chunk on its way through the GPU.
class Slot {
 public:
  Slot() { stream.clear(gate.reserve(sizeof(Gate)), sizeof(Gate)); }

  /// Waits for the last result and merges it. The slot's memory is then free to use again.
  void settle() {
    if (const auto merge = std::exchange(merge_, nullptr)) {
      stream.wait();
      merge(result_.data());
    }
  }

  const void* upload(const std::byte* data, std::size_t bytes) {
    settle();
    stream.copy(input_.reserve(bytes), data, bytes);
    // Other memory may be reused as soon as we return.
    if (data != staging.data() && data != gray.data()) stream.wait();
    return input_.data();
  }

  /// Queues the download of `output`, which settle() will hand to `merge`.
  void download(std::size_t bytes, std::function<void(const std::byte*)> merge) {
    stream.copy(result_.reserve(bytes), output.data(), bytes);
    merge_ = std::move(merge);
  }

  Stream stream;
  PinnedBuffer staging;
  PinnedBuffer gray;
  DeviceBuffer output;
  DeviceBuffer gate;
  DeviceTable<std::uint32_t> light;
  DeviceTable<double> edges;

 private:
  DeviceBuffer input_;
  PinnedBuffer result_;
  std::function<void(const std::byte*)> merge_;
};

/// The host reads into one slot while the GPU works on the other.
class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(int device) : device_(device) {}

  [[nodiscard]] bool reads_in_place() const override { return false; }

  // Large enough for the link's full speed. Pinning more would cost more time than it saves.
  [[nodiscard]] std::size_t chunk_bytes() const override { return std::size_t{2} << 20U; }

  std::byte* staging(std::size_t bytes) override {
    current_ = 1 - current_;
    slot().settle();
    return slot().staging.reserve(std::max(bytes, chunk_bytes()));
  }

  const std::byte* gray(const GraySpec& spec, const std::byte* data, std::size_t pixels) override {
    Slot& s = slot();
    const void* const in = s.upload(data, pixels * spec.in_pixel_bytes());
    const std::size_t bytes = pixels * spec.out_pixel_bytes();
    const std::uint32_t* const table =
        spec.needs_table() ? s.light.on_device(srgb::table(spec.type), s.stream) : nullptr;
    launch_gray(spec, table, in, s.output.reserve(bytes), pixels, s.stream.get());
    s.stream.copy(s.gray.reserve(bytes), s.output.data(), bytes);
    s.stream.wait();
    return s.gray.data();
  }

  void count(const Binning& binning, int channels, const std::byte* data,
             std::size_t pixels) override {
    Slot& s = slot();
    const std::size_t pixel_bytes = size_of(binning.type()) * channels;
    const void* const in = s.upload(data, pixels * pixel_bytes);
    const std::size_t slots = binning.slots() * channels;
    tally_.reserve_counts(slots);
    if (pixel_bytes == 1) {
      constexpr std::size_t kBytes = 256 * sizeof(std::uint64_t);
      launch_byte_histogram(static_cast<const std::uint8_t*>(in), pixels,
                            s.output.reserve<std::uint64_t>(kBytes), s.gate.data<Gate>(),
                            s.stream.get());
      return s.download(kBytes, [this, &binning](const std::byte* result) {
        binning.add_byte_counts(reinterpret_cast<const std::uint64_t*>(result),
                                tally_.counts.data());
      });
    }
    BinRule rule = binning.rule();
    rule.edges = s.edges.on_device({rule.edges, rule.bins}, s.stream);
    const std::size_t bytes = slots * sizeof(std::uint64_t);
    launch_binned_histogram(binning.type(), rule, channels, in, pixels,
                            s.output.reserve<std::uint64_t>(bytes), s.stream.get());
    s.download(bytes, [this, slots](const std::byte* result) {
      for (std::size_t i = 0; i < slots; ++i)
        tally_.counts[i] += reinterpret_cast<const std::uint64_t*>(result)[i];
    });
  }

  void sum(const SumSpec& spec, const std::byte* data, std::size_t elements) override {
    Slot& s = slot();
    const void* const in = s.upload(data, elements * size_of(spec.type));
    launch_sum(spec, in, elements, s.output.reserve<Accumulator>(sizeof(Accumulator)),
               s.gate.data<Gate>(), s.stream.get());
    s.download(sizeof(Accumulator), [this](const std::byte* result) {
      tally_.sum += *reinterpret_cast<const Accumulator*>(result);
    });
  }

  Tally collect() override {
    use_device(device_);
    for (Slot& s : slots_) {
      s.settle();
      s.edges.forget();
    }
    return std::exchange(tally_, {});
  }

 private:
  Slot& slot() {
    // This thread may have fed another GPU with JPEGs meanwhile.
    use_device(device_);
    return slots_[current_];
  }

  int device_;
  std::array<Slot, 2> slots_;
  std::size_t current_ = 0;
  Tally tally_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int device) {
  use_device(device);
  return std::make_unique<GpuBackend>(device);
}

}  // namespace grayhound::gpu
