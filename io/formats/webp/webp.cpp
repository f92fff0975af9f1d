#include <webp/decode.h>
#include <webp/demux.h>
#include <webp/encode.h>
#include <webp/mux.h>

#include <fmt/core.h>

#include "core/handle.hpp"
#include "io/format.hpp"
#include "io/formats/webp/bitstream_check.hpp"
#include "io/formats/webp/quality.hpp"
#include "io/image/animation.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

[[noreturn]] void throw_damaged() { throw FileError("damaged WebP: the decoder refuses it"); }

class WebpReader final : public AnimationReader {
 public:
  WebpReader(Input& input, const ReadOptions& options) : AnimationReader(options) {
    const Bytes whole = input.contents();
    const Bytes file = slice(whole, 0, std::uint64_t{number_at(whole, 4, 4, Endian::little)} + 8);
    data_ = {file.data(), file.size()};
    const Handle<WebPDemuxer*, WebPDemuxDelete> parts(WebPDemux(&data_));
    WebPBitstreamFeatures features{};
    if (!parts || WebPGetFeatures(file.data(), file.size(), &features) != VP8_STATUS_OK)
      throw_damaged();
    animated_ = features.has_animation != 0;
    info_.width = features.width;
    info_.height = features.height;
    // An animation's first frame need not cover its canvas.
    info_.channels = features.has_alpha != 0 || animated_ ? 4 : 3;
    info_.pages = WebPDemuxGetI(parts.get(), WEBP_FF_FRAME_COUNT);
    info_.held_bytes = file.size() + info_.pixels() * (animated_ ? 12 : 8);
    read_chunks(file.subspan(kRiffHeaderBytes), false);
    info_.metadata.find_orientation();
    lose_trailer(whole.subspan(file.size()), info_);
  }

  bool is_gray_as_colour() override {
    if (animated_) return false;
    const auto* const samples = static_cast<const std::uint8_t*>(decode());
    for (std::size_t at = 0; at < info_.bytes(); at += info_.channels) {
      if (samples[at] != samples[at + 1] || samples[at] != samples[at + 2]) return false;
    }
    return true;
  }

 private:
  static constexpr std::size_t kRiffHeaderBytes = 12;
  static constexpr std::size_t kFrameHeaderBytes = 16;

  struct FrameChunks {
    Bytes bitstream;
    Bytes alpha;
  };

  void read_chunks(Bytes rest, bool in_frame) {
    while (rest.size() >= 8 && number_at(rest, 4, 4, Endian::little) <= rest.size() - 8) {
      const Bytes data = rest.subspan(8, number_at(rest, 4, 4, Endian::little));
      read_chunk(as_text(rest.first(4)), data, in_frame);
      rest = rest.subspan(std::min(8 + data.size() + data.size() % 2, rest.size()));
    }
    lose_trailer(rest, info_);
  }

  void read_chunk(std::string_view name, Bytes data, bool in_frame) {
    Metadata& metadata = info_.metadata;
    if (name == "VP8X" || name == "ANIM") return;
    if (name == "EXIF" && metadata.exif.empty() && metadata.set_exif(data)) return;
    if (name == "ANMF" && !in_frame) {
      if (!frames_.back().bitstream.empty()) frames_.emplace_back();
      if (data.size() >= kFrameHeaderBytes) read_chunks(data.subspan(kFrameHeaderBytes), true);
    } else if ((name == "VP8 " || name == "VP8L") && frames_.back().bitstream.empty()) {
      frames_.back().bitstream = data;
      if (name == "VP8 " && frames_.size() == 1)
        info_.quality = {.kind = Quality::lossy, .level = webp::quality_of(data)};
    } else if (name == "ALPH" && frames_.back().alpha.empty()) {
      frames_.back().alpha = data;
    } else if (name == "XMP " && metadata.xmp.empty()) {
      append(metadata.xmp, data);
    } else if (name == "ICCP") {
      metadata.set_profile(data);
    } else if (!is_padding(as_bytes(name)) || !data.empty()) {
      info_.lose(Loss::content, fmt::format("its {} chunk is left out", name));
    }
  }

