#include "io/formats/jpeg/own/held_coefficients.hpp"

#include <algorithm>
#include <atomic>

namespace grayhound::io::jpeg {

bool HeldCoefficients::decode(const Kernels& kernels, const JpegIndex& index,
                              const std::uint8_t* data, const CodecThreads::Loan& threads) {
  const JpegFrame& frame = index.frame;
  // Each MCU takes a bit at least. A short file must not make us clear memory for a vast picture.
  if (frame.block_count / JpegScan::kMostMcuBlocks > index.segments.back() - index.segments.front())
    return false;
  const auto decode_dc = [&] {
    dc_.resize(frame.block_count);
    return std::ranges::all_of(index.scans, [&](const JpegScan& scan) {
      return !scan.has_dc() || kernels.decode_dc(index, scan, data, dc_.data());
    });
  };
  const auto decode_ac = [&](int number) {
    const JpegComponent& component = frame.components[number];
    std::vector<std::uint64_t> nonzero(std::size_t{divide_up(component.width, 8U)} *
                                       divide_up(component.height, 8U));
    const std::size_t count = nonzero.size() * kBlockSize;
    auto* const blocks = ac_[number].reserve<std::int16_t>(count * sizeof(std::int16_t));
    std::fill_n(blocks, count, 0);
    return std::ranges::all_of(index.scans, [&](const JpegScan& scan) {
      return scan.has_dc() || scan.slots[0].component != number ||
             kernels.decode_ac(index, scan, data, {blocks, nonzero.data()});
    });
  };

  // The AC scans of each component depend only on each other, and so do the DC scans.
  std::atomic<bool> is_sound = true;
  threads.for_each(frame.component_count + 1, [&](std::size_t task, unsigned /*slot*/) {
    const auto number = static_cast<int>(task);
    if (is_sound && !(number < frame.component_count ? decode_ac(number) : decode_dc()))
      is_sound = false;
  });
  return is_sound;
}

BlockRow HeldCoefficients::row(const JpegFrame& frame, int component, std::uint32_t y) {
  const JpegComponent& own = frame.components[component];
  const std::size_t count = divide_up(own.width, 8U);
  std::int16_t* const blocks = ac_[component].data<std::int16_t>() + y * count * kBlockSize;
  const std::int16_t* const dc = &dc_[own.first_block + y * own.blocks_wide];
  for (std::size_t x = 0; x < count; ++x) blocks[x * kBlockSize] = dc[x];
  return {blocks, count, count, 0};
}

}  // namespace grayhound::io::jpeg
