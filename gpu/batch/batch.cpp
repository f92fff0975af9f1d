#include <algorithm>

#include "gpu/batch/layout.hpp"
#include "gpu/batch/queue.hpp"
#include "gpu/lossless/stream_layout.hpp"

namespace grayhound::gpu::batch {
namespace {

constexpr std::size_t kMebibyte = std::size_t{1} << 20U;

enum Pinned : std::uint8_t { kData, kDescriptors, kPixels };

struct Capacity {
  static constexpr std::size_t kPictures = 512;

  std::size_t data_bytes;
  std::size_t device_bytes;
  /// For a picture that is alone in its batch.
  std::size_t most_device_bytes;
};

class Batch final : public ImageBatch {
 public:
  Batch(const BatchRequest& request, Capacity capacity, std::shared_ptr<Queue> queue)
      : request_(request), capacity_(capacity), queue_(std::move(queue)) {}

  [[nodiscard]] bool has_room(std::size_t file_bytes) const override {
    if (tasks_.empty()) return true;
    // A picture that add() refuses has been read in vain, so expect one like the others.
    const std::size_t expected = sizes_.size() + sizes_.size() / tasks_.size();
    return tasks_.size() < Capacity::kPictures && expected <= capacity_.device_bytes &&
           std::max({sizes_.data.size + file_bytes, sizes_.descriptors.size,
                     sizes_.results.size}) <= capacity_.data_bytes;
  }

  std::uint8_t* staging(std::size_t file_bytes) override {
    if (std::ranges::all_of(tasks_, &ImageTask::pinned_data)) {
      data_ =
          queue_->pinned_memory(kData, Region::aligned(std::max(file_bytes, capacity_.data_bytes)));
    }
    return reinterpret_cast<std::uint8_t*>(data_ + sizes_.data.size);
  }

  void lend(std::byte* memory) override { lent_ = memory; }

  bool add(ImageTask task) override {
    const Regions sizes = measure(sizes_, task, request_);
    if (sizes.size() > (tasks_.empty() ? capacity_.most_device_bytes : capacity_.device_bytes))
      return false;
    sizes_ = sizes;
    tasks_.push_back(std::move(task));
    return true;
  }

  void submit() override {
    descriptors_ =
        queue_->pinned_memory(kDescriptors, std::max(sizes_.descriptors.size, sizes_.results.size));
    // Freeing device memory waits for all other batches, so the first request is the usual most.
    std::byte* const memory =
        lent_ != nullptr ? lent_
                         : queue_->device_memory(std::max(sizes_.size(), capacity_.device_bytes));
    layout_ = lay_out(tasks_, request_, sizes_, memory, descriptors_);
    upload_data(layout_.regions.data);
    start_work(*queue_, layout_.regions, descriptors_, layout_.work);
  }

  bool is_done() override { return queue_->is_idle(); }

  void wait() override {
    // A copy that is queued behind the kernels would hold up the copies of other batches.
    queue_->wait();
    download(descriptors_, layout_.regions.results.base, layout_.regions.results.size);
    if (const std::size_t bytes = *downloaded(layout_.work.settings.encoded_bytes); bytes > 0) {
      data_ = queue_->pinned_memory(kData, bytes);
      download(data_, layout_.regions.encoded.base, bytes);
    }
  }

  std::optional<ImageResult> result(std::size_t number) override {
    const Picture& picture = layout_.pictures[number];
    const Report& report = *downloaded(picture.report);
    if (report.doubtful != 0 || !has_whole_streams(picture.raster)) return std::nullopt;
    if (tasks_[number].output == ImageOutput::stored) {
      const RowGroups& rows = picture.raster.pixels;
      return ImageResult{{}, fetch(rows.groups.as<std::uint8_t>(), 0), rows.pitch()};
    }
    std::span output(reinterpret_cast<const std::uint8_t*>(data_) + report.scan_offset,
                     report.scan_bytes);
    if (returns_with_results(tasks_[number])) {
      output = {downloaded(picture.gray.data), picture.gray.size};
    } else if (tasks_[number].output == ImageOutput::pixels) {
      const Region& region = layout_.regions.pixels;
      output = fetch(picture.gray,
                     region.base + region.size - reinterpret_cast<std::byte*>(picture.gray.data));
    }
    return ImageResult{{downloaded(picture.counts.data), picture.counts.size}, output};
  }

  void clear() override {
    tasks_.clear();
    fetched_ = {};
    sizes_ = measure();
  }

