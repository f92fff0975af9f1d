#include "io/formats/jpeg/jpeg.hpp"

#include "io/format.hpp"
#include "io/formats/jpeg/codec.hpp"
#include "io/image/levels.hpp"

namespace grayhound::io {
namespace {

constexpr std::size_t kRowsPerCall = 16;
using Rows = std::array<JSAMPROW, kRowsPerCall>;

/// Returns the number of rows.
JDIMENSION point_at(Rows& rows, const std::byte* first, std::size_t row_bytes, std::size_t count) {
  count = std::min(count, rows.size());
  for (std::size_t i = 0; i < count; ++i) {
    rows[i] = reinterpret_cast<JSAMPROW>(const_cast<std::byte*>(first + i * row_bytes));
  }
  return static_cast<JDIMENSION>(count);
}

class JpegReader final : public ImageReader {
 public:
  JpegReader(Input& input, const ReadOptions& options, bool luma_only)
      : decoder_(FileView(input)), in_place_(options.in_place) {
    info_ = decoder_.info();
    if (decoder_->out_color_space == JCS_CMYK &&
        has_at(info_.metadata.colour_profile, 16, "CMYK")) {
      info_.channels = 4;
      info_.coding = {.model = SampleCoding::Model::cmyk};
    }
    if (luma_only) {
      info_.channels = 1;
      decoder_->out_color_space = JCS_GRAYSCALE;
    }
  }

  void start() override { decoder_.run(jpeg_start_decompress); }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    if (decoder_->out_color_space != JCS_CMYK) {
      decode(to, pixels / info_.width, info_.row_bytes());
      return pixels;
    }
    inks_.resize(pixels * 4);
    decode(reinterpret_cast<std::byte*>(inks_.data()), pixels / info_.width, info_.width * 4);
    // Photoshop stores the complements of the inks, and every other writer has followed it.
    if (info_.coding) {
      std::ranges::transform(inks_, to, [](std::uint8_t no_ink) { return ~std::byte{no_ink}; });
      return pixels;
    }
    for (std::size_t i = 0; i < pixels; ++i) {
      for (std::size_t ink = 0; ink < 3; ++ink) {
        to[3 * i + ink] = std::byte{ink_to_light(inks_[4 * i + ink], inks_[4 * i + 3])};
      }
    }
    return pixels;
  }

  void finish() override { decoder_.finish(info_, in_place_); }

 private:
  void decode(std::byte* to, std::size_t count, std::size_t row_bytes) {
    decoder_.run([&](j_decompress_ptr state) {
      Rows rows{};
      for (std::size_t done = 0; done < count;) {
        done += jpeg_read_scanlines(state, rows.data(),
                                    point_at(rows, to + done * row_bytes, row_bytes, count - done));
      }
    });
  }

  jpeg::Decompressor decoder_;
  bool in_place_;
  ByteVector inks_;
};

class JpegWriter final : public ImageWriter {
 public:
  JpegWriter(Output& output, const WriteOptions& options)
      : output_(output), quality_(options.quality.value_or(jpeg::kDefaultQuality)) {}

  void start(const ImageInfo& info) override {
    check_sides(info, "JPEG", JPEG_MAX_DIMENSION);
    width_ = info.width;
    pitch_ = divide_up<std::size_t>(width_, DCTSIZE) * DCTSIZE;
    band_.resize(DCTSIZE * pitch_);
    // A step of 2048 makes every coefficient zero, and libjpeg's divisors overflow at 8192.
    constexpr unsigned kLargestStep = 8191;
    std::vector<unsigned> table = info.quality.luma_table;
    for (unsigned& step : table) step = std::min(step, kLargestStep);
    encoder_ = std::make_unique<jpeg::Compressor>(output_, info.metadata);
    encoder_->run([&](j_compress_ptr state) {
      state->image_width = static_cast<JDIMENSION>(info.width);
      state->image_height = static_cast<JDIMENSION>(info.height);
      jpeg::set_gray_defaults(state, quality_);
      if (!table.empty()) jpeg_add_quant_table(state, 0, table.data(), 100, FALSE);
      // libjpeg's own way in copies gray pixels one by one, which costs a quarter of the encoding.
      state->raw_data_in = TRUE;
      jpeg_start_compress(state, TRUE);
    });
  }

  /// Pads partial blocks with their last column and row, as libjpeg would.
  void write(const std::byte* from, std::size_t pixels) override {
    for (const std::byte* const end = from + pixels; from != end; from += width_) {
      std::fill_n(std::copy_n(from, width_, &band_[filled_ * pitch_]), pitch_ - width_,
                  from[width_ - 1]);
      if (++filled_ == DCTSIZE) encode_band();
    }
  }

  void finish() override {
    if (filled_ > 0) encode_band();
    encoder_->run(jpeg_finish_compress);
  }

 private:
  void encode_band() {
    Rows rows{};
    const JDIMENSION count = point_at(rows, band_.data(), pitch_, std::exchange(filled_, 0));
    std::fill(rows.begin() + count, rows.end(), rows[count - 1]);
    JSAMPARRAY plane = rows.data();
    encoder_->run([&](j_compress_ptr state) { jpeg_write_raw_data(state, &plane, DCTSIZE); });
  }

  Output& output_;
  int quality_;
  std::size_t width_ = 0;
  std::size_t pitch_ = 0;
  std::vector<std::byte> band_;
  std::size_t filled_ = 0;
  std::unique_ptr<jpeg::Compressor> encoder_;
};

Match recognise(Bytes head) {
  if (!has_at(head, 0, jpeg::kStart)) return Match::no;
  if (has_at(head, 6, "JFIF") || has_at(head, 6, "Exif")) return Match::certain;
  return head.size() < 4 || head[3] >= 0xc0 ? Match::likely : Match::no;
}

}  // namespace

extern const Format kJpeg{
    .name = "JPEG",
    .extensions = "jpg jpeg jpe jfif",
    .recognise = recognise,
    .read = [](Input& input, const ReadOptions& options) -> std::unique_ptr<ImageReader> {
      return std::make_unique<JpegReader>(input, options, false);
    },
    .decodes_on_gpu = true,
    .write = make_writer<JpegWriter>,
    .holds_u8 = true,
    .keeps_dpi = true,
    .keeps_aspect = true,
    .keeps_exif_and_xmp = true,
    .keeps_profile = true,
};

Quality jpeg::quality_of(Bytes header) try {
  return Decompressor(header).quality();
} catch (const FileError&) {
  return {.kind = Quality::lossy};
}

std::unique_ptr<ImageReader> jpeg::read_luma(Input& input) {
  return std::make_unique<JpegReader>(input, ReadOptions{}, true);
}

}  // namespace grayhound::io
