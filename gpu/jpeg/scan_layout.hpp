#pragma once

#include "gpu/batch/regions.hpp"
#include "gpu/batch/work.hpp"

// Where the scans of a JPEG lie in a batch.
namespace grayhound::gpu::batch {

/// What a picture's scans read.
struct ScanMemory {
  Slice<const std::uint32_t> data;
  Slice<const std::uint32_t> segments;
  Slice<const HuffmanTable> tables;
  Slice<Subsequence> subsequences;
};

ScanMemory take_scan_memory(Regions& regions, const JpegIndex& index, const BatchRequest& request);

/// Writes the descriptors of the picture's scans, and of all that they read.
void write_scans(const JpegIndex& index, const Picture& picture, const ScanMemory& memory,
                 const BatchRequest& request, const DescriptorWriter& writer);

}  // namespace grayhound::gpu::batch
