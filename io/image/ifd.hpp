#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "io/file/file_view.hpp"

// The image file directory (IFD), of which TIFF files and EXIF blocks are made.
namespace grayhound::io {

/// A tag with its own copy of its values, which are little-endian.
struct Field {
  enum Type : std::uint8_t {
    kByte = 1,
    kAscii = 2,
    kShort = 3,
    kLong = 4,
    kRational = 5,
    kUndefined = 7,
    kSignedRational = 10,
    kIfd = 13,
    kLong8 = 16,
    kIfd8 = 18,
    kUtf8 = 129,  ///< From EXIF 3.
  };

  static Field of_numbers(std::uint16_t tag, Type type, const std::vector<std::uint64_t>& numbers);
  static Field of_text(std::uint16_t tag, std::string_view text);

  std::uint16_t tag;
  std::uint16_t type;
  ByteVector value;
};

/// 0 for an unknown type.
std::size_t size_of_type(std::uint16_t type);

/// A view of one IFD. Damage is never an error: what cannot be read is left out.
class Ifd {
 public:
  struct Entry {
    std::uint16_t tag;
    std::uint16_t type;
    Bytes value;
    std::uint64_t offset;  ///< Of the value.
    Bytes count;           ///< The field of the table that holds the number of values.
  };

  /// `file` begins with the TIFF or BigTIFF header. The IFD is empty if there is none at `offset`.
  Ifd(const FileView& file, std::uint64_t offset);
  static Ifd first_of(const FileView& file);

  [[nodiscard]] Endian endian() const { return endian_; }
  [[nodiscard]] bool is_big() const { return big_; }
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  /// The tags of an unknown type, or whose values lie outside the file.
  [[nodiscard]] const std::vector<std::uint16_t>& unreadable() const { return unreadable_; }
  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  /// The count and the entries, without the values that lie elsewhere.
  [[nodiscard]] Bytes table() const { return table_; }
  /// The field after the table, which holds next(). Empty if the file ends first.
  [[nodiscard]] Bytes link() const { return link_; }
  /// The offset of the next IFD, or 0.
  [[nodiscard]] std::uint64_t next() const;

  /// Null if there is no such tag.
  [[nodiscard]] const Entry* find(std::uint16_t tag) const;
  /// Each of these is empty if there is no such tag, or if it has another type.
  [[nodiscard]] Bytes value(std::uint16_t tag) const;
  [[nodiscard]] std::string_view text(std::uint16_t tag) const;
  [[nodiscard]] std::vector<std::uint64_t> integers(std::uint16_t tag) const;
  [[nodiscard]] std::optional<std::uint64_t> integer(std::uint16_t tag) const;
  [[nodiscard]] std::optional<double> number(std::uint16_t tag) const;
  /// The IFD that a tag points at.
  [[nodiscard]] Ifd child(std::uint16_t tag) const { return {file_, integer(tag).value_or(0)}; }

  [[nodiscard]] Field copy(const Entry& entry) const;

 private:
  FileView file_;
  std::uint64_t offset_;
  Endian endian_ = Endian::little;
  bool big_ = false;
  Bytes table_;
  Bytes link_;
  std::vector<Entry> entries_;
  std::vector<std::uint16_t> unreadable_;
};

/// The tags of the offsets and the sizes of strips, of tiles, of free space, and of a whole JPEG.
inline constexpr std::array<std::pair<std::uint16_t, std::uint16_t>, 4> kPixelTags{
    {{273, 279}, {324, 325}, {288, 289}, {513, 514}}};

/// Adds the places that an IFD gives with those tags.
void add_pixel_extents(const Ifd& ifd, std::vector<Extent>& extents);
/// Adds the places of an IFD's table and of its values.
void add_tag_extents(const Ifd& ifd, std::vector<Extent>& extents);

/// A little-endian IFD and its values, to stand at the even `offset`. Its size is even too.
struct SerialIfd {
  ByteVector bytes;
  std::size_t link;  ///< Where in `bytes` the offset of the next IFD goes. It is 0 for now.
  /// By tag, where in `bytes` each value lies that does not fit its entry.
  std::map<std::uint16_t, std::size_t> places;
};

/// Sorts the fields by tag. Of several with one tag, the first is kept.
SerialIfd serialise(std::vector<Field> fields, std::uint64_t offset, bool big);

}  // namespace grayhound::io
