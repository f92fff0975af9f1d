#include "io/formats/tiff/jbig.hpp"

#include <cstring>

#include "io/modules/module.hpp"

/// Takes the place of libtiff's own codec, so that the linker leaves that and JBIG-KIT out.
extern "C" int TIFFInitJBIG(TIFF* /*tiff*/, int /*scheme*/) { return 1; }

namespace grayhound::io::tiff {

void decode_jbig(File& file, std::uint32_t strip, std::byte* to, std::size_t size) {
  ByteVector stored;
  file.run([&] {
    stored.resize(std::min(TIFFGetStrileByteCount(file.get(), strip), file.size()));
    const auto length = static_cast<tmsize_t>(stored.size());
    const auto read = TIFFIsTiled(file.get()) != 0 ? TIFFReadRawTile : TIFFReadRawStrip;
    return read(file.get(), strip, stored.data(), length) == length;
  });
  // JBIG strips take FillOrder the other way round than every other compression does.
  if (file.field<std::uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_MSB2LSB)
    TIFFReverseBits(stored.data(), static_cast<tmsize_t>(stored.size()));
  const module::Decoded rows =
      module::decode(module::Library::jbig, stored, {.width = size, .height = 1});
  std::memcpy(to, rows.samples.data(), size);
}

}  // namespace grayhound::io::tiff
