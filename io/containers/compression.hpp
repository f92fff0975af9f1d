#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/file/input.hpp"

namespace grayhound::io {

/// `deflate` is a bare stream, as in a zip file.
enum class Compression : std::uint8_t { gzip, zstd, xz, bzip2, deflate };

std::optional<Compression> compression_of_content(Bytes head);
std::optional<Compression> compression_of_name(const std::string& name);

/// "a.f64" for "a.f64.zst", and "a.tar" for "a.tgz". Other names stay as they are.
std::string inner_name(const std::string& name);

/// The data of all the streams that follow each other in `packed`.
std::unique_ptr<ByteSource> decompress(Compression compression, Input packed);

}  // namespace grayhound::io
