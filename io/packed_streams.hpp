#pragma once

#include <optional>

#include "core/packed_stream.hpp"
#include "io/bytes.hpp"

// Takes the wrappers off streams for a device. Each function describes the stream that is
// `stored`, lies at `offset` in the device's data, and is to give so many bytes. It gives nothing
// for one that is unusual or past the limits, and so leaves that to the CPU.
namespace grayhound::io {

std::optional<PackedStream> zlib_stream(Bytes stored, std::uint64_t offset, std::uint64_t bytes);
std::optional<PackedStream> gzip_stream(Bytes stored, std::uint64_t offset, std::uint64_t bytes);
std::optional<PackedStream> lzw_stream(Bytes stored, std::uint64_t offset, std::uint64_t bytes);

}  // namespace grayhound::io