 private:
  /// The staging memory has the region's layout, so that a run of staged pictures is one copy.
  void upload_data(const Region& region) {
    std::size_t sent = 0, offset = 0;
    const auto send_staged = [&] {
      if (offset > sent) queue_->copy(region.base + sent, data_ + sent, offset - sent);
    };
    for (const ImageTask& task : tasks_) {
      const std::size_t bytes = task.data_bytes();
      if (task.pinned_data != nullptr) {
        send_staged();
        queue_->copy(region.base + offset, task.pinned_data, bytes);
        sent = offset + Region::aligned(bytes);
      }
      offset += Region::aligned(bytes);
    }
    send_staged();
  }

  void download(void* to, const void* from, std::size_t bytes) {
    queue_->copy(to, from, bytes);
    queue_->wait();
  }

  /// Every download makes the worker wait, so this also brings some of the `ahead` bytes that begin
  /// with these pixels, for the next pictures.
  std::span<const std::uint8_t> fetch(Slice<std::uint8_t> pixels, std::size_t ahead) {
    constexpr std::size_t kUsualBytes = 8 * kMebibyte;
    if (fetched_.size == 0 || pixels.data < fetched_.data ||
        pixels.data + pixels.size > fetched_.data + fetched_.size) {
      const std::uint32_t bytes = std::max<std::size_t>(pixels.size, std::min(ahead, kUsualBytes));
      fetched_ = {pixels.data, bytes};
      pixels_ = queue_->pinned_memory(kPixels, std::max<std::size_t>(bytes, kUsualBytes));
      download(pixels_, pixels.data, bytes);
    }
    return {reinterpret_cast<const std::uint8_t*>(pixels_) + (pixels.data - fetched_.data),
            pixels.size};
  }

  [[nodiscard]] bool has_whole_streams(const Raster& raster) const {
    if (raster.streams.size == 0) return true;
    const auto streams =
        std::span(layout_.streams)
            .subspan(raster.streams.data - layout_.work.streams.data, raster.streams.size);
    return std::ranges::all_of(streams, [&](const Stream& stream) {
      return is_whole(stream, *downloaded(stream.report));
    });
  }

  /// The host's copy of a result, which has taken the place of the descriptors.
  template <class T>
  T* downloaded(const T* on_device) const {
    return layout_.regions.in_copy(descriptors_, on_device);
  }

  BatchRequest request_;
  Capacity capacity_;
  std::shared_ptr<Queue> queue_;
  std::vector<ImageTask> tasks_;
  Regions sizes_ = measure();
  Layout layout_{};
  std::byte* lent_ = nullptr;
  std::byte* data_ = nullptr;
  std::byte* descriptors_ = nullptr;
  std::byte* pixels_ = nullptr;
  Slice<std::uint8_t> fetched_{};  ///< This device memory has been copied to `pixels_`.
};

}  // namespace

std::unique_ptr<ImageBatch> make_borrowing_batch(const BatchRequest& request,
                                                 std::shared_ptr<Queue> queue) {
  constexpr Capacity kCapacity{ImageBatch::kUsualDataBytes, ImageBatch::kMostDeviceBytes,
                               ImageBatch::kMostDeviceBytes};
  return std::make_unique<Batch>(request, kCapacity, std::move(queue));
}

std::size_t work_bytes(const ImageTask& task, const BatchRequest& request) {
  return measure(measure(), task, request).size();
}

std::vector<std::unique_ptr<ImageBatch>> make_batches(
    const BatchRequest& request, BatchLimits limits, std::size_t free_bytes,
    const std::function<std::unique_ptr<Queue>()>& make_queue) {
  // Room for a photo of 48 million pixels matters more than the number of batches.
  constexpr std::size_t kLeastShare = 384 * kMebibyte;
  const std::size_t budget = free_bytes / 4 * 3;
  const std::size_t count = std::clamp<std::size_t>(budget / kLeastShare, 1, limits.count);
  const std::size_t share = std::min(budget / count, ImageBatch::kMostDeviceBytes);
  // The encoded output can reach a third of the device memory in use, and comes back to the host.
  const Capacity capacity{std::min(32 * kMebibyte, limits.host_bytes / 4),
                          std::min({1024 * kMebibyte, share, limits.host_bytes * 2}), share};
  std::vector<std::unique_ptr<ImageBatch>> batches(count);
  for (auto& batch : batches) batch = std::make_unique<Batch>(request, capacity, make_queue());
  return batches;
}

}  // namespace grayhound::gpu::batch
