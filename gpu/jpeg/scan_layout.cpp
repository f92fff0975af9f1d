#include "gpu/jpeg/scan_layout.hpp"

namespace grayhound::gpu::batch {
namespace {

/// Calls `use` with each subsequence of a scan. A refinement has none.
void for_each_subsequence(const JpegIndex& index, const JpegScan& scan, std::uint32_t bits,
                          const auto& use) {
  if (scan.is_refinement()) return;
  const DecoderState guess{0, static_cast<std::uint8_t>(scan.ss), 0};
  for (std::uint32_t segment = 0, number = 0; segment < scan.segment_count(); ++segment) {
    const std::uint32_t opener = number;
    const std::uint32_t last = index.segments[scan.first_segment + segment + 1];
    for (std::uint32_t begin = index.segments[scan.first_segment + segment]; begin < last;
         begin += bits, ++number) {
      const std::uint32_t end = std::min(begin + bits, last);
      use(Subsequence{begin, end, segment, opener, end == last, guess, {}, 0, 0});
    }
  }
}

int period_of(const JpegIndex& index, const JpegScan& scan) {
  const auto same_tables = [&](const McuBlock& a, const McuBlock& b) {
    const JpegScan::Slot& first = scan.slots[a.slot];
    const JpegScan::Slot& second = scan.slots[b.slot];
    return index.tables[first.dc_table] == index.tables[second.dc_table] &&
           index.tables[first.ac_table] == index.tables[second.ac_table];
  };
  int period = 1;
  while (scan.mcu_size % period != 0 ||
         !std::equal(scan.mcu + period, scan.mcu + scan.mcu_size, scan.mcu, same_tables)) {
    ++period;
  }
  return period;
}

}  // namespace

ScanMemory take_scan_memory(Regions& regions, const JpegIndex& index, const BatchRequest& request) {
  std::size_t subsequences = 0;
  for (const JpegScan& scan : index.scans)
    for_each_subsequence(index, scan, request.subsequence_bits,
                         [&](const Subsequence&) { ++subsequences; });
  return {regions.data.take<const std::uint32_t>(divide_up<std::size_t>(index.data_bytes(), 4)),
          regions.descriptors.take<const std::uint32_t>(index.segments.size()),
          regions.descriptors.take<const HuffmanTable>(index.tables.size()),
          regions.descriptors.take<Subsequence>(subsequences)};
}

void write_scans(const JpegIndex& index, const Picture& picture, const ScanMemory& memory,
                 const BatchRequest& request, const DescriptorWriter& writer) {
  std::ranges::copy(index.segments, writer.on_host(memory.segments));
  std::ranges::copy(index.tables, writer.on_host(memory.tables));
  Subsequence* const subsequences = writer.on_host(memory.subsequences);
  Scan* next = writer.on_host(picture.scans);
  std::uint32_t written = 0;
  for (const JpegScan& header : index.scans) {
    const std::uint32_t first = written;
    for_each_subsequence(index, header, request.subsequence_bits,
                         [&](const Subsequence& one) { subsequences[written++] = one; });
    *next++ = {
        header,         period_of(index, header),
        memory.data,    memory.segments.part(header.first_segment, header.segment_count() + 1),
        memory.tables,  memory.subsequences.part(first, written - first),
        picture.blocks, picture.dc,
        picture.report};
  }
}

}  // namespace grayhound::gpu::batch
