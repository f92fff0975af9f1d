#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

#include "core/orientation.hpp"
#include "gpu/gpu.hpp"
#include "gpu/jpeg/decoder.hpp"
#include "gpu/jpeg/scan_check.hpp"

namespace grayhound::gpu {
namespace {

// Each decoder takes 0.2 s to make. A second keeps the hardware fed while the first is refilled.
constexpr int kDecoders = 2;
// Bounds the memory of a batch's planes.
constexpr std::size_t kMostBatchPixels = std::size_t{320} << 20U;
// Small pictures come back from the device several to a copy.
constexpr std::size_t kDownloadBytes = std::size_t{4} << 20U;

std::size_t pixels_of(const JpegTask& task) {
  return static_cast<std::size_t>(task.layout.width) * task.layout.height;
}

NvjpegHandle<nvjpegHandle_t> open_hardware(int device) {
  use_device(device);
  nvjpegHandle_t library = nullptr;
  const nvjpegStatus_t status =
      nvjpeg().CreateEx(NVJPEG_BACKEND_HARDWARE, nullptr, nullptr, NVJPEG_FLAGS_DEFAULT, &library);
  if (status == NVJPEG_STATUS_ALLOCATOR_FAILURE) check(status, "start nvJPEG");
  if (status != NVJPEG_STATUS_SUCCESS)
    throw NoJpegEngine("this GPU has no hardware JPEG decoder that nvJPEG can use");
  return {library, nvjpeg().Destroy};
}

/// Lanes queue their orders here. Whichever finds a decoder free runs all that are waiting, so the
/// batches grow just when the hardware is the bottleneck.
class Engine final : public JpegEngine {
 public:
  Engine(int device, const JpegRequest& request)
      : device_(device), request_(request), library_(open_hardware(device)) {
    add_decoder();
  }

  std::unique_ptr<JpegLane> make_lane() override;

  void expand() override {
    for (int i = 1; i < kDecoders; ++i) add_decoder();
  }

  [[nodiscard]] nvjpegHandle_t library() const { return library_.get(); }
  [[nodiscard]] bool keeps_pixels() const { return request_.keeps_pixels; }

  void decode(const std::vector<Order>& orders) {
    Ticket mine{orders};
    std::unique_lock lock(mutex_);
    waiting_.push_back(&mine);
    for (;;) {
      changed_.wait(lock, [&] { return mine.done || (!mine.taken && !idle_.empty()); });
      if (mine.done) break;
      run_waiting(lock);
    }
    if (mine.failure) std::rethrow_exception(mine.failure);
  }

 private:
  struct Ticket {
    const std::vector<Order>& orders;
    bool taken = false;
    bool done = false;
    std::exception_ptr failure = nullptr;
  };

  void add_decoder() {
    auto decoder = std::make_unique<Decoder>(library(), request_);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(decoder));
    changed_.notify_all();
  }

  void run_waiting(std::unique_lock<std::mutex>& lock) {
    std::vector<Ticket*> tickets;
    std::vector<Order> batch;
    for (std::size_t pixels = 0; !waiting_.empty() && pixels < kMostBatchPixels;
         waiting_.pop_front()) {
      tickets.push_back(waiting_.front());
      tickets.back()->taken = true;
      for (const Order& order : tickets.back()->orders)
        pixels += pixels_of(*batch.emplace_back(order).task);
    }
    std::unique_ptr<Decoder> decoder = std::move(idle_.back());
    idle_.pop_back();
    lock.unlock();
    std::exception_ptr failure;
    try {
      decoder->run(batch);
      // Which device encodes a file must not depend on its neighbours in a batch.
      for (const Order& order : batch) {
        if (!order.task->decoded && batch.size() > 1) decoder->run({&order, 1});
      }
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    idle_.push_back(std::move(decoder));
    for (Ticket* const ticket : tickets) {
      ticket->failure = failure;
      ticket->done = true;
    }
    changed_.notify_all();
  }

  int device_;
  JpegRequest request_;
  NvjpegHandle<nvjpegHandle_t> library_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Ticket*> waiting_;
  std::vector<std::unique_ptr<Decoder>> idle_;
};

class Lane final : public JpegLane {
 public:
  explicit Lane(Engine& engine)
      : engine_(engine),
        header_(
            make_handle(nvjpeg().JpegStreamCreate, nvjpeg().JpegStreamDestroy, engine.library())) {}

  std::uint8_t* staging(std::size_t bytes) override { return files_.reserve<std::uint8_t>(bytes); }

