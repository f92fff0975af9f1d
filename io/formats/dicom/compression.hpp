#pragma once

#include "core/buffer.hpp"
#include "io/image/image.hpp"
#include "io/modules/dicom_interface.hpp"

// Decodes one frame of encapsulated pixel data. Failures throw FileError.
namespace grayhound::io::dicom {

inline constexpr std::string_view kRunLengthSyntax = "1.2.840.10008.1.2.5";
inline constexpr std::size_t kSignatureBytes = 8;

/// The samples of one frame, in the size of the stored type, but not yet in their final form.
struct Frame {
  Buffer samples;
  /// This many bits of a sample count. The highest is the sign, if the type has one.
  unsigned bits = 0;
  /// Those are the lowest bits, whatever the header's high bit is.
  bool is_aligned = false;
  bool is_planar = false;
  /// The decoder has made RGB, whatever the header calls the colours.
  bool is_rgb = false;
};

void require_known_compression(std::string_view transfer_syntax);

/// Whether these first bytes of a fragment begin a kind of JPEG.
bool begins_frame(Bytes head);

/// The frame must have all the pixels of `layout`.
Frame decompress(const module::DicomHeader& header, Bytes data, const ImageInfo& layout,
                 unsigned bits_stored);

}  // namespace grayhound::io::dicom
