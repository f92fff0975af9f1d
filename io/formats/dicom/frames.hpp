#pragma once

#include "io/formats/dicom/compression.hpp"
#include "io/modules/dicom.hpp"

namespace grayhound::io::dicom {

/// Gives the frames of a file's pixel data, one at a time. Failures throw FileError.
class Frames {
 public:
  /// Checks that the header makes sense, and that every frame has data. `file` must outlive this.
  Frames(module::DicomFile& file, std::uint64_t max_pixels);

  /// This exceeds the header's number if the pixel data has further whole frames.
  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] DType type() const { return layout_.type; }
  [[nodiscard]] unsigned bits_stored() const { return bits_stored_; }
  [[nodiscard]] std::uint64_t held_bytes() const;

  /// Gives interleaved samples with nothing but their stored bits, and RGB in place of YBR. They
  /// are valid until the next call.
  const std::byte* read(std::uint64_t index);

 private:
  void check_colours() const;
  void choose_type();
  void count_native();
  void group_fragments();
  [[nodiscard]] std::uint64_t sample_count() const { return layout_.pixels() * layout_.channels; }
  Frame read_native(std::uint64_t index);
  Frame read_encapsulated(std::uint64_t index);

  module::DicomFile& file_;
  const module::DicomHeader& header_ = file_.header();
  std::string_view photometric_ = header_.photometric;
  /// This describes what read() gives.
  ImageInfo layout_;
  unsigned bits_stored_ = 0;
  std::uint64_t count_ = 0;
  /// Each pair of native pixels shares its two colour differences.
  bool is_subsampled_ = false;
  std::uint64_t native_bits_ = 0;  ///< This is the size of one frame.
  /// These are the first fragment of each frame, and then the number of fragments.
  std::vector<std::size_t> starts_;
  std::optional<std::uint64_t> held_index_;
  Buffer held_;
};

}  // namespace grayhound::io::dicom
