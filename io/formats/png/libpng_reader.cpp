#include <png.h>

#include <cstring>

#include "core/buffer.hpp"
#include "io/formats/long_jump.hpp"
#include "io/formats/png/parts.hpp"

namespace grayhound::io::png {
namespace {

class LibpngReader final : public ImageReader {
 public:
  LibpngReader(FileView file, const Header& header)
      : file_(std::move(file)),
        keeps_stored_(header.keeps_stored),
        interlaced_(header.interlaced),
        has_gray_palette_(header.has_gray_palette) {
    info_ = header.info;
  }

  ~LibpngReader() override { png_destroy_read_struct(&png_, &details_, nullptr); }

  void start() override {
    int passes = 0;
    jump_.run([&] {
      png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning);
      details_ = png_create_info_struct(png_);
      if (details_ == nullptr) return;
      png_set_read_fn(png_, this, on_read);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // As the fast path does, take a chunk of any size, and a stream that understates its window.
      png_set_chunk_malloc_max(png_, 0);
      png_set_option(png_, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
      // read_header() has the metadata. This leaves libpng the palette and the transparency.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, details_);
      if (keeps_stored_) {
        png_set_packing(png_);
      } else {
        png_set_expand(png_);
      }
      png_set_swap(png_);
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, details_);
    });
    if (details_ == nullptr) throw std::bad_alloc();
    // libpng drops a malformed transparency chunk.
    info_.channels = png_get_channels(png_, details_);
    if (info_.coding) info_.coding->alpha = info_.channels - 1;
    if (!interlaced_) return;
    next_ = whole_.reserve(info_.bytes());
    for (int pass = 0; pass < passes; ++pass) decode(next_, info_.height);
  }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    if (interlaced_) {
      std::memcpy(to, next_, pixels * info_.pixel_bytes());
      next_ += pixels * info_.pixel_bytes();
    } else {
      decode(to, pixels / info_.width);
    }
    if (info_.coding && !keeps_stored_) {
      // libpng stretches gray of fewer than 8 bits as it expands the transparency.
      const auto bits = std::bit_width(info_.coding->span);
      for (std::byte& sample : std::span(to, pixels * info_.channels)) sample >>= 8 - bits;
    }
    return pixels;
  }

  bool is_gray_as_colour() override { return has_gray_palette_; }

 private:
  static LibpngReader& self(png_structp png) {
    return *static_cast<LibpngReader*>(png_get_error_ptr(png));
  }

  static void on_error(png_structp png, png_const_charp message) {
    self(png).jump_.shield([&] { throw FileError(std::string("damaged PNG: ") + message); });
  }

  /// A bad checksum after the last row is only a warning to libpng.
  static void on_warning(png_structp png, png_const_charp message) {
    const std::string_view text = message;
    const bool surplus =
        text.ends_with("Too much image data") || text.ends_with("Extra compressed data");
    if (text.starts_with("IDAT") && !surplus) on_error(png, message);
  }

  static void on_read(png_structp png, png_bytep to, std::size_t size) {
    LibpngReader& reader = self(png);
    reader.jump_.shield([&] {
      if ((png_get_io_state(png) & PNG_IO_CHUNK_HDR) != 0) reader.skip_damaged_chunks();
      std::ranges::copy(reader.file_.look(reader.offset_, size, reader.room_), to);
    });
    reader.offset_ += size;
  }

  /// libpng would stop at an ancillary chunk whose name is damaged.
  void skip_damaged_chunks() {
    while (!pixel_data_at(file_, offset_)) {
      const Chunk chunk = chunk_at(file_, offset_, room_);
      if (chunk.is_critical() || chunk.is_intact()) return;
      offset_ = chunk.end;
    }
  }

  void decode(std::byte* to, std::size_t rows) {
    jump_.run([&] {
      for (std::size_t row = 0; row < rows; ++row) {
        png_read_row(png_, reinterpret_cast<png_bytep>(to + row * info_.row_bytes()), nullptr);
      }
    });
  }

  FileView file_;
  std::uint64_t offset_ = 0;
  ByteVector room_;
  bool keeps_stored_;
  bool interlaced_;
  bool has_gray_palette_;
  LongJump jump_;
  png_structp png_ = nullptr;
  png_infop details_ = nullptr;
  Buffer whole_;
  std::byte* next_ = nullptr;
};

}  // namespace

std::unique_ptr<ImageReader> read_with_libpng(const FileView& file, const Header& header) {
  return std::make_unique<LibpngReader>(file, header);
}

}  // namespace grayhound::io::png
