#pragma once

#include <map>
#include <optional>
#include <vector>

#include "io/bytes.hpp"

// The elements of a little-endian DICOM file.
namespace grayhound::io::dicom {

inline constexpr std::size_t kPreambleBytes = 128;

enum Tag : std::uint32_t {
  kMetaLength = 0x00020000,
  kMediaClass = 0x00020002,
  kTransferSyntax = 0x00020010,
  kSopClass = 0x00080016,
  kSamplesPerPixel = 0x00280002,
  kPhotometric = 0x00280004,
  kPlanar = 0x00280006,
  kFrames = 0x00280008,
  kRows = 0x00280010,
  kColumns = 0x00280011,
  kBitsAllocated = 0x00280100,
  kBitsStored = 0x00280101,
  kHighBit = 0x00280102,
  kPixelRepresentation = 0x00280103,
  kPixelData = 0x7fe00010,
};

struct DataSet {
  /// The values outside any sequence, up to and with the pixel data.
  std::map<std::uint32_t, Bytes> values;
  /// Whether the pixel data is compressed, and lies in `fragments`.
  bool encapsulated = false;
  std::vector<Bytes> fragments;
  std::size_t end = 0;  ///< Of the pixel data.

  /// Without its padding. Empty if there is no such element.
  [[nodiscard]] std::string_view text(Tag tag) const;
  [[nodiscard]] std::optional<unsigned> word(Tag tag) const;
};

/// Throws FileError if the file ends before its pixel data does.
DataSet read_data_set(Bytes file);

/// A file that holds only `frame`, which is compressed, and what a decoder must know of it. So the
/// decoder meets no private element, and nothing about a patient.
ByteVector minimal_file(const DataSet& data_set, Bytes frame);

}  // namespace grayhound::io::dicom
