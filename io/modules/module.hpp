#pragma once

#include <string>
#include <vector>

#include "io/image/whole_image.hpp"
#include "io/modules/library.hpp"

// Codecs whose libraries would slow every start. Each is a module in lib/grayhound, which loads on
// first use. Without it, a call throws a FileError that says so.
namespace grayhound::io::module {

/// Sets the variables that the libraries read as they load. Call it before any thread starts.
void prepare_environment();

struct Decoded {
  Buffer samples;
  int channels = 0;
  DType type = DType::u8;
  /// The offset of the end of the image, where the library tells it, and else the file's size.
  std::size_t end = 0;
};

/// The sizes in `header` must be the file's. `names` chooses the channels, where they have names.
Decoded decode(Library library, Bytes file, const ImageInfo& header,
               const std::vector<std::string>& names = {});

/// What a reader holds while a module decodes: the library has its own copies.
std::uint64_t held_while_decoding(Bytes file, const ImageInfo& header);

/// `format` is the name of the Format.
std::unique_ptr<ImageWriter> write(Library library, std::string_view format, Output& output);

}  // namespace grayhound::io::module
