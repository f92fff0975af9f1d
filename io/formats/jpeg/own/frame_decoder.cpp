#include "io/formats/jpeg/own/frame_decoder.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "io/formats/jpeg/own/sharing.hpp"

namespace grayhound::io::jpeg {
namespace {

constexpr std::size_t kMostBatches = 32;
// The threads take turns at expanding a row's tokens, which is about a third of its work.
constexpr unsigned kMostRowThreads = 4;
// A thread on its own transforms this many blocks at a time, which stay in its first cache.
constexpr std::uint32_t kRunBlocks = 96;

std::uint32_t mcu_rows_of(const JpegFrame& frame) {
  return frame.components[0].blocks_high / frame.components[0].v;
}

std::uint32_t band_rows_of(const JpegFrame& frame, unsigned threads) {
  if (threads == 1) return 1;
  const std::uint64_t row_pixels = std::uint64_t{frame.width} * frame.max_v * kBlockSide;
  return std::min<std::uint64_t>(divide_up(kSharedBandPixels, row_pixels), mcu_rows_of(frame));
}

/// These are the blocks that hold samples, without those that only fill an MCU.
std::size_t columns_of(const JpegComponent& component) { return divide_up(component.width, 8U); }
std::uint32_t rows_of(const JpegComponent& component) { return divide_up(component.height, 8U); }

}  // namespace

std::uint64_t FrameDecoder::shared_bytes(std::uint64_t width, std::uint64_t height) {
  if (threads_for(width * height) == 1) return 0;
  constexpr std::uint64_t kTallestMcu = std::uint64_t{4} * kBlockSide;
  const std::uint64_t row_samples = 3 * width * kTallestMcu;
  return 3 * kSharedBandPixels + (2 + kMostRowThreads * sizeof(std::int16_t)) * row_samples +
         kMostBatches * SequentialScan::kBatchBytes;
}

FrameDecoder::FrameDecoder(const Kernels& kernels, JpegIndex index, const std::uint8_t* data)
    : kernels_(kernels),
      index_(std::move(index)),
      data_(data),
      thread_count_(threads_for(std::uint64_t{frame_.width} * frame_.height)),
      band_rows_(band_rows_of(frame_, thread_count_)),
      // A band's first and last pixels need the samples of its neighbours.
      planes_(kernels, frame_, band_rows_ + 1),
      runs_(std::min(thread_count_, kMostRowThreads)) {
  if (thread_count_ == 1) threads_.forgo();
  if (frame_.progressive) return;
  for (const JpegScan& scan : index_.scans) scans_.emplace_back(kernels, index_, scan, data);
}

std::size_t FrameDecoder::read(std::uint8_t* to, std::size_t rows) {
  for (std::size_t done = 0; done < rows; ++done) {
    if (given_ == ready_ && !decode_band()) return done;
    planes_.make_row(given_++, to + done * planes_.row_bytes());
  }
  return rows;
}

bool FrameDecoder::decode_band() {
  const std::uint32_t first = decoded_rows_;
  const std::uint32_t end = decoded_rows_ = std::min(first + band_rows_, mcu_rows_of(frame_));
  ready_ = end == mcu_rows_of(frame_) ? frame_.height : end * frame_.max_v * kBlockSide - 1;
  if (!frame_.progressive)
    return std::ranges::all_of(scans_, [&](auto& scan) { return read_band(scan, first, end); });
  if (first == 0 && !decode_progressive_scans()) return false;
  std::atomic<bool> is_sound = true;
  threads_.for_each(end - first, [&](std::size_t i) {
    if (!transform_held_row(first + static_cast<std::uint32_t>(i))) is_sound = false;
  });
  return is_sound;
}

/// `first` and `end` count rows of the frame's MCUs.
bool FrameDecoder::read_band(SequentialScan& scan, std::uint32_t first, std::uint32_t end) {
  const JpegScan& header = scan.header();
  if (header.slot_count == 1) {
    // Each MCU of such a scan is one block.
    const JpegComponent& component = frame_.components[header.slots[0].component];
    first *= component.v;
    end = std::min(end * component.v, rows_of(component));
  }
  const std::uint32_t width = header.mcus_wide;
  if (thread_count_ > 1)
    scan.look_ahead((end - first) * width, kMostBatches / scans_.size(), threads_);
  const std::uint32_t run = thread_count_ > 1 ? width : kRunBlocks / header.mcu_size;

  std::mutex mutex;
  std::uint32_t next = first * width;
  bool is_sound = true;
  threads_.for_each(runs_.size(), [&](std::size_t thread) {
    while (true) {
      // A turn is over sooner than a thread could sleep and wake.
      std::unique_lock lock(mutex, std::defer_lock);
      while (!lock.try_lock()) std::this_thread::yield();
      if (!is_sound || next == end * width) return;
      auto* const blocks = runs_[thread].reserve<std::int16_t>(
          (std::size_t{run} * header.mcu_size + 1) * kBlockSize * sizeof(std::int16_t));
      const std::uint32_t mcu = next;
      const std::uint32_t count = std::min(run, width - mcu % width);
      next += count;
      // Until the read has succeeded, no other thread may go on with the scan.
      is_sound = false;
      if (!scan.read(count, blocks)) return;
      is_sound = true;
      lock.unlock();
      if (transform_run(header, mcu / width, mcu % width, count, blocks)) continue;
      lock.lock();
      is_sound = false;
    }
  });
  return is_sound;
}

/// `row` and `column` are those of the first MCU in its scan.
bool FrameDecoder::transform_run(const JpegScan& scan, std::uint32_t row, std::uint32_t column,
                                 std::uint32_t mcus, const std::int16_t* blocks) {
  for (const JpegScan::Slot& slot : std::span(scan.slots, scan.slot_count)) {
    const JpegComponent& component = frame_.components[slot.component];
    const std::uint32_t h = scan.slot_count == 1 ? 1 : component.h;
    const std::uint32_t v = scan.slot_count == 1 ? 1 : component.v;
    for (std::uint32_t y = 0; y < v; ++y, blocks += h * kBlockSize) {
      if (!planes_.fill(slot.component, row * v + y, column * h,
                        {blocks, mcus * h, h, scan.mcu_size - h})) {
        return false;
      }
    }
  }
  return true;
}

/// The AC scans of each component depend only on each other, and so do the DC scans.
bool FrameDecoder::decode_progressive_scans() {
  std::atomic<bool> is_sound = true;
  const int dc_task = frame_.component_count;
  threads_.for_each(dc_task + 1, [&](std::size_t task) {
    std::vector<std::uint64_t> nonzero;
    if (std::cmp_equal(task, dc_task)) {
      dc_.resize(frame_.block_count);
    } else {
      nonzero.resize(columns_of(frame_.components[task]) * rows_of(frame_.components[task]));
      const std::size_t bytes = nonzero.size() * kBlockSize * sizeof(std::int16_t);
      std::memset(ac_[task].reserve(bytes), 0, bytes);
    }
    for (const JpegScan& scan : index_.scans) {
      const int owner = scan.has_dc() ? dc_task : scan.slots[0].component;
      if (!is_sound || !std::cmp_equal(task, owner)) continue;
      if (!(scan.has_dc() ? kernels_.decode_dc(index_, scan, data_, dc_.data())
                          : kernels_.decode_ac(index_, scan, data_,
                                               {ac_[task].data<std::int16_t>(), nonzero.data()}))) {
        is_sound = false;
      }
    }
  });
  return is_sound;
}

bool FrameDecoder::transform_held_row(std::uint32_t mcu_row) {
  for (int i = 0; i < frame_.component_count; ++i) {
    const JpegComponent& component = frame_.components[i];
    const std::size_t columns = columns_of(component);
    const std::uint32_t end = std::min((mcu_row + 1) * component.v, rows_of(component));
    for (std::uint32_t row = mcu_row * component.v; row < end; ++row) {
      std::int16_t* const blocks = ac_[i].data<std::int16_t>() + row * columns * kBlockSize;
      const std::int16_t* const dc = &dc_[component.first_block + row * component.blocks_wide];
      for (std::size_t x = 0; x < columns; ++x) blocks[x * kBlockSize] = dc[x];
      if (!planes_.fill(i, row, 0, {blocks, columns, columns, 0})) return false;
    }
  }
  return true;
}

}  // namespace grayhound::io::jpeg
