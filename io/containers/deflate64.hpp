#pragma once

#include <memory>

#include "io/file/input.hpp"

namespace grayhound::io {

/// Decodes Deflate64, which Windows uses for large members of a zip. It is deflate with a window of
/// 64 KiB and longer matches. None of zlib, libdeflate, ISA-L, libarchive and libzip reads it.
std::unique_ptr<ByteSource> inflate64(Input packed);

}  // namespace grayhound::io