  const void* draw(std::uint64_t index) override {
    if (index >= frames_.size()) throw_damaged();
    webp::require_whole(frames_[index].bitstream);
    webp::require_whole_alpha(frames_[index].alpha, frames_[index].bitstream);
    std::uint8_t* pixels = nullptr;
    if (animated_) {
      if (!animation_) animation_.reset(WebPAnimDecoderNew(&data_, nullptr));
      if (index == 0) WebPAnimDecoderReset(animation_.get());
      int time = 0;
      if (!animation_ || WebPAnimDecoderGetNext(animation_.get(), &pixels, &time) == 0)
        throw_damaged();
      return pixels;
    }
    const auto into = info_.has_alpha() ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    pixels = still_.reserve<std::uint8_t>(info_.bytes());
    if (into(data_.bytes, data_.size, pixels, info_.bytes(), static_cast<int>(info_.row_bytes())) ==
        nullptr)
      throw_damaged();
    return pixels;
  }

  WebPData data_{};
  std::vector<FrameChunks> frames_{FrameChunks{}};
  bool animated_ = false;
  Handle<WebPAnimDecoder*, WebPAnimDecoderDelete> animation_;
  Buffer still_;
};

class WebpWriter final : public WholeImageWriter {
 public:
  WebpWriter(Output& output, const WriteOptions& options)
      : output_(output), quality_(options.quality) {}

  void start(const ImageInfo& info) override {
    check_sides(info, "WebP", WEBP_MAX_DIMENSION);
    WholeImageWriter::start(info);
  }

 private:
  static void require(bool succeeded) {
    if (!succeeded) throw FileError("cannot encode WebP");
  }

  void encode(const ImageInfo& info, const std::uint8_t* pixels) override {
    WebPConfig config{};
    WebPPicture picture{};
    require(WebPConfigInit(&config) != 0 && WebPPictureInit(&picture) != 0);
    if (const auto quality = quality_ ? quality_ : info.quality.level) {
      config.quality = static_cast<float>(*quality);
    } else {
      require(WebPConfigLosslessPreset(&config, 2) != 0);
      config.exact = 1;
    }
    const Handle<WebPPicture*, WebPPictureFree> picture_owner(&picture);
    picture.use_argb = 1;
    picture.width = static_cast<int>(info.width);
    picture.height = static_cast<int>(info.height);
    if (WebPPictureAlloc(&picture) == 0) throw std::bad_alloc();
    // WebP has no gray, so the three colours are equal.
    for (std::size_t y = 0; y < info.height; ++y) {
      for (std::size_t x = 0; x < info.width; ++x, pixels += info.channels) {
        picture.argb[y * picture.argb_stride + x] =
            (info.has_alpha() ? pixels[1] : 255U) << 24U | pixels[0] * 0x010101U;
      }
    }
    WebPMemoryWriter encoded{};
    WebPMemoryWriterInit(&encoded);
    const Handle<WebPMemoryWriter*, WebPMemoryWriterClear> encoded_owner(&encoded);
    picture.writer = WebPMemoryWrite;
    picture.custom_ptr = &encoded;
    require(WebPEncode(&config, &picture) != 0);
    write_with_metadata({encoded.mem, encoded.size}, info.metadata);
  }

  void write_with_metadata(const WebPData& image, const Metadata& metadata) {
    const Handle<WebPMux*, WebPMuxDelete> parts(WebPMuxCreate(&image, 0));
    require(parts != nullptr);
    const auto add = [&](const char* name, Bytes bytes) {
      const WebPData chunk{bytes.data(), bytes.size()};
      require(bytes.empty() || WebPMuxSetChunk(parts.get(), name, &chunk, 0) == WEBP_MUX_OK);
    };
    add("EXIF", metadata.exif);
    add("XMP ", metadata.xmp);
    WebPData file{};
    const Handle<WebPData*, WebPDataClear> owner(&file);
    require(WebPMuxAssemble(parts.get(), &file) == WEBP_MUX_OK);
    output_.write(file.bytes, file.size);
  }

  Output& output_;
  std::optional<int> quality_;
};

}  // namespace

extern const Format kWebp{
    .name = "WebP",
    .extensions = "webp",
    .recognise =
        [](Bytes head) {
          return has_at(head, 0, "RIFF") && has_at(head, 8, "WEBP") ? Match::certain : Match::no;
        },
    .read = make_reader<WebpReader>,
    .reads_pages = true,
    .write = make_writer<WebpWriter>,
    .holds_u8 = true,
    .alpha = AlphaSupport::by_default,
    .keeps_exif_and_xmp = true,
    .held_bytes_per_pixel = 32,
};

}  // namespace grayhound::io
