#include <avif/avif.h>
#include <dav1d/dav1d.h>

#include <algorithm>
#include <climits>
#include <string>

#include "core/handle.hpp"
#include "io/modules/photo_interface.hpp"

// Decodes one AV1 frame with dav1d, and encodes monochrome AVIF with libavif. libavif does not read
// for us, because Debian 12's joins the tiles of a grid in the order of their numbers, ignores the
// transforms of tiles and alpha, and does not say whether a frame is lossless.
namespace grayhound::io::module {
namespace {

constexpr int kLossless = 100;

int quantiser_of(int quality) {
  return ((kLossless - quality) * AVIF_QUANTIZER_WORST_QUALITY + 50) / 100;
}

/// The inverse of quantiser_of(). libaom's index is four times the quantiser, but for the last two.
int quality_of(const Dav1dFrameHeader& header) {
  if (header.all_lossless != 0) return kLossless;
  const int quantiser = std::clamp((header.quant.yac + 2) / 4, 1, AVIF_QUANTIZER_WORST_QUALITY);
  int quality = kLossless - 1;
  while (quality > 1 && quantiser_of(quality) < quantiser) --quality;
  return quality;
}

bool fail_to_decode(const PhotoHost* host, int error) {
  if (error == DAV1D_ERR(ENOMEM)) return fail(host, "out of memory");
  if (error == DAV1D_ERR(ERANGE))
    return fail(host, "its pixel data has another size than its header gives");
  return fail(host, "damaged AVIF: its AV1 data does not decode");
}

Cicp cicp_of(const Dav1dSequenceHeader& header) {
  return {header.pri, header.trc, header.mtrx, header.color_range != 0};
}

/// Gives only the code points. The container has the rest.
bool describe(Block stream, Header* header, const PhotoHost* host) {
  Dav1dSequenceHeader sequence;
  const int error = dav1d_parse_sequence_header(&sequence, stream.data, stream.size);
  if (error != 0) return fail_to_decode(host, error);
  header->cicp = cicp_of(sequence);
  return true;
}

bool hand_over(const Dav1dPicture& picture, const PhotoHost* host) {
  const auto plane = [&](int index) {
    return Plane{static_cast<const std::uint8_t*>(picture.data[index]),
                 static_cast<std::size_t>(picture.stride[index == 0 ? 0 : 1])};
  };
  const Dav1dFrameHeader& header = *picture.frame_hdr;
  Frame frame{.width = static_cast<std::uint32_t>(picture.p.w),
              .height = static_cast<std::uint32_t>(picture.p.h),
              .bits = picture.p.bpc,
              .chroma_shift_x = picture.p.layout == DAV1D_PIXEL_LAYOUT_I444 ? 0 : 1,
              .chroma_shift_y = picture.p.layout == DAV1D_PIXEL_LAYOUT_I420 ? 1 : 0,
              .y = plane(0),
              .cicp = cicp_of(*picture.seq_hdr),
              .quality = quality_of(header),
              .quality_varies = header.delta.q.present != 0 || header.segmentation.enabled != 0};
  if (picture.p.layout != DAV1D_PIXEL_LAYOUT_I400) {
    frame.cb = plane(1);
    frame.cr = plane(2);
  }
  return host->take_frame(host->host.context, &frame);
}

Dav1dSettings settings_for(const PhotoHost& host) {
  Dav1dSettings settings{};
  dav1d_default_settings(&settings);
  settings.n_threads = std::min(host.own_threads, DAV1D_MAX_THREADS);
  settings.max_frame_delay = 1;
  settings.operating_point = host.layer.operating_point;
  settings.all_layers = host.layer.spatial_id >= 0 ? 1 : 0;
  // The stream has a size of its own, which the container's header does not bind.
  settings.frame_size_limit =
      static_cast<unsigned>(std::min<std::uint64_t>(host.max_pixels, UINT_MAX));
  settings.logger.callback = nullptr;
  return settings;
}

bool decode(Block stream, const PhotoHost* host) {
  const Dav1dSettings settings = settings_for(*host);
  Dav1dContext* decoder = nullptr;
  int error = dav1d_open(&decoder, &settings);
  if (error != 0) return fail_to_decode(host, error);
  const Handle<Dav1dContext**, dav1d_close> decoder_owner(&decoder);
  Dav1dData data{};
  const Handle<Dav1dData*, dav1d_data_unref> data_owner(&data);
  error =
      dav1d_data_wrap(&data, stream.data, stream.size, [](const std::uint8_t*, void*) {}, nullptr);
  if (error == 0) error = dav1d_send_data(decoder, &data);
  // The decoder gives up a frame that it holds back only when it is asked twice without new data.
  for (int waits = 0; error == 0 || (error == DAV1D_ERR(EAGAIN) && ++waits < 2);) {
    Dav1dPicture picture{};
    error = dav1d_get_picture(decoder, &picture);
    if (error != 0) continue;
    const Handle<Dav1dPicture*, dav1d_picture_unref> picture_owner(&picture);
    if (host->layer.spatial_id < 0 || picture.frame_hdr->spatial_id == host->layer.spatial_id)
      return hand_over(picture, host);
  }
  return fail_to_decode(host, error);
}

bool fail_to_encode(avifResult result, const avifDiagnostics& details, const PhotoHost* host) {
  if (result == AVIF_RESULT_NO_CODEC_AVAILABLE)
    return fail(host, "libavif has no AV1 encoder; install libaom-dev, and a libavif that uses it");
  const char* const cause = details.error[0] != 0 ? details.error : avifResultToString(result);
  return fail(host, (std::string("cannot encode AVIF: ") + cause).c_str());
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
  encoder->minQuantizer = encoder->maxQuantizer = quantiser_of(source->quality);
  encoder->minQuantizerAlpha = encoder->maxQuantizerAlpha = AVIF_QUANTIZER_LOSSLESS;
  avifRWData file{};
  const Handle<avifRWData*, avifRWDataFree> owner(&file);
  const avifResult result = avifEncoderWrite(encoder.get(), image.get(), &file);
  if (result != AVIF_RESULT_OK) return fail_to_encode(result, encoder->diag, host);
  return host->host.write_at(host->host.context, 0, file.data, file.size);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const PhotoCodec GRAYHOUND_MODULE_PHOTO_CODEC{
    describe, decode, encode};

}  // namespace grayhound::io::module
