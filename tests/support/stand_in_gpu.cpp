#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "core/dispatch.hpp"
#include "core/error.hpp"
#include "cpu/backend.hpp"
#include "cpu/tables.hpp"
#include "cpu/tensor.hpp"
#include "gpu/gpu.hpp"
#include "tests/support/host_queue.hpp"

// gpu/gpu.hpp on the CPU. The codecs' kernels are the real ones. These variables set it up:
//   STAND_IN_FAILS_AT     the Nth call, and all after it, run out of memory
//   STAND_IN_DEVICES      the number of GPUs
//   STAND_IN_BROKEN       the GPU of this number cannot start
//   STAND_IN_FREE_MB      each one's free memory, past which it refuses to allocate
//   STAND_IN_USABLE_MB    less than that, as when another program takes it meanwhile
//   STAND_IN_BATCH_MS     how long a batch takes beyond its work
//   STAND_IN_TELLS        it prints each batch's GPU and number of pictures
//   STAND_IN_NO_AVX512    the CPU lacks the kernel that counts faster than it could feed a GPU
namespace grayhound::gpu {
namespace {

long setting(const char* name, long otherwise) {
  const char* const value = std::getenv(name);
  return value != nullptr ? std::strtol(value, nullptr, 10) : otherwise;
}

void maybe_fail() {
  static std::atomic<long> calls = 0;
  if (const long limit = setting("STAND_IN_FAILS_AT", 0); limit > 0 && ++calls >= limit)
    throw DeviceError("cannot allocate GPU memory: out of memory");
}

long memory_bytes() { return setting("STAND_IN_FREE_MB", 8000) << 20U; }

/// Keeps its own results until flush(), as a GPU's table does.
class StandInTable final : public Table {
 public:
  explicit StandInTable(TableSpec spec) : spec_(std::move(spec)), counts_(spec_.counts.size()) {
    TableSpec own = spec_;
    own.counts = counts_;
    if (!counts_.empty()) counter_.emplace(own);
  }

  void add(const Block& block, const Binning* binning) override {
    maybe_fail();
    if (counter_) return counter_->add(block, binning);
    moments_->add(block, binning);
  }

  void flush() override {
    for (std::size_t i = 0; i < counts_.size(); ++i) spec_.counts[i] += counts_[i];
    for (std::size_t entry = 0; entry < spec_.entries && !counter_; ++entry) {
      Moments moments;
      moments_->add_to(entry, moments);
      spec_.add_moments(entry, moments);
    }
  }

 private:
  TableSpec spec_;
  std::vector<std::uint64_t> counts_;
  std::optional<cpu::CountTable> counter_;
  std::unique_ptr<cpu::MomentTable> moments_ = cpu::MomentTable::make(spec_.type, spec_.entries, 3);
};

class StandInBackend final : public Backend {
 public:
  [[nodiscard]] bool reads_in_place() const override { return false; }
  // Odd, to show that no result depends on where chunks end.
  [[nodiscard]] std::size_t chunk_bytes() const override { return 70001; }
  std::byte* staging(std::size_t bytes) override { return maybe_fail(), cpu_->staging(bytes); }
  const std::byte* gray(const GraySpec& spec, const std::byte* data, std::size_t pixels) override {
    return cpu_->gray(spec, data, pixels);
  }
  void reduce(const Reduction& reduction, const std::byte* data, std::size_t pixels,
              std::optional<int> channel) override {
    cpu_->reduce(reduction, data, pixels, channel);
  }
  std::vector<Tally> reduce_rows(const Reduction& reduction, const std::byte* data,
                                 Rows rows) override {
    return cpu_->reduce_rows(reduction, data, rows);
  }
  Tally collect() override { return cpu_->collect(); }
  std::unique_ptr<Table> make_table(const TableSpec& spec) override {
    return std::make_unique<StandInTable>(spec);
  }

 private:
  std::unique_ptr<Backend> cpu_ = cpu::make_backend();
};

class StandInQueue final : public test::HostQueue {
 public:
  explicit StandInQueue(int device) : device_(device) {}

  std::byte* device_memory(std::size_t bytes) override {
    static std::array<std::atomic<long>, 8> used;
    maybe_fail();
    const long more = std::max(static_cast<long>(bytes) - held_, 0L);
    held_ += more;
    if (used.at(device_).fetch_add(more) + more > memory_bytes()) std::abort();
    return HostQueue::device_memory(bytes);
  }

