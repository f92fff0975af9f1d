#include <charls/charls.h>

#include <stdexcept>
#include <string>

#include "io/modules/codecs/shielded.hpp"

// Decodes JPEG-LS. The colours come as the file has them, which may be in planes.
namespace grayhound::io::module {
namespace {

std::size_t decode(Block file, const Raster* /*expected*/, const Host* host) {
  const bool succeeded = shielded(host, [&] {
    try {
      charls::jpegls_decoder decoder;
      decoder.source(file.data, file.size).read_header();
      const charls::frame_info& frame = decoder.frame_info();
      const Raster raster{frame.width, frame.height, frame.component_count,
                          frame.bits_per_sample > 8 ? DType::u16 : DType::u8, nullptr};
      void* const to = host->allocate(host->context, &raster);
      if (to == nullptr) throw std::bad_alloc();
      decoder.decode(to, decoder.destination_size());
    } catch (const charls::jpegls_error& error) {
      throw std::runtime_error(std::string("damaged JPEG-LS: ") + error.what());
    }
  });
  return succeeded ? file.size : 0;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Codec GRAYHOUND_MODULE_CODEC{decode, nullptr};

}  // namespace grayhound::io::module
