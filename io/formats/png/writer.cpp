#include <zlib.h>

#include <cstring>
#include <utility>

#include "core/buffer.hpp"
#include "io/deflate/quick_deflater.hpp"
#include "io/formats/png/ancillary.hpp"
#include "io/formats/png/filters.hpp"
#include "io/formats/png/parts.hpp"
#include "io/image/bilevel.hpp"

namespace grayhound::io::png {
namespace {

// Rows are compressed in batches of this size whatever size they come in, so that the file's bytes
// do not depend on the device.
constexpr std::size_t kBatchBytes = std::size_t{256} << 10U;
constexpr std::uint32_t kChunkBytes = 1U << 17U;

[[noreturn]] void throw_failed() { throw FileError("cannot compress the PNG"); }

/// Deflates into IDAT chunks, at the level that the user has named.
class ZlibDeflater {
 public:
  explicit ZlibDeflater(int level) {
    chunk_.reserve(kChunkBytes);
    if (deflateInit2(&stream_, level, Z_DEFLATED, MAX_WBITS, MAX_MEM_LEVEL, Z_FILTERED) != Z_OK)
      throw_failed();
  }

  ZlibDeflater(const ZlibDeflater&) = delete;
  ZlibDeflater& operator=(const ZlibDeflater&) = delete;
  ~ZlibDeflater() { deflateEnd(&stream_); }

  void write(std::span<std::uint8_t> data, bool last, Output& output) {
    stream_.next_in = data.data();
    stream_.avail_in = static_cast<std::uint32_t>(data.size());
    for (bool ended = false; last ? !ended : stream_.avail_in > 0;) {
      stream_.next_out = chunk_.data<std::uint8_t>() + filled_;
      stream_.avail_out = kChunkBytes - filled_;
      const int status = deflate(&stream_, last ? Z_FINISH : Z_NO_FLUSH);
      if (status == Z_STREAM_ERROR) throw_failed();
      ended = status == Z_STREAM_END;
      filled_ = kChunkBytes - stream_.avail_out;
      if (filled_ == kChunkBytes || ended)
        write_chunk(output, "IDAT", {chunk_.data<std::uint8_t>(), std::exchange(filled_, 0)});
    }
  }

 private:
  Buffer chunk_;
  std::uint32_t filled_ = 0;
  z_stream stream_{};
};

class PngWriter final : public ImageWriter {
 public:
  PngWriter(Output& output, const WriteOptions& options) : output_(output) {
    if (options.compression) zlib_.emplace(*options.compression);
  }

  void start(const ImageInfo& info) override {
    // The format allows 2^31 - 1; this keeps a row within the compressors' 32-bit sizes.
    check_sides(info, "PNG", 1'000'000'000);
    write_header(output_, info);
    late_chunks_ = carried_chunks(info.metadata, true);
    pixel_bytes_ = info.pixel_bytes();
    sample_bytes_ = size_of(info.type);
    width_ = info.width;
    is_bilevel_ = is_bilevel(info);
    row_.resize(is_bilevel_ ? divide_up<std::uint64_t>(width_, 8) : info.row_bytes());
    above_.resize(row_.size());
    batch_.reserve(kBatchBytes + row_.size() + 1);
  }

  void write(const std::byte* from, std::size_t pixels) override {
    const std::size_t size = row_.size();
    for (std::size_t rows = pixels / width_; rows > 0; --rows, from += width_ * pixel_bytes_) {
      if (filled_ >= kBatchBytes) compress(false);
      std::uint8_t* const stored = batch_.data<std::uint8_t>() + filled_;
      filled_ += size + 1;
      if (is_bilevel_) {
        // Filters work on bytes, and seldom help where a byte holds several pixels.
        stored[0] = kNone;
        pack_bits(from, width_, SetBit::is_white, stored + 1);
        continue;
      }
      std::memcpy(row_.data(), from, size);
      swap_bytes(row_.data(), sample_bytes_, size / sample_bytes_);
      stored[0] = kPaeth;
      filter_paeth(row_.data(), above_.data(), stored + 1, size, pixel_bytes_);
      std::swap(row_, above_);
    }
  }

  void finish() override {
    compress(true);
    output_.write(late_chunks_);
    write_chunk(output_, "IEND", {});
  }

 private:
  void compress(bool last) {
    const std::span rows(batch_.data<std::uint8_t>(), std::exchange(filled_, 0));
    if (zlib_) return zlib_->write(rows, last, output_);
    write_chunk(output_, "IDAT", quick_.compress(rows, sample_bytes_, last));
  }

  Output& output_;
  std::optional<ZlibDeflater> zlib_;
  deflating::QuickDeflater quick_;
  std::size_t width_ = 0;
  bool is_bilevel_ = false;
  std::size_t pixel_bytes_ = 0;
  std::size_t sample_bytes_ = 0;
  ByteVector late_chunks_;
  ByteVector row_;
  ByteVector above_;
  Buffer batch_;
  std::size_t filled_ = 0;
};

}  // namespace

std::unique_ptr<ImageWriter> write(Output& output, const WriteOptions& options) {
  return std::make_unique<PngWriter>(output, options);
}

}  // namespace grayhound::io::png
