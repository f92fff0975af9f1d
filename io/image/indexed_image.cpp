#include "io/image/indexed_image.hpp"

#include <cstring>

namespace grayhound::io {
namespace {

class DecodedReader final : public ImageReader {
 public:
  explicit DecodedReader(const DecodedPixels& pixels) : pixels_(pixels) {
    info_ = pixels.info;
    info_.held_bytes = 0;
  }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    const std::size_t size = info_.row_bytes();
    for (std::size_t left = pixels / info_.width; left > 0; --left, to += size)
      std::memcpy(to, slice(pixels_.rows, next_row_++ * pixels_.pitch, size).data(), size);
    return pixels;
  }

 private:
  const DecodedPixels& pixels_;
  std::uint64_t next_row_ = 0;
};

}  // namespace

const Format* format_for_gpu(Input& input, const ReadOptions& options) {
  const Format& format = identify(input, options);
  const bool suits =
      format.index != nullptr && (format.suits_gpu == nullptr || format.suits_gpu(input));
  return suits ? &format : nullptr;
}

std::optional<IndexedImage> index_image(const Format& format, const std::string& path,
                                        std::span<std::uint8_t> file,
                                        const ReadOptions& options) try {
  if (file.size() >= ImageBatch::kMostFileBytes) return std::nullopt;
  Input input(path, file);
  std::optional<IndexedImage> image = format.index(input, file.data(), options);
  if (!image) return std::nullopt;
  const ImageInfo& info = image->info;
  check_dimensions(info, options.max_pixels);
  if (std::holds_alternative<RasterIndex>(image->index) &&
      (std::max(info.width, info.height) > RasterShape::kLongestSide ||
       info.bytes() > PackedStream::kMostBytes))
    return std::nullopt;
  image->format = &format;
  return image;
} catch (const FileError&) {
  return std::nullopt;
}

std::unique_ptr<ImageReader> read_decoded(const DecodedPixels& pixels) {
  return std::make_unique<DecodedReader>(pixels);
}

}  // namespace grayhound::io
