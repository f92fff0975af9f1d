#pragma once

#include <memory>

#include "core/buffer.hpp"
#include "io/image/image.hpp"
#include "io/modules/colour_interface.hpp"
#include "io/read_options.hpp"

namespace grayhound::io {

/// Makes pictures in sRGB. It always runs on the host, so that no bit depends on the device.
class ToSrgb {
 public:
  /// Whether the image is to be converted: inks that have a profile always are, and under --icc so
  /// is RGB that is neither sRGB nor HDR. It loads nothing.
  static bool applies(const ImageInfo& stored, const ReadOptions& options);
  /// Gives null if it is not. A profile that cannot be used is ignored, as viewers do, but under
  /// --icc it throws FileError.
  static std::unique_ptr<ToSrgb> of(const ImageInfo& stored, const ReadOptions& options);
  /// Gives null if the image's profile or code points cannot be used.
  static std::unique_ptr<ToSrgb> if_usable(const ImageInfo& stored);

  ToSrgb(const ImageInfo& stored, std::shared_ptr<void> transform);

  /// Takes the place of to_picture(). Thread-safe.
  const std::byte* picture(const std::byte* from, std::size_t pixels, Buffer& scratch) const;

 private:
  template <class T>
  void convert(T* samples, std::size_t pixels) const;

  DType stored_type_;
  int bands_;
  bool bgr_;
  SampleCoding coding_;
  const module::ColourEngine& engine_;
  std::shared_ptr<void> transform_;
};

}  // namespace grayhound::io
