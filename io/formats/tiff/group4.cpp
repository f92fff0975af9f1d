#include "io/formats/tiff/group4.hpp"

#include <tiffio.h>

#include <new>

#include "core/handle.hpp"

namespace grayhound::io::tiff {
namespace {

/// libtiff offers its encoders only for whole files. This one keeps the bytes that it is given, in
/// their order, wherever they were meant to go.
struct StripSink {
  ByteVector bytes;

  static tmsize_t write(thandle_t self, void* from, tmsize_t size) try {
    append(static_cast<StripSink*>(self)->bytes, Bytes(static_cast<std::uint8_t*>(from), size));
    return size;
  } catch (const std::bad_alloc&) {
    return -1;
  }

  static toff_t size(thandle_t self) { return static_cast<StripSink*>(self)->bytes.size(); }

  static toff_t seek(thandle_t self, toff_t offset, int origin) {
    return origin == SEEK_SET ? offset : size(self);
  }
};

}  // namespace

ByteVector encode_group4(std::span<std::uint8_t> rows, std::uint32_t width) {
  const Handle<TIFFOpenOptions*, TIFFOpenOptionsFree> options(TIFFOpenOptionsAlloc());
  if (!options) throw std::bad_alloc();
  const auto keep_quiet = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_quiet, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_quiet, nullptr);
  const auto read = [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; };
  const auto close = [](thandle_t) { return 0; };
  StripSink sink;
  const Handle<TIFF*, TIFFCleanup> file(
      TIFFClientOpenExt("TIFF", "w", &sink, read, StripSink::write, StripSink::seek, close,
                        StripSink::size, nullptr, nullptr, options.get()));
  const auto set = [&](std::uint32_t tag, std::uint64_t value) {
    return TIFFSetField(file.get(), tag, static_cast<std::uint32_t>(value)) == 1;
  };
  const std::uint64_t height = rows.size() / divide_up<std::uint64_t>(width, 8);
  const std::ptrdiff_t header_bytes = std::ssize(sink.bytes);
  const bool encoded = file && set(TIFFTAG_IMAGEWIDTH, width) && set(TIFFTAG_IMAGELENGTH, height) &&
                       set(TIFFTAG_ROWSPERSTRIP, height) && set(TIFFTAG_BITSPERSAMPLE, 1) &&
                       set(TIFFTAG_COMPRESSION, COMPRESSION_CCITTFAX4) &&
                       TIFFWriteEncodedStrip(file.get(), 0, rows.data(), std::ssize(rows)) >= 0;
  if (!encoded) throw FileError("cannot compress the TIFF");
  return {sink.bytes.begin() + header_bytes, sink.bytes.end()};
}

}  // namespace grayhound::io::tiff
