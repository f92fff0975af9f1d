#include <openjpeg.h>

#include <algorithm>
#include <bit>

#include "core/handle.hpp"
#include "io/modules/interface.hpp"

// Encodes JPEG 2000. OpenCV can do that only into a file that has a name.
namespace grayhound::io::module {
namespace {

struct Sink {
  const Host& host;
  std::uint64_t position = 0;
};

Sink& sink_of(void* context) { return *static_cast<Sink*>(context); }

void connect(opj_stream_t* stream, Sink& sink) {
  opj_stream_set_user_data(stream, &sink, nullptr);
  opj_stream_set_write_function(stream, [](void* data, OPJ_SIZE_T size, void* context) {
    Sink& to = sink_of(context);
    if (!to.host.write_at(to.host.context, to.position, data, size)) return ~OPJ_SIZE_T{0};
    to.position += size;
    return size;
  });
  opj_stream_set_skip_function(stream, [](OPJ_OFF_T size, void* context) {
    sink_of(context).position += size;
    return size;
  });
  opj_stream_set_seek_function(stream, [](OPJ_OFF_T offset, void* context) -> OPJ_BOOL {
    sink_of(context).position = offset;
    return OPJ_TRUE;
  });
}

bool encode(const Raster* raster, const void* samples, Block /*annotations*/,
            std::uint64_t lossy_bytes, const Host* host) {
  opj_image_cmptparm_t component{};
  component.dx = component.dy = 1;
  component.w = raster->width;
  component.h = raster->height;
  component.prec = 8 * size_of(raster->type);
  const Handle<opj_image_t*, opj_image_destroy> image(
      opj_image_create(1, &component, OPJ_CLRSPC_GRAY));
  const Handle<opj_codec_t*, opj_destroy_codec> codec(opj_create_compress(OPJ_CODEC_JP2));
  const Handle<opj_stream_t*, opj_stream_destroy> stream(opj_stream_default_create(OPJ_FALSE));
  if (!image || !codec || !stream) {
    host->fail(host->context, "out of memory");
    return false;
  }
  image->x1 = raster->width;
  image->y1 = raster->height;
  const std::size_t pixels = std::size_t{raster->width} * raster->height;
  if (raster->type == DType::u8) {
    std::copy_n(static_cast<const std::uint8_t*>(samples), pixels, image->comps->data);
  } else {
    std::copy_n(static_cast<const std::uint16_t*>(samples), pixels, image->comps->data);
  }

  opj_cparameters_t parameters{};
  opj_set_default_encoder_parameters(&parameters);
  parameters.tcp_numlayers = 1;
  parameters.cp_disto_alloc = 1;
  if (lossy_bytes > 0) {
    parameters.irreversible = 1;
    const auto raw_bytes = static_cast<float>(pixels * size_of(raster->type));
    parameters.tcp_rates[0] = raw_bytes / static_cast<float>(lossy_bytes);
  }
  // Each resolution halves the sides.
  parameters.numresolution = std::min<int>(parameters.numresolution,
                                           std::bit_width(std::min(raster->width, raster->height)));
  Sink sink{*host};
  connect(stream.get(), sink);
  const auto on_error = [](const char* cause, void* context) {
    sink_of(context).host.fail(sink_of(context).host.context, cause);
  };
  return opj_set_error_handler(codec.get(), on_error, &sink) != 0 &&
         opj_setup_encoder(codec.get(), &parameters, image.get()) != 0 &&
         opj_start_compress(codec.get(), image.get(), stream.get()) != 0 &&
         opj_encode(codec.get(), stream.get()) != 0 &&
         opj_end_compress(codec.get(), stream.get()) != 0;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Codec GRAYHOUND_MODULE_CODEC{nullptr, encode};

}  // namespace grayhound::io::module
