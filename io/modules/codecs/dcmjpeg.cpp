#include <dcmtk/config/osconfig.h>
// DCMTK needs its configuration first.
#include <dcmtk/dcmjpeg/djcparam.h>
#include <dcmtk/dcmjpeg/djdijg12.h>
#include <dcmtk/dcmjpeg/djdijg16.h>
#include <dcmtk/dcmjpeg/djdijg8.h>

#include <limits>
#include <stdexcept>
#include <string>

#include "io/bytes.hpp"
#include "io/modules/codecs/shielded.hpp"

// Decodes the kinds of JPEG in DICOM that libjpeg-turbo does not: lossless, and of 12 bits. It
// converts no colours. The decoder fills in what is missing, so the program checks the data first.
namespace grayhound::io::module {
namespace {

/// DCMTK has one decoder for each of three precisions.
unsigned precision_of(Bytes file) {
  constexpr unsigned kFill = 0xff, kFirstFrame = 0xc0, kLastFrame = 0xc3;
  for (std::size_t at = 2;;) {
    const unsigned marker = slice(file, at, 2)[1];
    if (marker >= kFirstFrame && marker <= kLastFrame) return slice(file, at, 5)[4];
    at += marker == kFill || marker == 0 ? 1 : 2 + number_at(file, at + 2, 2, Endian::big);
  }
}

template <class Decoder>
void decode_with(Block file, const Raster& raster, void* to) {
  const std::uint64_t size =
      std::uint64_t{raster.width} * raster.height * raster.channels * size_of(raster.type);
  if (std::max<std::uint64_t>(size, file.size) > std::numeric_limits<Uint32>::max())
    throw std::runtime_error("a frame of this kind of JPEG is past the limit of 4 GiB");
  const DJCodecParameter parameters(ECC_lossyYCbCr, EDC_never, EUC_never, EPC_colorByPixel);
  Decoder decoder(parameters, OFFalse);
  OFCondition result = decoder.init();
  if (result.good()) {
    result = decoder.decode(const_cast<Uint8*>(file.data), file.size, static_cast<Uint8*>(to), size,
                            OFFalse);
  }
  if (result.bad()) throw std::runtime_error(std::string("damaged JPEG: ") + result.text());
}

std::size_t decode(Block file, const Raster* expected, const Host* host) {
  void* const to = host->allocate(host->context, expected);
  if (to == nullptr) return 0;
  const bool succeeded = shielded(host, [&] {
    const unsigned bits = precision_of({file.data, file.size});
    if (bits <= 8) return decode_with<DJDecompressIJG8Bit>(file, *expected, to);
    if (bits <= 12) return decode_with<DJDecompressIJG12Bit>(file, *expected, to);
    decode_with<DJDecompressIJG16Bit>(file, *expected, to);
  });
  return succeeded ? file.size : 0;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Codec GRAYHOUND_MODULE_CODEC{decode, nullptr};

}  // namespace grayhound::io::module
