#pragma once

#include <map>
#include <vector>

#include "io/formats/boxes.hpp"

// The items of a HEIF file (ISO/IEC 23008-12), which is the container of both HEIC and AVIF.
namespace grayhound::io::heif {

struct Item {
  std::uint32_t id = 0;
  std::string_view type;
  std::string_view content_type;  ///< Of a 'mime' item.
  /// It is encrypted, compressed, or kept in another file or item.
  bool is_opaque = false;
  std::vector<Bytes> extents;
  std::vector<Box> properties;
  /// The items that it refers to, by the type of the reference.
  std::map<std::string_view, std::vector<std::uint32_t>> references;

  [[nodiscard]] std::optional<Bytes> property(std::string_view name) const;
  [[nodiscard]] std::span<const std::uint32_t> targets(std::string_view reference) const;
  [[nodiscard]] bool refers_to(std::string_view reference, std::uint32_t target) const;
  /// What an auxiliary image is. Empty for any other item.
  [[nodiscard]] std::string_view auxiliary_type() const;
  [[nodiscard]] ByteVector data() const;
};

/// Views of the file. The constructor throws FileError if that is cut or damaged.
class Container {
 public:
  explicit Container(Bytes file);

  [[nodiscard]] const Item& item(std::uint32_t id) const;
  /// Null in a file that has only a sequence.
  [[nodiscard]] const Item* primary() const { return primary_ ? &item(*primary_) : nullptr; }
  /// Null if the image is opaque.
  [[nodiscard]] const Item* alpha_of(const Item& image) const;

  std::map<std::uint32_t, Item> items;
  /// The boxes that have nothing to do with items.
  std::vector<Box> other_boxes;
  Bytes trailer;

 private:
  void read_meta(Bytes file, Bytes meta);
  void read_item_infos(Bytes box);
  void read_locations(Bytes box, Bytes file, Bytes item_data);
  void read_properties(Bytes box);
  void read_references(Bytes box);

  std::optional<std::uint32_t> primary_;
};

/// Whether the file's first box lists one of these brands.
bool has_brand(Bytes head, std::initializer_list<std::string_view> brands);

[[noreturn]] void throw_damaged(std::string_view cause);

}  // namespace grayhound::io::heif
