#pragma once

#include <span>

#include "io/file/input.hpp"
#include "io/modules/call.hpp"
#include "io/modules/dicom_interface.hpp"

namespace grayhound::io::module {

/// A DICOM file that is open in its module. Failures throw FileError.
class DicomFile : private Call {
 public:
  /// Whether the start of a file names a class of images. This is much quicker than opening it.
  static bool names_image_class(Bytes head);

  /// Reads the elements up to the end of the pixel data. `input` must outlive the object.
  explicit DicomFile(Input& input);
  DicomFile(const DicomFile&) = delete;
  DicomFile& operator=(const DicomFile&) = delete;
  ~DicomFile();

  [[nodiscard]] const DicomHeader& header() const { return header_; }
  [[nodiscard]] std::span<const DicomExtent> pieces() const {
    return {header_.pieces, header_.piece_count};
  }
  DicomFrame describe_frame(std::uint64_t index);
  void read(DicomExtent extent, void* to);

 private:
  /// Makes the source, and does not open it.
  DicomFile(Input& input, std::nullptr_t);

  const DicomLibrary& library_;
  Input& input_;
  DicomSource source_{};
  DicomHeader header_;
  void* data_set_ = nullptr;
};

}  // namespace grayhound::io::module
