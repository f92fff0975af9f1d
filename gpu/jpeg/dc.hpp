#pragma once

#include "core/jpeg/dct.hpp"
#include "gpu/batch/work.hpp"
#include "gpu/jpeg/bit_reader.hpp"

// From DC differences and refinement bits to DC coefficients.
namespace grayhound::gpu::batch {

/// Adds each block's prediction, which is the DC before it. A part is one of the scan's components.
struct PredictDc : ThreadBlock<512> {
  using Item = Scan;
  using Shared = PrefixSum;

  static std::uint32_t parts(const Scan& scan) {
    return scan.header.has_dc() && !scan.header.is_refinement() ? scan.header.slot_count : 0;
  }

  GRAYHOUND_SHARED static void run(const Scan& scan, std::uint32_t slot, const Settings&,
                                   Shared& sum) {
    const JpegScan& header = scan.header;
    const Slice<std::uint32_t> dc = scan.dc;
    const auto for_each_dc = [&](std::uint32_t mcu, const auto& use) {
      const std::uint32_t row = mcu / header.mcus_wide;
      for (int i = 0; i < header.mcu_size; ++i) {
        if (header.mcu[i].slot == static_cast<int>(slot))
          use(dc[header.mcu[i].at(row, mcu - row * header.mcus_wide)]);
      }
    };
    const auto predict = [&](std::uint32_t mcu, std::uint32_t before) {
      std::uint32_t prediction = before;
      for_each_dc(mcu, [&](std::uint32_t& value) {
        value = prediction += value;
        // The transform looks only at the low 16 bits.
        if (magnitude(static_cast<int>(value)) > kLargestCoefficient) scan.report->doubt();
      });
      return prediction - before;
    };

    if (header.segment_count() > 1) {
      // Each restart interval predicts from zero.
      return for_each(header.segment_count(), [&](std::uint32_t segment) {
        const std::uint32_t first = segment * header.restart_interval;
        const std::uint32_t end = least(first + header.restart_interval, header.mcu_count);
        for (std::uint32_t mcu = first, before = 0; mcu < end; ++mcu)
          before += predict(mcu, before);
      });
    }
    sum.add_up(header.mcu_count, [&](std::uint32_t mcu) {
      std::uint32_t differences = 0;
      for_each_dc(mcu, [&](std::uint32_t difference) { differences += difference; });
      return differences;
    });
    sum.visit(header.mcu_count, predict);
  }
};

/// A DC refinement scan is one bit for each block. The index has checked the segments' sizes.
struct RefineDc : ThreadBlock<256> {
  using Item = Scan;
  struct Shared {};

  static std::uint32_t parts(const Scan& scan) {
    const JpegScan& header = scan.header;
    return header.has_dc() && header.is_refinement() ? divide_up(header.block_count(), kThreads)
                                                     : 0;
  }

  GRAYHOUND_SHARED static void run(const Scan& scan, std::uint32_t part, const Settings&, Shared&) {
    const JpegScan& header = scan.header;
    for_each(least(kThreads, header.block_count() - part * kThreads), [&](std::uint32_t i) {
      const std::uint32_t number = part * kThreads + i;
      const std::uint32_t segment = number / header.blocks_before(1);
      BitReader bits(scan.data, scan.segments[segment] + number - header.blocks_before(segment));
      // Atomic, because the scans of the other bits run at the same time.
      if (bits.take_bit()) atomic_or(scan.dc[BlockCursor(header, number).block()], 1U << header.al);
    });
  }
};

}  // namespace grayhound::gpu::batch
