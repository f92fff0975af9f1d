#pragma once

#include <cstdint>

#define GRAYHOUND_QUOTED(name) #name
#define GRAYHOUND_TEXT_OF(macro) GRAYHOUND_QUOTED(macro)

namespace grayhound::io::module {

enum class Library : std::uint8_t {
  opencv,
  openexr,
  openjpeg,
  hevc,
  avif,
  jxl,
  lcms,
  hdf5,
  cfitsio,
  jbig,
  dcmtk,
  dcmjpeg,
  charls
};

/// Loads a module on first use. Throws a FileError that names the package if it does not load.
const void* load_symbol(Library library, const char* symbol);

}  // namespace grayhound::io::module
