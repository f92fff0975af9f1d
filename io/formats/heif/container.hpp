#pragma once

#include <map>
#include <vector>

#include "io/formats/boxes.hpp"

// The items of a HEIF file (ISO/IEC 23008-12), which is the container of both HEIC and AVIF.
namespace grayhound::io::heif {

struct Size {
  std::uint64_t width = 0, height = 0;

  bool operator==(const Size&) const = default;
};

struct Item {
  std::uint32_t id = 0;
  std::string_view type;
  std::string_view content_type;  ///< Of a 'mime' item.
  /// It is encrypted, compressed, or kept in another file or item.
  bool is_opaque = false;
  std::vector<Bytes> extents;
  std::vector<IsoBox> properties;
  /// The types of the properties that a reader must understand.
  std::vector<std::string_view> essential;
  /// Of an image, before its transforms.
  std::optional<Size> size;
  /// The auxiliary image that holds its alpha.
  std::optional<std::uint32_t> alpha;
  /// The items that it refers to, by the type of the reference.
  std::map<std::string_view, std::vector<std::uint32_t>> references;

  [[nodiscard]] std::optional<Bytes> property(std::string_view name) const;
  /// Throws FileError if it has no such property.
  [[nodiscard]] Bytes required(std::string_view name) const;
  /// Its crops, rotations and mirrors, in their order.
  [[nodiscard]] std::vector<IsoBox> transforms() const;
  /// The layer to show, if the item selects one.
  [[nodiscard]] std::optional<int> layer() const;
  [[nodiscard]] std::span<const std::uint32_t> targets(std::string_view reference) const;
  [[nodiscard]] bool refers_to(std::string_view reference, std::uint32_t target) const;
  /// What an auxiliary image is. Empty for any other item.
  [[nodiscard]] std::string_view auxiliary_type() const;
  [[nodiscard]] ByteVector data() const;
};

using Items = std::map<std::uint32_t, Item>;

/// Throws FileError if there is none.
const Item& item_in(const Items& items, std::uint32_t id);

/// Views of the file. The constructor throws FileError if that is cut or damaged.
class Container {
 public:
  explicit Container(Bytes file);

  /// Null in a file that has only a sequence.
  [[nodiscard]] const Item* primary() const {
    return primary_ ? &item_in(items, *primary_) : nullptr;
  }

  Items items;
  /// The boxes that have nothing to do with items.
  std::vector<IsoBox> other_boxes;
  Bytes trailer;

 private:
  void read_meta(Bytes file, Bytes meta);
  void read_item_infos(Bytes box);
  void read_locations(Bytes box, Bytes file, Bytes item_data);
  void read_properties(Bytes box);
  void read_references(Bytes box);
  void link_alpha();

  std::optional<std::uint32_t> primary_;
};

/// Whether the file's first box lists one of these brands.
bool has_brand(Bytes head, std::initializer_list<std::string_view> brands);

/// Whether the type of an auxiliary image or track stands for alpha.
bool is_alpha(std::string_view auxiliary_type);

[[noreturn]] void throw_damaged(std::string_view cause);
/// `feature` is what the image has.
[[noreturn]] void throw_unsupported(std::string_view feature);

}  // namespace grayhound::io::heif
