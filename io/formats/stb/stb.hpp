#pragma once

#include <cstdlib>

#include "core/handle.hpp"
#include "io/image/whole_image.hpp"

// stb_image, made to report truncated files, for which it would invent pixels.
namespace grayhound::io::stb {

using Pixels = Handle<void*, std::free>;

/// Decodes to the type of `info`, whose sizes must be the file's. `channels` of 0 takes the file's
/// own, and stores their number in `info`.
Pixels decode(Bytes file, ImageInfo& info, int channels = 0);

/// A reader for a format whose constructor has only to fill in info_.
class Reader : public WholeImageReader {
 protected:
  explicit Reader(Input& input) : file_(input.contents()) {}

  /// Call once the sizes are known. stb may hold a second copy while it converts.
  void estimate_memory() { info_.held_bytes = file_.size() + 2 * info_.bytes(); }

  const void* decode() override {
    return (pixels_ = stb::decode(file_, info_, info_.channels)).get();
  }

  Bytes file_;
  Pixels pixels_;
};

}  // namespace grayhound::io::stb
