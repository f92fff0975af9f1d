#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/depth.hpp"
#include "io/modules/dicom_interface.hpp"

// DICOM's lookup tables. Failures throw FileError.
namespace grayhound::io::dicom {

/// Gives as many entries as the table's descriptor says, however they are stored.
std::vector<std::uint16_t> entries_of(const module::DicomTable& table);

/// A VOI table is only advice, so one that makes no sense gives nothing.
std::optional<DisplayWindow> window_of(const module::DicomTable& table);

class Palette {
 public:
  explicit Palette(std::span<const module::DicomTable, 3> tables);

  /// This is u8 or u16.
  [[nodiscard]] DType type() const { return type_; }
  /// An index outside the palette has the colour of the nearer end.
  void apply(DType index_type, const std::byte* indices, std::size_t count, std::byte* rgb) const;

 private:
  std::array<std::vector<std::uint16_t>, 3> entries_;
  std::int64_t first_;
  DType type_ = DType::u8;
};

}  // namespace grayhound::io::dicom
