#pragma once

#include <cstddef>
#include <cstdint>

#include "core/dtype.hpp"

// The plain C boundary of a codec module. The program and a module each have their own C++
// runtime, so no object or exception may cross it. A module makes no file that has a name.
namespace grayhound::io::module {

struct Block {
  const std::uint8_t* data;
  std::size_t size;
};

/// Tightly packed rows of interleaved bands. Colours are in the order red, green, blue.
struct Raster {
  std::uint32_t width;
  std::uint32_t height;
  int channels;
  DType type;
  /// For formats that name their channels, the name of each band. Else null.
  const char* const* names;
};

/// What the program does for a module. After a callback has failed, the module should give up.
struct Host {
  void* context;
  /// The memory for a decoded raster, or null.
  void* (*allocate)(void* context, const Raster* raster);
  bool (*write_at)(void* context, std::uint64_t offset, const void* data, std::size_t size);
  /// Gives the cause of a failure. The first cause is the one that the user hears.
  void (*fail)(void* context, const char* cause);
};

/// Either function may be null. Both are thread-safe.
struct Codec {
  /// `expected` is what the program has read in the header. Returns the offset of the end of the
  /// image, or else the size of the file, or 0 for a failure.
  std::size_t (*decode)(Block file, const Raster* expected, const Host* host);
  /// `annotations` are those of the module's own format, one after another. `lossy_bytes` is the
  /// size to aim for where the format can, or 0 for no loss.
  bool (*encode)(const Raster* raster, const void* samples, Block annotations,
                 std::uint64_t lossy_bytes, const Host* host);
};

/// A module's one symbol, which is a Codec. Its number changes with this file.
#define GRAYHOUND_MODULE_CODEC grayhound_codec_2

}  // namespace grayhound::io::module
