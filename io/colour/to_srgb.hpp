#pragma once

#include <memory>

#include "core/buffer.hpp"
#include "io/image/image.hpp"
#include "io/modules/colour_interface.hpp"
#include "io/read_options.hpp"

namespace grayhound::io {

/// Whether a colour image has a profile or tags that say it is neither sRGB nor HDR.
bool needs_conversion(const ImageInfo& stored);

/// Makes pictures in sRGB. It always runs on the host, so that no bit depends on the device.
class ToSrgb {
 public:
  /// Whether the image is to be converted. It loads nothing.
  static bool applies(const ImageInfo& stored, const ReadOptions& options);
  /// Gives null if it is not. Throws FileError if its profile cannot be used.
  static std::unique_ptr<ToSrgb> of(const ImageInfo& stored, const ReadOptions& options);

  explicit ToSrgb(const ImageInfo& stored);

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
  std::unique_ptr<void, void (*)(void*)> transform_;
};

}  // namespace grayhound::io
