#include <stdexcept>
#include <utility>

#include "gpu/batch/queue.hpp"
#include "gpu/batch/stages.hpp"
#include "gpu/lossless/stream_layout.hpp"

namespace grayhound::gpu::batch {
namespace {

class QueuedInflater final : public Inflater {
 public:
  explicit QueuedInflater(std::unique_ptr<Queue> queue) : queue_(std::move(queue)) {}

  std::uint8_t* data_buffer(unsigned number, std::size_t bytes) override {
    settle();
    return reinterpret_cast<std::uint8_t*>(queue_->pinned_memory(number, bytes));
  }

  std::uint8_t* output_buffer(unsigned number) override {
    return reinterpret_cast<std::uint8_t*>(
        queue_->pinned_memory(kDataBuffers + number, kMostBytes));
  }

  void submit(const Job& job) override {
    settle();
    Regions sizes;
    take_streams(sizes, job);
    sizes.descriptors.take<Stream>(streams_.size());
    sizes.descriptors.take<std::byte>(Stages::kCount *
                                      Region::aligned(streams_.size() * sizeof(std::uint32_t)));
    if (sizes.size() > kDeviceBytes) throw std::logic_error("an inflater is past its limit");
    descriptors_ = queue_->pinned_memory(kDataBuffers + kOutputBuffers,
                                         std::max(sizes.descriptors.size, sizes.results.size));
    regions_ = sizes.placed_at(queue_->device_memory(kDeviceBytes));
    take_streams(regions_, job);

    DescriptorWriter writer(regions_.descriptors, descriptors_);
    std::ranges::copy(job.window, writer.on_host(streams_.front().window));
    Work work{.streams = writer.add<Stream>(streams_)};
    write_launches(work, writer);
    is_busy_ = true;
    queue_->copy(regions_.data.base, job.data.data(), job.data.size());
    start_work(*queue_, regions_, descriptors_, work);
  }

  void wait() override {
    // A copy that is queued behind the kernels would hold up the copies of other queues.
    settle();
    download(reinterpret_cast<std::uint8_t*>(descriptors_), regions_.results.base,
             regions_.results.size);
  }

  [[nodiscard]] std::optional<Result> result(std::size_t number) const override {
    const Stream& stream = streams_[number];
    const StreamReport& report = *regions_.in_copy(descriptors_, stream.report);
    const bool is_piece = stream.packed.coding == PackedStream::Coding::deflate_piece;
    // A piece that has used up its stretches has blocks so small that the CPU is far faster.
    if (is_piece ? report.doubtful != 0 || report.end == stream.packed.begin ||
                       report.stretches > stream.stretches.size
                 : !is_whole(stream, report))
      return std::nullopt;
    return Result{
        reinterpret_cast<const std::byte*>((is_piece ? stream.bytes : stream.elements).data),
        report.bytes, report.end, checksum_of(stream, report), report.has_last_block != 0};
  }

  void download(std::uint8_t* to, const std::byte* from, std::size_t bytes) override {
    queue_->copy(to, from, bytes);
    queue_->wait();
  }

 private:
  /// A user that has failed may have left work behind.
  void settle() {
    if (std::exchange(is_busy_, false)) queue_->wait();
  }

  void take_streams(Regions& regions, const Job& job) {
    const auto data =
        regions.data.take<const std::uint32_t>(divide_up<std::size_t>(job.data.size(), 4));
    const auto window = regions.descriptors.take<const std::uint8_t>(job.window.size());
    // The elements take half the memory of the symbols, which are no longer needed by then.
    Region elements = regions.cleared;
    streams_.clear();
    for (const PackedStream& packed : job.streams) {
      Stream& stream = streams_.emplace_back(take_stream(regions, packed, data));
      stream.window = window;
      if (packed.coding == PackedStream::Coding::deflate_piece) continue;
      stream.element_bytes = job.element_bytes;
      stream.elements = Region(elements).take<std::uint8_t>(packed.bytes);
      elements.size += packed.bytes;
    }
  }

  std::unique_ptr<Queue> queue_;
  bool is_busy_ = false;
  Regions regions_;
  std::vector<Stream> streams_;
  std::byte* descriptors_ = nullptr;
};

}  // namespace

std::unique_ptr<Inflater> make_inflater(std::unique_ptr<Queue> queue) {
  return std::make_unique<QueuedInflater>(std::move(queue));
}

}  // namespace grayhound::gpu::batch