  void launch(const batch::Work& work) override {
    HostQueue::launch(work);
    if (setting("STAND_IN_TELLS", 0) != 0)
      static_cast<void>(std::fprintf(stderr, "gpu:%d took %u\n", device_, work.pictures.size));
    done_ = Clock::now() + std::chrono::milliseconds(setting("STAND_IN_BATCH_MS", 0));
  }

  bool is_idle() override { return Clock::now() >= done_; }

  void wait() override {
    maybe_fail();
    std::this_thread::sleep_until(done_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  int device_;
  long held_ = 0;
  Clock::time_point done_;
};

/// Its memory is the host's. A fence is passed when it has been asked about a few times.
class StandInPictureDevice final : public PictureDevice {
 public:
  void enter() override { maybe_fail(); }

  std::shared_ptr<std::byte> allocate(std::size_t bytes) override {
    const auto size = static_cast<long>(bytes);
    if (used_.fetch_add(size) + size > setting("STAND_IN_USABLE_MB", memory_bytes() >> 20U)
                                           << 20U) {
      used_ -= size;
      return nullptr;
    }
    if (setting("STAND_IN_TELLS", 0) != 0)
      static_cast<void>(std::fprintf(stderr, "holds %ld\n", used_.load()));
    const auto queue = std::make_shared<test::HostQueue>();
    return {queue->device_memory(bytes), [this, queue, size](std::byte*) { used_ -= size; }};
  }

  std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) override {
    const auto buffer = std::make_shared<Buffer>();
    return {buffer, buffer->reserve(bytes)};
  }

  std::unique_ptr<ImageBatch> make_batch(const BatchRequest& request) override {
    return batch::make_borrowing_batch(request, std::make_shared<StandInQueue>(0));
  }

  [[nodiscard]] std::size_t work_bytes(const ImageTask& task,
                                       const BatchRequest& request) const override {
    return batch::work_bytes(task, request);
  }

  void upload(std::span<const Copy> copies) override {
    maybe_fail();
    for (const Copy& copy : copies) std::memcpy(copy.to, copy.from, copy.bytes);
  }

  std::unique_ptr<Fence> write_tensor(std::span<const Pixels> pictures, std::size_t count,
                                      const TensorFormat& format, void* to,
                                      void* /*stream*/) override {
    auto* next = static_cast<std::byte*>(to);
    for (const Pixels& picture : pictures) {
      cpu::write_tensor(picture, count, 0, count, format, next);
      next += count * format.channels * size_of(format.type);
    }
    return std::make_unique<SlowFence>();
  }

 private:
  struct SlowFence final : Fence {
    [[nodiscard]] bool is_passed() const override { return ++questions > 3; }
    mutable std::atomic<int> questions = 0;
  };

  std::atomic<long> used_ = 0;
};

}  // namespace

bool is_built() { return true; }

bool may_be_present() {
  // auto asks this before it compares the devices.
  if (setting("STAND_IN_NO_AVX512", 0) != 0 && cpu::current_target() == cpu::SimdTarget::avx512)
    cpu::current_target() = cpu::SimdTarget::avx2;
  return true;
}

int count_devices() { return static_cast<int>(setting("STAND_IN_DEVICES", 1)); }

std::vector<DeviceInfo> list_devices() {
  return std::vector<DeviceInfo>(count_devices(), {"stand-in", 9, 0, 0});
}

std::string start(int device) {
  if (device == setting("STAND_IN_BROKEN", -1)) throw DeviceError("cannot start the GPU: busy");
  return maybe_fail(), "stand-in";
}

std::unique_ptr<Backend> make_backend(int /*device*/) {
  return maybe_fail(), std::make_unique<StandInBackend>();
}

std::vector<std::unique_ptr<ImageBatch>> make_image_batches(int device, const BatchRequest& request,
                                                            BatchLimits limits) {
  maybe_fail();
  return batch::make_batches(request, limits, memory_bytes(),
                             [&] { return std::make_unique<StandInQueue>(device); });
}

std::size_t free_bytes(int /*device*/) { return memory_bytes(); }

std::unique_ptr<Inflater> make_inflater(int device) {
  return maybe_fail(), batch::make_inflater(std::make_unique<StandInQueue>(device));
}

std::unique_ptr<PictureDevice> make_picture_device(int /*device*/) {
  return std::make_unique<StandInPictureDevice>();
}

}  // namespace grayhound::gpu
