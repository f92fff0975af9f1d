#pragma once

#include "io/image/whole_image.hpp"

// Codecs from the OpenCV module. Without the module, each throws a FileError that says so.
namespace grayhound::io::opencv {

/// Sets the variables that OpenCV reads as it loads. Call it before any thread starts.
void prepare_environment();

/// The sizes in `info` must be the file's; its channels and type are set. `bits` is the precision
/// of integer samples, where they have fewer bits than their type.
Buffer decode(Bytes file, ImageInfo& info, unsigned bits = 0);

/// A reader for a format whose constructor has only to fill in info_, so that an oversized image
/// is refused before OpenCV sees it.
class Reader : public WholeImageReader {
 protected:
  explicit Reader(Input& input) : file_(input.contents()) {}

  /// Call once the sizes are known. The codec, OpenCV and we each hold a copy.
  void estimate_memory() {
    info_.held_bytes = file_.size() + info_.pixels() * info_.channels * 4 + 2 * info_.bytes();
  }

  const void* decode() override { return (pixels_ = opencv::decode(file_, info_, bits_)).data(); }

  Bytes file_;
  unsigned bits_ = 0;
  Buffer pixels_;
};

/// `extension` includes its dot.
std::unique_ptr<ImageWriter> write(Output& output, const char* extension);

}  // namespace grayhound::io::opencv
