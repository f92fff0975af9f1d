#include "gpu/jpeg/decoder.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "gpu/jpeg/fused.hpp"

namespace grayhound::gpu {
namespace {

constexpr int kPitchAlignment = 64;
// Growing a buffer waits for the whole GPU, so they start at sizes that most runs never outgrow.
constexpr std::size_t kLeastPictures = 1024;
constexpr std::size_t kLeastPlaneBytes = std::size_t{256} << 20U;

/// Lays planes out one after another. With no base, it only measures.
class PlaneCursor {
 public:
  explicit PlaneCursor(std::uint8_t* base) : base_(base) {}

  nvjpegImage_t place(const JpegLayout& layout) {
    nvjpegImage_t image{};
    for (int i = 0; i < (layout.colour ? 3 : 1); ++i) {
      const int width = i == 0 ? layout.width : layout.chroma_width();
      image.pitch[i] =
          static_cast<std::size_t>(divide_up(width, kPitchAlignment)) * kPitchAlignment;
      image.channel[i] = base_ != nullptr ? base_ + used_ : nullptr;
      used_ += image.pitch[i] * (i == 0 ? layout.height : layout.chroma_height());
    }
    return image;
  }

  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  std::uint8_t* base_;
  std::size_t used_ = 0;
};

Plane plane_of(const nvjpegImage_t& image, int index) {
  return {image.channel[index], static_cast<int>(image.pitch[index])};
}

}  // namespace

Decoder::Decoder(nvjpegHandle_t library, const JpegRequest& request)
    : library_(library),
      request_(request),
      state_(make_handle(nvjpeg().JpegStateCreate, nvjpeg().JpegStateDestroy, library)) {}

void Decoder::run(std::span<const Order> orders) {
  const std::size_t count = orders.size();
  const std::size_t room = std::max(count, kLeastPictures);
  const std::size_t counters = std::size_t{256} * request_.counted_channels;
  auto* const pictures = host_pictures_.reserve<FusedPicture>(room * sizeof(FusedPicture));
  auto* const counts = counts_.reserve<std::uint32_t>(room * counters * sizeof(std::uint32_t));
  auto* const host_counts =
      host_counts_.reserve<std::uint32_t>(room * counters * sizeof(std::uint32_t));
  pictures_.reserve(room * sizeof(FusedPicture));
  PlaneCursor measure(nullptr);
  for (const Order& order : orders) measure.place(order.task->layout);
  PlaneCursor cursor(
      planes_.reserve<std::uint8_t>(std::bit_ceil(std::max(measure.used(), kLeastPlaneBytes))));

  std::vector<const unsigned char*> files(count);
  std::vector<std::size_t> sizes(count);
  std::vector<nvjpegImage_t> images(count);
  std::size_t most_pixels = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const JpegTask& task = *orders[i].task;
    const JpegLayout& layout = task.layout;
    files[i] = task.file.data();
    sizes[i] = task.file.size();
    images[i] = cursor.place(layout);
    pictures[i] = {layout,
                   plane_of(images[i], 0),
                   plane_of(images[i], 1),
                   plane_of(images[i], 2),
                   placement_of(task.orientation, layout.width, layout.height),
                   orders[i].gray,
                   counts + i * counters};
    most_pixels = std::max(most_pixels, layout.pixels());
  }

  check(nvjpeg().DecodeBatchedInitialize(library_, state_.get(), static_cast<int>(count), 1,
                                         NVJPEG_OUTPUT_YUV),
        "prepare the JPEG decoder");
  const nvjpegStatus_t status = nvjpeg().DecodeBatched(library_, state_.get(), files.data(),
                                                       sizes.data(), images.data(), stream_.get());
  if (status == NVJPEG_STATUS_BAD_JPEG || status == NVJPEG_STATUS_JPEG_NOT_SUPPORTED)
    return stream_.wait();
  check(status, "decode JPEG");

  const bool linear = request_.weights.formula == Formula::linear;
  stream_.copy(pictures_.data(), pictures, count * sizeof(FusedPicture));
  if (counters > 0) stream_.clear(counts, count * counters * sizeof *counts);
  launch_fused(pictures_.data<FusedPicture>(), static_cast<unsigned>(count), most_pixels, request_,
               linear ? light_.on_device(srgb::table(DType::u8), stream_) : nullptr, stream_.get());
  stream_.copy(host_counts, counts, count * counters * sizeof *counts);
  stream_.wait();
  for (std::size_t i = 0; i < count; ++i) {
    std::copy_n(host_counts + i * counters, counters, orders[i].task->counts.begin());
    orders[i].task->decoded = true;
  }
}

}  // namespace grayhound::gpu
