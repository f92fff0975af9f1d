#include "io/formats/jpeg/writer.hpp"

#include "io/formats/jpeg/codec.hpp"
#include "io/formats/jpeg/gray_frame.hpp"
#include "io/formats/jpeg/jpeg.hpp"
#include "io/formats/jpeg/own/scan_encoder.hpp"
#include "io/large_buffer.hpp"

namespace grayhound::io::jpeg {
namespace {

/// Collects rows into bands of whole blocks. libjpeg encodes those where our own encoder, which
/// gives the same bytes, has no kernels.
class JpegWriter final : public ImageWriter {
 public:
  JpegWriter(Output& output, const WriteOptions& options) : output_(output), options_(options) {}

  void start(const ImageInfo& info) override {
    check_sides(info, "JPEG", JPEG_MAX_DIMENSION);
    width_ = info.width;
    if (const Kernels* const kernels = find_kernels()) {
      const EncoderTables tables = encoder_tables(options_, info.quality);
      write_start(output_, info, tables);
      own_ = std::make_unique<ScanEncoder>(*kernels, tables, info.width, info.height, output_);
      band_rows_ = own_->band_rows();
    } else {
      start_libjpeg(info);
    }
    pitch_ = pitch_for(width_);
    band_.reserve(band_rows_ * pitch_);
  }

  /// Pads partial blocks with their last column and row, as libjpeg would.
  void write(const std::byte* from, std::size_t pixels) override {
    for (const std::byte* const end = from + pixels; from != end; from += width_) {
      std::fill_n(std::copy_n(from, width_, row(filled_)), 2 * kBlockSide, from[width_ - 1]);
      if (++filled_ == band_rows_) encode_band();
    }
  }

  void finish() override {
    for (; filled_ % kBlockSide != 0; ++filled_)
      std::copy_n(row(filled_ - 1), pitch_, row(filled_));
    if (filled_ > 0) encode_band();
    if (!own_) return libjpeg_->run(jpeg_finish_compress);
    own_->finish();
    write_end(output_);
  }

 private:
  [[nodiscard]] std::byte* row(std::size_t y) const { return band_.data() + y * pitch_; }

  void start_libjpeg(const ImageInfo& info) {
    libjpeg_ = std::make_unique<Compressor>(output_, info.metadata);
    libjpeg_->run([&](j_compress_ptr state) {
      state->image_width = static_cast<JDIMENSION>(info.width);
      state->image_height = static_cast<JDIMENSION>(info.height);
      set_gray_defaults(state, options_, info.quality);
      // libjpeg's own way in copies gray pixels one by one, which costs a quarter of the encoding.
      state->raw_data_in = TRUE;
      jpeg_start_compress(state, TRUE);
    });
  }

  void encode_band() {
    const std::size_t count = std::exchange(filled_, 0);
    if (own_) return own_->encode(band_.data<std::uint8_t>(), pitch_, count);
    std::array<JSAMPROW, kBlockSide> rows{};
    for (std::size_t y = 0; y < rows.size(); ++y) rows[y] = reinterpret_cast<JSAMPROW>(row(y));
    JSAMPARRAY plane = rows.data();
    libjpeg_->run([&](j_compress_ptr state) { jpeg_write_raw_data(state, &plane, kBlockSide); });
  }

  Output& output_;
  WriteOptions options_;
  std::size_t width_ = 0;
  std::size_t pitch_ = 0;
  std::size_t band_rows_ = kBlockSide;
  LargeBuffer band_;
  std::size_t filled_ = 0;
  std::unique_ptr<ScanEncoder> own_;
  std::unique_ptr<Compressor> libjpeg_;
};

}  // namespace

std::unique_ptr<ImageWriter> open_writer(Output& output, const WriteOptions& options) {
  return std::make_unique<JpegWriter>(output, options);
}

}  // namespace grayhound::io::jpeg
