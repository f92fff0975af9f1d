#include <avif/avif.h>

#include <string>

#include "core/handle.hpp"
#include "io/modules/photo_interface.hpp"

// Decodes the primary image of an AVIF file to planes, and encodes monochrome AVIF.
namespace grayhound::io::module {
namespace {

using Decoder = Handle<avifDecoder*, avifDecoderDestroy>;

bool check(avifResult result, const char* subject, const avifDiagnostics& details,
           const PhotoHost* host) {
  if (result == AVIF_RESULT_OK) return true;
  if (result == AVIF_RESULT_TRUNCATED_DATA) return fail(host, "the file is truncated");
  if (result == AVIF_RESULT_NO_CODEC_AVAILABLE)
    return fail(host,
                "libavif has no AV1 codec; install libdav1d-dev and libaom-dev, and a libavif that "
                "uses them");
  const char* const cause = details.error[0] != 0 ? details.error : avifResultToString(result);
  return fail(host, (std::string(subject) + ": " + cause).c_str());
}

/// Null after a failure.
Decoder parse(Block file, const PhotoHost* host) {
  Decoder decoder(avifDecoderCreate());
  if (!decoder) {
    fail(host, "out of memory");
    return nullptr;
  }
  decoder->maxThreads = host->own_threads;
  // Early encoders left out properties that are now required, and every viewer shows their files.
  decoder->strictFlags = AVIF_STRICT_DISABLED;
  decoder->imageDimensionLimit = 0;
  // The program reads the metadata, and damage there must not cost the picture.
  decoder->ignoreExif = decoder->ignoreXMP = AVIF_TRUE;
  avifResult result = avifDecoderSetIOMemory(decoder.get(), file.data, file.size);
  if (result == AVIF_RESULT_OK) result = avifDecoderParse(decoder.get());
  return check(result, "damaged AVIF", decoder->diag, host) ? std::move(decoder) : nullptr;
}

Cicp cicp_of(const avifImage& image) {
  return {image.colorPrimaries, image.transferCharacteristics, image.matrixCoefficients,
          image.yuvRange == AVIF_RANGE_FULL};
}

bool describe(Block file, Header* header, const PhotoHost* host) {
  const Decoder decoder = parse(file, host);
  if (!decoder) return false;
  const avifImage& image = *decoder->image;
  header->has_alpha = decoder->alphaPresent != 0;
  header->raster = {
      image.width, image.height,
      (image.yuvFormat == AVIF_PIXEL_FORMAT_YUV400 ? 1 : 3) + (header->has_alpha ? 1 : 0),
      image.depth > 8 ? DType::u16 : DType::u8, nullptr};
  header->bits = static_cast<int>(image.depth);
  header->premultiplied = image.alphaPremultiplied != 0;
  header->frames = decoder->imageCount;
  header->cicp = cicp_of(image);
  return host->take_part(host->host.context, "prof", {image.icc.data, image.icc.size});
}

bool decode(Block file, const PhotoHost* host) {
  const Decoder decoder = parse(file, host);
  if (!decoder) return false;
  // The AV1 stream has a size of its own, which the container's header does not bind.
  if (host->max_pixels < decoder->imageSizeLimit)
    decoder->imageSizeLimit = static_cast<std::uint32_t>(host->max_pixels);
  if (!check(avifDecoderNextImage(decoder.get()), "damaged AVIF", decoder->diag, host))
    return false;
  const avifImage& image = *decoder->image;
  avifPixelFormatInfo format{};
  avifGetPixelFormatInfo(image.yuvFormat, &format);
  Frame frame{.width = image.width,
              .height = image.height,
              .bits = static_cast<int>(image.depth),
              .chroma_shift_x = format.chromaShiftX,
              .chroma_shift_y = format.chromaShiftY,
              .y = {image.yuvPlanes[AVIF_CHAN_Y], image.yuvRowBytes[AVIF_CHAN_Y]},
              .alpha = {image.alphaPlane, image.alphaRowBytes},
              .cicp = cicp_of(image)};
  if (format.monochrome == 0) {
    frame.cb = {image.yuvPlanes[AVIF_CHAN_U], image.yuvRowBytes[AVIF_CHAN_U]};
    frame.cr = {image.yuvPlanes[AVIF_CHAN_V], image.yuvRowBytes[AVIF_CHAN_V]};
  }
  return host->take_frame(host->host.context, &frame);
}

template <class T>
void fill_plane(const Encoding& source, int band, std::uint8_t* plane, std::size_t row_bytes) {
  const Raster& raster = source.raster;
  const T* from = static_cast<const T*>(source.samples) + band;
  for (std::size_t y = 0; y < raster.height; ++y) {
    T* const row = reinterpret_cast<T*>(plane + y * row_bytes);
    for (std::size_t x = 0; x < raster.width; ++x, from += raster.channels)
      row[x] = sizeof(T) == 1 ? *from : static_cast<T>((*from * 4095U + 32767) / 65535);
  }
}

/// libavif's setters have a result only from version 1 on.
template <class Result>
bool attach(Result (*set)(avifImage*, const std::uint8_t*, std::size_t), avifImage* image,
            Block part) {
  if (part.size == 0) return true;
  if constexpr (std::is_void_v<Result>) {
    set(image, part.data, part.size);
    return true;
  } else {
    return set(image, part.data, part.size) == AVIF_RESULT_OK;
  }
}

bool encode(const Encoding* source, const PhotoHost* host) {
  const Raster& raster = source->raster;
  // libavif reads no larger image back.
  if (raster.width > 65536 || raster.height > 65536 ||
      std::uint64_t{raster.width} * raster.height > std::uint64_t{16384} * 16384)
    return fail(
        host, "it is past AVIF's limit of 65536 pixels a side and 2^28 in all; use another format");
  const bool deep = raster.type == DType::u16;
  const bool has_alpha = raster.channels == 2;
  const Handle<avifImage*, avifImageDestroy> image(
      avifImageCreate(raster.width, raster.height, deep ? 12 : 8, AVIF_PIXEL_FORMAT_YUV400));
  const Handle<avifEncoder*, avifEncoderDestroy> encoder(avifEncoderCreate());
  if (!image || !encoder ||
      avifImageAllocatePlanes(image.get(), has_alpha ? AVIF_PLANES_ALL : AVIF_PLANES_YUV) !=
          AVIF_RESULT_OK)
    return fail(host, "out of memory");
  const auto fill = deep ? fill_plane<std::uint16_t> : fill_plane<std::uint8_t>;
  fill(*source, 0, image->yuvPlanes[AVIF_CHAN_Y], image->yuvRowBytes[AVIF_CHAN_Y]);
  if (has_alpha) fill(*source, 1, image->alphaPlane, image->alphaRowBytes);
  image->yuvRange = AVIF_RANGE_FULL;
  image->colorPrimaries = AVIF_COLOR_PRIMARIES_BT709;
  image->matrixCoefficients = AVIF_MATRIX_COEFFICIENTS_BT601;
  image->transferCharacteristics = static_cast<avifTransferCharacteristics>(source->transfer);
  if (source->transfer == AVIF_TRANSFER_CHARACTERISTICS_UNSPECIFIED && source->profile.size == 0)
    image->transferCharacteristics = AVIF_TRANSFER_CHARACTERISTICS_SRGB;
  if (!attach(avifImageSetProfileICC, image.get(), source->profile) ||
      !attach(avifImageSetMetadataExif, image.get(), source->exif) ||
      !attach(avifImageSetMetadataXMP, image.get(), source->xmp))
    return fail(host, "cannot encode AVIF: libavif refuses the metadata");

  // One thread, because the bytes would depend on their number.
  encoder->maxThreads = 1;
  encoder->speed = 8;
  encoder->minQuantizer = encoder->maxQuantizer =
      ((100 - source->quality) * AVIF_QUANTIZER_WORST_QUALITY + 50) / 100;
  encoder->minQuantizerAlpha = encoder->maxQuantizerAlpha = AVIF_QUANTIZER_LOSSLESS;
  avifRWData file{};
  const Handle<avifRWData*, avifRWDataFree> owner(&file);
  return check(avifEncoderWrite(encoder.get(), image.get(), &file), "cannot encode AVIF",
               encoder->diag, host) &&
         host->host.write_at(host->host.context, 0, file.data, file.size);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const PhotoCodec GRAYHOUND_MODULE_PHOTO_CODEC{
    describe, decode, encode};

}  // namespace grayhound::io::module
