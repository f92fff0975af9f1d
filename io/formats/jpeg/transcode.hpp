#pragma once

#include <optional>

#include "core/jpeg/index.hpp"
#include "io/image/image.hpp"

namespace grayhound::io::jpeg {

/// A file's luma as a scan of its own.
struct LumaScan {
  EncoderTables tables;
  ByteVector data;
  ImageInfo source;
};

/// Copies each luma block's AC codes bit for bit, so that no coefficient is held or coded again.
/// Only the order of the blocks and their DC differences change. The first component must be of
/// full size. Gives nothing for a file that is progressive, damaged or unusual.
std::optional<LumaScan> transcode_luma(Bytes file);

}  // namespace grayhound::io::jpeg
