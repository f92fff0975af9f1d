#pragma once

#include <vector>

#include "gpu/batch/regions.hpp"
#include "gpu/lossless/stream.hpp"

// The host's share of the lossless codecs: the memory of a stream, and the verdict on it.
namespace grayhound::gpu::batch {

/// Leaves out the window and the elements.
Stream take_stream(Regions& regions, const PackedStream& packed, Slice<const std::uint32_t> data);

/// Leaves out the descriptors of the streams, which are added to `streams`.
Raster take_raster(Regions& regions, const RasterIndex& index, std::vector<Stream>& streams);

/// Gives the Adler-32 or the CRC-32 of what a stream of Deflate gave.
std::uint32_t checksum_of(const Stream& stream, const StreamReport& report);

/// Whether a stream that is no piece gave all its bytes, and is one that every decoder accepts.
bool is_whole(const Stream& stream, const StreamReport& report);

}  // namespace grayhound::gpu::batch
