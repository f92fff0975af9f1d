#include "gpu/jpeg/lane.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/orientation.hpp"
#include "gpu/jpeg/scan_check.hpp"

namespace grayhound::gpu {
namespace {

// Small pictures come back from the device several to a copy.
constexpr std::size_t kDownloadBytes = std::size_t{4} << 20U;

class Lane final : public JpegLane {
 public:
  explicit Lane(DecoderPool& pool)
      : pool_(pool),
        header_(
            make_handle(nvjpeg().JpegStreamCreate, nvjpeg().JpegStreamDestroy, pool.library())) {}

  std::uint8_t* staging(std::size_t bytes) override { return files_.reserve<std::uint8_t>(bytes); }

  void decode(std::span<JpegTask> tasks) override {
    tasks_ = tasks;
    downloaded_begin_ = downloaded_end_ = 0;
    starts_.assign(1, 0);
    for (const JpegTask& task : tasks) {
      starts_.push_back(starts_.back() + (pool_.request().keeps_pixels
                                              ? divide_up(task.layout.pixels(), 256UL) * 256
                                              : 0));
    }
    auto* const gray = gray_.reserve<std::uint8_t>(starts_.back());
    const std::vector<bool> intact = checker_.check(tasks, stream_);
    std::vector<Order> orders;
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      if (intact[i] && is_supported(tasks[i])) orders.push_back({&tasks[i], gray + starts_[i]});
    }
    if (!orders.empty()) pool_.decode(orders);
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
            tasks_[task].layout.pixels()};
  }

  std::span<const std::uint8_t> encode(std::size_t task, int quality) override {
    const Nvjpeg& api = nvjpeg();
    cudaStream_t stream = stream_.get();
    if (!settings_) {
      encoder_ =
          make_handle(api.EncoderStateCreate, api.EncoderStateDestroy, pool_.library(), stream);
      settings_ =
          make_handle(api.EncoderParamsCreate, api.EncoderParamsDestroy, pool_.library(), stream);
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
    check(api.EncodeYUV(pool_.library(), encoder_.get(), settings_.get(), &image, NVJPEG_CSS_GRAY,
                        width, height, stream),
          "encode JPEG");
    stream_.wait();
    std::size_t size = 0;
    check(api.EncodeRetrieveBitstream(pool_.library(), encoder_.get(), nullptr, &size, stream),
          "encode JPEG");
    downloaded_end_ = 0;
    auto* const file = downloaded_.reserve<std::uint8_t>(std::max(size, kDownloadBytes));
    check(api.EncodeRetrieveBitstream(pool_.library(), encoder_.get(), file, &size, stream),
          "encode JPEG");
    stream_.wait();
    return {file, size};
  }

 private:
  bool is_supported(const JpegTask& task) {
    int refusal = 1;
    return nvjpeg().JpegStreamParseHeader(pool_.library(), task.file.data(), task.file.size(),
                                          header_.get()) == NVJPEG_STATUS_SUCCESS &&
           nvjpeg().DecodeBatchedSupported(pool_.library(), header_.get(), &refusal) ==
               NVJPEG_STATUS_SUCCESS &&
           refusal == 0;
  }

  DecoderPool& pool_;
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

}  // namespace

std::unique_ptr<JpegLane> make_lane(DecoderPool& pool) { return std::make_unique<Lane>(pool); }

}  // namespace grayhound::gpu
