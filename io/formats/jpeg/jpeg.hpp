#pragma once

#include <functional>
#include <memory>

#include "core/jpeg/index.hpp"
#include "io/image/image.hpp"
#include "io/read_options.hpp"

// What JPEG offers beyond its Format.
namespace grayhound::io::jpeg {

inline constexpr int kDefaultQuality = 95;

/// Copies the luma coefficients to a gray JPEG, with no new loss, under `metadata`. `reserve` is
/// told how much memory that will take. Returns all that was learnt of the file.
ImageInfo drop_chroma(Bytes file, Output& output, const Metadata& metadata,
                      const ReadOptions& options,
                      const std::function<void(std::uint64_t)>& reserve);

/// Reads the pixels that drop_chroma() keeps.
std::unique_ptr<ImageReader> read_luma(Input& input);

/// Of the JPEG that begins with these bytes. It has no table if they cannot be read.
Quality quality_of(Bytes header);

/// The tables that the format's writer would use for an image of the quality `kept`.
EncoderTables encoder_tables(const WriteOptions& options, const Quality& kept = {});

/// Writes a file around a baseline scan of `image` that was made with these tables.
void write_encoded(Output& output, const ImageInfo& image, const EncoderTables& tables, Bytes scan);

}  // namespace grayhound::io::jpeg
