#include <array>
#include <utility>

#include "gpu/device_table.hpp"
#include "gpu/gpu.hpp"
#include "gpu/reducer.hpp"
#include "gpu/table.hpp"

namespace grayhound::gpu {
namespace {

/// One chunk on its way through the GPU.
class Slot {
 public:
  /// The slot's memory is then free to use again.
  void settle() {
    if (std::exchange(busy_, false)) stream.wait();
  }

  const void* upload(const std::byte* data, std::size_t bytes) {
    settle();
    stream.copy(input_.reserve(bytes), data, bytes);
    busy_ = true;
    // Other memory may be reused as soon as we return.
    if (data != staging.data() && data != gray.data()) settle();
    return input_.data();
  }

  std::vector<Tally> take_results() {
    chunks = 0;
    reducer.download();
    busy_ = true;
    settle();
    return reducer.take();
  }

  Stream stream;
  Reducer reducer{stream.get()};
  std::size_t chunks = 0;  ///< That the reducer holds.
  PinnedBuffer staging;
  PinnedBuffer gray;
  DeviceBuffer output;
  DeviceTable<std::uint32_t> light;

 private:
  DeviceBuffer input_;
  bool busy_ = false;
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

  void reduce(const Reduction& reduction, const std::byte* data, std::size_t pixels,
              std::optional<int> channel) override {
    Slot& s = slot();
    const std::size_t pixel_bytes =
        channel ? size_of(reduction.spec.type) : reduction.pixel_bytes();
    add(s, reduction, s.upload(data, pixels * pixel_bytes), pixels, channel);
  }

  void reduce_resident(const Reduction& reduction, const std::byte* data,
                       std::size_t pixels) override {
    Slot& s = slot();
    add(s, reduction, data, pixels, {});
    s.stream.wait();
  }

  Tally collect() override {
    use_device(device_);
    for (Slot& s : slots_) {
      if (s.chunks > 0) tally_ += s.take_results().front();
    }
    return std::exchange(tally_, {});
  }

  std::vector<Tally> reduce_rows(const Reduction& reduction, const std::byte* data,
                                 Rows rows) override {
    Slot& s = slot();
    const void* const in = s.upload(data, rows.count * rows.pixels * reduction.pixel_bytes());
    s.reducer.start(reduction, rows.count);
    s.reducer.add(in, rows.pixels);
    return s.take_results();
  }

  std::unique_ptr<Table> make_table(const TableSpec& spec) override {
    return gpu::make_table(device_, spec);
  }

 private:
  void add(Slot& s, const Reduction& reduction, const void* data, std::size_t pixels,
           std::optional<int> channel) {
    // The limbs on the device carry only when they are taken.
    constexpr std::size_t kMostChunks = 1 << 16;
    if (s.chunks == 0) s.reducer.start(reduction, 1);
    s.reducer.add(data, pixels, channel);
    if (++s.chunks == kMostChunks) tally_ += s.take_results().front();
  }

  Slot& slot() {
    // This thread may have fed another GPU with files meanwhile.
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
