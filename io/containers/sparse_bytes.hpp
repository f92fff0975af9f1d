#pragma once

#include <memory>
#include <vector>

#include "io/file/byte_source.hpp"

namespace grayhound::io {

/// `size` bytes that are zeros except in `parts`, whose bytes follow each other in `stored`. The
/// parts are in order, and lie within the size. The result is a stream if `stored` is one.
std::unique_ptr<ByteSource> sparse_bytes(std::unique_ptr<ByteSource> stored,
                                         const std::vector<Extent>& parts, std::uint64_t size);

}  // namespace grayhound::io
