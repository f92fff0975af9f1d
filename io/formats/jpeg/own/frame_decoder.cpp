#include "io/formats/jpeg/own/frame_decoder.hpp"

#include <algorithm>

namespace grayhound::io::jpeg {
namespace {

constexpr std::size_t kMostBatches = 32;
// A thread on its own transforms this many blocks at a time, which stay in its first cache.
constexpr std::uint32_t kRunBlocks = 96;

std::uint32_t band_rows_of(const JpegFrame& frame, std::uint32_t mcu_rows) {
  const std::uint64_t row_pixels = std::uint64_t{frame.width} * frame.max_v * kBlockSide;
  return std::min<std::uint64_t>(divide_up(kSharedBandPixels, row_pixels), mcu_rows);
}

/// Gives the first of a component's rows of blocks in a row of MCUs. Those that only fill the last
/// MCUs are not counted.
std::uint32_t block_rows_before(const JpegComponent& component, std::uint32_t mcu_row) {
  return std::min(mcu_row * component.v, divide_up(component.height, 8U));
}

/// Gives the same for a scan's own MCUs, which are single blocks if it has one component.
std::uint32_t scan_rows_before(const JpegFrame& frame, const JpegScan& scan,
                               std::uint32_t mcu_row) {
  if (scan.slot_count > 1) return mcu_row;
  return block_rows_before(frame.components[scan.slots[0].component], mcu_row);
}

}  // namespace

std::uint64_t FrameDecoder::shared_bytes(std::uint64_t width, std::uint64_t height) {
  const unsigned threads = threads_for(width * height);
  if (threads == 1) return 0;
  // A band has samples and pixels, and each of its rows that is at work has blocks and tokens.
  const std::uint64_t row_samples = 3 * width * 4 * kBlockSide;
  const std::uint64_t band_samples = 3 * kSharedBandPixels + 2 * row_samples;
  return 2 * band_samples + 4 * std::min(CodecThreads::slots() * row_samples, band_samples) +
         kMostBatches * TokenStream::kBatchBytes;
}

FrameDecoder::FrameDecoder(const Kernels& kernels, JpegIndex index, const std::uint8_t* data)
    : kernels_(kernels),
      index_(std::move(index)),
      data_(data),
      is_shared_(threads_for(std::uint64_t{frame_.width} * frame_.height) > 1),
      scratch_(threads_.slots()),
      mcu_rows_(frame_.components[0].blocks_high / frame_.components[0].v),
      band_rows_(is_shared_ ? band_rows_of(frame_, mcu_rows_) : 1),
      // A band's first pixels need samples of the band before.
      planes_(kernels, frame_, band_rows_ + 1) {
  if (frame_.progressive) return;
  for (const JpegScan& scan : index_.scans) scans_.emplace_back(kernels, index_, scan, data);
}

std::size_t FrameDecoder::read(std::uint8_t* to, std::size_t rows) {
  const std::size_t size = planes_.row_bytes();
  for (std::size_t done = 0; done < rows; ++done, ++given_, to += size) {
    if (given_ == band_end_ && !decode_band()) return done;
    if (is_shared_) {
      std::copy_n(band_.data<std::uint8_t>() + (given_ - band_start_) * size, size, to);
    } else {
      planes_.make_row(given_, to, scratch_[0].upsampled);
    }
  }
  return rows;
}

/// Gives the rows of pixels that the first rows of MCUs make. The last one needs the next samples.
std::uint32_t FrameDecoder::pixel_rows_of(std::uint32_t mcu_rows) const {
  if (mcu_rows == mcu_rows_) return frame_.height;
  return std::max(mcu_rows * frame_.max_v * kBlockSide, 1U) - 1;
}

bool FrameDecoder::decode_band() {
  const std::uint32_t first = decoded_rows_;
  if (first == 0 && frame_.progressive && !held_.decode(kernels_, index_, data_, threads_))
    return false;
  decoded_rows_ = std::min(first + band_rows_, mcu_rows_);
  band_start_ = band_end_;
  band_end_ = pixel_rows_of(decoded_rows_);
  if (!is_shared_) return decode_row(first, scratch_[0]);
  share_band(first, decoded_rows_);
  return !is_stopped_;
}

void FrameDecoder::share_band(std::uint32_t first, std::uint32_t end) {
  for (SequentialScan& scan : scans_) {
    const JpegScan& header = scan.header();
    const std::uint32_t rows =
        scan_rows_before(frame_, header, end) - scan_rows_before(frame_, header, first);
    scan.stream().look_ahead(rows * header.mcus_wide, kMostBatches / scans_.size(), threads_);
  }
  const std::size_t size = planes_.row_bytes();
  auto* const band =
      band_.reserve<std::uint8_t>((band_rows_ * frame_.max_v * kBlockSide + 1) * size);
  threads_.for_each(end - first, [&](std::size_t i, unsigned slot) {
    const std::uint32_t row = first + static_cast<std::uint32_t>(i);
    try {
      if (!decode_row(row, scratch_[slot]) || !transformed_.wait_for(row, is_stopped_))
        return is_stopped_.store(true);
    } catch (...) {
      is_stopped_ = true;
      throw;
    }
    transformed_.pass_to(row + 1);
    for (std::uint32_t y = pixel_rows_of(row); y < pixel_rows_of(row + 1); ++y)
      planes_.make_row(y, band + (y - band_start_) * size, scratch_[slot].upsampled);
  });
}

/// Makes the samples of a row of MCUs.
bool FrameDecoder::decode_row(std::uint32_t mcu_row, Scratch& scratch) {
  for (int i = 0; frame_.progressive && i < frame_.component_count; ++i) {
    const std::uint32_t end = block_rows_before(frame_.components[i], mcu_row + 1);
    for (std::uint32_t row = block_rows_before(frame_.components[i], mcu_row); row < end; ++row)
      if (!planes_.fill(i, row, 0, held_.row(frame_, i, row))) return false;
  }
  for (SequentialScan& scan : scans_) {
    const std::uint32_t end = scan_rows_before(frame_, scan.header(), mcu_row + 1);
    for (std::uint32_t row = scan_rows_before(frame_, scan.header(), mcu_row); row < end; ++row)
      if (!read_row(scan, row, scratch)) return false;
  }
  return true;
}

/// `row` counts the scan's own MCUs.
bool FrameDecoder::read_row(SequentialScan& scan, std::uint32_t row, Scratch& scratch) {
  const JpegScan& header = scan.header();
  const std::uint32_t run = is_shared_ ? header.mcus_wide : kRunBlocks / header.mcu_size;
  auto* const blocks = scratch.blocks.reserve<std::int16_t>(
      (std::size_t{run} * header.mcu_size + 1) * kBlockSize * sizeof(std::int16_t));
  for (std::uint32_t column = 0; column < header.mcus_wide; column += run) {
    const std::uint32_t first = row * header.mcus_wide + column;
    const std::uint32_t mcus = std::min(run, header.mcus_wide - column);
    if (!(is_shared_ ? scan.read_shared(first, mcus, blocks, scratch.tokens, is_stopped_)
                     : scan.read(first, mcus, blocks))) {
      return false;
    }
    const std::int16_t* next = blocks;
    for (const JpegScan::Slot& slot : std::span(header.slots, header.slot_count)) {
      const JpegComponent& component = frame_.components[slot.component];
      const std::uint32_t h = header.slot_count == 1 ? 1 : component.h;
      const std::uint32_t v = header.slot_count == 1 ? 1 : component.v;
      for (std::uint32_t y = 0; y < v; ++y, next += h * kBlockSize) {
        const BlockRow own{next, mcus * h, h, header.mcu_size - h};
        if (!planes_.fill(slot.component, row * v + y, column * h, own)) return false;
      }
    }
  }
  return true;
}

}  // namespace grayhound::io::jpeg
