#include <openjpeg.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <string>

#include "core/handle.hpp"
#include "io/modules/interface.hpp"

// Encodes JPEG 2000, which OpenCV can do only into a file that has a name. It also decodes the
// codestreams of DICOM, whose signed and subsampled components OpenCV does not read.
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

struct Source {
  Block file;
  std::size_t position = 0;
};

void connect(opj_stream_t* stream, Source& source) {
  opj_stream_set_user_data(stream, &source, nullptr);
  opj_stream_set_user_data_length(stream, source.file.size);
  opj_stream_set_read_function(stream, [](void* to, OPJ_SIZE_T size, void* context) {
    Source& from = *static_cast<Source*>(context);
    if (from.position >= from.file.size) return ~OPJ_SIZE_T{0};
    size = std::min(size, from.file.size - from.position);
    std::memcpy(to, from.file.data + from.position, size);
    from.position += size;
    return size;
  });
  opj_stream_set_skip_function(stream, [](OPJ_OFF_T size, void* context) {
    static_cast<Source*>(context)->position += size;
    return size;
  });
  opj_stream_set_seek_function(stream, [](OPJ_OFF_T offset, void* context) -> OPJ_BOOL {
    static_cast<Source*>(context)->position = offset;
    return OPJ_TRUE;
  });
}

/// A subsampled component's values are repeated. Signed ones keep their two's complement.
template <class T>
void interleave(std::span<const opj_image_comp_t> components, const Raster& raster, T* samples) {
  for (const opj_image_comp_t& component : components) {
    T* to = samples++;
    for (std::size_t y = 0; y < raster.height; ++y) {
      const OPJ_INT32* const row =
          component.data + std::min<std::size_t>(y / component.dy, component.h - 1) * component.w;
      for (std::uint32_t x = 0; x < raster.width; ++x) {
        const std::uint32_t column = component.dx == 1 ? x : x / component.dx;
        to[std::size_t{x} * components.size()] =
            static_cast<T>(row[std::min(column, component.w - 1)]);
      }
      to += raster.width * components.size();
    }
  }
}

/// Takes a bare codestream, and gives samples of the size that is expected.
std::size_t decode(Block file, const Raster* expected, const Host* host) {
  const Handle<opj_codec_t*, opj_destroy_codec> codec(opj_create_decompress(OPJ_CODEC_J2K));
  const Handle<opj_stream_t*, opj_stream_destroy> stream(opj_stream_default_create(OPJ_TRUE));
  if (!codec || !stream) {
    host->fail(host->context, "out of memory");
    return 0;
  }
  Source source{file};
  connect(stream.get(), source);
  const auto on_error = [](const char* cause, void* context) {
    const Host& to = *static_cast<const Host*>(context);
    const std::string line(cause, std::strcspn(cause, "\n"));
    to.fail(to.context, ("damaged JPEG 2000: " + line).c_str());
  };
  opj_dparameters_t parameters{};
  opj_set_default_decoder_parameters(&parameters);
  opj_image_t* found = nullptr;
  const bool has_header =
      opj_set_error_handler(codec.get(), on_error, const_cast<Host*>(host)) != 0 &&
      opj_setup_decoder(codec.get(), &parameters) != 0 &&
      opj_read_header(stream.get(), codec.get(), &found) != 0;
  const Handle<opj_image_t*, opj_image_destroy> image(found);
  if (!has_header || opj_decode(codec.get(), stream.get(), image.get()) == 0 ||
      opj_end_decompress(codec.get(), stream.get()) == 0)
    return 0;

  const std::span<const opj_image_comp_t> components(image->comps, image->numcomps);
  if (std::ranges::any_of(components, [&](const opj_image_comp_t& component) {
        return component.data == nullptr || component.w == 0 || component.h == 0 ||
               component.prec != components[0].prec;
      })) {
    host->fail(host->context, "damaged JPEG 2000: its components are empty or of unlike depths");
    return 0;
  }
  const Raster raster{image->x1 - image->x0, image->y1 - image->y0,
                      static_cast<int>(components.size()), expected->type, nullptr};
  void* const samples = host->allocate(host->context, &raster);
  if (samples == nullptr) return 0;
  switch (size_of(raster.type)) {
    case 1: interleave(components, raster, static_cast<std::uint8_t*>(samples)); break;
    case 2: interleave(components, raster, static_cast<std::uint16_t*>(samples)); break;
    default: interleave(components, raster, static_cast<std::uint32_t*>(samples));
  }
  return file.size;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Codec GRAYHOUND_MODULE_CODEC{decode, encode};

}  // namespace grayhound::io::module
