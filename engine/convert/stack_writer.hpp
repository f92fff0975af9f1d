#pragma once

#include "io/image/image.hpp"

namespace grayhound::engine {

/// Writes the pages that it is given as the frames of one array.
class StackWriter final : public io::ImageWriter {
 public:
  explicit StackWriter(std::unique_ptr<io::ImageWriter> array) : array_(std::move(array)) {}

  void start(const io::ImageInfo& page) override {
    if (!stack_.stack) {
      stack_ = page;
      stack_.frames = page.pages;
      stack_.stack = true;
      array_->start(stack_);
    } else if (page.width != stack_.width || page.height != stack_.height ||
               page.type != stack_.type || page.channels != stack_.channels) {
      throw FileError(
          "its pages differ in size or type, and make no array; pick one, or write a TIFF");
    }
  }
  void write(const std::byte* from, std::size_t pixels) override { array_->write(from, pixels); }
  void finish() override {
    if (++pages_done_ == stack_.pages) array_->finish();
  }

 private:
  std::unique_ptr<io::ImageWriter> array_;
  io::ImageInfo stack_;
  std::uint64_t pages_done_ = 0;
};

}  // namespace grayhound::engine
