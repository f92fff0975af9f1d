#pragma once

#include <cstring>

#include "core/buffer.hpp"
#include "io/image/image.hpp"

// Adapters for codecs that take or give a whole image, and for formats that store rows upwards.
namespace grayhound::io {

class WholeImageReader : public ImageReader {
 public:
  void start() final { next_ = static_cast<const std::byte*>(decode()); }

  std::size_t read(std::byte* to, std::size_t pixels) final {
    std::memcpy(to, next_, pixels * info_.pixel_bytes());
    next_ += pixels * info_.pixel_bytes();
    return pixels;
  }

 private:
  /// Returns the pixels, which the reader keeps.
  virtual const void* decode() = 0;

  const std::byte* next_ = nullptr;
};

class WholeImageWriter : public ImageWriter {
 public:
  void start(const ImageInfo& info) override {
    info_ = info;
    next_ = pixels_.reserve(info.bytes());
  }

  void write(const std::byte* from, std::size_t pixels) final {
    std::memcpy(next_, from, pixels * info_.pixel_bytes());
    next_ += pixels * info_.pixel_bytes();
  }

  void finish() final { encode(info_, pixels_.data<std::uint8_t>()); }

 private:
  virtual void encode(const ImageInfo& info, const std::uint8_t* pixels) = 0;

  ImageInfo info_;
  Buffer pixels_;
  std::byte* next_ = nullptr;
};

/// Writes a header, and then the rows from the bottom up.
class BottomUpWriter : public ImageWriter {
 public:
  BottomUpWriter(Output& output, std::size_t row_alignment)
      : output_(output), alignment_(row_alignment) {}

  void start(const ImageInfo& info) final {
    width_ = info.width;
    row_bytes_ = info.row_bytes();
    stride_ = divide_up(row_bytes_, alignment_) * alignment_;
    output_.write(header(info, stride_));
    end_ = output_.size() + info.height * stride_;
  }

  void write(const std::byte* from, std::size_t pixels) final {
    const std::size_t rows = pixels / width_;
    flipped_.assign(rows * stride_, 0);
    for (std::size_t row = 0; row < rows; ++row) {
      std::memcpy(&flipped_[(rows - 1 - row) * stride_], from + row * row_bytes_, row_bytes_);
    }
    end_ -= flipped_.size();
    output_.write_at(end_, flipped_.data(), flipped_.size());
  }

 private:
  virtual ByteVector header(const ImageInfo& info, std::size_t stride) = 0;

  Output& output_;
  std::size_t alignment_;
  std::size_t width_ = 0;
  std::size_t row_bytes_ = 0;
  std::size_t stride_ = 0;
  std::uint64_t end_ = 0;
  ByteVector flipped_;
};

}  // namespace grayhound::io