  void decode(std::span<JpegTask> tasks) override {
    tasks_ = tasks;
    downloaded_begin_ = downloaded_end_ = 0;
    starts_.assign(1, 0);
    for (const JpegTask& task : tasks) {
      starts_.push_back(starts_.back() +
                        (engine_.keeps_pixels() ? divide_up(pixels_of(task), 256UL) * 256 : 0));
    }
    auto* const gray = gray_.reserve<std::uint8_t>(starts_.back());
    const std::vector<bool> intact = checker_.check(tasks, stream_);
    std::vector<Order> orders;
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      if (intact[i] && is_supported(tasks[i])) orders.push_back({&tasks[i], gray + starts_[i]});
    }
    if (!orders.empty()) engine_.decode(orders);
  }

  std::span<const std::uint8_t> pixels(std::size_t task) override {
    const std::size_t begin = starts_[task];
    if (begin < downloaded_begin_ || starts_[task + 1] > downloaded_end_) {
      const std::size_t room = std::max(kDownloadBytes, starts_[task + 1] - begin);
      downloaded_begin_ = begin;
      downloaded_end_ = std::min(begin + room, starts_.back());
      stream_.copy(downloaded_.reserve(room), gray_.data() + begin, downloaded_end_ - begin);
      stream_.wait();
    }
    return {downloaded_.data<std::uint8_t>() + (begin - downloaded_begin_),
            pixels_of(tasks_[task])};
  }

  std::span<const std::uint8_t> encode(std::size_t task, int quality) override {
    const Nvjpeg& api = nvjpeg();
    cudaStream_t stream = stream_.get();
    if (!settings_) {
      encoder_ =
          make_handle(api.EncoderStateCreate, api.EncoderStateDestroy, engine_.library(), stream);
      settings_ =
          make_handle(api.EncoderParamsCreate, api.EncoderParamsDestroy, engine_.library(), stream);
      check(api.EncoderParamsSetSamplingFactors(settings_.get(), NVJPEG_CSS_GRAY, stream),
            "set up nvJPEG");
    }
    if (std::exchange(quality_, quality) != quality) {
      check(api.EncoderParamsSetQuality(settings_.get(), quality, stream), "set up nvJPEG");
    }
    int width = tasks_[task].layout.width;
    int height = tasks_[task].layout.height;
    if (is_transposed(tasks_[task].orientation)) std::swap(width, height);
    const nvjpegImage_t image{{gray_.data<std::uint8_t>() + starts_[task]},
                              {static_cast<std::size_t>(width)}};
    check(api.EncodeYUV(engine_.library(), encoder_.get(), settings_.get(), &image, NVJPEG_CSS_GRAY,
                        width, height, stream),
          "encode JPEG");
    stream_.wait();
    std::size_t size = 0;
    check(api.EncodeRetrieveBitstream(engine_.library(), encoder_.get(), nullptr, &size, stream),
          "encode JPEG");
    downloaded_end_ = 0;
    auto* const file = downloaded_.reserve<std::uint8_t>(std::max(size, kDownloadBytes));
    check(api.EncodeRetrieveBitstream(engine_.library(), encoder_.get(), file, &size, stream),
          "encode JPEG");
    stream_.wait();
    return {file, size};
  }

 private:
  bool is_supported(const JpegTask& task) {
    int refusal = 1;
    return nvjpeg().JpegStreamParseHeader(engine_.library(), task.file.data(), task.file.size(),
                                          header_.get()) == NVJPEG_STATUS_SUCCESS &&
           nvjpeg().DecodeBatchedSupported(engine_.library(), header_.get(), &refusal) ==
               NVJPEG_STATUS_SUCCESS &&
           refusal == 0;
  }

  Engine& engine_;
  Stream stream_;
  NvjpegHandle<nvjpegJpegStream_t> header_;
  NvjpegHandle<nvjpegEncoderState_t> encoder_{nullptr, nullptr};
  NvjpegHandle<nvjpegEncoderParams_t> settings_{nullptr, nullptr};
  int quality_ = 0;
  PinnedBuffer files_;
  ScanChecker checker_;
  std::span<const JpegTask> tasks_;
  DeviceBuffer gray_;
  std::vector<std::size_t> starts_;  ///< Of each task's pixels in `gray_`, and then their end.
  PinnedBuffer downloaded_;
  std::size_t downloaded_begin_ = 0;
  std::size_t downloaded_end_ = 0;
};

std::unique_ptr<JpegLane> Engine::make_lane() {
  use_device(device_);
  return std::make_unique<Lane>(*this);
}

}  // namespace

std::unique_ptr<JpegEngine> make_jpeg_engine(int device, const JpegRequest& request) {
  return std::make_unique<Engine>(device, request);
}

}  // namespace grayhound::gpu
