#pragma once

#include <optional>
#include <vector>

#include "io/image/ifd.hpp"

namespace grayhound::io {

/// A view of the note that a camera's maker keeps in EXIF. Most notes are an IFD after a signature.
/// Some count their offsets from themselves, and others from the TIFF header, so that they break
/// when they move. Damage is never an error: what cannot be read is taken for an unknown kind of
/// note.
class MakerNote {
 public:
  static constexpr std::uint16_t kTag = 37500;

  /// The note in the Exif IFD under `main`. It is empty if there is none.
  explicit MakerNote(const Ifd& main);

  /// Whether it can be kept valid at another place, in a little-endian file.
  [[nodiscard]] bool can_move() const;
  /// A copy for that offset from the TIFF header. It must be able to move.
  [[nodiscard]] ByteVector moved_to(std::uint64_t offset) const;

  /// The parts of the note that hold a preview or say where one is. With zeros there, it has none.
  [[nodiscard]] const std::vector<Bytes>& preview_fields() const { return preview_fields_; }
  /// The size of the largest preview that it names, which may lie after the end of the JPEG.
  [[nodiscard]] std::uint64_t preview_bytes() const { return preview_bytes_; }

  /// Four bytes of the note that give the place of the maker's records after a JPEG's end.
  struct TrailerOffset {
    Bytes field;
    Endian endian;
    /// Otherwise it counts from the start of the file.
    bool counts_from_tiff_header;
  };
  [[nodiscard]] std::optional<TrailerOffset> trailer_offset() const;

  struct Layout;

 private:
  /// The twelve bytes of each entry of the IFD that begins at `start` in the note.
  [[nodiscard]] std::vector<Bytes> records_at(std::uint64_t start) const;
  [[nodiscard]] std::uint64_t number(Bytes record, std::size_t at, std::size_t size) const;
  [[nodiscard]] std::uint64_t value_size(Bytes record) const;
  /// Where the offset in a record points in the note. It may be past the end.
  [[nodiscard]] std::uint64_t target(Bytes record) const;
  /// Empty if it lies outside the note.
  [[nodiscard]] Bytes value(Bytes record) const;
  void find_previews(Bytes record);
  void add_length(Bytes field);

  Bytes note_;
  std::uint64_t offset_ = 0;
  const Layout* layout_ = nullptr;
  Endian endian_ = Endian::little;
  std::vector<Bytes> records_;
  std::vector<Bytes> preview_fields_;
  std::uint64_t preview_bytes_ = 0;
};

}  // namespace grayhound::io
