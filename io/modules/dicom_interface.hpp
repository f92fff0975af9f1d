#pragma once

#include "io/modules/interface.hpp"

// The plain C boundary of the module that reads a DICOM data set. The module says what the elements
// hold and where the pixel data lies, and the program makes frames of that.
namespace grayhound::io::module {

/// The bytes of the file. It and its host must outlive the data set.
struct DicomSource {
  const Host* host;
  std::uint64_t size;
  bool (*read_at)(void* context, std::uint64_t offset, void* to, std::size_t size);
};

/// A part of the data set. Its offset counts inflated bytes if the file is deflated.
struct DicomExtent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// A lookup table, as its descriptor and its data give it. It has no entries if there is none.
struct DicomTable {
  std::uint32_t entries = 0;
  /// The number that the first entry stands for.
  std::int32_t first = 0;
  unsigned bits = 0;
  bool is_segmented = false;
  /// This is little-endian.
  Block data{};
};

/// Its pointers are valid until the data set is closed.
struct DicomHeader {
  enum class Content : std::uint8_t {
    pixels,
    other,    ///< It is an object that needs no pixels, such as a DICOMDIR or a report.
    nothing,  ///< It ends before it has described a picture, and is no such object.
  };

  Content content = Content::nothing;
  const char* transfer_syntax = "";
  const char* photometric = "";
  unsigned rows = 0;
  unsigned columns = 0;
  unsigned samples_per_pixel = 1;
  unsigned bits_allocated = 0;
  unsigned bits_stored = 0;
  unsigned high_bit = 0;
  std::uint64_t frames = 1;
  bool is_signed = false;
  bool is_float = false;
  bool is_planar = false;
  bool is_big_endian = false;
  /// The pixel data is a run of 16-bit words, even if its samples are smaller.
  bool has_words = false;
  bool is_deflated = false;
  bool is_encapsulated = false;
  /// These are the fragments of encapsulated pixel data. Other pixel data is one piece.
  const DicomExtent* pieces = nullptr;
  std::size_t piece_count = 0;
  DicomTable palette[3];
  /// The offset in the file at which the pixel data ends, or a little less if it is deflated.
  std::uint64_t end = 0;
};

/// What the numbers of one frame mean.
struct DicomFrame {
  enum class Function : std::uint8_t { linear, linear_exact, sigmoid };

  double slope = 1;
  double intercept = 0;
  DicomTable modality;
  double window_center = 0;
  /// This is 0 if there is no window.
  double window_width = 0;
  Function window_function = Function::linear;
  /// The first table of the VOILUTSequence, which takes the place of a missing window.
  DicomTable voi;
};

/// One thread at a time may use a data set. Failures go to the host of its source.
struct DicomLibrary {
  /// Reads only the file meta information, and says whether that names a class of images.
  bool (*names_image_class)(const DicomSource* source, bool* answer);
  /// Returns null for a failure.
  void* (*open)(const DicomSource* source, DicomHeader* header);
  bool (*describe_frame)(void* data_set, std::uint64_t index, DicomFrame* frame);
  bool (*read)(void* data_set, DicomExtent extent, void* to);
  void (*close)(void* data_set);
};

/// The module's one symbol, which is a DicomLibrary. Its number changes with this file.
#define GRAYHOUND_MODULE_DICOM grayhound_dicom_2

}  // namespace grayhound::io::module
