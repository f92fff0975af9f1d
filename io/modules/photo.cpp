#include "io/modules/photo.hpp"

#include "io/codec_threads.hpp"
#include "io/modules/call.hpp"

namespace grayhound::io::module {
namespace {

const PhotoCodec& load_photo_codec(Library library) {
  return *static_cast<const PhotoCodec*>(
      load_symbol(library, GRAYHOUND_TEXT_OF(GRAYHOUND_MODULE_PHOTO_CODEC)));
}

Block block_of(Bytes bytes) { return {bytes.data(), bytes.size()}; }

class PhotoCall : public Call {
 public:
  explicit PhotoCall(std::uint64_t max_pixels)
      : photo_host{host,       max_pixels,   1, CodecThreads::slots(), take_part,
                   take_frame, run_parallel, {}} {}

  PartSink on_part;
  std::function<void(const Frame&)> on_frame;
  PhotoHost photo_host;

 private:
  static bool take_part(void* context, const char* type, Block data) {
    return shield(context, [&](Call& call) {
      static_cast<PhotoCall&>(call).on_part({type, 4}, {data.data, data.size});
    });
  }

  static bool take_frame(void* context, const Frame* frame) {
    return shield(context, [&](Call& call) { static_cast<PhotoCall&>(call).on_frame(*frame); });
  }

  static bool run_parallel(void* context, std::uint32_t first, std::uint32_t end, void* argument,
                           void (*work)(void*, std::uint32_t, std::size_t)) {
    return shield(context, [&](Call&) {
      CodecThreads::for_each(end - first, [&](std::size_t index, unsigned slot) {
        work(argument, first + static_cast<std::uint32_t>(index), slot);
      });
    });
  }
};

class PhotoWriter final : public WholeImageWriter {
 public:
  PhotoWriter(Library library, Output& output, int quality)
      : codec_(load_photo_codec(library)), output_(output), quality_(quality) {}

 private:
  void encode(const ImageInfo& info, const std::uint8_t* pixels) override {
    check_sides(info, "the encoder", 1U << 30U);
    int level = quality_;
    if (info.quality.kind == Quality::lossless) level = 100;
    if (info.quality.kind == Quality::lossy)
      level = info.quality.level ? *info.quality.level : level_for_size(info, pixels);
    encode_at(level, info, pixels, info.metadata, output_);
  }

  /// The least level that spends as many bytes on the gray as the original did on its colours. For
  /// JPEG XL, whose header does not tell its quality, the level lies from 80 to 99.
  int level_for_size(const ImageInfo& info, const std::uint8_t* pixels) const {
    // An encoder that works harder than ours can make a far smaller file of the same quality, as
    // from a screenshot. To match that size at any cost would ruin the picture.
    constexpr int kLeastLevel = 80;
    int low = info.quality.least_level.value_or(kLeastLevel);
    for (int high = 99; low < high;) {
      const int level = (low + high) / 2;
      ByteVector file;
      Output trial("", {.memory = &file});
      encode_at(level, info, pixels,
                {.gray_profile = info.metadata.gray_profile, .transfer = info.metadata.transfer},
                trial);
      if (trial.size() < info.quality.coded_bytes) {
        low = level + 1;
      } else {
        high = level;
      }
    }
    return low;
  }

  void encode_at(int level, const ImageInfo& info, const std::uint8_t* pixels,
                 const Metadata& metadata, Output& output) const {
    const Encoding image{
        .raster = {static_cast<std::uint32_t>(info.width), static_cast<std::uint32_t>(info.height),
                   info.channels, info.type, nullptr},
        .samples = pixels,
        .quality = level,
        .transfer = metadata.transfer,
        .exif = block_of(metadata.exif),
        .xmp = block_of(metadata.xmp),
        .profile = block_of(metadata.gray_profile)};
    PhotoCall call(info.pixels());
    call.output = &output;
    call.finish(codec_.encode(&image, &call.photo_host));
  }

  const PhotoCodec& codec_;
  Output& output_;
  int quality_;
};

}  // namespace

Header describe(Library library, Bytes file, std::uint64_t max_pixels, const PartSink& take) {
  Header header;
  PhotoCall call(max_pixels);
  call.on_part = take;
  call.finish(load_photo_codec(library).describe(block_of(file), &header, &call.photo_host));
  return header;
}

void apply_header(const Header& header, ImageInfo& info) {
  using Model = SampleCoding::Model;
  info.width = header.raster.width;
  info.height = header.raster.height;
  info.channels = header.raster.channels;
  info.type = header.raster.type;
  info.pages = header.frames;
  const int colours = info.channels - (header.has_alpha ? 1 : 0);
  const bool fills_type = is_float(info.type) || header.bits == 8 || header.bits == 16;
  info.coding = {.model = colours == 1   ? Model::gray
                          : colours == 3 ? Model::rgb
                                         : Model::cmyk,
                 .alpha = header.has_alpha ? colours : 0,
                 .premultiplied = header.has_alpha && header.premultiplied,
                 .span = fills_type ? 0 : (std::uint64_t{1} << header.bits) - 1};
  info.metadata.primaries = header.cicp.primaries;
  info.metadata.transfer = header.cicp.transfer;
  if (header.has_further_bands) info.lose(Loss::samples, std::string(kUnusedBands));
}

void decode_frame(Library library, Bytes stream, const FrameOptions& options,
                  const std::function<void(const Frame&)>& take) {
  PhotoCall call(options.max_pixels);
  call.photo_host.own_threads = static_cast<int>(options.threads);
  call.photo_host.layer = options.layer;
  call.on_frame = take;
  call.finish(load_photo_codec(library).decode(block_of(stream), &call.photo_host));
}

void decode_pixels(Library library, Bytes file, const ImageInfo& info, Buffer& pixels,
                   const PartSink& take) {
  PhotoCall call(info.pixels());
  call.on_part = take;
  call.allocate = [&](const Raster& raster) {
    if (raster.width != info.width || raster.height != info.height ||
        raster.channels != info.channels || raster.type != info.type)
      throw FileError("its pixel data has another size than its header gives");
    return pixels.reserve(info.bytes());
  };
  call.finish(load_photo_codec(library).decode(block_of(file), &call.photo_host));
}

std::unique_ptr<ImageWriter> write_photo(Library library, Output& output, int quality) {
  return std::make_unique<PhotoWriter>(library, output, quality);
}

}  // namespace grayhound::io::module
